"""Scores of ranges: the distance, tilted against what tends to match by chance.

A take offers thousands of windows, most of them idle, so a few come near any query by luck. Those
are mostly ordinary in posture, slower than the query, and short.
"""

import math

import numpy as np

from motiondb.features.track import OUTLINE_WIDTH, PLACES
from motiondb.find.excerpts import LONGER, Excerpts
from motiondb.numeric.jit import kernel
from motiondb.search.rescore import plain_scores

_MARKED, _LIVELY = 0.25, 0.12
_AGAIN = 0.12
"""Ranges of one take share a performer and a sensor, so all but its best count for less."""
_SLOWEST = 0.02
"""Leg lengths a sample, added to every speed."""


def scores(excerpts: Excerpts, order: np.ndarray) -> np.ndarray:
    """Scores in (0, 1] for these candidates, which come nearest first. Only a copy's is 1.

    Each is the plain score of d × exp(−tilt × min(d, 1)), for the distance d: the nearer a range
    is, the less luck has to do with it.
    """
    distances, tilts = excerpts.distances[order], np.zeros(len(order))
    for number, way in enumerate(excerpts.ways if excerpts.length > 1 else ()):
        if len(which := order[own := excerpts.way[order] == number]):
            windows = excerpts.windows[which] + excerpts.origins[which, None]
            asked = _summaries(way.outline, way.weights, np.array([[0, excerpts.length]]))
            tilts[own] = _tilts(_summaries(excerpts.outlines, way.weights, windows), asked[0])
    doubts = np.minimum(distances, 1)
    tilted = distances * np.exp(-tilts * doubts)
    best = tilted.argsort(kind="stable")
    doubts[best[np.unique(excerpts.rows[order[best]], return_index=True)[1]]] = 0
    return plain_scores(tilted * (1 + _AGAIN * doubts))


def _tilts(found: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Higher for a window that is faster, longer, or unlike the poorer half as the query is."""
    ordinary = found[len(found) // 2 :, :OUTLINE_WIDTH].mean(axis=0)
    marks, mark = found[:, :OUTLINE_WIDTH] - ordinary, asked[:OUTLINE_WIDTH] - ordinary
    cosines = marks @ mark / (np.sqrt(np.square(marks).sum(axis=1) * (mark @ mark)) + 1e-3)
    return _MARKED * cosines + (found - asked)[:, OUTLINE_WIDTH:] @ (_LIVELY, LONGER)


def _summaries(outlines: np.ndarray, weights: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """For each window: its mean outline, then the logarithms of its speed and of its length."""
    out = np.zeros((len(windows), OUTLINE_WIDTH + 2), np.float32)
    _summarise(outlines, weights, windows, out)
    return out


@kernel
def _summarise(
    outlines: np.ndarray, weights: np.ndarray, windows: np.ndarray, out: np.ndarray
) -> None:
    for n in range(len(windows)):
        start, stop = windows[n, 0], windows[n, 1]
        square = np.float32(0)
        for row in range(start, stop):
            for c in range(OUTLINE_WIDTH):
                out[n, c] += weights[c] * np.float32(1 / (stop - start)) * outlines[row, c]
        for row in range(start + 1, stop):
            for c in range(PLACES):
                square += (weights[c] * np.float32(outlines[row, c] - outlines[row - 1, c])) ** 2
        out[n, OUTLINE_WIDTH] = math.log(math.sqrt(square / max(stop - start - 1, 1)) + _SLOWEST)
        out[n, OUTLINE_WIDTH + 1] = math.log(stop - start)
