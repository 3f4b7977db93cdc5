"""Kernels that share work within a subgroup, at lavapipe's other sizes.

`make test-subgroups` runs all the numerics tests at these sizes.
"""

import numpy as np
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import layers
from pumice._ir.text import F16, F32, F64, I64
from support import reference
from support.model import Model
from support.products import add_dense, add_quantized
from support.tools import Target


@pytest.mark.parametrize("lanes", [4, 16])
def test_subgroups_of_another_size(tools, device, lanes, monkeypatch):
    if "llvmpipe" not in device.description["name"]:
        pytest.skip("only lavapipe's subgroup size can be chosen")
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", str(32 * lanes))
    target = Target.of_device(tools.folder)
    assert target.description["subgroup_size"] == lanes
    assert not target.has_matrices("f16")

    rows = Model()
    x, data = rows.normal((3, 203))
    rows.expect("max", layers.reduce("max", x, [1]), data.max(1))
    rows.expect("softmax", layers.softmax(x, 1), reference.softmax(data, 1), floor=1 / 203)
    x, data = rows.normal((3, 21), F64)
    rows.expect("wide", layers.reduce("sum", x, [1]), data.sum(1))
    x, data = rows.tensor(np.arange(-7, 8) / 2)
    rows.expect("ties", ew.round_even(x), np.rint(data))
    x, data = rows.tensor(rows.rng.integers(-(2**63), 2**63, 37), I64)
    for mask in 2**31 - 1, 2**63 - 1, -(2**32), -256, 5 << 32, 0x1234_5678_9ABC_DEF0:
        # The sums keep the driver from storing the halves as they are.
        rows.expect(f"and {mask}", ew.add(ew.bitwise_and(x, mask), 3), (data & mask) + 3)
        rows.expect(f"or {mask}", ew.add(ew.bitwise_or(x, mask), 3), (data | mask) + 3)
    products = Model()
    add_dense(products, F32, 1, 19, 131, "relu")
    add_quantized(products, F16, (2,), 11, 192, 32)
    for model, schedule in [(rows, "row_reduce"), (products, "gemv")]:
        module = tools.compile(model.save(tools.folder), target, f"--schedule={schedule}")
        assert schedule in model.check_run(tools, module).schedules
        [program] = tools.describe(module)["programs"]
        assert program["requirements"]["subgroup_size"] == lanes
