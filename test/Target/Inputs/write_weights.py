"""Writes a sound safetensors file, and damaged ones, into a folder."""

import json
import struct
import sys
from pathlib import Path

import numpy as np

DTYPES = {"float16": "F16", "float32": "F32", "float64": "F64", "uint8": "U8", "bool": "BOOL"}
TENSORS = {
    "w": np.array([1, 2], np.float32),
    "ties": np.array([2049, 2051, -np.inf, 2.0**-24], np.float32),
    "double": np.array([1 + 2.0**-11 + 2.0**-40], np.float64),
    "half": np.array([1, 2], np.float16),
    "huge": np.array([1, 70000], np.float32),
    "bytes": np.array([1, 255], np.uint8),
    "mask": np.array([True, False, True]),
    "long": np.arange(1_500_000, dtype=np.float32) % 1000,
    "empty": np.zeros((0, 3), np.float32),
    'a "b"/\u00e9': np.array(3, np.float32),
}


def write(name, header, data=b""):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    # An odd length leaves every tensor misaligned.
    text += b" " * (1 - len(text) % 2)
    Path(sys.argv[1], name).write_bytes(struct.pack("<Q", len(text)) + text + data)


def describe(dtype="F32", shape=(2,), data_offsets=(0, 8)):
    return {"dtype": dtype, "shape": shape, "data_offsets": data_offsets}


def main():
    header = {"__metadata__": {"note": "[" * 100}, "exotic": describe("F8_E4M3", [0], [0, 0])}
    data = b""
    for name, array in TENSORS.items():
        span = [len(data), len(data) + array.nbytes]
        header[name] = describe(DTYPES[array.dtype.name], array.shape, span)
        data += array.tobytes()
    write("sound.safetensors", header, data)

    Path(sys.argv[1], "short").write_bytes(b"abc")
    Path(sys.argv[1], "text").write_bytes(b"not a safetensors file")
    write("syntax", '{"w": ')
    write("list", "[]")
    write("deep", "[" * 1_000_000)
    write("truncated", {"w": describe()}, bytes(7))
    write("incomplete", {"w": {"dtype": "F32"}})
    write("dtype", {"w": describe(dtype="C64")}, bytes(8))
    write("backwards", {"w": describe(data_offsets=[8, 0])}, bytes(8))
    write("negative", {"w": describe(shape=[-2])}, bytes(8))
    write("span", {"w": describe(shape=[2**62, 2**62])}, bytes(8))


main()
