"""Subsequence DTW on coarse features, which moves a window's ends to where the movement's are.

Each step of the query advances the excerpt by zero, one or two steps. So every path sums as many
costs, and none gains by being short.
"""

import math

import numpy as np

from motiondb.features.track import COARSE_WIDTH, POSITIONS
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import span_mean
from motiondb.numeric.shape import directions, standardise

_MOST_STEPS = 32
"""A longer query is fitted on averages of several samples."""
_STILL, _PAUSE = 0.12, 0.03
"""In leg lengths: a movement this small has little shape, and a step this short no direction."""
_DIRECTION = 0.7
_EMPHASIS = np.where(np.arange(COARSE_WIDTH) < POSITIONS, np.float32(1), np.float32(0.4))
_WAIT = 0.5
"""What it costs to advance the excerpt by no step."""
_FAR = 1e9


@kernel
def fit_ends(
    query: np.ndarray, weights: np.ndarray, coarse: np.ndarray, bounds: np.ndarray, reach: int
) -> np.ndarray:
    """Move n windows' ends by about `reach`, to half to twice the query's length; their costs.

    `query` and `coarse` have a row for each sample, and `weights` one for each channel. `bounds`
    is (n, 4) rows of `coarse`: where each excerpt starts and stops, then its window, which moves.
    """
    span, costs = -(-len(query) // _MOST_STEPS), np.full(len(bounds), _FAR)
    asked = _features(query, weights, span, 0 * span, len(query) // span)
    for n in range(len(bounds)):
        start = (bounds[n, 2] - bounds[n, 0]) // span
        first, high = bounds[n, 2] - start * span, bounds[n, 1]
        stop = (bounds[n, 3] - first) // span
        steps = _features(coarse[first:high], weights, span, start, stop)
        totals, begins = _paths(asked, steps, start, stop, reach // span + 1)
        for last in range(len(totals)):
            begin = first + span * begins[last]
            end = min(first + span * (last + 1) + len(query) % span, high)
            if totals[last] < costs[n] and len(query) <= 2 * (end - begin) <= 4 * len(query):
                costs[n], bounds[n, 2], bounds[n, 3] = totals[last], begin, end
    return costs


@kernel
def _features(
    coarse: np.ndarray, weights: np.ndarray, span: int, start: int, stop: int
) -> np.ndarray:
    """The shapes of steps of `span` rows, standardised on steps [start, stop); their directions."""
    steps = len(coarse) // span
    out, shares = np.empty((2, steps, COARSE_WIDTH), np.float32), np.empty(steps, np.float32)
    shapes = out[0]
    for step in range(steps):
        span_mean(coarse, step * span + 0.0, (step + 1.0) * span, shapes, step)
        for c in range(COARSE_WIDTH):
            shapes[step, c] *= weights[c] * _EMPHASIS[c]
        shares[step] = (start <= step < stop) / (stop - start)
    directions(shapes, 1, _PAUSE, True, out[1])
    standardise(shapes, shares, _STILL, np.empty(COARSE_WIDTH, np.float32))
    return out


@kernel
def _paths(
    a: np.ndarray, b: np.ndarray, start: int, stop: int, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each step of `b`: the cost of the best path of all `a` that ends there, and its start.

    Paths stay within `reach` of the straight one from `start` to `stop`.
    """
    steps, count = a.shape[1], b.shape[1]
    totals, begins = np.full((steps, count), _FAR, np.float32), np.zeros((steps, count), np.int32)
    for i in range(steps):
        middle = start + i * (stop - start) // steps
        for j in range(max(middle - reach, 0), min(middle + reach + 1, count)):
            cost, step = np.float32(0), np.uint64(j)
            for c in range(COARSE_WIDTH):
                turn = np.float32(_DIRECTION) * (a[1, i, c] - b[1, step, c])
                cost += (a[0, i, c] - b[0, step, c]) ** 2 + turn * turn
            best, begin = np.float32(0), j
            if i:
                best, source = totals[i - 1, j] + np.float32(_WAIT), j
                for earlier in j - 1, j - 2:
                    if earlier >= 0 and totals[i - 1, earlier] < best:
                        best, source = totals[i - 1, earlier], earlier
                begin = begins[i - 1, source]
            totals[i, j], begins[i, j] = best + math.sqrt(cost), begin
    return totals[-1], begins[-1]
