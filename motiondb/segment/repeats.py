"""Where the repetitions of an exercise lie, with no template.

A repetition leaves a home pose and comes back. Several ways to cut the recording are tried, each
at the valleys of one distance from home, and the finest whose pieces are alike is kept.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, MIRROR, Body
from motiondb.features.frame import body_frame
from motiondb.features.smoothing import despiked, gaussian, noise
from motiondb.motion import Motion
from motiondb.numeric.jit import kernel
from motiondb.numeric.pca import principal_axes
from motiondb.numeric.resample import interpolate
from motiondb.segment.pieces import REPETITION_ANGLES, REPETITION_KEYS, Ranges, excerpt, named

_RATE = 15  # poses a second
_POINTS = np.linspace(0, 1, 13)
"""A piece is compared at these shares of the length of its path, so pace does not count."""
_MIRROR = np.arange(len(_POINTS) * len(JOINTS) * 3).reshape(-1, len(JOINTS), 3)[:, MIRROR].ravel()
_SIGNS = np.resize(np.array([-1, 1, 1], np.float32), len(_MIRROR))
_PROMINENCES = (0.2, 0.35, 0.55)
"""Depths of a valley, as shares of the distance's range."""
_LEAST = 0.08
"""The smallest movement, in leg lengths over all joints."""
_ALIKE, _UNLIKE = 0.04, 0.6
"""Dissimilarities, from 0 to 2: one too small to matter, and one that means another movement."""
_ALONE, _UNREPEATED = 0.27, 0.45
"""Mean dissimilarities: past the first, one piece is better than several; past the other, none."""
_QUICK = 0.7  # seconds
_REST = 0.5
"""Seconds; a shorter halt between two repetitions is shared out between them."""


class _Cutting(NamedTuple):
    cuts: np.ndarray
    """(pieces + 1,): rows."""
    grouped: bool
    """Whether it passes over valleys as deep as those that it cuts at."""
    distance: np.ndarray
    """(rows,): from home."""
    kept: np.ndarray
    """(pieces,): which are like the typical one."""
    cost: float

    @property
    def pace(self) -> int:
        """The rows in a typical piece."""
        return int(np.sort(np.diff(self.cuts))[(len(self.cuts) - 2) // 2])


def repetitions(motion: Motion) -> list[Motion]:
    """One clip for each repetition of an exercise, in order of time and without the rests.

    A repetition is named like `squats_rep_2`. It keeps the trial's label, metadata and frame
    numbers, and gains `trial`, `repetition` (from 1), `start` and `stop`, which index the trial's
    frames, and its ranges of motion. The list is empty if the body keeps still, or if it does many
    things and repeats none.
    """
    body = motion.body
    if not (spans := _spans(body)):
        return []
    ranges = Ranges(motion, REPETITION_ANGLES)
    found: list[Motion] = []
    for start, stop in ((body.start + start, body.start + stop) for start, stop in spans):
        if clip := excerpt(motion, start, stop):
            number = len(found) + 1
            meta = {"repetition": number, "start": start, "stop": stop, **ranges.over(start, stop)}
            found.append(named(clip, f"rep_{number}", meta, REPETITION_KEYS))
    return found


def _spans(body: Body) -> list[tuple[int, int]]:
    """Each repetition's frames of `body.joints`, the stop excluded."""
    step = max(1, round(body.fps / _RATE))
    rate = body.fps / step
    if len(body.joints) < 5 * step:
        return []
    poses, least = _poses(body, step)
    moves = np.linalg.norm(np.diff(poses, axis=0), axis=1)
    path = np.concatenate([[0], np.cumsum(moves, dtype=np.float64)])
    cuttings: dict[bytes, _Cutting] = {}
    for distance in _distances(poses, moves):
        for cuts, grouped in _ways_to_cut(distance, least):
            # Cuttings that differ only within the rests are tried once.
            key = np.rint(path[cuts] * (4 * len(cuts) / path[-1])).tobytes()
            if key not in cuttings:
                kept, cost = _likeness(poses, path, cuts, distance)
                cuttings[key] = _Cutting(cuts, grouped, distance, kept, cost)
    if not (best := _choose(list(cuttings.values()), rate)):
        return []
    spans = step * _without_rests(best, rate)[best.kept]
    spans[spans >= step * (len(poses) - 1)] = len(body.joints)
    return [(start, stop) for start, stop in spans.tolist()]


def _choose(cuttings: list[_Cutting], rate: float) -> _Cutting | None:
    """The finest of those whose pieces are about as alike as any."""
    cuttings = [each for each in cuttings if each.cost < _UNREPEATED]
    # Quick strokes within a larger movement that recurs are part of it, as in knocking on a door.
    if any(
        each.pace > 2 * _QUICK * rate and each.kept.sum() > 1 and not each.grouped
        for each in cuttings
    ):
        cuttings = [each for each in cuttings if each.pace > _QUICK * rate]
    good = 1.3 * min((each.cost for each in cuttings), default=0) + _ALIKE
    alike = [each for each in cuttings if each.cost <= good]
    return max(alike, key=lambda each: (each.kept.sum(), -each.cost), default=None)


def _poses(body: Body, step: int) -> tuple[np.ndarray, float]:
    """(rows, 60) smooth poses, and the least distance between two that is not noise."""
    rate = body.fps / step
    poses, path = body_frame(Body(np.ascontiguousarray(body.joints[::step]), body.parts, rate))
    poses[:, 0, 1] = 2 * path[:, 1]  # the pelvis's rise, which is all that shows of a heel raise
    flat = poses.reshape(len(poses), -1)
    least = _LEAST + 3 * float(np.linalg.norm(noise(flat, rate)))
    return gaussian(despiked(flat, 1, 0.1), 0.06 * rate).astype(np.float32), least


def _distances(poses: np.ndarray, moves: np.ndarray) -> Iterator[np.ndarray]:
    """How far each pose is from home: from the first pose, from the one in which the body usually
    rests, and along the main axis of the movement. `moves` are the distances between rows."""
    usual, quick = np.sort(moves)[[len(moves) // 2, len(moves) * 2 // 3]]
    resting = np.sort(poses[1:][moves <= moves.min() + usual / 2], axis=0)
    for home in poses[0], resting[len(resting) // 2]:
        yield np.linalg.norm(poses - home, axis=1)
    # The axis is the one moved along for longest, so that one large gesture does not set it.
    steps = np.diff(poses, axis=0) / np.maximum(moves, quick + 1e-9)[:, None]
    along = poses @ principal_axes(steps)[1][:, 0]
    low, high = np.sort(along)[[len(along) // 10, -1 - len(along) // 10]]
    yield along if along[0] < (low + high) / 2 else -along


def _ways_to_cut(distance: np.ndarray, least: float) -> Iterator[tuple[np.ndarray, bool]]:
    """At every valley that is deep enough, or every second: a swing of a racket passes home on its
    way."""
    ordered = np.sort(distance)
    size = ordered[-1 - len(ordered) // 50] - ordered[0]
    for share in _PROMINENCES:
        cuts = _valleys(distance, max(share * size, least))
        if len(cuts) > 1:
            yield cuts, False
        if len(cuts) > 2 and len(cuts) % 2:
            yield cuts[::2], True


@kernel
def _valleys(values: np.ndarray, prominence: float) -> np.ndarray:
    """The lowest row before each rise by `prominence`, and after the last."""
    out, count, extreme, rising = np.empty(len(values) + 1, np.int64), 0, 0, False
    for t in range(len(values)):
        if (values[t] > values[extreme]) == rising:
            extreme = t
        elif abs(values[t] - values[extreme]) > prominence:
            if not rising:
                out[count] = extreme
                count += 1
            extreme, rising = t, not rising
    out[count] = len(values) - 1 if rising else extreme
    return out[: count + 1]


def _likeness(
    poses: np.ndarray, path: np.ndarray, cuts: np.ndarray, distance: np.ndarray
) -> tuple[np.ndarray, float]:
    """Which pieces are like the most typical one, and their mean dissimilarity to it."""
    count, lengths = len(cuts) - 1, np.diff(path[cuts])
    outside = (path[-1] - lengths.sum()) / path[-1]
    if count == 1:
        return np.ones(1, bool), _ALONE + outside * _UNLIKE

    def curves(pieces: np.ndarray, share: float = 1) -> np.ndarray:
        at = path[cuts[pieces], None] + share * lengths[pieces, None] * _POINTS
        rows = np.interp(at, path, np.arange(len(path)))
        points = interpolate(poses, rows.ravel()).reshape(*rows.shape, -1)
        return (points - points.mean(axis=1, keepdims=True)).reshape(len(pieces), -1)

    pieces = curves(np.arange(count))
    some = np.arange(0, count, count // 8 + 1)
    table = _dissimilarity(pieces, pieces[some])
    # The last may stop short of home, as five sit-to-stands end standing.
    last = distance[cuts[-2] : cuts[-1] + 1] - distance[cuts[-2]]
    for share in (0.5, 0.75) if last[-1] > 0.2 * last.max() else ():
        table[-1] = np.minimum(table[-1], 0.05 + _dissimilarity(pieces[-1:], curves(some, share)))
    table[some, np.arange(len(some))] = 0
    costs = np.minimum(table, _UNLIKE).sum(axis=0) / (count - 1)
    typical = costs.argmin()
    # The more alike most pieces are, the sooner an odd one is taken for another movement.
    bar = min(_UNLIKE, 0.2 + 3 * np.sort(table[:, typical])[count // 2])
    return table[:, typical] < bar, float(costs[typical] + outside * _UNLIKE)


def _dissimilarity(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(len(a), len(b)). A smaller curve of the same shape is near, and so is a mirror image."""
    mirrored = b.take(_MIRROR, axis=1) * _SIGNS
    squares = np.vecdot(a, a)[:, None] + 1e-12, np.vecdot(b, b) + 1e-12
    product = np.sqrt(squares[0] * squares[1])
    cosine = np.maximum(a @ b.T, 0.95 * (a @ mirrored.T)) / product
    return 1 - cosine + 0.5 - product / (squares[0] + squares[1])


def _without_rests(cutting: _Cutting, rate: float) -> np.ndarray:
    """(pieces, 2): rows from the start of each piece's movement to its end."""
    cuts, distance = cutting.cuts, cutting.distance
    movements = []
    for start, stop in pairwise(cuts.tolist()):
        top = start + int(distance[start : stop + 1].argmax())
        rise, fall = distance[start : top + 1][::-1], distance[top : stop + 1]
        movements.append((top - _settled(rise.copy()), top + _settled(fall)))
    spans = np.array(movements)
    margin = math.ceil(0.1 * rate)
    close = np.flatnonzero(spans[1:, 0] - spans[:-1, 1] < _REST * rate)
    spans = np.clip(spans + np.array([-margin, margin]), 0, len(distance) - 1)
    spans[close, 1] = spans[close + 1, 0] = cuts[close + 1]
    return spans


@kernel
def _settled(descent: np.ndarray) -> int:
    """The row by which a distance that starts at its peak has come down for good."""
    height, row = descent[0] - descent[-1], len(descent) - 1
    while descent[row] < descent[-1] + 0.2 * height:
        row -= 1
    slope = 0.15 * height / max(row, 1)
    while row + 1 < len(descent) and descent[row] - descent[row + 1] > slope:
        row += 1
    return row
