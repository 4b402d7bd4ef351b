"""The paper's tolerances: how far apart the feature points of similar motions may lie."""

import numpy as np

from motiondb.features.points import SCALE

FEWEST_SETS = 3
NEIGHBOURS = 4
_SEEDS = 256
_FLOOR = SCALE // 1000
"""A joint that never moves would otherwise get a δ of 0, and be cut by its rounding noise."""


def labelled_sets(kinds: np.ndarray) -> list[np.ndarray]:
    """The indices of each set of two or more clips of one kind. Kind -1 belongs to no set."""
    order = np.argsort(kinds, kind="stable")
    order = order[kinds[order] >= 0]
    sets = np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1)
    return [members for members in sets if len(members) > 1]


def neighbour_sets(sketches: np.ndarray) -> list[np.ndarray]:
    """Some of the clips, each with its nearest neighbours by sketch, as sets of indices."""
    vectors = sketches.astype(np.float32)
    seeds = vectors[:: len(vectors) // _SEEDS + 1]
    gaps = (vectors**2).sum(axis=1) - 2 * seeds @ vectors.T
    return list(np.argsort(gaps, axis=1)[:, : NEIGHBOURS + 1])


def estimate(points: np.ndarray, sets: list[np.ndarray], epsilon: float) -> np.ndarray:
    """δ = ε × simDev for each component of `points`, (n, 24), as int32.

    simDev is the standard deviation, over the sets, of the largest difference within a set.
    """
    ranges = [np.ptp(points[members].astype(np.int32), axis=0) for members in sets]
    deviation = np.std(ranges, axis=0) if ranges else np.zeros(points.shape[1])
    return np.ceil(epsilon * np.maximum(deviation, _FLOOR)).astype(np.int32)
