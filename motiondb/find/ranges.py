"""From fitted candidates to ranges of frames that do not overlap."""

from bisect import bisect, insort
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from motiondb.find.candidates import Candidates
from motiondb.find.copies import EXACT

_KEPT = 0.6
"""A range that overlaps a better one is trimmed if this share of it is left, else dropped."""
_POSES_APART = 0.5
"""Seconds between two hits of a pose."""


class Range(NamedTuple):
    row: int
    start: int
    stop: int
    """In the frames of the clip's body."""
    distance: float = 0.0
    mirrored: bool = False
    score: float = 1.0


def separate(
    candidates: Candidates, copies: np.ndarray, errors: np.ndarray, settled: list[Range]
) -> tuple[np.ndarray, np.ndarray]:
    """Non-maximum suppression: the candidates that are kept, nearest first, and all their frames.

    `copies` and `errors` come from `copies.locate`. No range overlaps one of those `settled`.
    """
    frames, same = _in_frames(candidates), errors < np.inf
    frames[same], candidates.distances[same] = copies[same], 0
    order = np.lexsort((errors, candidates.distances))
    kept, trimmed = _suppress(candidates, frames, errors == EXACT, order, settled)
    if trimmed:
        candidates.move(np.array(trimmed), in_samples(frames[trimmed], candidates.extents[trimmed]))
    order = np.array(kept, np.int64)
    return order[candidates.distances[order].argsort(kind="stable")], frames


def in_samples(frames: np.ndarray, extents: np.ndarray) -> np.ndarray:
    """(n, 2) windows of the clips' samples, nearest to these ranges of their frames."""
    samples = extents["samples"]
    windows = np.rint(frames * (samples / extents["frames"])[:, None]).astype(np.int64)
    windows[:, 0] = np.minimum(windows[:, 0], samples - 1)
    windows[:, 1] = np.maximum(windows[:, 1], windows[:, 0] + 1)
    return windows


def _in_frames(candidates: Candidates) -> np.ndarray:
    """(n, 2): the windows in frames, from half to twice as long as the query."""
    extents, query = candidates.extents, candidates.queries[0].track
    start, stop = candidates.windows.T * (extents["frames"] / extents["samples"])
    asked = extents["fps"] * (query.frames / query.fps)
    if candidates.length > 1:
        length = np.minimum(np.maximum(np.rint(stop - start), np.ceil(asked / 2)), 2 * asked // 1)
        length[extents["samples"] <= candidates.length] = np.inf
    else:
        length = np.rint(asked * (query.frames > 1))
    length = np.minimum(np.maximum(length, 1), extents["frames"])
    start = np.minimum(
        np.rint(np.maximum(start + stop - length, 0) / 2), extents["frames"] - length
    )
    return np.column_stack([start, start + length]).astype(np.int64)


def _suppress(
    candidates: Candidates,
    frames: np.ndarray,
    exact: np.ndarray,
    order: np.ndarray,
    settled: list[Range],
) -> tuple[list[int], list[int]]:
    """The candidates that are kept, going by `order`, and those whose `frames` were trimmed."""
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for each in settled:
        insort(taken[each.row], (each.start, each.stop))
    kept, trimmed, query = [], [], candidates.queries[0].track
    shortest = query.frames / query.fps / 2
    columns = np.arange(len(frames)), candidates.rows, *frames.T, candidates.extents["fps"]
    for n, row, start, stop, fps in zip(*(each[order].tolist() for each in columns), strict=True):
        others = taken[row]
        at = bisect(others, ((start + stop) // 2, np.inf))
        spacing = int(_POSES_APART * fps) if candidates.length == 1 else 0
        low = max(start, others[at - 1][1] + spacing) if at else start
        high = min(stop, others[at][0] - spacing) if at < len(others) else stop
        if (low, high) != (start, stop):
            if spacing or exact[n] or high - low < max(_KEPT * (stop - start), shortest * fps):
                continue
            frames[n] = low, high
            trimmed.append(n)
        others.insert(at, (low, high))
        kept.append(n)
    return kept, trimmed
