"""A query as the tape would hold it, at each of the speeds that a sweep tries."""

import math
from typing import NamedTuple

import numpy as np

from motiondb.features.track import OUTLINE_WIDTH, SPEEDS
from motiondb.numeric.jit import kernel

AXES = 4
"""The query's main directions of movement, along which shapes are compared."""
MOST_TAPS = 14
"""The tape is read coarsely enough for the query to span no more places than this."""
STILL = 0.12
"""The size below which a movement's shape fades out, in leg lengths."""

_STRETCHES = (0.58, 0.76, 1.32, 1.74)
"""Lengths tried besides the query's own, over that length."""
_STRETCH_COST = 0.1
_EMPHASIS = np.where(np.arange(OUTLINE_WIDTH) < SPEEDS, np.float32(1), np.float32(2))
"""Speeds stand in for the quick movement that the tape averages away."""
_LIVELIER = 1.08
"""The sweep aims at speeds a little over the query's, as the scores favour those."""


class Templates(NamedTuple):
    """n templates, shortest first. A tap lies on one place of the tape."""

    taps: np.ndarray
    leads: np.ndarray
    """Samples by which each one's window starts before its first tap."""
    lengths: np.ndarray
    """Of each one's window, in samples."""
    axes: np.ndarray
    """(AXES + 2, OUTLINE_WIDTH): the directions, the channels' weights, and the weighted mean."""
    values: np.ndarray
    """(n, 2 + most taps, AXES): the mean; the cost that is the same everywhere; the taps."""

    @classmethod
    def of(cls, outline: np.ndarray, weights: np.ndarray, width: int) -> "Templates":
        """`outline` has a row for each sample, and a place of the tape is `width` samples."""
        samples = len(outline)
        stretched = {round(samples * stretch / width) for stretch in _STRETCHES} - {0}
        plans = [(taps, 0, taps * width, samples / taps) for taps in stretched]
        # At its own speed the query is tried in two phases, so that no copy slips between places.
        for lead in 0, width // 2:
            if taps := (samples - lead) // width:
                plans.append((taps, lead, samples, width))
        table = np.array(sorted(plans) if samples > 1 else [(1, 0, 1, 1)], np.float64)

        axes = np.zeros((AXES + 2, OUTLINE_WIDTH), np.float32)
        path = np.empty((samples, AXES), np.float32)
        values = np.zeros((len(table), 2 + int(table[-1, 0]), AXES), np.float32)
        axes[AXES] = weights * _EMPHASIS
        _directions(outline * axes[AXES], axes, np.empty(OUTLINE_WIDTH, np.float32), path)
        axes[AXES + 1, SPEEDS:] *= _LIVELIER
        _resample(path, table, values)
        taps_of, leads, lengths = table[:, :3].T.astype(np.int64, order="C")
        return cls(taps_of, leads, lengths, axes, values)


@kernel
def _directions(rest: np.ndarray, axes: np.ndarray, guess: np.ndarray, path: np.ndarray) -> None:
    """Principal axes by power iteration, and the `path` along them. Unneeded axes are left 0."""
    for row in range(len(rest)):
        for c in range(OUTLINE_WIDTH):
            axes[AXES + 1, c] += rest[row, c] / len(rest)
    for row in range(len(rest)):
        for c in range(OUTLINE_WIDTH):
            rest[row, c] -= axes[AXES + 1, c]

    for axis in range(AXES):
        for row in range(len(rest)):
            path[row, axis] = math.sin(1 + 0.7 * row * (axis + 1))
        for _ in range(4):
            for c in range(OUTLINE_WIDTH):
                guess[c] = 0
            for row in range(len(rest)):
                for c in range(OUTLINE_WIDTH):
                    guess[c] += path[row, axis] * rest[row, c]
            square = 0.0
            for c in range(OUTLINE_WIDTH):
                square += guess[c] * guess[c]
            for c in range(OUTLINE_WIDTH):
                axes[axis, c] = guess[c] / math.sqrt(square) if square > 1e-10 else 0
            for row in range(len(rest)):
                along = np.float32(0)
                for c in range(OUTLINE_WIDTH):
                    along += rest[row, c] * axes[axis, c]
                path[row, axis] = along
        for row in range(len(rest)):
            for c in range(OUTLINE_WIDTH):
                rest[row, c] -= path[row, axis] * axes[axis, c]


@kernel
def _resample(path: np.ndarray, plans: np.ndarray, values: np.ndarray) -> None:
    """A plan is (taps, lead, length, samples a tap). Taps are centred, and scaled for the sweep."""
    for n in range(len(plans)):
        taps, lead, width = int(plans[n, 0]), plans[n, 1], plans[n, 3]
        variance = 0.0
        for axis in range(AXES):
            for tap in range(taps):
                low, high = lead + tap * width, lead + (tap + 1) * width
                for row in range(int(low), min(int(high) + 1, len(path))):
                    share = (min(high, row + 1.0) - max(low, row + 0.0)) / width
                    values[n, 2 + tap, axis] += share * path[row, axis]
                values[n, 0, axis] += values[n, 2 + tap, axis] / taps
            for tap in range(taps):
                values[n, 2 + tap, axis] -= values[n, 0, axis]
                variance += values[n, 2 + tap, axis] ** 2 / taps
        stretch = math.log(plans[n, 2] / len(path))
        values[n, 1, 0] = variance / (variance + STILL**2) + _STRETCH_COST * stretch * stretch
        for tap in range(taps):
            for axis in range(AXES):
                values[n, 2 + tap, axis] *= 2 / taps / math.sqrt(variance + STILL**2)
