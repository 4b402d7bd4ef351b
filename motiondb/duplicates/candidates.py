"""For each clip, the few that it may be a copy of, each with a guess at the time map.

Short windows of the tracks go into a k-d tree by their principal components. Some windows of each
clip, and of its mirror image, look up their neighbours there.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from motiondb.body.canonical import LEVELS, MIRROR, PARTS
from motiondb.duplicates.buffer import Buffer
from motiondb.features.track import RATE
from motiondb.numeric.jit import kernel
from motiondb.numeric.parallel import map_chunks
from motiondb.numeric.pca import principal_axes
from motiondb.numeric.topk import offer

CANDIDATE = np.dtype(
    [
        ("one", "i4"),
        ("other", "i4"),
        ("mirrored", "?"),
        ("offset", "f8"),
        ("scale", "f8"),
        ("stretched", "?"),
        ("cost", "f4"),
    ]
)
"""The first five make a Pair. It is `stretched` if its scale is not that of the rates."""
NEIGHBOURS = 10
MIRRORED_PARTS = [
    sum(1 << MIRROR[LEVELS * part] // LEVELS for part in range(len(PARTS)) if bits >> part & 1)
    for bits in range(1 << len(PARTS))
]
"""For a clip's parts as bits, those of its mirror image."""

_WINDOWS = ((0.5, 1.2, math.inf), (0.3, 0.6, 1.2), (0.15, 0, 0.6), (math.inf, 0, math.inf))
"""Each window's length, and the shortest and longest clips that query with it, in seconds."""
_APART = 2
"""Query windows start this many lengths apart."""
_COMPONENTS, _SAMPLE = 16, 2048
_SLACK = 3
"""The tree may pass over a neighbour for one that is up to 1 + _SLACK times as far."""
_FARTHEST = 0.6
"""Shapes that are further apart than this are no candidates."""
_BATCH, _BATCHES = 1024, 32
_UNMIRRORED = 1e-3
"""A cost on mirror images, so that a symmetric movement is reported as not mirrored."""


class _Search(NamedTuple):
    """Windows of one length, on one set of parts."""

    stored: np.ndarray
    queries: np.ndarray
    parts: int
    whole: bool
    """Whether each clip is one window, so that it may have been stretched."""


def propose(
    buffer: Buffer,
    askers: np.ndarray,
    targets: np.ndarray,
    groups: np.ndarray,
    kept: int,
    advance: Callable[[float], None],
) -> np.ndarray:
    """(rows, kept) CANDIDATE: each asker's likeliest targets, in order. Unused entries cost ∞.

    `askers` and `targets` are rows. No pair lies within one of the rows' `groups`. `advance` is
    told each share of the work as it is done.
    """
    table = np.zeros((len(groups), kept), CANDIDATE)
    table["cost"] = np.inf
    clips = (np.flatnonzero(np.isin(buffer.clips["row"], rows)) for rows in (askers, targets))
    searches = list(_searches(buffer, *clips))
    total = sum(len(search.queries) for search in searches)
    for search in searches:
        for found, asked in _run(buffer, search, groups):
            _keep_best(found, table)
            advance(asked / total)
    return table


def _searches(buffer: Buffer, askers: np.ndarray, targets: np.ndarray) -> Iterator[_Search]:
    """Those that compare all `askers` with all `targets` on the parts that they share."""
    parts, seconds = buffer.clips["parts"], buffer.clips["frames"] / buffer.clips["fps"]
    for window, least, most in _WINDOWS:
        whole = math.isinf(window)
        queries = _queries(
            buffer, askers[(least <= seconds[askers]) & (seconds[askers] < most)], window
        )
        own = parts[queries["clip"]]
        own = np.where(queries["mirrored"], np.take(MIRRORED_PARTS, own), own)
        # A clip much shorter than the window would be stretched to fill it.
        fitting = targets[whole | (seconds[targets] >= window / 2)]
        for bits in np.unique(parts[fitting]).tolist() if len(queries) else ():
            stored = buffer.windows(fitting[parts[fitting] == bits], window, 1 / RATE)
            for shared in set(np.unique(own & bits).tolist()) - {0}:
                yield _Search(stored, queries[own & bits == shared], shared, whole)


def _queries(buffer: Buffer, clips: np.ndarray, seconds: float) -> np.ndarray:
    """Windows along the clips, plain and mirrored.

    An overlap reaches an end, so each end asks again from half a sample further in.
    """
    windows = buffer.windows(clips, seconds, _APART * min(seconds, 1))
    own, queries = buffer.clips[windows["clip"]], [windows]
    room, step = own["frames"] - windows["span"], own["fps"] / RATE / 2
    for end, way in (0, 1), (room, -1):
        chosen = (abs(windows["start"] - end) < 0.5) & (step < room)
        queries.append(windows[chosen])
        queries[-1]["start"] += way * step[chosen]
    both = np.concatenate(queries).repeat(2)
    both["mirrored"][1::2] = True
    return both


def _run(buffer: Buffer, search: _Search, groups: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Some CANDIDATEs at a time, with the number of queries that they answer."""
    stored, queries, parts, _ = search
    sample = buffer.shapes(np.random.default_rng(0).permutation(stored)[:_SAMPLE], parts)
    axes = principal_axes(sample - sample.mean(axis=0))[1][:, :_COMPONENTS].copy()

    def keys(windows: np.ndarray) -> np.ndarray:
        return buffer.shapes(windows, parts) @ axes

    def ask(windows: np.ndarray) -> np.ndarray:
        found = tree.query(keys(windows), NEIGHBOURS, _SLACK, distance_upper_bound=_FARTHEST)[1]
        asking, rank = (found < len(stored)).nonzero()
        ones, others = windows[asking], stored[found[asking, rank]]
        # A query keeps its nearest window in each group but its own.
        own, theirs = owners[ones["clip"]], owners[others["clip"]]
        kept = np.unique(asking << 32 | theirs, return_index=True)[1]
        kept = kept[own[kept] != theirs[kept]]
        return _matched(buffer, search, ones[kept], others[kept])

    tree = KDTree(_in_batches(keys, stored), balanced_tree=False)
    owners = groups[buffer.clips["row"]]
    for start in range(0, len(queries), _BATCH * _BATCHES):
        some = queries[start : start + _BATCH * _BATCHES]
        yield _in_batches(ask, some), len(some)


def _in_batches(work: Callable[[np.ndarray], np.ndarray], windows: np.ndarray) -> np.ndarray:
    batches: Any = np.array_split(windows, -(-len(windows) // _BATCH))
    return np.concatenate(map_chunks(lambda some: [*map(work, some)], batches))


def _matched(buffer: Buffer, search: _Search, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    one, other = buffer.clips[ones["clip"]], buffer.clips[others["clip"]]
    found = np.empty(len(ones), CANDIDATE)
    found["one"], found["other"], found["mirrored"] = one["row"], other["row"], ones["mirrored"]
    found["scale"] = others["span"] / ones["span"] if search.whole else other["fps"] / one["fps"]
    found["stretched"] = ~np.isclose(found["scale"], other["fps"] / one["fps"])
    others["span"] = found["scale"] * ones["span"]
    cost, shift = buffer.match(ones, others, search.parts).T
    found["cost"] = cost + _UNMIRRORED * found["mirrored"]
    # Windows count from a frame's edge, and time maps from its middle.
    found["offset"] = others["start"] + shift - 0.5 - found["scale"] * (ones["start"] - 0.5)
    return found


@kernel
def _keep_best(found: np.ndarray, table: np.ndarray) -> None:
    """A clip keeps one candidate for each other clip, side and rough scale."""
    for n in range(len(found)):
        new = found[n]
        row, at = new["one"], 0
        while at < table.shape[1] - 1:
            old = table[row, at]
            alike = old["other"] == new["other"] and old["mirrored"] == new["mirrored"]
            if alike and abs(old["scale"] / new["scale"] - 1) < 0.03:
                break
            at += 1
        offer(table[row]["cost"], table[row], at, new["cost"], new)
