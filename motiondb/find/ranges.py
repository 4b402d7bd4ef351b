"""From fitted candidates to ranges of frames: in order, and none overlapping another."""

from bisect import bisect, insort
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from motiondb.find import copies
from motiondb.find.excerpts import Excerpts
from motiondb.find.standing import scores

_KEPT = 0.6
"""A range that overlaps a better one is trimmed if this share of it is left, else dropped."""
_POSES_APART = 0.5
"""Seconds between two hits of a pose."""
_BLUR = 0.15
"""How much the track's low rate may add to a distance."""


class Range(NamedTuple):
    row: int
    start: int
    stop: int
    """In the frames of the clip's body."""
    distance: float = 0.0
    mirrored: bool = False
    score: float = 1.0


def best_ranges(
    excerpts: Excerpts, parts: np.ndarray, *, own: Range | None, settled: list[Range], count: int
) -> list[Range]:
    """The best `count` that overlap none of those `settled`.

    `parts` has the bit masks of the candidates' clips. `own` is where the query says that it was
    cut from; the first candidate is then that range.
    """
    found, errors = copies.locate(excerpts, parts, own.start if own else -1)
    frames, same = _in_frames(excerpts), errors < np.inf
    frames[same], excerpts.distances[same] = found[same], 0
    order = np.lexsort((errors, excerpts.distances))
    leads = own is not None and not same.any() and _lies_at(excerpts, own)
    if own and leads:
        frames[0], order = (own.start, own.stop), np.append(0, order[order > 0])

    kept, trimmed = _apart(excerpts, frames, order, settled)
    if trimmed:
        excerpts.move(np.array(trimmed), in_samples(frames[trimmed], excerpts.extents[trimmed]))
    order = np.array(kept, np.int64)
    order = order[excerpts.distances[order].argsort(kind="stable")]

    rated, first = scores(excerpts, order), (order == 0) & leads
    rated[first] = rated.max(initial=0)
    best = np.lexsort((~first, -rated))[:count]
    columns = excerpts.rows, *frames.T, excerpts.distances, excerpts.way > 0
    return [*map(Range, *(each[order[best]].tolist() for each in columns), rated[best].tolist())]


def _lies_at(excerpts: Excerpts, own: Range) -> bool:
    """Whether the first candidate is about as near as any when put at `own`, where it is then left.

    A single frame is blurred on a track, and a cut may have its gaps bridged otherwise than the
    take had, so neither is a copy there.
    """
    first, fitted, nearest = np.array([0]), excerpts.windows[:1].copy(), excerpts.distances.min()
    window = in_samples(np.array([[own.start, own.stop]]), excerpts.extents[:1])
    if excerpts.length == 1:
        samples, frames = excerpts.extents[["samples", "frames"]][0].tolist()
        middle = (own.start + own.stop) / 2 * samples / frames
        window = np.clip(middle - 0.5, 0, samples - 1) + np.array([[0, 1]])
    excerpts.move(first, window)
    if excerpts.distances[0] <= nearest + _BLUR:
        return True
    excerpts.move(first, fitted)
    return False


def in_samples(frames: np.ndarray, extents: np.ndarray) -> np.ndarray:
    """(n, 2) windows of the clips' samples, nearest to these ranges of their frames."""
    samples = extents["samples"]
    windows = np.rint(frames * (samples / extents["frames"])[:, None]).astype(np.int64)
    windows[:, 0] = np.minimum(windows[:, 0], samples - 1)
    windows[:, 1] = np.maximum(windows[:, 1], windows[:, 0] + 1)
    return windows


def _in_frames(excerpts: Excerpts) -> np.ndarray:
    """(n, 2): the windows in frames, from half to twice as long as the query."""
    extents, query = excerpts.extents, excerpts.ways[0].track
    start, stop = excerpts.windows.T * (extents["frames"] / extents["samples"])
    asked = extents["fps"] * (query.frames / query.fps)
    if excerpts.length > 1:
        length = np.minimum(np.maximum(np.rint(stop - start), np.ceil(asked / 2)), 2 * asked // 1)
        length[extents["samples"] <= excerpts.length] = np.inf
    else:
        length = np.rint(asked * (query.frames > 1))
    length = np.minimum(np.maximum(length, 1), extents["frames"])
    start = np.minimum(
        np.rint(np.maximum(start + stop - length, 0) / 2), extents["frames"] - length
    )
    return np.column_stack([start, start + length]).astype(np.int64)


def _apart(
    excerpts: Excerpts, frames: np.ndarray, order: np.ndarray, settled: list[Range]
) -> tuple[list[int], list[int]]:
    """Going by `order`, the candidates that are kept, and those whose `frames` were trimmed."""
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for each in settled:
        insort(taken[each.row], (each.start, each.stop))
    kept, trimmed, query = [], [], excerpts.ways[0].track
    shortest = query.frames / query.fps / 2
    columns = np.arange(len(frames)), excerpts.rows, *frames.T, excerpts.extents["fps"]
    for n, row, start, stop, fps in zip(*(each[order].tolist() for each in columns), strict=True):
        others = taken[row]
        at = bisect(others, ((start + stop) // 2, np.inf))
        gap = int(_POSES_APART * fps) if excerpts.length == 1 else 0
        low = max(start, others[at - 1][1] + gap) if at else start
        high = min(stop, others[at][0] - gap) if at < len(others) else stop
        if (low, high) != (start, stop):
            if gap or high - low < max(_KEPT * (stop - start), shortest * fps):
                continue
            frames[n] = low, high
            trimmed.append(n)
        others.insert(at, (low, high))
        kept.append(n)
    return kept, trimmed
