"""Kernels written by hand: the textbook ones, and those that measure the device's ceilings."""

import math
import tempfile
from argparse import Namespace
from pathlib import Path

from cases import Case, list_tensors
from commands import execute
from job import Measurement
from operations import Convolution, Copy, MultiplyAdd, Operation, Polynomial, Product, Quantized
from peers.base import PreparedRunner
from peers.module_file import Kernel, write_module

SOURCES = Path(__file__).parents[1] / "kernels"
GLSL_TYPES = {"f16": "float16_t", "f32": "float", "f64": "double"}
# Tile sides and subgroup sizes: NVIDIA's, AMD's and lavapipe's.
MATRIX_DEVICES = [(16, 32), (16, 64), (8, 8)]
MAX_WORKGROUPS = 32768


def cover(columns: int, rows: int, width: int, height: int) -> tuple[int, int]:
    return math.ceil(columns / width), math.ceil(rows / height)


def spread(invocations: int) -> tuple[int, int]:
    """Over two axes, since Vulkan promises only 65,535 workgroups along one."""
    workgroups = math.ceil(invocations / 256)
    return min(workgroups, MAX_WORKGROUPS), math.ceil(workgroups / MAX_WORKGROUPS)


def list_kernels(operation: Operation) -> list[Kernel]:
    """In order of preference."""
    defines: dict[str, int | str] = {"T": GLSL_TYPES[operation.operands[0].type]}
    defines |= {key.upper(): int(v) for key, v in vars(operation).items() if isinstance(v, int)}
    match operation:
        case Product(m, n, k):
            shared = Kernel("shared_tile", defines, cover(n, m, 16, 16))
            # Cooperative loads cannot stop at an edge.
            if operation.type != "f16" or math.gcd(m, n, k) % 16:
                return [shared]
            cooperative = [
                Kernel("cooperative_tile", defines, cover(n, m, tile, tile), size, tile, size)
                for tile, size in MATRIX_DEVICES
            ]
            return [*cooperative, shared]
        case Quantized(m, n):
            return [Kernel("quantized", defines, cover(n, m, 4 * 64, 4), invocations=64)]
        case Convolution():
            return [Kernel("direct_convolution", defines, spread(operation.result.count))]
        case Polynomial(count):
            return [Kernel("polynomial", defines, spread(count))]
        case Copy():
            return [Kernel("copy", defines, spread(operation.result.bytes // 16))]
        case MultiplyAdd(m, n=n, k=k):
            defines |= {"N": n, "K": k}
            return [
                Kernel("multiply_add", defines, cover(n, m, 32 * t, 2 * t), 8 * size, t, size)
                for t, size in MATRIX_DEVICES
            ]
    raise TypeError(operation)


def compile_kernel(kernel: Kernel) -> bytes:
    defines = kernel.defines | {"INVOCATIONS": kernel.invocations, "TILE": kernel.tile}
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder) / "kernel.spv"
        execute(
            *("glslc", SOURCES / f"{kernel.name}.comp", "-o", binary),
            *("-O", "--target-env=vulkan1.3"),
            *(f"-D{name}={value}" for name, value in defines.items()),
        )
        return binary.read_bytes()


class Glsl(PreparedRunner):
    suffix, compiler = ".pumice", "glslc"

    @staticmethod
    def build(case: Case[Operation], binary: Path, options: Namespace) -> None:
        kernels = list_kernels(case.work)
        write_module(binary, case, [(kernel, compile_kernel(kernel)) for kernel in kernels])

    def measure(self) -> dict[str, Measurement]:
        return self.time_module(self.binary, list_tensors(self.case), self.version)


class Textbook(Glsl):
    name = "textbook"


class Ceiling(Glsl):
    name = "ceiling"

    @staticmethod
    def supports(case: Case[Operation]) -> bool:
        return isinstance(case.work, Copy | MultiplyAdd)
