"""Gathers many cases in one module, since each process and pipeline costs time."""

from dataclasses import dataclass

import numpy as np
import pytest

from pumice._ir.module import Function, Module
from pumice._ir.text import F32, F64, Keyword, is_float
from pumice._ir.values import Input, Value, Weight, locate
from support.compare import find_mismatch


def annotate(value, attribute):
    """Adds `attribute` to the op that makes `value`."""
    name, _, spelled = attribute.partition(" = ")
    value.attributes[name] = Keyword(spelled) if spelled else True


def uses_f64(value):
    seen, pending = set(), [value]
    while pending:
        seen.add(value := pending.pop())
        pending += set(getattr(value, "operands", ())) - seen
    return any(x.dtype == F64 for x in seen)


@dataclass
class Case:
    value: Value
    want: np.ndarray
    tolerance: float | None
    floor: float


class Model:
    """Methods that make a tensor return it with its exact elements, floats in f64."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.inputs = {}
        self.cases = {}

    def tensor(self, elements, dtype=F32, *, weight=False):
        array = np.asarray(elements).astype(dtype)
        if weight:
            value = Weight("w", array)
        else:
            value = Input(f"x{len(self.inputs)}", array.shape, array.dtype)
            self.inputs[value] = array
        return value, array.astype(F64) if is_float(array.dtype) else array

    def normal(self, shape, dtype=F32, *, scale=1.0, weight=False):
        return self.tensor(self.rng.normal(0, scale, shape), dtype, weight=weight)

    def uniform(self, shape, low, high, dtype=F32, *, weight=False):
        return self.tensor(self.rng.uniform(low, high, shape), dtype, weight=weight)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def expect(self, label, value, want, tolerance=None, floor=1.0):
        """Makes `value` a result. Its ops take the result's name."""
        name = f"{len(self.cases)}.{label}"
        locate([value], name)
        self.cases[name] = Case(value, want, tolerance, floor)

    def save(self, folder):
        results = {name: case.value for name, case in self.cases.items()}
        Module([Function("main", list(self.inputs), results)]).save(folder / "model.mlir")
        return folder / "model.mlir"

    def check(self, tools, target, *flags, schedule=None):
        """With `schedule`, forces it and asserts that each case ran on it.

        Cases in f64 are left out on a device that has none.
        """
        if not tools.has_float64:
            self.cases = {name: x for name, x in self.cases.items() if not uses_f64(x.value)}
            self.inputs = {x: array for x, array in self.inputs.items() if x.dtype != F64}
            if not self.cases:
                pytest.skip("the device has no f64")
        forcing = [f"--schedule={schedule}"] if schedule else []
        module = tools.compile(self.save(tools.folder), target, *flags, *forcing)
        run = self.check_run(tools, module)
        if schedule:
            ran = {name: run.schedules_of(name) for name in self.cases}
            assert {name: kinds for name, kinds in ran.items() if schedule not in kinds} == {}
        return run

    def check_run(self, tools, module, *flags):
        run = tools.run(module, self.inputs.values(), len(self.cases), *flags)
        failures = []
        for (name, case), got in zip(self.cases.items(), run.outputs, strict=True):
            assert got.dtype == case.value.dtype, name
            if mismatch := find_mismatch(got, case.want, case.tolerance, case.floor):
                failures.append(f"{name} -> {case.value.type} {run.schedules_of(name)}: {mismatch}")
        assert not failures, "\n".join([str(module), *failures])
        return run
