"""IREE's Vulkan back end: a case in linalg, with its weights as inputs."""

import functools
import json
import math
import re
import statistics
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from cases import Case, list_layers, list_tensors
from commands import RUN_SECONDS, Failure, execute, spell
from job import Measurement
from operations import Convolution, Operation, Polynomial, Product, Quantized
from peers.base import PreparedRunner, take_outputs
from tensors import Tensor

# IREE is timed from the host, so one call does enough work to hide the cost of submitting it.
CALL_FLOPS, MAX_REPEATS, CHAIN_LENGTH = 10**11, 200, 32
MICROSECONDS = {"ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6}


def write_generic(
    name: str, axes: str, inputs: list[tuple[Tensor, str]], result: tuple[Tensor, str], body: str
) -> str:
    """Each tensor comes with its axes, a letter each. The body turns %a, %b... into %r."""
    y, kept = result
    maps = [
        f"affine_map<({', '.join(axes)}) -> ({', '.join(own)})>" for _, own in [*inputs, result]
    ]
    iterators = ['"parallel"' if axis in kept else '"reduction"' for axis in axes]
    elements = [f"%{letter}: {t.type}" for letter, (t, _) in zip("abc", inputs, strict=False)]
    return f"""
  %{name}_empty = tensor.empty() : {y.mlir}
  %{name}_zeros = linalg.fill ins(%zero_{y.type} : {y.type})
      outs(%{name}_empty : {y.mlir}) -> {y.mlir}
  %{name} = linalg.generic {{indexing_maps = [{", ".join(maps)}],
                             iterator_types = [{", ".join(iterators)}]}}
      {write_inputs([tensor for tensor, _ in inputs])}
      outs(%{name}_{"empty" if kept == axes else "zeros"} : {y.mlir}) {{
  ^body({", ".join(elements)}, %sum: {y.type}):
    {body}
    linalg.yield %r : {y.type}
  }} -> {y.mlir}"""


def write_inputs(tensors: list[Tensor]) -> str:
    names = ", ".join(f"%{tensor.name}" for tensor in tensors)
    return f"ins({names} : {', '.join(tensor.mlir for tensor in tensors)})"


def write_named(op: str, operands: list[Tensor], sums: Tensor) -> str:
    return f"""
  %empty = tensor.empty() : {sums.mlir}
  %zeros = linalg.fill ins(%zero_f32 : f32) outs(%empty : {sums.mlir}) -> {sums.mlir}
  %sums = linalg.{op} {write_inputs(operands)} outs(%zeros : {sums.mlir}) -> {sums.mlir}"""


def write_product(operation: Product, sums: Tensor) -> str:
    x, w, *bias = operation.operands
    product = write_named("matmul", [x, w], sums)
    if not bias:
        return product + write_narrowing(sums, operation.result)
    gelu = """%wide = arith.extf %b : f16 to f32
    %v = arith.addf %a, %wide : f32
    %half = arith.constant 0.5 : f32
    %root = arith.constant 0.70710678 : f32
    %scaled = arith.mulf %v, %root : f32
    %erf = math.erf %scaled : f32
    %halved = arith.mulf %v, %half : f32
    %gelu = math.fma %halved, %erf, %halved : f32
    %r = arith.truncf %gelu : f32 to f16"""
    inputs = [(sums, "mn"), (bias[0], "n")]
    return product + write_generic("y", "mn", inputs, (operation.result, "mn"), gelu)


def write_narrowing(sums: Tensor, y: Tensor) -> str:
    if y.type == "f32":
        return f"\n  %y = tensor.cast %sums : {sums.mlir} to {y.mlir}"
    return f"\n  %y = arith.truncf %sums : {sums.mlir} to {y.mlir}"


def write_quantized(operation: Quantized, sums: Tensor) -> str:
    """IREE fuses the grouped form for one row. It cannot for more, which take two steps."""
    x, codes, scales = operation.operands
    m, n, groups, size = operation.m, operation.n, operation.k // operation.group, operation.group
    grouped = Tensor("grouped", (m, groups, size), "f16")
    nibbles = Tensor("nibbles", (n, groups, size), "i4")
    w = Tensor("w", nibbles.shape, "f16")
    views = f"""
  %grouped = tensor.expand_shape %x [[0], [1, 2]] output_shape {list(grouped.shape)}
      : {x.mlir} into {grouped.mlir}
  %nibbles = iree_tensor_ext.bitcast %codes : {codes.mlir} -> {nibbles.mlir}"""
    dequantize = """%word = arith.extui %a : i4 to i32
    %code = arith.uitofp %word : i32 to f16
    %eight = arith.constant 8.0 : f16
    %centred = arith.subf %code, %eight : f16
    %r = arith.mulf %centred, %b : f16"""
    multiply = """%left = arith.extf %a : f16 to f32
    %right = arith.extf %b : f16 to f32
    %product = arith.mulf %left, %right : f32
    %r = arith.addf %sum, %product : f32"""
    text = views + write_generic(
        "w", "ngk", [(nibbles, "ngk"), (scales, "gn")], (w, "ngk"), dequantize
    )
    if m == 1:
        text += write_generic(
            "sums", "mngk", [(grouped, "mgk"), (w, "ngk")], (sums, "mn"), multiply
        )
    else:
        flat = Tensor("flat", (n, operation.k), "f16")
        text += f"""
  %stored = util.optimization_barrier %w : {w.mlir}
  %flat = tensor.collapse_shape %stored [[0], [1, 2]] : {w.mlir} into {flat.mlir}"""
        text += write_generic("sums", "mnk", [(x, "mk"), (flat, "nk")], (sums, "mn"), multiply)
    return text + write_narrowing(sums, operation.result)


def write_convolution(operation: Convolution, sums: Tensor) -> str:
    (x, w), pad = operation.operands, operation.padding
    size = operation.size + 2 * pad
    padded = Tensor("padded", (operation.batch, size, size, operation.inputs), "f16")
    padding = f"""
  %padded = tensor.pad %x low[0, {pad}, {pad}, 0] high[0, {pad}, {pad}, 0] {{
  ^body(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %zero_f16 : f16
  }} : {x.mlir} to {padded.mlir}"""
    op = f"conv_2d_nhwc_hwcf {{strides = dense<{operation.stride}> : tensor<2xi64>}}"
    return padding + write_named(op, [padded, w], sums) + write_narrowing(sums, operation.result)


def write_polynomial(operation: Polynomial) -> str:
    (x, coefficients), degree = operation.operands, operation.degree
    lines = []
    for i in range(degree + 1):
        lines.append(f"%i{i} = arith.constant {i} : index")
        lines.append(f"%c{i} = tensor.extract %coefficients[%i{i}] : {coefficients.mlir}")
    partials = ["%c0", *(f"%p{i}" for i in range(1, degree)), "%r"]
    for i in range(1, degree + 1):
        lines.append(f"{partials[i]} = math.fma {partials[i - 1]}, %a, %c{i} : {x.type}")
    return write_generic("y", "i", [(x, "i")], (operation.result, "i"), "\n    ".join(lines))


def write_layer(operation: Operation) -> str:
    sums = replace(operation.result, name="sums", type="f32")
    match operation:
        case Product():
            return write_product(operation, sums)
        case Quantized():
            return write_quantized(operation, sums)
        case Convolution():
            return write_convolution(operation, sums)
        case Polynomial():
            return write_polynomial(operation)
    raise TypeError(operation)


def count_work(case: Case[Operation]) -> tuple[int, int]:
    """The layers in a call, and how often IREE repeats each dispatch, which would hit the cache."""
    if case.copies > 1:
        return max(CHAIN_LENGTH, case.copies), 1
    return 1, max(1, min(CALL_FLOPS // case.work.flops, MAX_REPEATS))


def list_returned(case: Case[Operation]) -> list[int]:
    """A result of each copy to check, and the last, on which all others depend."""
    return sorted({*range(case.copies), count_work(case)[0] - 1})


def write_model(case: Case[Operation]) -> str:
    operands, y = case.work.operands, case.work.result
    x, lines = operands[0], []
    signature = f"({', '.join(tensor.mlir for tensor in operands)}) -> {y.mlir}"
    for i in range(count_work(case)[0]):
        if i:
            # The barrier keeps IREE from computing only the columns that the next layer reads.
            lines.append(f"%whole{i} = util.optimization_barrier %y{i - 1} : {y.mlir}")
            window = f"[0, 0] {list(x.shape)} [1, 1]"
            lines.append(f"%x{i} = tensor.extract_slice %whole{i}{window} : {y.mlir} to {x.mlir}")
        weights = "".join(f", %{tensor.name}" for tensor in list_layers(case)[i % case.copies][1:])
        lines.append(f"%y{i} = call @layer(%x{i or ''}{weights}) : {signature}")
    returned = list_returned(case)
    types = ", ".join([y.mlir] * len(returned))
    lines.append(f"return {', '.join(f'%y{i}' for i in returned)} : {types}")

    def declare(tensors: list[Tensor]) -> str:
        return ", ".join(f"%{tensor.name}: {tensor.mlir}" for tensor in tensors)

    zeros = [f"%zero_{name} = arith.constant 0.0 : {name}" for name in sorted({"f32", y.type})]
    layer = [*zeros, write_layer(case.work), f"return %y : {y.mlir}"]
    return "".join(
        "\n  ".join([f"func.func {header} {{", *body]) + "\n}\n"
        for header, body in [
            (f"private @layer({declare(operands)}) -> {y.mlir}", layer),
            (f"@main({declare(list_tensors(case))}) -> ({types})", lines),
        ]
    )


@functools.cache
def find_uri(name: str) -> str:
    command = ["iree-benchmark-module", "--dump_devices=vulkan"]
    listing = execute(*command, seconds=RUN_SECONDS)
    if found := re.search(rf"--device=(vulkan://\S+)\n#\s+{re.escape(name)}", listing):
        return found[1]
    raise Failure(spell(*command), f"{name} is not listed", absent=True)


def time_calls(call: list[str], warmup: float, report: Path) -> list[float]:
    """Microseconds a call, in each of three batches."""
    execute(
        *["iree-benchmark-module", *call, f"--benchmark_min_warmup_time={warmup}"],
        *["--benchmark_min_time=0.01s", "--benchmark_repetitions=3", f"--benchmark_out={report}"],
        seconds=RUN_SECONDS,
    )
    return [
        run["real_time"] * MICROSECONDS[run["time_unit"]]
        for run in json.loads(report.read_text())["benchmarks"]
        if run["run_type"] == "iteration"
    ]


class Iree(PreparedRunner):
    name, suffix, compiler, chained = "iree", ".vmfb", "iree-compile", True

    @staticmethod
    def build(case: Case[Operation], binary: Path, options: Namespace) -> None:
        source = binary.with_suffix(".mlir")
        source.write_text(write_model(case))
        execute(
            *("iree-compile", source, "-o", binary, "--iree-hal-target-device=vulkan"),
            f"--iree-vulkan-target={options.iree_target}",
            "--iree-input-demote-f64-to-f32=false",
            f"--iree-hal-benchmark-dispatch-repeat-count={count_work(case)[1]}",
        )

    def measure(self) -> dict[str, Measurement]:
        case, report = self.case, self.job.folder / "iree.json"
        outputs, calls = self.name_outputs(len(list_returned(case))), math.prod(count_work(case))
        call = [
            *[f"--module={self.binary}", "--function=main"],
            *[f"--device={find_uri(self.job.device.name)}", *self.list_inputs(list_tensors(case))],
            *["--enable_output_processing", *(f"--output=@{output}" for output in outputs)],
        ]
        times = [time / calls for time in time_calls(call, self.options.warmup, report)]
        details = {"min_us": min(times), "max_us": max(times), "layers_per_call": calls}
        arrays = take_outputs(outputs)[: case.copies]
        return self.report(arrays, statistics.median(times), self.version, details)
