"""Pumice itself: a case as .mlir and safetensors, through pumice-compile and pumice-run.

The text is written here, not by `pumice.graph`, so that a sweep's cases share a file of weights.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

import operations as ops
from cases import Case, list_layers, list_tensors
from commands import execute
from job import Job, Measurement
from operations import Operation
from peers.base import KernelRunner
from tensors import Tensor, ensure, fingerprint

CHANNELS_FIRST, CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
# From [kH, kW, Cin, Cout] to the order that pumice.conv takes.
FILTER_ORDER = [3, 2, 0, 1]


def permute(tensor: Tensor, order: list[int]) -> Tensor:
    return replace(tensor, shape=tuple(tensor.shape[axis] for axis in order))


def order_weight(case: Case[Operation], weight: Tensor) -> list[int]:
    is_filter = isinstance(case.work, ops.Convolution)
    return FILTER_ORDER if is_filter else list(range(len(weight.shape)))


def split_tensors(case: Case[Operation]) -> tuple[list[Tensor], list[Tensor]]:
    """The inputs and the constant weights."""
    tensors = list_tensors(case)
    match case.work:
        case ops.Product(constant=False) | ops.Attention():
            return tensors, []
    return tensors[:1], tensors[1:]


def write_op(op: str, operands: list[Tensor], result: Tensor, attributes: str = "") -> str:
    names = ", ".join(f"%{operand.name}" for operand in operands)
    types = ", ".join(operand.mlir for operand in operands)
    return f"%{result.name} = pumice.{op} {names} {attributes} : ({types}) -> {result.mlir}"


def write_layer(operation: Operation, operands: list[Tensor], y: Tensor) -> list[str]:
    match operation:
        case ops.Product(constant=False):
            return [write_op("matmul", operands, y)]
        case ops.Product():
            return [write_op("dense gelu" if operation.bias_gelu else "dense", operands, y)]
        case ops.Quantized():
            return [
                write_op("quantized_linear", operands, y, f"{{group_size = {operation.group}}}")
            ]
        case ops.IntegerProduct():
            sums, floats = replace(y, name="sums", type="i32"), replace(y, name="each", type="f32")
            return [
                write_op("matmul", operands[:2], sums, "{transpose_rhs}"),
                write_op("broadcast", operands[2:], floats),
                f"%floats = arith.sitofp %sums : {sums.mlir} to {floats.mlir}",
                f"%scaled = arith.mulf %floats, %each : {floats.mlir}",
                f"%{y.name} = arith.truncf %scaled : {floats.mlir} to {y.mlir}",
            ]
        case ops.Polynomial():
            return [write_op("polyval", operands, y)]
        case ops.Attention(depth=depth, causal=causal):
            attributes = f"{{scale = {depth**-0.5}{', causal' * causal}}}"
            return [write_op("attention", operands, y, attributes)]
        case ops.Convolution(stride=stride, padding=pad):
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


def write_model(case: Case[Operation]) -> str:
    """Copies form a chain, or they would overlap. All are returned, so none can be trimmed."""
    inputs, weights = split_tensors(case)
    lines = [
        f'%{w.name} = pumice.weight "{w.name}" : {permute(w, order_weight(case, w)).mlir}'
        for w in weights
    ]
    results: list[Tensor] = []
    for copy, (x, *rest) in enumerate(list_layers(case)):
        if results:
            x = replace(x, name=f"x{copy}")
            lines.append(write_op("slice", results[-1:], x, "starts [0, 0] steps [1, 1]"))
        results.append(replace(case.work.result, name=f"y{copy}"))
        lines += write_layer(case.work, [x, *rest], results[-1])
    arguments = ", ".join(f"%{tensor.name}: {tensor.mlir}" for tensor in inputs)
    types = ", ".join(result.mlir for result in results)
    lines.append(f"return {', '.join(f'%{result.name}' for result in results)} : {types}")
    return "\n  ".join([f"func.func @main({arguments}) -> ({types}) {{", *lines]) + "\n}\n"


class Pumice(KernelRunner):
    name, chained = "pumice", True

    @staticmethod
    def supports(case: Case[Operation]) -> bool:
        return not isinstance(case.work, ops.Copy | ops.MultiplyAdd)

    def __init__(self, job: Job[Operation]) -> None:
        super().__init__(job)
        folder, (self.inputs, weights) = job.folder, split_tensors(job.case)

        def describe_device(path: Path) -> None:
            path.write_text(
                execute("pumice-run", "--describe-device", f"--device={job.device.index}")
            )

        def save_weights(path: Path) -> None:
            arrays = {w.name: w.load(folder).transpose(order_weight(job.case, w)) for w in weights}
            dense = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
            safetensors.numpy.save_file(dense, path)

        target, tuning = self.options.target, self.options.tuning
        if target == "auto":
            target = ensure(folder / "device.json", describe_device)
        flags = [f"--target={target}", *([f"--tuning={tuning}"] if tuning else [])]
        if weights:
            path = folder / f"{fingerprint(weights):08x}.safetensors"
            flags.append(f"--weights={ensure(path, save_weights)}")
        self.module = folder / f"{job.case.stem}.pumice"
        source = self.module.with_suffix(".mlir")
        source.write_text(write_model(job.case))
        execute("pumice-compile", source, "-o", self.module, *flags)

    def measure(self) -> dict[str, Measurement]:
        version = execute("pumice-compile", "--version")
        return self.time_module(self.module, self.inputs, version)
