"""For each clip, the few that it may be a copy of, each with a guess at the time map."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motiondb.duplicates.buffer import Buffer
from motiondb.duplicates.ivf import SIZE, InvertedLists
from motiondb.duplicates.verdict import mirrored_bits
from motiondb.features.track import RATE
from motiondb.numeric.jit import kernel
from motiondb.numeric.kmeans import Map
from motiondb.numeric.pca import rotated_axes
from motiondb.numeric.topk import offer, smallest

CANDIDATE = np.dtype(
    [
        ("one", "i4"),
        ("other", "i4"),
        ("mirrored", "?"),
        ("offset", "f8"),
        ("scale", "f8"),
        ("cost", "f4"),
    ]
)
"""The first five make a Pair."""

_WINDOWS = ((0.5, 1.2, math.inf), (0.3, 0.6, 1.2), (0.15, 0, 0.6))
"""Each window's length, and the shortest and longest clips that query with it, in seconds."""
_APART, _PHASES = 2, 2
"""Query windows start this many lengths apart. At a clip's ends they take this many phases."""
_MATCHES = 100
"""The most matches that are ranked for each stored window, on average."""
_SAMPLE = 2048
_CODE = 200
_FARTHEST = 0.6
"""Shapes that are further apart than this are no candidates."""
_BATCH, _QUERIES = 2048, 32_768
_UNMIRRORED = 1e-3
"""A cost on mirror images, so that a symmetric movement is reported as not mirrored."""


class Search(NamedTuple):
    """Windows of one length, on one set of parts, from some clips among others."""

    buffer: Buffer
    seconds: float
    parts: int
    askers: np.ndarray
    """(n, 2): each querying clip's row, and whether it is mirrored."""
    targets: np.ndarray

    @property
    def cost(self) -> int:
        """The relative amount of work, for the progress bar."""
        rows = np.append(self.askers[:, 0], self.targets)
        return (
            len(rows) if math.isinf(self.seconds) else int(self.buffer.clips["samples"][rows].sum())
        )


def searches(
    buffer: Buffer,
    parts: np.ndarray,
    askers: np.ndarray,
    targets: np.ndarray,
    *,
    whole: bool = False,
) -> Iterator[Search]:
    """The searches that compare all `askers` with all `targets` on their shared parts.

    `parts` has every row's bits. With `whole`, clips of any lengths are also compared whole.
    """
    both = np.column_stack([askers.repeat(2), np.tile([0, 1], len(askers))])
    images = np.array([[bits, mirrored_bits(bits)] for bits in range(int(parts.max()) + 1)])
    have = images[parts[both[:, 0]], both[:, 1]]
    seconds = buffer.clips["frames"][both[:, 0]] / buffer.clips["fps"][both[:, 0]]
    for bits in np.unique(parts[targets]).tolist():
        for shared in set(np.unique(have & bits).tolist()) - {0}:
            for window, least, most in (*_WINDOWS, *[(math.inf, 0, math.inf)] * whole):
                asking = (have & bits == shared) & (least <= seconds) & (seconds < most)
                if asking.any():
                    yield Search(
                        buffer, window, shared, both[asking], targets[parts[targets] == bits]
                    )


def run(
    search: Search,
    groups: np.ndarray,
    table: np.ndarray,
    each: Map,
    advance: Callable[[float], None],
) -> None:
    """Add to a `blank` table, but no pair within one group. `advance` is told each share done."""
    buffer, clips = search.buffer, search.buffer.clips
    # A clip shorter than the window would be stretched to fill it.
    long_enough = (
        clips["frames"][search.targets] >= search.seconds * clips["fps"][search.targets] / 2
    )
    targets = search.targets if math.isinf(search.seconds) else search.targets[long_enough]
    if not len(targets):
        advance(1)
        return
    stored, queries = buffer.windows(targets, search.seconds, 1 / RATE), _queries(search)
    encode = _Encoder.fit(buffer, stored, search.parts)
    keys = np.concatenate(list(each(encode, _batches(stored, _BATCH))))
    lists = InvertedLists.build(keys, groups[stored["row"]], len(queries), each)
    del keys
    advance(0.25)

    def ask(windows: np.ndarray) -> np.ndarray:
        keys = np.concatenate([encode(some) for some in _batches(windows, _BATCH)])
        asked, found, distances = lists.nearest(keys, groups[windows["row"]], _FARTHEST * _CODE)
        # With many queries among few stored windows, most neighbours are of no use.
        most = math.ceil(_MATCHES * len(stored) * len(windows) / len(queries))
        chosen = np.sort(smallest(distances, None, most))
        return _matched(search, windows.take(asked[chosen]), stored.take(found[chosen]))

    batches = _batches(queries, min(_QUERIES, max(_BATCH, 1 + len(queries) // 4)))
    for found in each(ask, batches):
        _keep_best(found, table)
        advance(0.75 / len(batches))


def blank(rows: int, kept: int) -> np.ndarray:
    """(rows, kept) CANDIDATE: each clip's likeliest, in order. Unused entries cost ∞."""
    table = np.zeros((rows, kept), CANDIDATE)
    table["cost"] = np.inf
    return table


def _queries(search: Search) -> np.ndarray:
    """Windows along each asker. An overlap reaches an end, so each end asks at several phases."""
    clips, queries = search.buffer.clips, []
    for side in (False, True):
        rows = search.askers[search.askers[:, 1] == side, 0]
        windows = search.buffer.windows(rows, search.seconds, _APART * min(search.seconds, 1))
        windows["mirrored"] = side
        queries.append(windows)
        room = clips["frames"][windows["row"]] - windows["span"]
        for end, way in ((0, 1), (room, -1)):
            for phase in range(1, _PHASES):
                step = phase / _PHASES / RATE * clips["fps"][windows["row"]]
                chosen = (abs(windows["start"] - end) < 0.5) & (step < room)
                queries.append(windows[chosen])
                queries[-1]["start"] += way * step[chosen]
    joined = np.concatenate(queries)
    return joined[joined["row"].argsort(kind="stable")]


@dataclass(frozen=True)
class _Encoder:
    """Windows as (n, SIZE) int8 keys, on the principal axes of a sample."""

    buffer: Buffer
    parts: int
    axes: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, buffer: Buffer, windows: np.ndarray, parts: int) -> "_Encoder":
        random = np.random.default_rng(0)
        sample = buffer.shapes(windows[random.permutation(len(windows))[:_SAMPLE]], parts)
        mean = sample.mean(axis=0)
        axes = rotated_axes(sample - mean, SIZE) * np.float32(_CODE)
        return cls(buffer, parts, axes, mean @ axes)

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        keys = self.buffer.shapes(windows, self.parts) @ self.axes - self.centre
        return np.rint(keys.clip(-127, 127)).astype(np.int8)


def _matched(search: Search, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    fps = search.buffer.clips["fps"]
    found = np.empty(len(ones), CANDIDATE)
    found["one"], found["other"], found["mirrored"] = ones["row"], others["row"], ones["mirrored"]
    if math.isinf(search.seconds):
        found["scale"] = others["span"] / ones["span"]
    else:
        found["scale"] = fps[others["row"]] / fps[ones["row"]]
        others["span"] = found["scale"] * ones["span"]
    found["cost"], shift = search.buffer.match(ones, others, search.parts).T
    found["cost"] += _UNMIRRORED * found["mirrored"]
    # Windows count from a frame's edge, and time maps from its middle.
    found["offset"] = others["start"] + shift - 0.5 - found["scale"] * (ones["start"] - 0.5)
    return found


def _batches(windows: np.ndarray, size: int) -> list[np.ndarray]:
    return [windows[start : start + size] for start in range(0, len(windows), size)]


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
