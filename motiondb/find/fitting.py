"""Where in an excerpt a query's movement starts and stops: subsequence DTW on outlines.

Its features are those of the ranking distance in small: offsets from the window's mean over their
size, and directions of movement. Each step of the query takes no, one or two of the excerpt's, so
every path has as many costs and none gains by being short.
"""

import math

import numpy as np

from motiondb.features.track import OUTLINE_WIDTH, PLACES
from motiondb.numeric.arrays import aligned
from motiondb.numeric.jit import kernel

_MOST_STEPS = 32
"""A longer query is fitted on averages of several samples."""
_STILL, _PAUSE = 0.12, 0.03
"""In leg lengths: a movement this small has little shape, and a step this short no direction."""
_DIRECTION = 0.7
_EMPHASIS = np.where(np.arange(OUTLINE_WIDTH) < PLACES, np.float32(1), np.float32(0.4))
_WAIT, _SKIP = 0.5, 0.25
"""What it costs for a step of the query to take none of the excerpt's, or two."""
REACH = 0.2
"""How far either end of a window may move, over the query's length."""
_FAR = 1e9


def fit_ends(
    query: np.ndarray, weights: np.ndarray, outlines: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """(n, 2) windows, from half to twice as long as the query.

    `query` and `outlines` have a row for each sample, and `weights` one for each channel. `bounds`
    is (n, 4) rows of `outlines`: where each excerpt starts and stops, then its window so far.
    """
    span = -(-len(query) // _MOST_STEPS)
    steps = int((bounds[:, 1] - bounds[:, 0]).max(initial=0)) // span + 2
    features = aligned((len(query) // span + steps, 2 * OUTLINE_WIDTH))
    windows = np.empty((len(bounds), 2), np.int64)
    work = np.empty((4, steps + 2 + OUTLINE_WIDTH), np.float32)
    _fit_ends(query, weights * _EMPHASIS, outlines, bounds, span, features, work, windows)
    return windows


@kernel
def _features(
    outline: np.ndarray,
    weights: np.ndarray,
    first: int,
    span: int,
    start: int,
    stop: int,
    mean: np.ndarray,
    out: np.ndarray,
) -> None:
    """A step of `span` rows, from `first` on, for each row of `out`. The window is in steps."""
    for step in range(len(out)):
        for c in range(OUTLINE_WIDTH):
            out[step, c] = 0
        for row in range(first + step * span, first + (step + 1) * span):
            for c in range(OUTLINE_WIDTH):
                out[step, c] += weights[c] * np.float32(1 / span) * outline[row, c]
    for c in range(OUTLINE_WIDTH):
        mean[c] = 0
    for step in range(start, stop):
        for c in range(OUTLINE_WIDTH):
            mean[c] += out[step, c] * np.float32(1 / (stop - start))
    square = np.float32(0)
    for step in range(start, stop):
        for c in range(OUTLINE_WIDTH):
            square += (out[step, c] - mean[c]) * (out[step, c] - mean[c])

    for step in range(len(out)):
        before, after = step - (step > 0), step + (step + 1 < len(out))
        length = np.float32(_PAUSE**2)
        for c in range(OUTLINE_WIDTH):
            change = out[after, c] - out[before, c]
            out[step, OUTLINE_WIDTH + c] = change
            length += change * change
        scale = np.float32(_DIRECTION) / math.sqrt(length)
        for c in range(OUTLINE_WIDTH):
            out[step, OUTLINE_WIDTH + c] *= scale
    scale = np.float32(1 / math.sqrt(square / (stop - start) + _STILL**2))
    for step in range(len(out)):
        for c in range(OUTLINE_WIDTH):
            out[step, c] = (out[step, c] - mean[c]) * scale


@kernel
def _fit_ends(
    query: np.ndarray,
    weights: np.ndarray,
    outlines: np.ndarray,
    bounds: np.ndarray,
    span: int,
    features: np.ndarray,
    work: np.ndarray,
    windows: np.ndarray,
) -> None:
    steps = len(query) // span
    asked, zero = features[:steps], 0 * steps  # A literal would be compiled for separately.
    _features(query, weights, zero, span, zero, steps, work[0], asked)
    for n in range(len(bounds)):
        low, high = bounds[n, 0], bounds[n, 1]
        start = (bounds[n, 2] - low) // span
        first = bounds[n, 2] - start * span
        count, stop = (high - first) // span, (bounds[n, 3] - first) // span
        found = features[steps : steps + count]
        _features(outlines, weights, first, span, start, stop, work[0], found)

        # Rows 0 and 1 take turns to hold the totals, and 2 and 3 the step where each path began.
        reach = int(REACH * steps) + 2
        for i in range(steps):
            now, then = i & 1, 1 - (i & 1)
            middle = start + i * (stop - start) // steps
            for j in range(count + 2):
                work[now, j] = _FAR
            for j in range(max(middle - reach, 0), min(middle + reach + 1, count)):
                cost = np.float32(0)
                for c in range(2 * OUTLINE_WIDTH):
                    gap = asked[i, c] - found[np.uint64(j), c]
                    cost += gap * gap
                best, began = np.float32(0), np.float32(j)
                if i:
                    slow, even = work[then, j + 2] + np.float32(_WAIT), work[then, j + 1]
                    fast = work[then, j] + np.float32(_SKIP)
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
