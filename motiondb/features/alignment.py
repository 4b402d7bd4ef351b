"""Time alignment of two whole motions, by multiscale DTW."""

import math
from dataclasses import replace

import numpy as np

from motiondb.body.canonical import LEVELS, Body
from motiondb.body.selection import Selection
from motiondb.features.frame import body_frame
from motiondb.features.smoothing import gaussian
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import interpolate, resample
from motiondb.numeric.shape import directions, standardise

_RATE, _MOST_STEPS = 60, 1 << 17
"""Motions are warped at up to this many steps a second, and in all."""
_WHOLE = 2048
"""Up to this many steps, every pair is tried. Past it, a band about the path at half the rate."""
_RADIUS = 32
_OVERHANG, _OVERHANG_SECONDS = 0.35, 20
"""The share of a motion, at either end, that may go without a counterpart, and the most time."""
_LONGER, _BETTER = 1.3, 0.85
"""Of a motion so many times as long, a stretch is taken if it costs this share of the whole."""
_SKIP, _BEND = 1.35, 0.3
"""What a step of overhang costs, and what leaving the diagonal adds, in mean costs of a step."""
_STILL, _PAUSE = 0.05, 0.01
"""Floors under the size of a movement and of a change, so that noise is not magnified."""
_NOISE = 0.02
"""Added to the mean cost, so that rounding never bends the path between two copies."""


def align(a: Body, b: Body, selection: Selection) -> np.ndarray:
    """(n, 2) float64: frames of `a.joints` and `b.joints` that show the same moment.

    Neither column ever falls. Two recordings seldom start in the same phase of a stride, so one
    of them may overhang at each end; such frames are left out. A much longer motion may be slower,
    or may hold more strides, so both are tried. A single pose is paired with the nearest pose of
    the other motion. Time and memory are linear in the number of frames.
    """
    ratio = (len(b.joints) / b.fps) / (len(a.joints) / a.fps)
    if len(a.joints) == 1:
        first, second = (body_frame(body)[0][:, selection.joints] for body in (a, b))
        return np.array([[0.0, np.square(first - second).sum(axis=(1, 2)).argmin()]])
    if len(b.joints) == 1 or ratio < 1 / _LONGER:
        return align(b, a, selection)[:, ::-1]
    path, cost = _warp(a, b, selection)
    if ratio > _LONGER:
        start, stop = _nearest_stretch(a, b, selection)
        within, less = _warp(a, replace(b, joints=b.joints[start:stop]), selection)
        if less < _BETTER * cost:
            return within + np.array([0, start])
    return path


def _nearest_stretch(a: Body, b: Body, selection: Selection) -> tuple[int, int]:
    """The frames of `b` that are most like `a` at the pace of `a`, with a margin."""
    first, second = (body_frame(body)[0][:, selection.joints] for body in (a, b))
    first, second = (x.reshape(len(x), -1) - x.mean(axis=0).ravel() for x in (first, second))
    frames = np.linspace(0, len(first) - 1, 32).astype(int)
    offsets = np.rint(frames * b.fps / a.fps).astype(int)
    # Squared distances from those 32 poses, less what is the same for every stretch.
    squares = np.vecdot(second, second) - 2 * first[frames] @ second.T
    places = len(second) - offsets[-1]
    totals = sum(row[at : at + places] for at, row in zip(offsets, squares, strict=True))
    start, margin = int(np.argmin(totals)), offsets[-1] // 6
    return max(start - margin, 0), start + offsets[-1] + margin + 2


def _warp(a: Body, b: Body, selection: Selection) -> tuple[np.ndarray, float]:
    """The alignment of the two at one length, and the mean cost of its steps."""
    lengths = np.array([len(a.joints), len(b.joints)])
    seconds = max(lengths[0] / a.fps, lengths[1] / b.fps)
    steps = int(min(lengths.max(), max(_RATE * seconds, 2 * _RATE), _MOST_STEPS))
    # Change is measured over a 24th of the motion, as in the ranking, but within a stride.
    span = max(1, round(min(steps / 48, 0.08 * steps / seconds)))
    first, second = (_features(body, selection, steps, span) for body in (a, b))
    path = _path(first, second, min(_OVERHANG, _OVERHANG_SECONDS / seconds))
    inside = (path > 0).all(axis=1) & (path < steps - 1).all(axis=1)
    start, end = np.flatnonzero(inside)[[0, -1]] if inside.any() else (1, len(path) - 2)
    path = path[start - 1 : end + 2]
    cost = float(np.linalg.norm(first[path[:, 0]] - second[path[:, 1]], axis=1).mean())
    # The staircase is resampled evenly and smoothed, which keeps its ends and both columns rising.
    along, density = path.mean(axis=1), lengths.max() / steps
    even = np.linspace(along[0], along[-1], max(round(np.ptp(along) * density) + 1, 2))
    stairs = np.column_stack([np.interp(even, along, column) for column in path.T])
    smooth = np.clip(gaussian(stairs, 0.6 * span * density), path[0], path[-1])
    smooth[[0, -1]] = path[[0, -1]]
    return np.maximum.accumulate(smooth) * (lengths - 1) / (steps - 1), cost


def _features(body: Body, selection: Selection, steps: int, span: int) -> np.ndarray:
    """(steps, features) float32: the shape of the movement, its change, and the pelvis's motion.

    The mean pose is taken out and the rest is scaled to unit size. A stiffer knee or a stooped
    back then shows as a difference, where it would otherwise be warped away.
    """
    poses, path = body_frame(body)
    frames = np.linspace(0, len(poses) - 1, steps)
    shape = _straightened(interpolate(poses, frames))[:, selection.joints].reshape(steps, -1)
    shape = np.ascontiguousarray(shape, np.float32)
    # Means are weighted by speed, so that a pause does not shift them.
    weights = np.square(_change(shape, span)).sum(axis=1) + 1e-9
    standardise(shape, weights / weights.sum(), _STILL, np.empty(shape.shape[1], np.float32))
    columns = [shape, _change(shape, span)]
    if "torso" in selection.parts:
        columns.append(0.5 * _change(interpolate(path, frames), span))
    return np.hstack(columns)


def _straightened(poses: np.ndarray) -> np.ndarray:
    """`poses`, with each bone's arc laid flat about its mean direction, as on an equal-area map.

    A wide arc and a narrow one differ in shape, and warping would hide a third of the difference
    between them. Two lines differ only in size. A bone that goes right round is left as it is.
    """
    bones = np.diff(poses.reshape(len(poses), -1, LEVELS, 3), axis=2, prepend=np.float32(0))
    length = np.linalg.norm(bones, axis=-1, keepdims=True) + 1e-9
    mean = (bones / length).mean(axis=0)
    steadiness = np.linalg.norm(mean, axis=-1, keepdims=True) + 1e-9
    along = np.vecdot(bones, mean / steadiness)[..., None]
    flat = (bones - along * mean / steadiness) * np.sqrt(2 / (1.05 + along / length))
    bones += np.clip(steadiness / 0.3 - 1, 0, 1) * (flat - bones)
    return bones.cumsum(axis=2).reshape(poses.shape)


def _change(values: np.ndarray, span: int) -> np.ndarray:
    """The change over ±`span` steps, with its length square-rooted."""
    out = np.empty_like(values)
    directions(values, span, _PAUSE, False, out)
    return out


def _path(a: np.ndarray, b: np.ndarray, overhang: float) -> np.ndarray:
    """(n, 2) int64: the cheapest path from corner to corner. Overhang runs along an edge."""
    steps = len(a)
    low, high = np.zeros(steps, np.int64), np.full(steps, steps)
    if steps > _WHOLE:
        half = (steps + 1) // 2
        rows, columns = _path(resample(a, half), resample(b, half), overhang).T
        now = np.arange(steps)
        first = np.searchsorted(rows, (now - _RADIUS) // 2)
        last = np.searchsorted(rows, (now + _RADIUS) // 2, side="right") - 1
        low = np.maximum(2 * columns[first] - _RADIUS, 0)
        high = np.minimum(2 * columns[last] + 2 + _RADIUS, steps)
    mean = _cheapest(a, b, low, high, 0, 0.0, 0.0)[0] / (2 * steps) + _NOISE
    return _cheapest(a, b, low, high, int(overhang * steps), _SKIP * mean, _BEND * mean)[1]


@kernel
def _cheapest(
    a: np.ndarray,
    b: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    overhang: int,
    skip: float,
    bend: float,
) -> tuple[float, np.ndarray]:
    """Symmetric DTW's total and path, in a band whose row i has columns `low[i]` to `high[i]`."""
    last, cells = len(a) - 1, 0
    for i in range(last + 1):
        cells += high[i] - low[i]
    # The band's cells, row by row. Bit 0 is set for a move down, and bit 1 for one across.
    moves, cell, totals = np.empty(cells, np.uint8), 0, np.empty((2, last + 1))
    for i in range(last + 1):
        here, above = totals[i & 1], totals[1 - (i & 1)]
        for j in range(low[i], high[i]):
            square = np.float32(0)
            for k in range(a.shape[1]):
                square += (a[i, k] - b[j, k]) * (a[i, k] - b[j, k])
            cost = math.sqrt(square)
            best, move = (cost if i + j == 0 else math.inf), 0
            if i and low[i - 1] < j <= high[i - 1]:
                best, move = above[j - 1] + 2 * cost, 3
            if i and low[i - 1] <= j < high[i - 1]:
                free = (j == 0 and i <= overhang) or (j == last and i > last - overhang)
                total = above[j] + (skip if free and skip < cost else cost + bend)
                if total < best:
                    best, move = total, 1
            if j > low[i]:
                free = (i == 0 and j <= overhang) or (i == last and j > last - overhang)
                total = here[j - 1] + (skip if free and skip < cost else cost + bend)
                if total < best:
                    best, move = total, 2
            here[j], moves[cell] = best, move
            cell += 1
    path, row, i, j = np.zeros((2 * last + 1, 2), np.int64), 2 * last, last, last
    while i + j:
        path[row, 0], path[row, 1] = i, j
        move = moves[cell - (high[i] - j)]
        cell -= (high[i] - low[i]) * (move & 1)
        row, i, j = row - 1, i - (move & 1), j - (move >> 1)
    return totals[last & 1, last], path[row:]
