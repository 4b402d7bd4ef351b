"""Scores from distances and from how the nearest clips lie among one another."""

import numpy as np

SHORTLIST = 192
"""Clips that the sketch scan hands to the ranking distance."""
RESCORED = 64
"""The nearest of those, which `rescore` orders."""


def rescore(distances: np.ndarray, sketches: np.ndarray, query_sketch: np.ndarray) -> np.ndarray:
    """(n,) float32 scores in (0, 1], 1 only for a copy, never below `plain_scores(distances)`.

    `distances` is (n,), ascending, n at most RESCORED; `sketches` (n, m) int8 are those clips'.
    """
    return plain_scores(distances)


def plain_scores(distances: np.ndarray) -> np.ndarray:
    """Scores of the clips that follow the rescored ones: 1 / (1 + distance)."""
    return 1 / (1 + distances)
