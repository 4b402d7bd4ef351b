"""Which frames show the person, and how a lost point is carried through its gap."""

from typing import NamedTuple

import numpy as np

from motiondb.numeric.jit import exact_kernel

MISSING, PATCHY, WHOLE = range(3)
"""A point seen in under half of the frames in view, in under nine tenths, or in more."""

_FLICKER = 0.1  # seconds: a shorter sighting, before or after a longer absence, is a reflection
_SHORT_GAP = 0.25  # seconds over which a point keeps its speed


class Survey(NamedTuple):
    start: int
    stop: int
    """The frames from the first to the last in which the person is seen."""
    coverage: bytes
    """MISSING, PATCHY or WHOLE for each point."""
    has_gaps: bool


def survey(points: np.ndarray, on_trunk: np.ndarray, fps: float, *, zeros_are_gaps: bool) -> Survey:
    """Where `points`, (frames, n, 3) float32, were seen. A gap's x becomes NaN.

    The person is in view while half of the points `on_trunk` that are ever seen together are seen.
    """
    frames, count, _ = points.shape
    trunk_seen = np.zeros(frames, np.int64)
    if not _mark_gaps(points, on_trunk, zeros_are_gaps, trunk_seen):
        return Survey(0, frames, bytes([WHOLE]) * count, False)
    lost = np.isnan(points[:, :, 0])
    seen = trunk_seen if trunk_seen.any() else count - lost.sum(axis=1)
    in_view = np.flatnonzero(2 * seen >= max(seen.max(), 1))
    if not len(in_view):
        return Survey(0, 0, bytes(count), True)
    if len(in_view) <= in_view[-1] - in_view[0]:
        in_view = _without_flickers(in_view, fps)
    share = lost[in_view].sum(axis=0) / len(in_view)
    coverage = np.add(share <= 0.5, share <= 0.1, dtype=np.uint8)
    return Survey(int(in_view[0]), int(in_view[-1]) + 1, coverage.tobytes(), True)


def bridge(points: np.ndarray, donors: np.ndarray, fps: float) -> None:
    """Fill the gaps in `points`, (frames, n, 3) float32, so that no point jumps.

    Each row of `donors` is a point to fill, how many of the points after it share its segment, then
    those, then points nearer the pelvis, then at least one -1. A lost point keeps its place among
    three points of its segment; failing that, its offset from one donor; failing that, its place in
    the room. That place is interpolated between the gap's ends, and held if the gap has only one.
    """
    _bridge(points, donors, _SHORT_GAP * fps, np.empty((5, 3)), np.empty((4, 3)))


def _without_flickers(frames: np.ndarray, fps: float) -> np.ndarray:
    breaks = np.flatnonzero(np.diff(frames) > max(_SHORT_GAP * fps, 1)) + 1
    edges = np.concatenate(([0], breaks, [len(frames)]))
    lasting = np.flatnonzero(np.diff(edges) > _FLICKER * fps)
    return frames[edges[lasting[0]] : edges[lasting[-1] + 1]] if len(lasting) else frames


@exact_kernel
def _mark_gaps(
    points: np.ndarray, on_trunk: np.ndarray, zeros_are_gaps: bool, trunk_seen: np.ndarray
) -> int:
    """Counts the gaps, and the trunk points seen in each frame."""
    gaps = 0
    for t in range(points.shape[0]):
        for p in range(points.shape[1]):
            size = abs(points[t, p, 0]) + abs(points[t, p, 1]) + abs(points[t, p, 2])
            if size > 0 or (size == 0 and not zeros_are_gaps):
                trunk_seen[t] += on_trunk[p]
            else:
                points[t, p, 0] = np.nan
                gaps += 1
    return gaps


@exact_kernel
def _bridge(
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
                a = b = c = donors[row, -1]  # -1, but not as a constant: that compiles again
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

    Without c the axes are the room's, and without a so is the origin.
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
