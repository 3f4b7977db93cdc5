"""Writes a model as MLIR text, with its weights in a safetensors file."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import indent

import numpy as np
import safetensors
import safetensors.numpy

from pumice._errors import ArgumentError, FileError
from pumice._ir import text
from pumice._ir.printer import Printer
from pumice._ir.sizes import Dim
from pumice._ir.values import Constant, Input, Operation, Value, Weight, find_operations
from pumice._support.files import replacing

_WEIGHTS_METADATA = {"producer": "pumice"}


class State(Value):
    """A tensor that a session keeps between runs: zeros at first, and shared by entry points."""

    def __init__(self, name: str, shape: Iterable[int], dtype: text.DType) -> None:
        super().__init__(shape, dtype)
        self.name = name


RUNS = State("pumice.runs", (), text.I32)
"""Gives random numbers other values in each run. A function that reads it adds 1 to it."""


@dataclass
class Function:
    """An entry point. `updates` has the next value of each state that it changes."""

    name: str
    inputs: Sequence[Input]
    outputs: Mapping[str, Value]
    updates: Mapping[State, Value] = field(default_factory=dict)

    def operations(self) -> list[Operation]:
        """Those that the results need, in the order in which they were made."""
        return find_operations([*self.outputs.values(), *self.updates.values()])


@dataclass
class Module:
    """Functions that use the same `Weight` or `State` object share it."""

    functions: Sequence[Function]
    dims: Sequence[Dim] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        """Writes `path` and, if there are weights, a .safetensors file beside it."""
        weights = _Weights()
        body = [_write_function(function, weights) for function in self.functions]
        with ExitStack() as drafts:
            draft = drafts.enter_context(replacing(path))
            weights_path = path.with_suffix(".safetensors") if weights.names else None
            if weights_path == path:
                raise ArgumentError(f"{path} is where the weights go; name the output .mlir")
            lines = [f"module attributes {self._attributes(weights_path)} {{", *body, "}", ""]
            draft.write_text("\n".join(lines), encoding="ascii")
            if weights_path:
                _check_is_ours(weights_path)
                weights_draft = drafts.enter_context(replacing(weights_path))
                weights.save(weights_draft)
                # safetensors makes files that only their owner can read.
                shutil.copymode(draft, weights_draft)

    def _attributes(self, weights: Path | None) -> str:
        dims = ", ".join(
            f"#pumice.dim<{text.quote(d.name)}, {d.min}, {d.max}, {d.step}>" for d in self.dims
        )
        metadata = ", ".join(f"{text.quote(k)} = {text.quote(v)}" for k, v in self.metadata.items())
        return text.dictionary(
            {
                "pumice.version": 1,
                "pumice.weights": weights.name if weights else None,
                "pumice.dims": text.Keyword(f"[{dims}]") if dims else None,
                "pumice.metadata": text.Keyword(f"{{{metadata}}}") if metadata else None,
            }
        )


def _check_is_ours(path: Path) -> None:
    """Refuses to replace a weights file that Pumice did not write, such as a checkpoint."""
    if not path.exists():
        return
    try:
        with safetensors.safe_open(path, "numpy") as file:
            if file.metadata() == _WEIGHTS_METADATA:
                return
    except safetensors.SafetensorError:
        pass
    raise FileError(f"{path} exists and Pumice did not write it; move it or choose another output")


class _Weights:
    """Gives each weight a name of its own in the file."""

    def __init__(self) -> None:
        self.names: dict[Weight, str] = {}
        self._taken = {"", "__metadata__"}

    def add(self, weight: Weight) -> str:
        if (name := self.names.get(weight)) is None:
            name = weight.name
            while name in self._taken:
                name += f".{len(self.names)}"
            self._taken.add(name)
            self.names[weight] = name
        return name

    def save(self, path: Path) -> None:
        arrays = {name: _signless(weight.array) for weight, name in self.names.items()}
        try:
            safetensors.numpy.save_file(arrays, path, _WEIGHTS_METADATA)
        except safetensors.SafetensorError as error:
            raise OSError(None, str(error)) from error


def _signless(array: text.Array) -> text.Array:
    # safetensors writes the memory as it lies, with no copy and whatever the strides.
    array = np.asarray(array, order="C")
    return array.view(f"i{array.itemsize}") if array.dtype.kind == "u" else array


def _write_function(function: Function, weights: _Weights) -> str:
    operations = function.operations()
    if any(x is RUNS for op in operations for x in op.operands):
        operations.append(
            counted := Operation("arith.addi", [RUNS, Constant(1, RUNS.dtype)], (), RUNS.dtype)
        )
        function = replace(function, updates={**function.updates, RUNS: counted})
    results = [(x, name) for name, x in function.outputs.items()]
    results += [(x, state.name) for state, x in function.updates.items()]
    used = [*(x for op in operations for x in op.operands), *(x for x, _ in results)]
    arguments: dict[Value, str] = {x: _declare(x.name, x) for x in function.inputs}
    arguments |= {x: _declare_state(x) for x in [*function.updates, *used] if isinstance(x, State)}

    body = Printer(arguments, weights.add).write(operations, "return", results)
    takes = ", ".join(f"%arg{i}: {declared}" for i, declared in enumerate(arguments.values()))
    outputs = (_declare(name, x) for name, x in function.outputs.items())
    gives = ", ".join([*outputs, *map(_declare_state, function.updates)])
    return indent(
        f"func.func @{text.quote(function.name)}({takes}) -> ({gives}) {{\n{body}\n}}", "  "
    )


def _declare(name: str, value: Value) -> str:
    unsigned = ", pumice.unsigned" if value.dtype.kind == "u" else ""
    return f"{value.type} {{pumice.name = {text.quote(name)}{unsigned}}}"


def _declare_state(state: State) -> str:
    return f"{state.type} {{pumice.state = {text.quote(state.name)}}}"
