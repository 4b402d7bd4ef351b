"""Subsequence DTW on coarse features, which moves a window's ends to where the movement's are.

Each step of the query advances the excerpt by zero, one or two steps. So every path sums as many
costs, and none gains by being short.
"""

import math

import numpy as np

from motiondb.features.track import COARSE_WIDTH, POSITIONS
from motiondb.numeric.arrays import aligned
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


def fit_ends(
    query: np.ndarray, weights: np.ndarray, coarse: np.ndarray, bounds: np.ndarray, reach: int
) -> np.ndarray:
    """(n, 2) windows, from half to twice as long as the query. Ends move by about `reach`.

    `query` and `coarse` have a row for each sample, and `weights` one for each channel. `bounds`
    is (n, 4) rows of `coarse`: where each excerpt starts and stops, then its window so far.
    """
    span = -(-len(query) // _MOST_STEPS)
    steps = int((bounds[:, 1] - bounds[:, 0]).max(initial=0)) // span + 2
    features = aligned((2, len(query) // span + steps, COARSE_WIDTH))
    windows = np.empty((len(bounds), 2), np.int64)
    work = np.empty((4, len(query) // span + steps + 2 + COARSE_WIDTH), np.float32)
    _fit_ends(
        query, weights * _EMPHASIS, coarse, bounds, span, reach // span + 1, features, work, windows
    )
    return windows


@kernel
def _features(
    coarse: np.ndarray,
    weights: np.ndarray,
    first: int,
    span: int,
    start: int,
    stop: int,
    work: np.ndarray,
    shape: np.ndarray,
    heading: np.ndarray,
) -> None:
    """Features of steps of `span` rows from `first` on, standardised on steps [start, stop)."""
    for step in range(len(shape)):
        span_mean(coarse, first + step * span + 0.0, first + (step + 1.0) * span, shape, step)
        for c in range(COARSE_WIDTH):
            shape[step, c] *= weights[c]
        work[0, step] = (start <= step < stop) / (stop - start)
    directions(shape, 1, _PAUSE, True, heading)
    standardise(shape, work[0], _STILL, work[1])


@kernel
def _fit_ends(
    query: np.ndarray,
    weights: np.ndarray,
    coarse: np.ndarray,
    bounds: np.ndarray,
    span: int,
    reach: int,
    features: np.ndarray,
    work: np.ndarray,
    windows: np.ndarray,
) -> None:
    steps = len(query) // span
    shape, heading = features[0], features[1]  # The query's steps, then an excerpt's.
    zero = 0 * steps  # For a literal 0, numba would compile `_features` twice.
    _features(query, weights, zero, span, zero, steps, work, shape[:steps], heading[:steps])
    for n in range(len(bounds)):
        low, high = bounds[n, 0], bounds[n, 1]
        start = (bounds[n, 2] - low) // span
        first = bounds[n, 2] - start * span
        count, stop = (high - first) // span, (bounds[n, 3] - first) // span
        own = slice(steps, steps + count)
        _features(coarse, weights, first, span, start, stop, work, shape[own], heading[own])

        # Rows 0 and 1 take turns to hold the totals, and 2 and 3 the step where each path began.
        for i in range(steps):
            now, then = i & 1, 1 - (i & 1)
            middle = start + i * (stop - start) // steps
            for j in range(count + 2):
                work[now, j] = _FAR
            for j in range(max(middle - reach, 0), min(middle + reach + 1, count)):
                cost, other = np.float32(0), np.uint64(steps + j)
                for c in range(COARSE_WIDTH):
                    offset = shape[i, c] - shape[other, c]
                    turn = np.float32(_DIRECTION) * (heading[i, c] - heading[other, c])
                    cost += offset * offset + turn * turn
                best, began = np.float32(0), np.float32(j)
                if i:
                    slow, even = work[then, j + 2] + np.float32(_WAIT), work[then, j + 1]
                    fast = work[then, j]
                    best = even if even < slow else slow
                    source = j + 1 if even < slow else j + 2
                    source = j if fast < best else source
                    best, began = fast if fast < best else best, work[2 + then, source]
                work[now, j + 2], work[2 + now, j + 2] = best + math.sqrt(cost), began

        now, least = (steps - 1) & 1, _FAR
        windows[n, 0], windows[n, 1] = bounds[n, 2], bounds[n, 3]
        for j in range(count):
            if work[now, j + 2] < least:
                begin = first + span * int(work[2 + now, j + 2])
                end = min(first + span * (j + 1) + len(query) % span, high)
                if len(query) <= 2 * (end - begin) <= 4 * len(query):
                    least, windows[n, 0], windows[n, 1] = work[now, j + 2], begin, end
