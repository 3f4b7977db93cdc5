"""Valid inputs for each fuzzer to start from, written by whatever writes them for users."""

import io
import json
import struct
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy

from support.tools import ROOT, succeed

SCHEMA = ROOT / "runtime/lib/Format/Module.fbs"
# Magic and version; the header's size; then what the fuzzer fills in.
PREAMBLE = struct.Struct("<16sQ24x")
SPIRV_HEADER_WORDS = 5


def literal():
    return [
        *(b"2x2xf32=1 2.5 -inf nan", b"f16=65504", b"3xbf16=[1e-3, +2, 3]", b"0x3xf64="),
        *(b"2xbool=true 0", b"2x1xi64=-9223372036854775808", b"2xu8=0 255"),
    ]


def npy():
    def save(array, version):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version)
        return file.getvalue()

    table = np.arange(24).reshape(2, 3, 4)
    arrays = [
        table.astype("<f2"),
        np.asfortranarray(table.astype(">i2")),
        table[:0],
        np.array(True),
    ]
    return [save(array, (version, 0)) for array in arrays for version in (1, 2, 3)]


def safetensors_files():
    tensors = {"a": np.ones((2, 3), "f2"), "b": np.array(7), "c": np.ones((0, 4), "u1")}
    return [safetensors.numpy.save(tensors, metadata) for metadata in (None, {"format": "é\n"})]


def target():
    return [path.read_bytes() for path in sorted((ROOT / "targets").glob("*.json"))]


def tuning():
    kernel = {"schedule": "#pumice.map<>", "nodes": ['a"é'], "trials": {"s": {"time_us": 1.5}}}
    text = json.dumps({"version": 1, "target": "portable", "kernels": {"k": kernel}})
    return [text.encode(), text.encode("utf-8-sig")]


def shrink_module(path):
    """Drops the kernels' code and most of the checks' data, where mutations would be wasted."""
    file, folder = path.read_bytes(), path.parent
    start, size = PREAMBLE.unpack_from(file)
    (folder / "header.bin").write_bytes(file[PREAMBLE.size :][:size])
    succeed(
        "flatc", "--json", "--strict-json", "--raw-binary", SCHEMA, "--", "header.bin", cwd=folder
    )
    header = json.loads((folder / "header.json").read_text())
    for program in header["programs"]:
        for kernel in program["kernels"]:
            kernel |= {"spirv": kernel["spirv"][:SPIRV_HEADER_WORDS], "schedule": ""}
        for check in program["checks"]:
            for tensor in check["inputs"] + check["outputs"]:
                tensor["data"] = tensor["data"][:8]
            for dispatch in check["plan"]["dispatches"]:
                for argument in dispatch["arguments"]:
                    argument |= {"offset": 0, "bytes": 8}
    for weight in header["weights"]:
        weight["offset"] = 0
    (folder / "header.json").write_text(json.dumps(header))
    succeed("flatc", "--binary", "--force-defaults", SCHEMA, "header.json", cwd=folder)
    packed = (folder / "header.bin").read_bytes()
    weights = bytes(max((weight.get("bytes", 0) for weight in header["weights"]), default=0))
    return PREAMBLE.pack(start, len(packed)) + packed + weights


def module():
    models = [("dynamic_dense", "lavapipe"), ("dynamic_dense", "portable"), ("polyval", "portable")]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "seed.pumice")
        for name, flag in models:
            succeed("pumice-compile", ROOT / f"examples/{name}.mlir", "-o", path, "--target", flag)
            yield shrink_module(path)


SEEDS = {
    "literal": literal,
    "module": module,
    "npy": npy,
    "safetensors": safetensors_files,
    "target": target,
    "tuning": tuning,
}
