"""Products in which each row chooses its own matrix."""

from pumice._errors import ModelError
from pumice._ir import indexing, layers, sizes, views
from pumice._ir.sizes import describe
from pumice._ir.values import Operation, Value


def multiply_by_experts(x: Value, matrices: Value, chosen: Value) -> Value:
    """`x @ matrices[chosen].T`, for `[..., K]`, `[E, N, K]` and `[...]`. The rows broadcast."""
    if matrices.rank != 3 or x.shape[-1:] != matrices.shape[-1:]:
        raise ModelError(f"cannot apply experts {describe(matrices.shape)} to {describe(x.shape)}")
    rows = views.broadcast_shapes([x.shape[:-1], chosen.shape])
    count, (_, columns, depth) = sizes.product(rows), matrices.shape
    x = views.reshape(views.broadcast(x, (*rows, depth)), [count, 1, depth])
    chosen = views.reshape(views.broadcast(indexing.as_indices(chosen), rows), [count, 1, 1])
    gathered = Operation("pumice.gather", [matrices, chosen], [], matrices.dtype, {"axis": 0})
    # This tensor is never stored, so it is spared the check of its size.
    gathered.shape = (count, columns, depth)
    return views.reshape(layers.matmul(x, gathered, transpose_rhs=True), [*rows, columns])
