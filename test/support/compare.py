"""Compares results with references. NaN matches only NaN, and an infinity only itself."""

import numpy as np

from pumice._ir.text import BF16, F16, F32, F64

# A few roundings of each type, on values of about 1.
TOLERANCES = {F64: 1e-12, F32: 2e-5, F16: 2e-3, BF16: 1.6e-2}


def find_mismatch(got, want, tolerance=None, floor=1.0):
    """Says where an error exceeds `tolerance * (|want| + floor)`; None if nowhere."""
    want = np.asarray(want)
    if got.shape != want.shape:
        return f"expected the shape {want.shape}, found {got.shape}"
    if got.dtype in TOLERANCES:
        tolerance = TOLERANCES[got.dtype] if tolerance is None else tolerance
        got, want = got.astype(F64), want.astype(F64)
        right = np.isclose(got, want, rtol=tolerance, atol=tolerance * floor, equal_nan=True)
    else:
        right = got == want
    if np.all(right):
        return None
    wrong = np.argwhere(~np.asarray(right))
    first = tuple(wrong[0].tolist())
    return (
        f"{len(wrong)} of {got.size} elements differ, the first at {list(first)}: "
        f"expected {want[first]}, found {got[first]}"
    )


def relative_l2(got, want):
    assert got.shape == want.shape
    return float(np.linalg.norm(got.astype(F64) - want) / np.linalg.norm(want))
