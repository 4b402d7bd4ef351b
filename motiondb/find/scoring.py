"""Range scoring: the ranking distance, allowing for the many ranges that a take offers.

Some of them come near any query by luck. Those are mostly idle, or fragments of another movement,
and the stored window around them is not like the query.
"""

import numpy as np

from motiondb.features.track import POSITIONS
from motiondb.find.candidates import Candidates
from motiondb.numeric.jit import kernel

_WHOLE, _PART, _LESS = 0.9, 0.11, 0.15
"""A distance is multiplied by _WHOLE + √(the share of its clip left out) × (_PART + _LESS × r).

r is the logarithm of the query's path over the range's, or 0 where the range's is the longer.
"""
_SLOWEST = 0.02
"""Leg lengths a sample, added to every speed."""


def corrected(candidates: Candidates, which: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """For ranking `distances` d: √(d × d'), where d' has the stored window's embedding term."""
    if candidates.length == 1:
        return distances
    around = candidates.around[which] + candidates.distances[which]
    blended = np.sqrt(distances * np.where(np.isnan(around), distances, around))
    windows = candidates.windows[which]
    left_out = np.sqrt(1 - (windows[:, 1] - windows[:, 0]) / candidates.extents["samples"][which])
    for query, own in candidates.by_side(which):
        ranges = windows[own] + candidates.origins[which[own], None]
        asked = _paths(query.coarse, query.weights, np.array([[0, query.length]]))
        less = np.log(asked / _paths(candidates.coarse, query.weights, ranges)).clip(0)
        factors = _WHOLE + left_out[own] * (_PART + _LESS * less)
        blended[own] = query.handicapped(blended[own]) * factors
    return blended


@kernel
def _paths(coarse: np.ndarray, weights: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """How far the selected joints move in each of some ranges of `coarse`."""
    paths = np.full(len(ranges), _SLOWEST)
    for n in range(len(ranges)):
        for row in range(ranges[n, 0] + 1, ranges[n, 1]):
            square = np.float32(0)
            for c in range(POSITIONS):
                square += (weights[c] * np.float32(coarse[row, c] - coarse[row - 1, c])) ** 2
            paths[n] += np.sqrt(square) + _SLOWEST
    return paths
