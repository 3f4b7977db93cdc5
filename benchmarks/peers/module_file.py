"""Wraps SPIR-V as a .pumice module, so that pumice-run times it exactly as it times Pumice.

`pumice.graph.custom` would not do: these kernels declare their own buffers, ask for a subgroup
size, and come in alternatives that the device chooses from.
"""

import json
import struct
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest as digest

from cases import Case, list_layers, list_tensors
from commands import execute
from operations import Operation
from tensors import Tensor

type Table = dict[str, Any]

SCHEMA = Path(__file__).parents[2] / "runtime/lib/Format/Module.fbs"
MAGIC, VERSION, PREAMBLE_BYTES, SECTION_ALIGNMENT = b"\x89PUMICE\n", 1, 48, 4096


@dataclass(frozen=True)
class Kernel:
    """One GLSL shader, as it is built and launched."""

    name: str
    defines: dict[str, int | str]
    grid: tuple[int, int]
    invocations: int = 256
    # The side of a cooperative matrix and the subgroup size, or zeros.
    tile: int = 0
    subgroup: int = 0


def describe_sizes(sizes: tuple[int, ...]) -> list[Table]:
    return [{"terms": [{"operation": "Constant", "value": size}]} for size in sizes]


def describe_tensor(name: str, tensor: Tensor) -> Table:
    shape = describe_sizes(tensor.shape)
    return {"name": name, "element_type": tensor.type.upper(), "shape": shape}


def describe_buffer(space: str, index: int, tensor: Tensor) -> Table:
    written = space == "Output"
    return {"space": space, "written": written, "index": index, "offset": 0, "bytes": tensor.bytes}


def describe_requirements(case: Case[Operation], kernel: Kernel) -> Table:
    types = {tensor.type for tensor in list_tensors(case)}
    features = ["storage16", "float16"] * ("f16" in types) + ["float64"] * ("f64" in types)
    matrix = dict.fromkeys("mnk", kernel.tile) | {"operand": "F16", "accumulator": "F32"}
    return {
        "features": [*features, "cooperative_matrix"] if kernel.tile else features,
        "matrices": [matrix] if kernel.tile else [],
        "subgroup_size": kernel.subgroup,
        "invocations": kernel.invocations,
        "push_constant_bytes": 8 * (len(case.work.operands) + 1),
        "workgroups": [*kernel.grid, 1],
    }


def describe_program(case: Case[Operation], kernel: Kernel, spirv: bytes) -> Table:
    """One dispatch for each copy, in series. Its arguments are the result, then the operands."""
    dispatches = [
        {
            "arguments": [
                describe_buffer("Output", copy, case.work.result),
                *(describe_buffer("Input", list_tensors(case).index(t), t) for t in operands),
            ],
            "grid": describe_sizes((*kernel.grid, 1)),
            "barrier": copy > 0,
        }
        for copy, operands in enumerate(list_layers(case))
    ]
    code = {
        "name": kernel.name,
        "spirv": np.frombuffer(spirv, np.uint32).tolist(),
        "argument_count": len(case.work.operands) + 1,
        "subgroup_size": kernel.subgroup,
        "schedule": f"{kernel.name}.comp",
    }
    return {
        "name": f"{kernel.name}-{kernel.tile}-{kernel.subgroup}" if kernel.tile else kernel.name,
        "requirements": describe_requirements(case, kernel),
        "kernels": [code],
        "entry_plans": [{"dispatches": dispatches, "arena_blocks": []}],
    } | {key: [] for key in ("checks", "constants", "init")}


def wrap_header(header: bytes) -> bytes:
    """The container of docs/module-format.md, with no weights."""
    end = -(-(PREAMBLE_BYTES + len(header)) // SECTION_ALIGNMENT) * SECTION_ALIGNMENT
    fields = struct.pack("<8s4Q", MAGIC, VERSION, len(header), end, 0)
    return (fields + struct.pack("<Q", digest(header, digest(fields))) + header).ljust(end, b"\0")


def write_module(path: Path, case: Case[Operation], kernels: list[tuple[Kernel, bytes]]) -> None:
    """Each kernel becomes a program, and the runtime takes the first that the device can run."""
    entry = {
        "name": "main",
        "inputs": [describe_tensor(tensor.name, tensor) for tensor in list_tensors(case)],
        "outputs": [describe_tensor(f"y{i}", case.work.result) for i in range(case.copies)],
    }
    module: Table = {
        "compiler_version": "glslc",
        "entry_points": [entry],
        "programs": [describe_program(case, *kernel) for kernel in kernels],
    } | {key: [] for key in ("compiler_flags", "metadata", "dimensions", "states", "weights")}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "header.json"
        source.write_text(json.dumps(module))
        execute("flatc", "--binary", "-o", folder, SCHEMA, source)
        path.write_bytes(wrap_header(source.with_suffix(".bin").read_bytes()))
