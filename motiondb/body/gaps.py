"""Which frames show the person, which samples are gaps, and how gaps are filled."""

import math
from typing import NamedTuple

import numpy as np

from motiondb.numeric.jit import exact_kernel

MISSING, PATCHY, WHOLE = range(3)
"""A point seen in under half of the frames in view, in under nine tenths, or in more."""

_FLICKER = 0.1  # seconds: a shorter sighting, next to a longer absence, is a stray reflection
_SHORT_GAP = 0.25  # seconds over which a point keeps its speed
_CONTINUOUS = 10.0  # frames a second, from which one pose is near the next


class Visibility(NamedTuple):
    start: int
    stop: int
    """The frames from the first to the last in which the person is seen."""
    coverage: bytes
    """MISSING, PATCHY or WHOLE for each point."""
    has_gaps: bool
    outliers: int
    """How many samples were too far off to be true, and count as gaps."""
    alternates: bool
    """Whether the frames take turns between bodies."""


def find(
    points: np.ndarray, on_trunk: np.ndarray, fps: float, *, zeros_are_gaps: bool
) -> Visibility:
    """Where `points`, (frames, n, 3) float32, were seen. A gap's x becomes NaN, and an outlier's.

    The person is in view while half of the points `on_trunk` that are ever seen together are seen.
    """
    frames, count, _ = points.shape
    boxes, continuous = np.zeros((frames, 9)), fps >= _CONTINUOUS
    missing, size = _mark_gaps(points, zeros_are_gaps, boxes)
    alternates = continuous and _alternates(points, size, boxes)
    outliers = 0 if alternates else _mark_outliers(points, size, boxes, continuous)
    if not missing + outliers:
        return Visibility(0, frames, bytes([WHOLE]) * count, False, 0, alternates)
    lost = np.isnan(points[:, :, 0])
    trunk_seen = ~lost @ on_trunk
    seen = trunk_seen if trunk_seen.any() else count - lost.sum(axis=1)
    in_view = np.flatnonzero(2 * seen >= max(seen.max(), 1))
    if not len(in_view):
        return Visibility(0, 0, bytes(count), True, outliers, alternates)
    if len(in_view) <= in_view[-1] - in_view[0]:
        in_view = _without_flickers(in_view, fps)
    share = lost[in_view].sum(axis=0) / len(in_view)
    coverage = np.add(share <= 0.5, share <= 0.1, dtype=np.uint8)
    start, stop = int(in_view[0]), int(in_view[-1]) + 1
    return Visibility(start, stop, coverage.tobytes(), True, outliers, alternates)


def fill(points: np.ndarray, donors: np.ndarray, fps: float) -> None:
    """Fill the gaps in `points`, (frames, n, 3) float32, so that no point jumps.

    Each row of `donors` is a point to fill, how many of the points after it share its segment, then
    those, then points nearer the pelvis, then at least one -1. A lost point keeps its place among
    three points of its segment; failing that, its offset from one donor; failing that, its
    position. That place is interpolated between the gap's ends, and held if the gap has only one.
    """
    _fill(points, donors, _SHORT_GAP * fps, np.empty((5, 3)), np.empty((4, 3)))


def _without_flickers(frames: np.ndarray, fps: float) -> np.ndarray:
    breaks = np.flatnonzero(np.diff(frames) > max(_SHORT_GAP * fps, 1)) + 1
    edges = np.concatenate(([0], breaks, [len(frames)]))
    lasting = np.flatnonzero(np.diff(edges) > _FLICKER * fps)
    return frames[edges[lasting[0]] : edges[lasting[-1] + 1]] if len(lasting) else frames


@exact_kernel
def _mark_gaps(points: np.ndarray, zeros_are_gaps: bool, boxes: np.ndarray) -> tuple[int, float]:
    """Counts the gaps, and gives the body's size: the median longest side of its bounding box.

    Three equal coordinates, such as 0,0,0 or -9999, are a placeholder. `boxes` takes each frame's
    count of points, the longest side, the most that a side moved since the last frame, and the
    six sides.
    """
    frames, count, _ = points.shape
    missing = most = 0
    for t in range(frames):
        seen = 0
        x0 = y0 = z0 = np.float32(np.inf)
        x1 = y1 = z1 = -x0
        for p in range(count):
            x, y, z = points[t, p, 0], points[t, p, 1], points[t, p, 2]
            if math.isnan(x + y + z) or (zeros_are_gaps and x == y and y == z):
                points[t, p, 0] = np.nan
            else:
                seen += 1
                x0, y0, z0 = min(x0, x), min(y0, y), min(z0, z)
                x1, y1, z1 = max(x1, x), max(y1, y), max(z1, z)
        boxes[t, 0], boxes[t, 1] = seen, max(x1 - x0, y1 - y0, z1 - z0)
        for side, place in enumerate((x0, y0, z0, x1, y1, z1), 3):
            boxes[t, side] = place
            boxes[t, 2] = max(boxes[t, 2], abs(place - boxes[max(t - 1, 0), side]))
        missing, most = missing + count - seen, max(most, seen)
    size, stride = np.inf, frames // 16 + 1
    for t in range(0, frames, stride):
        smaller = 0
        for u in range(0, frames, stride):
            smaller += (boxes[u, 0] > 0.7 * most) * (1 if boxes[u, 1] <= boxes[t, 1] else -1)
        if boxes[t, 0] > 0.7 * most and smaller >= 0:
            size = min(size, boxes[t, 1])
    return missing, size


@exact_kernel
def _alternates(points: np.ndarray, size: float, boxes: np.ndarray) -> bool:
    """Whether most points often jump between frames, and are back one or two frames later."""
    returns = 0
    for t in range(len(points) - 3):
        if boxes[t + 1, 2] > 0.04 * size and _shift(points, t, t + 1, 0.06 * size) > 0.4:
            second = _shift(points, t, t + 2, 0.04 * size)
            third = _shift(points, t, t + 3, 0.04 * size)
            returns += second < 0.25 or third < 0.25
    return returns > 3 and returns > 0.05 * len(points)


@exact_kernel
def _mark_outliers(points: np.ndarray, size: float, boxes: np.ndarray, continuous: bool) -> int:
    """Counts the samples that are twice `size` from most other points, or `size` off their path."""
    frames, count, _ = points.shape
    outliers = 0
    for t in range(frames):
        for p in range(count if max(boxes[t, 1] / 2, 4 * boxes[t, 2]) > size else 0):
            far = 0
            if boxes[t, 1] > 2 * size:
                for q in range(count):
                    far += _distance(points, t, p, t, q) > 2 * size
            spike = False
            if continuous and 0 < t < frames - 1 and _distance(points, t, p, t - 1, p) > size:
                after = _distance(points, t, p, t + 1, p)
                spike = after > size and _distance(points, t - 1, p, t + 1, p) < size
            if spike or 2 * far > boxes[t, 0]:
                points[t, p, 0] = np.nan
                outliers += 1
    return outliers


@exact_kernel
def _shift(points: np.ndarray, t: int, u: int, reach: float) -> float:
    """The share of the points seen in frames t and u that move further than `reach`."""
    moved = seen = 0
    for p in range(points.shape[1]):
        distance = _distance(points, t, p, u, p)
        moved, seen = moved + (distance > reach), seen + (distance == distance)
    return moved / seen if seen else np.nan


@exact_kernel
def _distance(points: np.ndarray, t: int, p: int, u: int, q: int) -> float:
    """From point p in frame t to point q in frame u; NaN if either is a gap."""
    x, y = points[t, p, 0] - points[u, q, 0], points[t, p, 1] - points[u, q, 1]
    z = points[t, p, 2] - points[u, q, 2]
    return math.sqrt(x * x + y * y + z * z)


@exact_kernel
def _fill(
    points: np.ndarray, donors: np.ndarray, short: float, axes: np.ndarray, known: np.ndarray
) -> None:
    frames = points.shape[0]
    for row in range(donors.shape[0]):
        p = donors[row, 0]
        stop = 0
        while stop < frames:
            start = stop
            while stop < frames and points[stop, p, 0] != points[stop, p, 0]:
                stop += 1
            if start < stop and stop - start < frames:
                before = start - 1 if start > 0 else stop
                after = stop if stop < frames else before
                a = b = c = donors[row, -1]  # -1; a literal would make numba compile _axes again
                for column in range(2, donors.shape[1]):
                    d = donors[row, column]
                    whole = d >= 0 and c < 0 and (a < 0 or column - 2 < donors[row, 1])
                    t = start - 1 if start > 0 else 0
                    while whole and t <= stop and t < frames:
                        whole = points[t, d, 0] == points[t, d, 0]
                        t += 1
                    if whole:
                        if a < 0:
                            a = d
                        elif b < 0:
                            b = d
                        elif _axes(points, before, a, b, d, axes) > 0.25:
                            c = d
                # The point among its donors, at each end of the gap and one frame further out.
                for k in range(4):
                    t = before - 1 + k if k < 2 else after - 2 + k
                    t = 0 if t < 0 else t if t < frames else frames - 1
                    _axes(points, t, a, b, c, axes)
                    for i in range(3):
                        known[k, i] = 0
                        for j in range(3):
                            known[k, i] += (points[t, p, j] - axes[3, j]) * axes[i, j]
                span = after - before
                swing = span if span <= short else 0
                for t in range(start, stop):
                    _axes(points, t, a, b, c, axes)
                    u = (t - before) / span if span else 0.0
                    for i in range(3):
                        # A cubic Hermite curve: a line, bent towards the speeds at its ends.
                        rise = known[2, i] - known[1, i]
                        early = (known[1, i] - known[0, i]) * swing - rise
                        late = (known[3, i] - known[2, i]) * swing - rise
                        bend = u * (1 - u) * ((1 - u) * early - u * late)
                        axes[4, i] = (
                            known[1, i] + u * rise + (bend if swing and bend == bend else 0)
                        )
                    for j in range(3):
                        place = axes[3, j]
                        for i in range(3):
                            place += axes[4, i] * axes[i, j]
                        points[t, p, j] = place
            stop += 1


@exact_kernel
def _axes(points: np.ndarray, t: int, a: int, b: int, c: int, axes: np.ndarray) -> float:
    """Three axes and an origin at point a, into `axes`. Gives the sine of the angle b-a-c.

    Without c the axes are the source's, and without a so is the origin.
    """
    along = first = second = 0.0
    for j in range(3):
        axes[3, j] = points[t, a, j] if a >= 0 else 0.0
        if c < 0:
            for i in range(3):
                axes[i, j] = 1.0 if i == j else 0.0
        else:
            axes[0, j] = points[t, b, j] - axes[3, j]
            axes[1, j] = points[t, c, j] - axes[3, j]
            first += axes[0, j] * axes[0, j]
            second += axes[1, j] * axes[1, j]
            along += axes[0, j] * axes[1, j]
    if c < 0:
        return 0.0
    first += 1e-60
    height = np.sqrt(abs(second - along * along / first)) + 1e-30
    for j in range(3):
        axes[1, j] = (axes[1, j] - axes[0, j] * along / first) / height
        axes[0, j] /= np.sqrt(first)
    for j in range(3):
        k, m = (j + 1) % 3, (j + 2) % 3
        axes[2, j] = axes[0, k] * axes[1, m] - axes[0, m] * axes[1, k]
    return float(height / (np.sqrt(second) + 1e-15))
