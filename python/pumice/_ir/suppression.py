"""Non-maximum suppression, as a loop whose every trip decides on hundreds of boxes.

A trip takes the best boxes that remain. It first supposes that all of them are kept, and then
drops, again and again, those that a better one which is still kept overlaps. Where two such sweeps
agree, from the best box on, they give what taking the boxes one by one would (Zheng and others
call this Cluster-NMS). The others wait for the next trip, unless a box that was kept drops them.
"""

import functools
from collections.abc import Sequence

import numpy as np

from pumice._errors import ModelError
from pumice._ir import control, indexing, layers, ordering, ragged, scans, sizes, views
from pumice._ir import elementwise as ew
from pumice._ir.text import BOOL, F32, F64, I32, I64
from pumice._ir.values import Constant, Group, Known, Measured, Member, Value

NAME = "suppress"
_SWEEPS = 10
# The boxes that a trip takes from each class, and the most pairs that it may compare in all.
_MIN_TAKEN, _MAX_TAKEN, _MAX_PAIRS = 64, 1024, 1 << 27


def suppress(
    corners: Value, scores: Value, candidates: Value, overlap: Value, limit: Value
) -> Value:
    """The batch, class and number of each box to keep, as int64 `[kept, 3]`, best first in a class.

    `corners` is `[B, N, 4]`, with the two low coordinates first. `scores` and the booleans
    `candidates` are `[B, C, N]`. A box is dropped if its IoU with one that is kept exceeds
    `overlap`, or if its class has `limit` already. Those two are scalars.
    """
    batches, classes, boxes = (sizes.bounds(size)[1] for size in scores.shape)
    most = min(sizes.bounds(limit.array.item())[1], boxes) if isinstance(limit, Known) else boxes
    if (room := batches * classes * max(most, 0)) == 0:
        return Constant(np.zeros((0, 3)), I64)
    # `expand` makes the real ops, once it is known how many boxes the rest of the model uses.
    operands = [candidates, scores, corners, overlap, ew.cast(ew.clamp(limit, 0, most), I32)]
    types = [Value([room], I32), Value((), I32)]
    positions, count = Group(NAME, operands, types, {"most": most}).results()
    positions = views.fit(positions, 0, ragged.measure_up_to(count, room))
    return ragged.list_indices(positions, (batches, classes, boxes), 1)


def suppress_alike(corners: Value, scores: Value, overlap: float, most: int = 2**31 - 1) -> Value:
    """`suppress` for boxes `[N, 4]` of one class, which gives only their numbers."""
    corners = views.conform(corners, (*scores.shape, 4))
    if scores.rank != 1 or corners.shape != (*scores.shape, 4):
        raise ModelError(f"the boxes {corners} do not fit the scores {scores}")
    scores, limit = views.with_rank(scores, 3), indexing.size(min(most, 2**31 - 1))
    everything = views.full(scores.shape, True, BOOL)
    threshold = Constant(overlap, F64 if corners.dtype == F64 else F32)
    return views.unstack(
        suppress(views.add_axis(corners, 0), scores, everything, threshold, limit), 1
    )[2]


def find_source(dim: Measured) -> Value | None:
    """The suppression whose boxes `dim` counts, if any."""
    match dim.count.operands:
        case [Member(operands=[Group(name=name) as source])] if name == NAME:
            return source
    return None


def expand(op: Group, operands: list[Value], is_real: Value | None, wanted: int) -> list[Value]:
    """The results of `op`, which are right in their first `wanted` rows."""
    candidates, scores, corners, overlap, limit = operands
    most = op.attributes["most"]
    keys = ordering.find_keys(scores)
    dropped = np.iinfo(keys.dtype).min
    is_candidate = candidates & is_real if is_real else candidates
    is_candidate, keys = (
        indexing.to_upper_bound(indexing.to_upper_bound(x, 1), 2) for x in (is_candidate, keys)
    )
    keys = ew.select(is_candidate, ew.maximum(keys, dropped + 1), dropped)
    corners, most = indexing.to_upper_bound(corners, 1), min(most, wanted)
    kept, counts = _keep(keys, corners, overlap, most, ew.minimum(limit, most))
    batches, classes, boxes = keys.shape
    if batches == classes == 1:
        positions, count = views.merge_axes(kept, 0, 3), views.reshape(counts, ())
    else:
        rows = views.reshape(indexing.positions(batches * classes), (batches, classes, 1))
        places, count = ragged.pack_true(ew.less(indexing.positions(kept.shape[2]), counts))
        everything = views.merge_axes(rows * indexing.size(boxes) + kept, 0, 3)
        positions = indexing.take(views.pad_axis(everything, 0, 0, 1), places, 0)
    return [views.fit(positions, 0, op.types[0].shape[0]), count]


def _keep(keys: Value, corners: Value, overlap: Value, most: int, limit: Value) -> list[Value]:
    """The boxes of each class, and their number. The lowest key marks a box that is out."""
    dropped, boxes = np.iinfo(keys.dtype).min, sizes.bounds(keys.shape[2])[1]
    affordable = max(_MAX_PAIRS // sizes.bounds(sizes.product(keys.shape))[1], 2)
    taken = min(max(_MIN_TAKEN, 1 << (3 * most // 2).bit_length()), _MAX_TAKEN, affordable, boxes)
    # As integers they keep every digit whatever the precision. Classes are often set far apart.
    dtype = F64 if corners.dtype == F64 else F32
    bits = ew.bitcast(ew.cast(corners, dtype), I64 if dtype == F64 else I32)
    overlap = ew.bitcast(ew.cast(overlap, dtype), bits.dtype)

    def overlaps(rows: Sequence[Value], columns: Sequence[Value]) -> Value:
        a = [ew.bitcast(views.add_axis(x, 3), dtype) for x in rows]
        b = [ew.bitcast(views.add_axis(x, 2), dtype) for x in columns]
        sides = (ew.minimum(a[i + 2], b[i + 2]) - ew.maximum(a[i], b[i]) for i in (0, 1))
        shared = functools.reduce(ew.multiply, (ew.maximum(side, 0) for side in sides))
        union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
        return ew.greater(shared, 0) & ew.greater(shared / union, ew.bitcast(overlap, dtype))

    def decide(carried: list[Value]) -> list[Value]:
        keys, kept, counts = carried
        best = ew.cast(ordering.top_k(keys, taken, 2), I32)
        edges = views.unstack(views.add_axis(bits, 1), 3)
        chosen = [indexing.gather(edge, best, 2) for edge in edges]
        is_better = ew.less(indexing.positions(taken, 3, 4), indexing.positions(taken, 2, 4))
        is_running = ew.greater(indexing.gather(keys, best, 2), dropped)
        keeps, is_decided = _sweep(overlaps(chosen, chosen) & is_better, is_running)

        ones = ew.cast(keeps, I32)
        places = ew.minimum(counts + scans.scan("sum", ones, 2, exclusive=True), most)
        kept = indexing.scatter(kept, ew.select(keeps, places, most), best, 2)
        counts = ew.minimum(counts + layers.reduce("sum", ones, [2], keep_axes=True), limit)
        decided = views.add_axis(ew.select(is_decided, best, -1), 2)
        is_over = ew.equal(indexing.positions(boxes, 2, 4), decided)
        is_over = is_over | (overlaps(edges, chosen) & views.add_axis(keeps, 2))
        return [ew.select(layers.reduce("max", is_over, [3]), dropped, keys), kept, counts]

    def goes_on(carried: list[Value]) -> Value:
        keys, _, counts = carried
        return layers.reduce("max", ew.greater(keys, dropped) & ew.less(counts, limit), [0, 1, 2])

    # Boxes that are not kept go to a spare place at the end.
    empty = [control.zeros((*keys.shape[:2], n), Constant(0, I32)) for n in (most + 1, 1)]
    _, kept, counts = control.repeat_while(goes_on, decide, [keys, *empty])
    return [views.fit(kept, 2, most), counts]


def _sweep(hides: Value, is_running: Value) -> tuple[Value, Value]:
    """Which boxes are known to be kept, and which are decided either way.

    `hides[..., i, j]` says that box j, if it is kept, drops box i.
    """
    taken = sizes.bounds(is_running.shape[2])[1]
    before = keeps = is_running
    for _ in range(min(_SWEEPS, taken)):
        is_hidden = layers.reduce("max", hides & views.add_axis(keeps, 2), [3])
        before, keeps = keeps, is_running & ~is_hidden
    # The first box that changed is right too, as it depends only on those before it.
    places = indexing.positions(taken)
    changes = ew.select(ew.equal(before, keeps), taken, places)
    is_decided = ew.less_equal(places, layers.reduce("min", changes, [2], keep_axes=True))
    return keeps & is_decided, is_decided
