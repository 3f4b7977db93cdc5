"""How far a tensor is from its reference."""

from dataclasses import dataclass

import numpy as np

from pumice._ir.text import F16, Array, is_float

# Models spell minus infinity as f32's lowest value, which a narrower type can only approach.
_AS_GOOD_AS_INFINITE = 1e30
F16_LIMIT = float(np.finfo(F16).max)


@dataclass(frozen=True)
class Difference:
    error: float
    """The relative L2 error; infinite if shapes, integers, NaNs or infinities disagree."""
    text: str


def measure(got: Array, want: Array) -> Difference:
    if got.shape != want.shape or got.dtype != want.dtype:
        found, expected = (f"{x.dtype}{list(x.shape)}" for x in (got, want))
        return Difference(np.inf, f"Pumice gives {found} and ONNX Runtime {expected}")
    if not is_float(want.dtype):
        return _exact(got, want, got != want) or Difference(0, "equal")

    got, want = got.astype(np.float64), want.astype(np.float64)
    huge = np.abs(want) > _AS_GOOD_AS_INFINITE
    both_huge = huge & (np.abs(got) >= F16_LIMIT) & (np.sign(got) == np.sign(want))
    ordinary = np.isfinite(got) & np.isfinite(want) & ~huge
    if wrong := _exact(got, want, ~(ordinary | both_huge | (np.isnan(got) & np.isnan(want)))):
        return wrong
    gaps = np.abs(np.where(ordinary, got, 0) - np.where(ordinary, want, 0))
    error = float(np.linalg.norm(gaps.ravel()) / (np.linalg.norm(want[ordinary]) or 1))
    worst = f"; the largest is {_spot(got, want, gaps)}" if error else ""
    count = np.count_nonzero(~ordinary)
    left_out = f"; {count} of {want.size} elements are NaN or infinite in both" if count else ""
    return Difference(error, f"relative error {error:.2g}{worst}{left_out}")


def _exact(got: Array, want: Array, wrong: Array) -> Difference | None:
    if not np.any(wrong):
        return None
    count = f"{np.count_nonzero(wrong)} of {want.size} elements differ"
    return Difference(np.inf, f"{count}; the first is {_spot(got, want, wrong)}")


def _spot(got: Array, want: Array, gaps: Array) -> str:
    index = tuple(map(int, np.unravel_index(np.argmax(gaps), want.shape)))
    return (
        f"at {list(index)}, where Pumice gives {got[index]:.7g} and ONNX Runtime {want[index]:.7g}"
    )
