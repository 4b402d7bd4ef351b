"""Range scoring: the distance, corrected for what tends to match by chance.

A take has thousands of windows, mostly idle, so a few come near any query by luck. Those tend to be
ordinary in posture, slower than the query, and short.
"""

import math

import numpy as np

from motiondb.features.track import COARSE_WIDTH, POSITIONS
from motiondb.find.candidates import LONGER, Candidates
from motiondb.numeric.jit import kernel

_MARKED, _LIVELY = 0.25, 0.12
_AGAIN = 0.12
"""Ranges of one take share a performer and a sensor, so all but its best count for less."""
_SLOWEST = 0.02
"""Leg lengths a sample, added to every speed."""


def scores(candidates: Candidates, order: np.ndarray) -> np.ndarray:
    """Scores in (0, 1] for the candidates in `order`, nearest first. Only a copy's is 1.

    Each is the plain score of d × exp(−bonus × min(d, 1)), for the distance d: the nearer a range
    is, the less luck has to do with it.
    """
    distances, bonuses = candidates.distances[order], np.zeros(len(order))
    for number, query in enumerate(candidates.queries if candidates.length > 1 else ()):
        if len(which := order[own := candidates.side[order] == number]):
            windows = candidates.windows[which] + candidates.origins[which, None]
            asked = _summaries(query.coarse, query.weights, np.array([[0, candidates.length]]))
            bonuses[own] = _bonuses(_summaries(candidates.coarse, query.weights, windows), asked[0])
    doubts = np.minimum(distances, 1)
    corrected = distances * np.exp(-bonuses * doubts)
    best = corrected.argsort(kind="stable")
    doubts[best[np.unique(candidates.rows[order[best]], return_index=True)[1]]] = 0
    return 1 / (1 + corrected * (1 + _AGAIN * doubts))


def _bonuses(found: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Higher for a window that is faster, longer, or unusual in the way that the query is."""
    ordinary = found[len(found) // 2 :, :COARSE_WIDTH].mean(axis=0)
    marks, mark = found[:, :COARSE_WIDTH] - ordinary, asked[:COARSE_WIDTH] - ordinary
    cosines = marks @ mark / (np.sqrt(np.square(marks).sum(axis=1) * (mark @ mark)) + 1e-3)
    return _MARKED * cosines + (found - asked)[:, COARSE_WIDTH:] @ (_LIVELY, LONGER)


def _summaries(coarse: np.ndarray, weights: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """For each window: its mean features, then the logarithms of its speed and of its length."""
    out = np.zeros((len(windows), COARSE_WIDTH + 2), np.float32)
    _summarise(coarse, weights, windows, out)
    return out


@kernel
def _summarise(
    coarse: np.ndarray, weights: np.ndarray, windows: np.ndarray, out: np.ndarray
) -> None:
    for n in range(len(windows)):
        start, stop = windows[n, 0], windows[n, 1]
        square = np.float32(0)
        for row in range(start, stop):
            for c in range(COARSE_WIDTH):
                out[n, c] += weights[c] * np.float32(1 / (stop - start)) * coarse[row, c]
        for row in range(start + 1, stop):
            for c in range(POSITIONS):
                square += (weights[c] * np.float32(coarse[row, c] - coarse[row - 1, c])) ** 2
        out[n, COARSE_WIDTH] = math.log(math.sqrt(square / max(stop - start - 1, 1)) + _SLOWEST)
        out[n, COARSE_WIDTH + 1] = math.log(stop - start)
