"""From fitted candidates to scored ranges of frames that do not overlap."""

from bisect import bisect
from typing import NamedTuple

import numpy as np

from motiondb.find.candidates import Candidates
from motiondb.find.copies import EXACT
from motiondb.find.scoring import corrected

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
    corrected: float = 0.0
    """The distance by which it is ranked and scored."""


Taken = dict[int, list[tuple[int, int]]]
"""By row: the ranges of frames found so far, in order."""


def separate(
    candidates: Candidates, copies: np.ndarray, errors: np.ndarray, wanted: np.ndarray, taken: Taken
) -> list[Range]:
    """Non-maximum suppression of the copies and the `wanted` candidates. It adds to `taken`.

    `copies` and `errors` come from `copies.locate`.
    """
    frames, same = _in_frames(candidates), errors < np.inf
    frames[same] = copies[same]
    rough = candidates.distances + np.nan_to_num(candidates.around)
    for query, own in candidates.by_side(np.arange(len(rough))):
        rough[own] = query.handicapped(rough[own])
    order = np.lexsort((rough, errors))
    order = order[(wanted | same)[order]]
    kept, trimmed = _suppress(candidates, frames, errors == EXACT, order, taken)
    if len(trimmed):
        candidates.move(trimmed, in_samples(frames[trimmed], candidates.extents[trimmed]))

    distances, ranked, others = *np.zeros((2, len(frames))), kept[~same[kept]]
    distances[others] = candidates.ranking_distances(others)
    ranked[others] = corrected(candidates, others, distances[others])
    mirrored = np.where(same, candidates.side > 0, candidates.mirrored)
    columns = candidates.rows, *frames.T, distances, mirrored, ranked
    return [*map(Range, *(each[kept].tolist() for each in columns))]


def free_part(
    others: list[tuple[int, int]], start: int, stop: int, spacing: int = 0
) -> tuple[int, int, int]:
    """Where a range belongs among the `others`, and its ends once it is clear of them."""
    at = bisect(others, ((start + stop) // 2, np.inf))
    low = max(start, others[at - 1][1] + spacing) if at else start
    return at, low, min(stop, others[at][0] - spacing) if at < len(others) else stop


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
    taken: Taken,
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates that are kept, going by `order`, and those whose `frames` were trimmed."""
    kept, trimmed, query = [], [], candidates.queries[0].track
    shortest = query.frames / query.fps / 2
    columns = np.arange(len(frames)), candidates.rows, *frames.T, candidates.extents["fps"]
    for n, row, start, stop, fps in zip(*(each[order].tolist() for each in columns), strict=True):
        others = taken.setdefault(row, [])
        spacing = int(_POSES_APART * fps) if candidates.length == 1 else 0
        at, low, high = free_part(others, start, stop, spacing)
        if (low, high) != (start, stop):
            if spacing or exact[n] or high - low < max(_KEPT * (stop - start), shortest * fps):
                continue
            frames[n] = low, high
            trimmed.append(n)
        others.insert(at, (low, high))
        kept.append(n)
    return np.array(kept, np.int64), np.array(trimmed, np.int64)
