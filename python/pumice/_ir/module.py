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
from pumice._files import replacing
from pumice._ir import text
from pumice._ir.sizes import Dim
from pumice._ir.values import Input, Known, Operation, Value, Weight

_WEIGHTS_METADATA = {"producer": "pumice"}


@dataclass
class Function:
    name: str
    inputs: Sequence[Input]
    outputs: Mapping[str, Value]


@dataclass
class Module:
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
    # safetensors writes the memory as it lies, whatever the strides.
    array = np.asarray(array, order="C")
    return array.view(f"i{array.itemsize}") if array.dtype.kind == "u" else array


class _FunctionWriter:
    def __init__(self, weights: _Weights) -> None:
        self._weights = weights
        self._names: dict[Value, str] = {}
        self._lines: list[str] = []

    def write(self, function: Function) -> list[str]:
        self._names = {value: f"%arg{i}" for i, value in enumerate(function.inputs)}
        for operation in _needed_by(function.outputs.values()):
            self._write_operation(operation)
        outputs = function.outputs.items()
        returned = ", ".join(self._use(value, name) for name, value in outputs)
        types = ", ".join(value.type for _, value in outputs)
        arguments = ", ".join(f"{self._names[x]}: {_declare(x.name, x)}" for x in function.inputs)
        results = ", ".join(_declare(name, value) for name, value in outputs)
        return [
            f"  func.func @{text.quote(function.name)}({arguments}) -> ({results}) {{",
            *self._lines,
            f"    return {returned} : {types}",
            "  }",
        ]

    def _write_operation(self, op: Operation) -> None:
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
        self._lines.append(f"    {self._names[value]} = {source}{suffix}")


def _declare(name: str, value: Value) -> str:
    unsigned = ", pumice.unsigned" if value.dtype.kind == "u" else ""
    return f"{value.type} {{pumice.name = {text.quote(name)}{unsigned}}}"


def _needed_by(outputs: Iterable[Value]) -> list[Operation]:
    """In the order in which they were made."""
    needed: set[Operation] = set()
    pending = list(outputs)
    while pending:
        value = pending.pop()
        if isinstance(value, Operation) and value not in needed:
            needed.add(value)
            pending += value.operands
    return sorted(needed, key=lambda operation: operation.serial)
