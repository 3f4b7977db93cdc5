"""Reads what a binary asks of a device. lavapipe would run one that asks for too much."""

import math
import re
from collections import defaultdict

import numpy as np

# Capabilities that every usable device has: Shader, GroupNonUniform, VulkanMemoryModel,
# VulkanMemoryModelDeviceScope and PhysicalStorageBufferAddresses.
ALWAYS = {1, 61, 5345, 5346, 5347}
BY_FEATURE = {
    "storage8": {4448},
    "storage16": {4433},
    "float16": {9, 4467},
    "int64": {11},
    "float64": {10},
    "bfloat16": {5116, 5118},
    "float_controls": {4466},
    "subgroup_shuffle": {65},
    "cooperative_matrix": {6022},
    "int8": {39},
    "integer_dot_product": {6018, 6019},
}

EXECUTION_MODE, CAPABILITY, CONSTANT, VARIABLE = 16, 17, 43, 59
INT, FLOAT, VECTOR, ARRAY, STRUCT, POINTER, MATRIX = 21, 22, 23, 28, 30, 32, 4456
LOCAL_SIZE, WORKGROUP, PUSH_CONSTANT = 17, 4, 9
# What a matrix is used as.
LHS, RHS, SUMS = 0, 1, 2


def needed_by_types(source):
    """The features that a model's own element types ask for, on any target."""
    return ["float64", "int64"] if re.search(r"[x<]f64\b", source.read_text()) else []


class Binary:
    def __init__(self, data):
        self.capabilities = set()
        self.matrices = []
        self.memory_bytes = defaultdict(int)
        self._constants, self._bytes, self._pointees, self._scalars = {}, {}, {}, {}
        words, position = np.frombuffer(data, "<u4").tolist(), 5
        while position < len(words):
            count, opcode = divmod(words[position], 1 << 16)
            assert count
            self._read(opcode, words[position + 1 : position + count])
            position += count

    def _read(self, opcode, operands):
        first, *rest = operands or [None]
        if opcode == CAPABILITY:
            self.capabilities.add(first)
        elif opcode == EXECUTION_MODE and rest[0] == LOCAL_SIZE:
            self.local_size = rest[1:]
        elif opcode == CONSTANT:
            self._constants[rest[0]] = rest[1]
        elif opcode in (INT, FLOAT):
            self._bytes[first] = rest[0] // 8
            # A float's second operand is its encoding, which only bf16 has here.
            prefix = "ui"[rest[1]] if opcode == INT else "bf" if rest[1:] else "f"
            self._scalars[first] = f"{prefix}{rest[0]}"
        elif opcode == VECTOR:
            self._bytes[first] = self._size_of(rest[0]) * (4 if rest[1] == 3 else rest[1])
        elif opcode == ARRAY:
            self._bytes[first] = self._size_of(rest[0]) * self._constants[rest[1]]
        elif opcode == STRUCT:
            self._bytes[first] = sum(map(self._size_of, rest))
        elif opcode == POINTER:
            self._bytes[first], self._pointees[first] = 8, rest[1]
        elif opcode == VARIABLE:
            self.memory_bytes[rest[1]] += self._size_of(self._pointees[first])
        elif opcode == MATRIX:
            self.matrices.append((self._scalars[rest[0]], *map(self._constants.get, rest[2:])))

    def _size_of(self, type_id):
        # Booleans and matrices have no stated size.
        return self._bytes.get(type_id, 4)


def find_violations(data, target):
    binary = Binary(data)
    features = target["features"] + ["int64"] * (target.get("version", 1) == 1)
    allowed = ALWAYS.union(*(BY_FEATURE[feature] for feature in features))
    violations = [f"capability {number}" for number in binary.capabilities - allowed]
    for limit, used in [
        ("max_invocations", math.prod(binary.local_size)),
        ("shared_memory_bytes", binary.memory_bytes[WORKGROUP]),
        ("push_constant_bytes", binary.memory_bytes[PUSH_CONSTANT]),
    ]:
        if used > target[limit]:
            violations.append(f"{limit} is {target[limit]}, and the binary uses {used}")
    listed = set()
    for shape in target["matrices"]:
        m, n, k, operand = shape["m"], shape["n"], shape["k"], shape["operand"]
        listed |= {(operand, m, k, LHS), (operand, k, n, RHS), (shape["accumulator"], m, n, SUMS)}
    violations += [f"matrix {matrix}" for matrix in binary.matrices if matrix not in listed]
    if binary.matrices and binary.local_size[0] % max(target["subgroup_size"], 1):
        violations.append(f"a workgroup of {binary.local_size} is not whole subgroups")
    return violations
