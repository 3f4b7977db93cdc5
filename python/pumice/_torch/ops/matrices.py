"""Linear algebra on small matrices. Where PyTorch raises an error, the results are not finite."""

import math

from pumice._ir import elementwise as ew
from pumice._ir import functions, indexing, layers, matrices, views
from pumice._ir.text import I32
from pumice._ir.values import Value
from pumice._ir.views import transpose_matrices
from pumice._torch.ops.arguments import filled
from pumice._torch.ops.shapes import diagonal
from pumice._torch.registry import operator


def _first_fault(faults: Value) -> Value:
    """LAPACK's `info`: the first place along the last axis that is true, counting from 1, or 0."""
    last, count = faults.rank - 1, indexing.size(faults.shape[-1] + 1)
    places = indexing.positions(faults.shape[-1]) + 1
    return layers.reduce("min", ew.select(faults, places, count), [last]) % count


def _pivots(a: Value) -> Value:
    if a.shape[-1] == 0:
        return filled((*a.shape[:-2], 1), 1, a.dtype)
    return matrices.solve(a, indexing.window(a, a.rank - 1, 0, 1, 1))[1]


@operator("linalg_det")
def determinant(a: Value) -> Value:
    return layers.reduce("product", _pivots(a), [a.rank - 2])


@operator("linalg_slogdet")
def sign_and_log_determinant(a: Value) -> list[Value]:
    pivots, last = _pivots(a), [a.rank - 2]
    logs = ew.select(ew.equal(pivots, 0), -math.inf, ew.log(abs(pivots)))
    return [
        layers.reduce("product", functions.sign(pivots), last),
        layers.reduce("sum", logs, last),
    ]


@operator("logdet")
def log_determinant(a: Value) -> Value:
    sign, logarithm = sign_and_log_determinant(a)
    return ew.select(ew.less(sign, 0), math.nan, logarithm)


@operator("linalg_solve_ex")
def solve_with_status(a: Value, b: Value, *, left: bool, check_errors: bool = False) -> list[Value]:
    if a.shape[-1] == 0:
        return [b, filled(a.shape[:-2], 0, I32)]
    status = _first_fault(ew.equal(_pivots(a), 0))
    if b.rank == 1 or b.shape == a.shape[:-1]:
        x = matrices.solve(a if left else transpose_matrices(a), views.add_axis(b, b.rank))[0]
        return [views.split_axis(x, x.rank - 1, []), status]
    if left:
        return [matrices.solve(a, b)[0], status]
    x = matrices.solve(transpose_matrices(a), transpose_matrices(b))[0]
    return [transpose_matrices(x), status]


operator("linalg_solve")(lambda a, b, *, left: solve_with_status(a, b, left=left)[0])


@operator("linalg_inv_ex")
def inverse_with_status(a: Value, *, check_errors: bool) -> list[Value]:
    return solve_with_status(a, views.broadcast(matrices.identity_like(a), a.shape), left=True)


@operator("linalg_cholesky_ex")
def cholesky_with_status(a: Value, *, upper: bool, check_errors: bool = False) -> list[Value]:
    if a.shape[-1] == 0:
        return [a, filled(a.shape[:-2], 0, I32)]
    lower = matrices.cholesky(transpose_matrices(a) if upper else a)
    status = _first_fault(~ew.greater(diagonal(lower, 0, -2, -1), 0))
    return [transpose_matrices(lower) if upper else lower, status]


operator("cholesky")(lambda a, upper: cholesky_with_status(a, upper=upper)[0])


@operator("cholesky_solve")
def cholesky_solve(b: Value, factor: Value, upper: bool) -> Value:
    lower = transpose_matrices(factor) if upper else factor
    halfway = matrices.substitute(lower, b, upper=False)
    return matrices.substitute(transpose_matrices(lower), halfway, upper=True)


@operator("cholesky_inverse")
def cholesky_inverse(factor: Value, upper: bool) -> Value:
    return cholesky_solve(matrices.identity_like(factor), factor, upper)


@operator("linalg_solve_triangular")
def solve_triangular(a: Value, b: Value, *, upper: bool, left: bool, unitriangular: bool) -> Value:
    if left:
        return matrices.substitute(a, b, upper=upper, unit_diagonal=unitriangular)
    a, b = transpose_matrices(a), transpose_matrices(b)
    return transpose_matrices(
        matrices.substitute(a, b, upper=not upper, unit_diagonal=unitriangular)
    )


@operator("triangular_solve")
def solve_triangular_with_matrix(
    b: Value, a: Value, upper: bool, transposes: bool, unitriangular: bool
) -> list[Value]:
    left = transpose_matrices(a) if transposes else a
    x = matrices.substitute(left, b, upper=upper != transposes, unit_diagonal=unitriangular)
    return [x, views.broadcast(a, (*x.shape[:-2], *a.shape[-2:]))]
