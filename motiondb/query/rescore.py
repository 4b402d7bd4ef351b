"""Scores: a clip moves up where the clips that resemble it are near the query too."""

import math

import numpy as np

from motiondb.body.canonical import LEVELS
from motiondb.body.selection import Selection
from motiondb.features.sketch import SIZE
from motiondb.jit import kernel

SHORTLIST = 256
"""Clips that the sketch scan hands to the ranking distance, for several whole parts."""
RESCORED = 128
"""The nearest of those, which `rescore` orders."""

_CORE = 10
"""The distance of this many-th clip is the unit of nearness."""
_SHARPNESS = 8.0
"""Nearness, to the query and between clips, is exp(-_SHARPNESS × (distance / unit)²)."""
_WALK = 6
_PULL = 0.8
"""The share of a clip's score that its neighbourhood can have."""
_FLAT, _STEEP = 1.1, 1.5
"""Of the last distance over the core's: where the pull starts, and where it is full."""


def shortlist(selection: Selection) -> int:
    """How many clips to measure. Few joints are cheap to compare, and their sketches say less."""
    if len(selection.joints) < LEVELS * len(selection.parts):
        return 8 * SHORTLIST  # The sketches also hold joints that were not asked for.
    return 2 * SHORTLIST if len(selection.parts) == 1 else SHORTLIST


def rescore(distances: np.ndarray, sketches: np.ndarray) -> np.ndarray:
    """(n,) float32 scores in (0, 1], for the n clips nearest to a query, nearest first.

    `sketches` is (n, views × SIZE) int8. The score is the plain one of d¹⁻ᵖ eᵖ, where d is the
    clip's distance and e a soft minimum of the distances met on a short random walk from it, over
    clips with like sketches. The nearest clip stays first, only a copy scores 1, and no score is
    below the last clip's plain score.

    Where all n are about equally near, as in a large store, they hold no groups to tell apart,
    and the pull p fades to 0.
    """
    core = float(distances[min(_CORE, len(distances)) - 1])
    pull = _PULL * min((float(distances[-1]) / core - _FLAT) / (_STEEP - _FLAT), 1) if core else 0
    if pull <= 0:
        return plain_scores(distances)
    links = np.empty((len(distances), len(distances)))
    _link(np.require(sketches, requirements=["C", "W"]), links)
    pulled = distances.astype(np.float64)
    _pull(links, core, pull, np.empty((3, len(distances))), pulled)
    return plain_scores(pulled.astype(np.float32))


def plain_scores(distances: np.ndarray) -> np.ndarray:
    """1 / (1 + distance): the scores of the clips that follow the rescored ones."""
    return 1 / (1 + distances)


@kernel
def _link(sketches: np.ndarray, links: np.ndarray) -> None:
    """The chance of a step from each clip to each other one."""
    count = len(sketches)
    near = 2 * _CORE if count > 2 * _CORE else count
    usual = 1.0
    for i in range(count):
        for j in range(i + 1):
            gap = np.int32(0)
            for view in range(sketches.shape[1] // SIZE):
                for k in range(SIZE):
                    at = np.uint64(view * SIZE + k)
                    difference = np.int32(sketches[i, at] - sketches[j, at])
                    gap = np.int32(gap + np.int32(difference * difference))
            links[i, j] = links[j, i] = gap
            if i < near:
                usual += 2 * gap / (near * near)

    for i in range(count):
        links[i, i] = np.inf
        total = 1e-300
        for j in range(count):
            # Close to exp(-sharpness × gap / usual), but it vectorises and does not underflow.
            links[i, j] = (1 / (1 + links[i, j] * (_SHARPNESS / 32 / usual))) ** 32
            total += links[i, j]
        for j in range(count):
            links[i, j] /= total


@kernel
def _pull(
    links: np.ndarray, core: float, pull: float, work: np.ndarray, distances: np.ndarray
) -> None:
    count = len(distances)
    for i in range(count):
        work[0, i] = work[2, i] = math.exp(-_SHARPNESS * (distances[i] / core) ** 2) + 1e-100
    for step in range(_WALK):
        now, then = step % 2, 1 - step % 2
        for i in range(count):
            nearness = 0.0
            for j in range(count):
                nearness += links[i, j] * work[now, j]
            work[then, i] = nearness
            work[2, i] += nearness

    farthest = distances[-1]
    for i in range(count):
        around = core * math.sqrt(abs(math.log(work[2, i] / (_WALK + 1))) / _SHARPNESS)
        pulled = distances[i] ** (1 - pull) * around**pull
        distances[i] = pulled if pulled < farthest else farthest
        if distances[i] < distances[0]:
            distances[0] = distances[i]
