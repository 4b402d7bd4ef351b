"""The paper's tolerances: how far apart the feature points of similar motions may lie."""

import numpy as np

from motiondb.features.points import SCALE
from motiondb.numeric.kmeans import nearest_centres

FEWEST_SETS = 3
SET_SIZE = 5
"""As in the paper. A set's largest difference grows with its size, so larger ones are split."""
_MOST_SETS = 512
_FLOOR = SCALE // 1000
"""A joint that never moves would otherwise get a δ of 0, and be cut by its rounding noise."""


def labelled_sets(kinds: np.ndarray) -> list[np.ndarray]:
    """Sets of two or more clips of one kind, as indices. Kind -1 belongs to no set."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(kinds >= 0))
    order = order[np.argsort(kinds[order], kind="stable")]
    alike = np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1)
    alike = [members for members in alike if len(members) > 1][:_MOST_SETS]
    return [
        members[start : start + SET_SIZE]
        for members in alike
        for start in range(0, len(members) - 1, SET_SIZE)[: _MOST_SETS // len(alike)]
    ]


def neighbour_sets(codes: np.ndarray) -> list[np.ndarray]:
    """Some of the clips, each with its nearest neighbours by embedding, as sets of indices."""
    some = codes[:: len(codes) // _MOST_SETS + 1]
    return list(nearest_centres(codes, some, min(SET_SIZE, len(codes)))[0]) if len(codes) else []


def estimate(points: np.ndarray, sets: list[np.ndarray], epsilon: float) -> np.ndarray:
    """δ = ε × simDev for each component of `points`, (n, 24), as int32.

    simDev is the standard deviation, over the sets, of the largest difference within a set.
    """
    ranges = [np.ptp(points[members].astype(np.int32), axis=0) for members in sets]
    deviation = np.std(ranges, axis=0) if ranges else np.zeros(points.shape[1])
    return np.ceil(epsilon * np.maximum(deviation, _FLOOR)).astype(np.int32)
