"""Scores: a clip moves up where the clips that resemble it are near the query too."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from motiondb.numeric.jit import kernel

RESCORED = 128
"""The nearest clips, which `rescore` orders."""

_CORE = 10
"""The distance of this many-th clip is the unit of nearness."""
_SHARPNESS = 8.0
"""Nearness, to the query and between clips, is exp(-_SHARPNESS × (distance / unit)²)."""
_WALK = 6
_PULL = 0.8
"""The share of a clip's score that its neighbourhood can have."""
_FLAT, _STEEP = 1.25, 1.4
"""Of the last distance over the core's: where the pull starts, and where it is full."""
_GAIN, _FLOOR = 1e30, 1e-30
"""Nearness is multiplied by the first and has the second added, to use all of float32's range."""
_FAINT = np.float32(0.07)
"""A smaller number's 32nd power is no float32."""


def rescore(distances: np.ndarray, sketches: Callable[[], list[np.ndarray]]) -> np.ndarray:
    """(n,) float32: the pulled distances of the n clips nearest to a query, given nearest first.

    `sketches` gives their (n, SIZE) sketches in each view. A clip's distance d becomes d¹⁻ᵖ eᵖ,
    where e is a soft minimum of the distances met on a short random walk from it, over clips with
    like sketches. The nearest clip stays first, only a copy is at 0, and none passes the last's d.

    Where all n are about equally near, as in a large store, they hold no groups to tell apart,
    and the pull p fades to 0.
    """
    core = float(distances[min(_CORE, len(distances)) - 1])
    pull = _PULL * min((float(distances[-1]) / core - _FLAT) / (_STEEP - _FLAT), 1) if core else 0
    if pull <= 0:
        return distances
    import motiondb.numeric.l2 as squares

    gaps = reduce(operator.iadd, [squares.to_all(each, each) for each in sketches()])
    links, work = np.empty(gaps.shape, np.float32), np.empty((4, len(gaps)), np.float32)
    pulled = distances.copy()
    _pull(gaps, core, pull, links, work, pulled)
    return pulled


def plain_scores(distances: np.ndarray) -> np.ndarray:
    """1 / (1 + distance), whether that was pulled or not."""
    return 1 / (1 + distances)


@kernel
def _pull(
    gaps: np.ndarray,
    core: float,
    pull: float,
    links: np.ndarray,
    work: np.ndarray,
    distances: np.ndarray,
) -> None:
    count = len(distances)
    near = 2 * _CORE if count > 2 * _CORE else count
    usual = 1.0
    for i in range(near):
        for j in range(near):
            usual += gaps[i, j] / (near * near)

    # The chance of a step from clip i to clip j is links[i, j] × shares[i].
    now, then, met, shares = work[0], work[1], work[2], work[3]
    one, rate = np.float32(1), np.float32(_SHARPNESS / 32 / usual)
    for i in range(count):
        gaps[i, i] = closest = np.int32(1 << 30)
        for j in range(count):
            closest = min(closest, gaps[i, j])
        top, total = one + np.float32(closest) * rate, np.float32(0)
        for j in range(count):
            # Close to exp(-sharpness × gap / usual), but it vectorises. The closest clip's is 1.
            root = top / (one + np.float32(gaps[i, j]) * rate)
            links[i, j] = (root if root > _FAINT else np.float32(0)) ** 32
            total += links[i, j]
        shares[i] = one / total
        now[i] = met[i] = _GAIN * math.exp(-_SHARPNESS * (distances[i] / core) ** 2) + _FLOOR

    for _ in range(_WALK):
        for i in range(count):
            nearness = np.float32(0)
            for j in range(count):
                nearness += links[i, j] * now[j]
            then[i] = nearness * shares[i]
            met[i] += then[i]
        now, then = then, now

    farthest = distances[-1]
    for i in range(count):
        around = core * math.sqrt(abs(math.log(met[i] / (_GAIN * (_WALK + 1)))) / _SHARPNESS)
        pulled = distances[i] * (around / distances[i]) ** pull if distances[i] else 0.0
        distances[i] = pulled if pulled < farthest else farthest
        if distances[i] < distances[0]:
            distances[0] = distances[i]
