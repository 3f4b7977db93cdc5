"""Non-maximum suppression: a loop that keeps the best box of every class on each trip."""

import math

from pumice._ir import control, indexing, layers, ordering, views
from pumice._ir import elementwise as ew
from pumice._ir.text import I32
from pumice._ir.values import Constant, Value


def suppress(
    lows: Value, highs: Value, scores: Value, candidates: Value, overlap: Value, most: int
) -> Value:
    """The numbers of the boxes to keep, best first and then -1s, as int32 `[B, C, most]`.

    `lows` and `highs` are opposite corners, `[B, N, 2]`. `scores` and the booleans `candidates`
    are `[B, C, N]`. A box is dropped if its IoU with one that is kept exceeds `overlap`.
    """
    low, high = (views.unstack(views.add_axis(x, 1), 3) for x in (lows, highs))
    areas = ew.multiply(*map(ew.subtract, high, low))

    def keep_best(carried: list[Value]) -> list[Value]:
        alive, kept, trip = carried
        best = ordering.argmax(ew.select(alive, scores, -math.inf), 2)
        best = ew.cast(views.reshape(best, (*scores.shape[:2], 1)), I32)

        def shared_length(axis: int) -> Value:
            start = ew.maximum(low[axis], indexing.gather(low[axis], best, 2))
            end = ew.minimum(high[axis], indexing.gather(high[axis], best, 2))
            return ew.maximum(end - start, 0)

        shared = shared_length(0) * shared_length(1)
        union = areas + indexing.gather(areas, best, 2) - shared
        overlaps = ew.greater(shared, 0) & ew.greater(shared / union, overlap)
        is_best = ew.equal(indexing.positions(scores.shape[2]), best)
        chosen = ew.select(indexing.gather(alive, best, 2), best, -1)
        return [
            alive & ~(overlaps | is_best),
            indexing.scatter(kept, views.along(trip, 2, 3), chosen, 2),
            trip + 1,
        ]

    def goes_on(carried: list[Value]) -> Value:
        alive, _, trip = carried
        return layers.reduce("max", alive, [0, 1, 2]) & ew.less(trip, most)

    nothing = views.broadcast(Constant(-1, I32), (*scores.shape[:2], most), fold=False)
    return control.repeat_while(goes_on, keep_best, [candidates, nothing, Constant(0, I32)])[1]
