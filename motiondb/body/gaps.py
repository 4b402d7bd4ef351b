"""Which frames show the person, which samples are gaps, and how gaps are filled."""

import math
from typing import NamedTuple

import numpy as np

from motiondb.numeric.jit import exact_kernel
from motiondb.numeric.vectors import XYZ, at, cross, distance, dot, offset, plus, unit

MISSING, PATCHY, WHOLE = range(3)
"""A point seen in under half of the frames in view, in under nine tenths, or in more."""

_FLICKER = 0.1  # seconds: a shorter sighting, next to a longer absence, is a stray reflection
_SHORT_GAP = 0.25  # seconds over which a point keeps its speed
_CONTINUOUS = 10.0  # frames a second, from which one pose is near the next
_IN_LINE = 0.968  # the cosine from which three points are too straight to give axes
_TURNS = 6  # frames in a row that must alternate; a badly tracked body reaches 4
_LEAP, _FASTEST = 0.25, 3.0  # a body's sizes in a frame, and in a second
_LONGEST_TURN = 8  # frames


class Visibility(NamedTuple):
    start: int
    stop: int
    """The frames from the first to the last in which the person is seen."""
    coverage: bytes
    """MISSING, PATCHY or WHOLE for each point."""
    has_gaps: bool
    outliers: int
    """How many samples were too far off to be true, and count as gaps."""
    alternate_from: int | None
    """The first of any frames that take turns between bodies."""
    thickness: float
    """The median of the shortest side of the points' bounding box."""


def find(
    positions: np.ndarray, columns: np.ndarray, on_trunk: np.ndarray, fps: float, *, zeros: bool
) -> tuple[np.ndarray, Visibility]:
    """`positions[:, columns]` as float32, with NaN for the x of each gap, and where they are seen.

    Outliers are gaps, and with `zeros` so are placeholders such as 0,0,0 or three times -9999.
    The person is in view while half of the points `on_trunk` that are ever seen together are seen.
    """
    frames, count, continuous = len(positions), len(columns), fps >= _CONTINUOUS
    points, boxes, missing, size, thickness = _gather(positions, columns, zeros)
    turns = _alternate_from(points, size) if continuous else None
    if turns is None:
        turns = _leap_from(points, boxes, size * max(_LEAP, _FASTEST / fps))
    outliers = _mark_outliers(points, size, boxes, continuous) if turns is None else 0
    start, stop, coverage = 0, frames, bytes([WHOLE]) * count
    if has_gaps := bool(missing + outliers):
        start, stop, coverage = _in_view(points, on_trunk, fps)
    return points, Visibility(start, stop, coverage, has_gaps, outliers, turns, thickness)


def _in_view(points: np.ndarray, on_trunk: np.ndarray, fps: float) -> tuple[int, int, bytes]:
    lost = np.isnan(points[:, :, 0])
    trunk_seen = ~lost @ on_trunk
    seen = trunk_seen if trunk_seen.any() else (~lost).sum(axis=1)
    in_view = np.flatnonzero(2 * seen >= max(seen.max(), 1))
    if not len(in_view):
        return 0, 0, bytes(len(on_trunk))
    if len(in_view) <= in_view[-1] - in_view[0]:
        in_view = _without_flickers(in_view, fps)
    share = lost[in_view].sum(axis=0) / len(in_view)
    coverage = np.add(share <= 0.5, share <= 0.1, dtype=np.uint8)
    return int(in_view[0]), int(in_view[-1]) + 1, coverage.tobytes()


def _without_flickers(frames: np.ndarray, fps: float) -> np.ndarray:
    breaks = np.flatnonzero(np.diff(frames) > max(_SHORT_GAP * fps, 1)) + 1
    edges = np.concatenate(([0], breaks, [len(frames)]))
    lasting = np.flatnonzero(np.diff(edges) > _FLICKER * fps)
    return frames[edges[lasting[0]] : edges[lasting[-1] + 1]] if len(lasting) else frames


@exact_kernel
def _gather(
    positions: np.ndarray, columns: np.ndarray, zeros: bool
) -> tuple[np.ndarray, np.ndarray, int, float, float]:
    """The points; their boxes; the number of gaps; the median longest and shortest side of a box.

    For each frame, a box is the count of points, the longest and the shortest side, and the most
    that a side has moved since the frame before.
    """
    points = np.empty((len(positions), len(columns), 3), np.float32)
    boxes, sides = np.zeros((len(positions), 4)), np.zeros(6)
    missing = most = 0
    for t in range(len(points)):
        seen = 0
        x0 = y0 = z0 = np.float32(np.inf)
        x1 = y1 = z1 = -x0
        for p in range(len(columns)):
            for k in range(3):
                points[t, p, k] = positions[t, columns[p], k]
            x, y, z = points[t, p, 0], points[t, p, 1], points[t, p, 2]
            if math.isnan(x + y + z) or (zeros and x == y and y == z):
                points[t, p, 0] = np.nan
            else:
                seen += 1
                x0, y0, z0 = min(x0, x), min(y0, y), min(z0, z)
                x1, y1, z1 = max(x1, x), max(y1, y), max(z1, z)
        boxes[t, 0] = seen
        boxes[t, 1], boxes[t, 2] = max(x1 - x0, y1 - y0, z1 - z0), min(x1 - x0, y1 - y0, z1 - z0)
        for side, place in enumerate((x0, y0, z0, x1, y1, z1)):
            boxes[t, 3], sides[side] = max(boxes[t, 3], abs(place - sides[side]) * (t > 0)), place
        missing, most = missing + len(columns) - seen, max(most, seen)
    sample = boxes[:: len(boxes) // 16 + 1]
    return points, boxes, missing, _median(sample, 1, 0.7 * most), _median(sample, 2, 0.7 * most)


@exact_kernel
def _median(boxes: np.ndarray, column: int, fewest: float) -> float:
    """Over the boxes of more than `fewest` points. np.median takes seconds to compile."""
    median = np.inf
    for t in range(len(boxes)):
        lead = 0
        for u in range(len(boxes)):
            lead += (boxes[u, 0] > fewest) * (1 if boxes[u, column] <= boxes[t, column] else -1)
        if boxes[t, 0] > fewest and lead >= 0:
            median = min(median, boxes[t, column])
    return median


@exact_kernel
def _alternate_from(points: np.ndarray, size: float) -> int | None:
    """The first of _TURNS frames in a row from which most points jump, to be back within three."""
    first = 0
    while first + _TURNS + 3 <= len(points):
        for t in range(first + _TURNS - 1, first - 1, -1):  # backwards, so as to skip most frames
            votes = 0
            for p in range(points.shape[1]):
                jump = distance(points, t, p, t + 1, p)
                back = min(distance(points, t, p, t + 2, p), distance(points, t, p, t + 3, p))
                votes += int(jump > max(1.6 * back, 0.01 * size)) * 2 - int(jump >= 0)
            if votes <= 0:
                first = t + 1
                break
        else:
            return first
    return None


@exact_kernel
def _leap_from(points: np.ndarray, boxes: np.ndarray, far: float) -> int | None:
    """The first of _TURNS close frames from which most points go further than `far` and return.

    That shows people who stand apart, however many they are and however few frames a second.
    """
    first = last = leaps = 0
    for t in range(len(points) - 2):
        votes = 0
        for p in range(points.shape[1] if boxes[t + 1, 3] > far else 0):
            jump, back = distance(points, t, p, t + 1, p), np.inf
            for later in range(t + 2, min(t + 1 + _LONGEST_TURN, len(points))):
                back = min(back, distance(points, t, p, later, p))
            votes += int(jump > max(3 * back, far)) * 2 - int(jump >= 0)
        if votes > 0:
            if not leaps or 2 * (t - last) > _LONGEST_TURN:
                first, leaps = t, 0
            last, leaps = t, leaps + 1
            if leaps == _TURNS:
                return first
    return None


@exact_kernel
def _mark_outliers(points: np.ndarray, size: float, boxes: np.ndarray, continuous: bool) -> int:
    """Counts the samples that are twice `size` from most other points, or `size` off their path."""
    frames, count, _ = points.shape
    outliers = 0
    for t in range(frames):
        for p in range(count if max(boxes[t, 1] / 2, 4 * boxes[t, 3]) > size else 0):
            far = 0
            if boxes[t, 1] > 2 * size:
                for q in range(count):
                    far += distance(points, t, p, t, q) > 2 * size
            spike = False
            if continuous and 0 < t < frames - 1 and distance(points, t, p, t - 1, p) > size:
                after = distance(points, t, p, t + 1, p)
                spike = after > size and distance(points, t - 1, p, t + 1, p) < size
            if spike or 2 * far > boxes[t, 0]:
                points[t, p, 0] = np.nan
                outliers += 1
    return outliers


@exact_kernel
def fill(points: np.ndarray, donors: np.ndarray, fps: float) -> None:
    """Fill the gaps in `points`, (frames, n, 3) float32, so that no point jumps.

    Each row of `donors` is a point to fill, how many of the points after it share its segment, then
    those, then points nearer the pelvis, then at least one -1. A lost point keeps its place among
    three points of its segment; failing that, its offset from one donor; failing that, its
    position. That place is interpolated between the gap's ends, and held if the gap has only one.
    """
    for row in donors:
        start = 0
        for stop in range(len(points) + 1):
            if stop == len(points) or not math.isnan(points[stop, row[0], 0]):
                if 0 < stop - start < len(points):
                    _bridge(points, row, start, stop, _SHORT_GAP * fps)
                start = stop + 1


@exact_kernel
def _bridge(points: np.ndarray, row: np.ndarray, start: int, stop: int, short: float) -> None:
    p, last = row[0], len(points) - 1
    before = start - 1 if start > 0 else stop
    after = stop if stop <= last else before
    a = b = c = row[-1]  # -1; a literal would make numba compile _axes again
    for place, donor in enumerate(row[2:]):
        usable = donor >= 0 and c < 0 and (a < 0 or place < row[1])
        for t in range(max(start - 1, 0), min(stop, last) + 1 if usable else 0):
            usable &= not math.isnan(points[t, donor, 0])
        if usable and a < 0:
            a = donor
        elif usable and b < 0:
            b = donor
        elif usable:
            cosine = dot(unit(offset(points, before, a, b)), unit(offset(points, before, a, donor)))
            c = donor if abs(cosine) < _IN_LINE else c
    # The point among its donors, at each end of the gap and one frame further out.
    known = np.empty((4, 3))
    for k, t in enumerate((max(before - 1, 0), before, after, min(after + 1, last))):
        origin, axes = _axes(points, t, a, b, c)
        for i in range(3):
            known[k, i] = dot(plus(at(points, t, p), origin, -1.0), axes[i])
    span = after - before
    for t in range(start, stop):
        position, axes = _axes(points, t, a, b, c)
        u = (t - before) / span if span else 0.0
        for i in range(3):
            # A cubic Hermite curve: a line, bent towards the speeds at its ends.
            rise = known[2, i] - known[1, i]
            early = (known[1, i] - known[0, i]) * span - rise
            late = (known[3, i] - known[2, i]) * span - rise
            bend = u * (1 - u) * ((1 - u) * early - u * late)
            bend = bend if span <= short and bend == bend else 0.0
            position = plus(position, axes[i], known[1, i] + u * rise + bend)
        points[t, p, 0], points[t, p, 1], points[t, p, 2] = position


@exact_kernel
def _axes(points: np.ndarray, t: int, a: int, b: int, c: int) -> tuple[XYZ, tuple[XYZ, XYZ, XYZ]]:
    """An origin at point a, and axes that turn with b and c. For -1 they are the source's."""
    origin = at(points, t, a) if a >= 0 else (0.0, 0.0, 0.0)
    if c < 0:
        return origin, ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
    x = unit(offset(points, t, a, b))
    z = unit(cross(x, offset(points, t, a, c)))
    return origin, (x, cross(z, x), z)
