"""Pumice itself: a case as .mlir and safetensors, through pumice-compile and pumice-run.

The text is written here, not by `pumice.graph`, so that a sweep's cases share a file of weights.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from commands import execute
from operations import Convolution, Copy, MultiplyAdd, Operation, Polynomial, Product, Quantized
from peers.base import Bench, Peer, Timing, time_module
from suites import Case
from tensors import Tensor, fingerprint

CHANNELS_FIRST, CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
# From [kH, kW, Cin, Cout] to the order that pumice.conv takes.
FILTER_ORDER = [3, 2, 0, 1]


def permute(tensor: Tensor, order: list[int]) -> Tensor:
    return replace(tensor, shape=tuple(tensor.shape[axis] for axis in order))


def order_weight(case: Case, weight: Tensor) -> list[int]:
    is_filter = isinstance(case.operation, Convolution)
    return FILTER_ORDER if is_filter else list(range(len(weight.shape)))


def split_tensors(case: Case) -> tuple[list[Tensor], list[Tensor]]:
    """The inputs and the constant weights."""
    if isinstance(case.operation, Product) and not case.operation.constant:
        return case.tensors, []
    return case.tensors[:1], case.tensors[1:]


def write_op(op: str, operands: list[Tensor], result: Tensor, attributes: str = "") -> str:
    names = ", ".join(f"%{operand.name}" for operand in operands)
    types = ", ".join(operand.mlir for operand in operands)
    return f"%{result.name} = pumice.{op} {names} {attributes} : ({types}) -> {result.mlir}"


def write_layer(operation: Operation, operands: list[Tensor], y: Tensor) -> list[str]:
    match operation:
        case Product(constant=False):
            return [write_op("matmul", operands, y)]
        case Product():
            return [write_op("dense gelu" if operation.bias_gelu else "dense", operands, y)]
        case Quantized():
            return [
                write_op("quantized_linear", operands, y, f"{{group_size = {operation.group}}}")
            ]
        case Polynomial():
            return [write_op("polyval", operands, y)]
        case Convolution(stride=stride, padding=pad):
            x, w = operands
            image = replace(permute(x, CHANNELS_FIRST), name="image")
            features = replace(permute(y, CHANNELS_FIRST), name="features")
            attributes = (
                f"{{strides = array<i64: {stride}, {stride}>, "
                f"padding = array<i64: {pad}, {pad}, {pad}, {pad}>}}"
            )
            return [
                write_op("transpose", [x], image, str(CHANNELS_FIRST)),
                write_op("conv", [image, permute(w, FILTER_ORDER)], features, attributes),
                write_op("transpose", [features], y, str(CHANNELS_LAST)),
            ]
    raise TypeError(operation)


def write_model(case: Case) -> str:
    """Copies form a chain, or they would overlap. All are returned, so none can be trimmed."""
    inputs, weights = split_tensors(case)
    lines = [
        f'%{w.name} = pumice.weight "{w.name}" : {permute(w, order_weight(case, w)).mlir}'
        for w in weights
    ]
    results: list[Tensor] = []
    for copy, (x, *rest) in enumerate(case.layers):
        if results:
            x = replace(x, name=f"x{copy}")
            lines.append(write_op("slice", results[-1:], x, "starts [0, 0] steps [1, 1]"))
        results.append(replace(case.operation.result, name=f"y{copy}"))
        lines += write_layer(case.operation, [x, *rest], results[-1])
    arguments = ", ".join(f"%{tensor.name}: {tensor.mlir}" for tensor in inputs)
    types = ", ".join(result.mlir for result in results)
    lines.append(f"return {', '.join(f'%{result.name}' for result in results)} : {types}")
    return "\n  ".join([f"func.func @main({arguments}) -> ({types}) {{", *lines]) + "\n}\n"


class Pumice(Peer):
    name = "pumice"

    def __init__(self, tuning: Path | None) -> None:
        self.flags = [f"--tuning={tuning}"] if tuning else []

    def supports(self, case: Case) -> bool:
        return not isinstance(case.operation, Copy | MultiplyAdd)

    def stage(self, case: Case, bench: Bench) -> None:
        store, (_, weights) = bench.store, split_tensors(case)

        def describe_device(path: Path) -> None:
            path.write_text(
                execute("pumice-run", "--describe-device", f"--device={bench.device.index}")
            )

        def save_weights(path: Path) -> None:
            arrays = {w.name: store.array(w).transpose(order_weight(case, w)) for w in weights}
            dense = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
            safetensors.numpy.save_file(dense, path)

        flags = [f"--target={store.ensure('device.json', describe_device)}", *self.flags]
        if weights:
            name = f"{fingerprint(weights):08x}.safetensors"
            flags.append(f"--weights={store.ensure(name, save_weights)}")
        source = store.folder / f"{case.stem}.mlir"
        source.write_text(write_model(case))
        execute("pumice-compile", source, "-o", source.with_suffix(".pumice"), *flags)

    def time(self, case: Case, bench: Bench) -> Timing:
        module = bench.store.folder / f"{case.stem}.pumice"
        return replace(time_module(module, split_tensors(case)[0], case, bench), chained=True)

    def find_version(self, bench: Bench) -> str:
        return " ".join(execute("pumice-compile", "--version").split())
