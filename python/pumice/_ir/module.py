"""Writes a model as MLIR text, with its weights in a safetensors file."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from pumice._errors import ArgumentError, FileError
from pumice._ir import text
from pumice._ir.sizes import Dim
from pumice._ir.values import Group, Input, Known, Member, Operation, Value, Weight
from pumice._support.files import replacing

_WEIGHTS_METADATA = {"producer": "pumice"}


class State(Value):
    """A tensor that a session keeps between runs: zeros at first, and shared by entry points."""

    def __init__(self, name: str, shape: Iterable[int], dtype: text.DType) -> None:
        super().__init__(shape, dtype)
        self.name = name


@dataclass
class Function:
    """An entry point. `updates` has the next value of each state that it changes."""

    name: str
    inputs: Sequence[Input]
    outputs: Mapping[str, Value]
    updates: Mapping[State, Value] = field(default_factory=dict)

    def operations(self) -> list[Operation]:
        """Those that the results need, in the order in which they were made."""
        needed: set[Operation] = set()
        pending = [*self.outputs.values(), *self.updates.values()]
        while pending:
            value = pending.pop()
            if isinstance(value, Operation) and value not in needed:
                needed.add(value)
                pending += value.operands
        return sorted(needed, key=lambda operation: operation.serial)


@dataclass
class Module:
    """Functions that use the same `Weight` or `State` object share it."""

    functions: Sequence[Function]
    dims: Sequence[Dim] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        """Writes `path` and, if there are weights, a .safetensors file beside it."""
        weights = _Weights()
        body = [line for f in self.functions for line in _FunctionWriter(weights).write(f)]
        with ExitStack() as drafts:
            draft = drafts.enter_context(replacing(path))
            weights_path = path.with_suffix(".safetensors") if weights.names else None
            if weights_path == path:
                raise ArgumentError(f"{path} is where the weights go; name the output .mlir")
            lines = [f"module attributes{self._attributes(weights_path)} {{", *body, "}", ""]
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
        return text.attributes(
            **{
                "pumice.version": "1",
                "pumice.weights": text.quote(weights.name) if weights else None,
                "pumice.dims": f"[{dims}]" if dims else None,
                "pumice.metadata": f"{{{metadata}}}" if metadata else None,
            }
        )


def _check_is_ours(path: Path) -> None:
    """A checkpoint called model.safetensors often lies beside model.onnx."""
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
        if weight not in self.names:
            name = weight.name
            while name in self._taken:
                name += f".{len(self.names)}"
            self._taken.add(name)
            self.names[weight] = name
        return self.names[weight]

    def save(self, path: Path) -> None:
        arrays = {name: _signless(weight.array) for weight, name in self.names.items()}
        try:
            safetensors.numpy.save_file(arrays, path, _WEIGHTS_METADATA)
        except safetensors.SafetensorError as error:
            raise FileError(f"cannot write {path.name}: {error}") from error


def _signless(array: text.Array) -> text.Array:
    # safetensors writes the memory as it lies, with no copy and whatever the strides.
    array = np.asarray(array, order="C")
    return array.view(f"i{array.itemsize}") if array.dtype.kind == "u" else array


class _FunctionWriter:
    def __init__(self, weights: _Weights) -> None:
        self._weights = weights
        self._names: dict[Value, str] = {}
        self._lines: list[str] = []

    def write(self, function: Function) -> list[str]:
        operations = function.operations()
        results = [(x, _declare(name, x)) for name, x in function.outputs.items()]
        results += [(x, _declare_state(state)) for state, x in function.updates.items()]
        used = [*(x for op in operations for x in op.operands), *(x for x, _ in results)]
        arguments: dict[Value, str] = {x: _declare(x.name, x) for x in function.inputs}
        arguments |= {
            x: _declare_state(x) for x in [*function.updates, *used] if isinstance(x, State)
        }

        self._names = {value: f"%arg{i}" for i, value in enumerate(arguments)}
        for operation in operations:
            self._write_operation(operation)
        names = [*function.outputs, *(state.name for state in function.updates)]
        returned = ", ".join(self._use(x, n) for (x, _), n in zip(results, names, strict=True))
        takes = ", ".join(f"{self._names[x]}: {declared}" for x, declared in arguments.items())
        gives = ", ".join(declared for _, declared in results)
        return [
            f"  func.func @{text.quote(function.name)}({takes}) -> ({gives}) {{",
            *self._lines,
            f"    return {returned} : {', '.join(x.type for x, _ in results)}",
            "  }",
        ]

    def _write_operation(self, op: Operation) -> None:
        if isinstance(op, Member):
            self._names[op] = f"{self._names[op.operands[0]]}#{op.index}"
            return
        operands = "".join(
            op.keywords.get(i, ", " if i else " ") + self._use(operand, op.location)
            for i, operand in enumerate(op.operands)
        )
        self._define(op, f"{op.name}{operands}{op.details} : {op.signature}", op.location)

    def _use(self, value: Value, location: str | None) -> str:
        """Constants and weights are written just before their first use."""
        if value not in self._names:
            assert isinstance(value, Known), "an input is not among the function's"
            if isinstance(value, Weight):
                source = f"pumice.weight {text.quote(self._weights.add(value))}"
            else:
                source = f"arith.constant {text.dense(value.array)}"
            self._define(value, f"{source} : {value.type}", location)
        return self._names[value]

    def _define(self, value: Value, source: str, location: str | None) -> None:
        self._names[value] = f"%{len(self._lines)}"
        suffix = f" loc({text.quote(location)})" if location else ""
        count = f":{len(value.types)}" if isinstance(value, Group) else ""
        self._lines.append(f"    {self._names[value]}{count} = {source}{suffix}")


def _declare(name: str, value: Value) -> str:
    unsigned = ", pumice.unsigned" if value.dtype.kind == "u" else ""
    return f"{value.type} {{pumice.name = {text.quote(name)}{unsigned}}}"


def _declare_state(state: State) -> str:
    return f"{state.type} {{pumice.state = {text.quote(state.name)}}}"
