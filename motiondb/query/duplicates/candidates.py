"""For each clip, the few that it may be a copy of, each with a guess at the time map."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motiondb.query.duplicates.cells import SIZE, Cells, Map
from motiondb.query.duplicates.judging import mirrored_bits
from motiondb.query.duplicates.reel import Reel

KEPT = 8
"""Candidates for each clip."""
CANDIDATE = np.dtype(
    [
        ("one", "i4"),
        ("other", "i4"),
        ("mirrored", "?"),
        ("offset", "f8"),
        ("scale", "f8"),
        ("unlike", "f4"),
    ]
)
"""The first five make a Pair."""

_WINDOWS = ((0.6, 1.2, math.inf), (0.3, 0.3, 1.2), (0.15, 0, 0.3))
"""Each window's seconds, and the least and most seconds of the clips that ask by it."""
_SAMPLE = 2048
_CODE = 200
_BATCH, _QUERIES = 2048, 16_384
_UNMIRRORED = 1e-3
"""Settles a symmetric movement."""


class Search(NamedTuple):
    """Windows of one length, on one set of parts, from some clips among others."""

    reel: Reel
    seconds: float
    parts: int
    askers: np.ndarray
    """(n, 2): a row, and whether it is its mirror image that asks."""
    targets: np.ndarray

    @property
    def cost(self) -> int:
        """In no unit; it paces the progress bar."""
        rows = np.append(self.askers[:, 0], self.targets)
        return (
            len(rows) if math.isinf(self.seconds) else int(self.reel.clips["samples"][rows].sum())
        )


def searches(
    reel: Reel, parts: np.ndarray, askers: np.ndarray, targets: np.ndarray, *, whole: bool = False
) -> Iterator[Search]:
    """What it takes for each of `askers` to meet each of `targets` on all the parts they share.

    `parts` has every row's bits. With `whole`, clips also meet end to end at any length.
    """
    both = np.column_stack([askers.repeat(2), np.tile([0, 1], len(askers))])
    images = np.array([[bits, mirrored_bits(bits)] for bits in range(int(parts.max()) + 1)])
    have = images[parts[both[:, 0]], both[:, 1]]
    seconds = reel.clips["frames"][both[:, 0]] / reel.clips["fps"][both[:, 0]]
    for bits in np.unique(parts[targets]).tolist():
        for shared in set(np.unique(have & bits).tolist()) - {0}:
            for window, least, most in (*_WINDOWS, *[(math.inf, 0, math.inf)] * whole):
                asking = (have & bits == shared) & (least <= seconds) & (seconds < most)
                if asking.any():
                    yield Search(
                        reel, window, shared, both[asking], targets[parts[targets] == bits]
                    )


def run(
    search: Search, groups: np.ndarray, each: Map, advance: Callable[[float], None]
) -> np.ndarray:
    """(n,) CANDIDATE, none within one of `groups`. `advance` is told each share of the work."""
    reel, clips = search.reel, search.reel.clips
    # A clip shorter than the window would be stretched to fill it.
    fitting = clips["frames"][search.targets] >= search.seconds * clips["fps"][search.targets] / 2
    targets = search.targets if math.isinf(search.seconds) else search.targets[fitting]
    if not len(targets):
        advance(1)
        return np.empty(0, CANDIDATE)
    stored = reel.windows(targets, search.seconds, dense=True)
    sides = [search.askers[search.askers[:, 1] == side, 0] for side in (0, 1)]
    plain, images = (reel.windows(rows, search.seconds, dense=False) for rows in sides)
    images["mirrored"] = True
    queries = np.concatenate([plain, images])
    queries = queries[queries["row"].argsort(kind="stable")]

    keying = _Keying.fit(reel, stored, search.parts)
    keys = np.concatenate(list(each(keying, _batches(stored, _BATCH))))
    cells = Cells.build(keys, groups[stored["row"]], len(queries), each)
    del keys
    advance(0.25)

    def ask(windows: np.ndarray) -> np.ndarray:
        keys = np.concatenate([keying(some) for some in _batches(windows, _BATCH)])
        found = cells.nearest(keys, groups[windows["row"]])
        asked, _ = np.nonzero(found >= 0)
        return best(_matched(search, windows[asked], stored[found[found >= 0]]))

    batches, found = _batches(queries, min(_QUERIES, 1 + len(queries) // 4)), []
    for some in each(ask, batches):
        found.append(some)
        advance(0.75 / len(batches))
    return best(np.concatenate(found))


def best(candidates: np.ndarray) -> np.ndarray:
    """Each clip's KEPT likeliest, in order; one for each other clip, side and rough scale."""
    ordered = candidates[np.lexsort((candidates["unlike"], candidates["one"]))]
    scale = np.rint(8 * np.log(ordered["scale"])).astype(np.int64) & 127
    kinds = ordered["one"].astype(np.int64) << 36 | ordered["other"].astype(np.int64) << 8
    _, firsts = np.unique(kinds | scale << 1 | ordered["mirrored"], return_index=True)
    ordered = ordered[np.sort(firsts)]
    return ordered[places(ordered) < KEPT]


def places(candidates: np.ndarray) -> np.ndarray:
    """Each candidate's place among its clip's, from 0."""
    rows = np.ascontiguousarray(candidates["one"])
    return np.arange(len(rows)) - np.searchsorted(rows, rows)


@dataclass(frozen=True)
class _Keying:
    """Windows as (n, SIZE) int8 keys, on the principal axes of a sample."""

    reel: Reel
    parts: int
    axes: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, reel: Reel, windows: np.ndarray, parts: int) -> "_Keying":
        random = np.random.default_rng(0)
        sample = reel.shapes(windows[random.permutation(len(windows))[:_SAMPLE]], parts)
        mean = sample.mean(axis=0)
        axes = np.linalg.eigh((sample - mean).T @ (sample - mean))[1][:, -SIZE:]
        # Turned at random, every byte has the same range.
        axes = (axes @ np.linalg.qr(random.normal(size=(SIZE, SIZE)))[0] * _CODE).astype(np.float32)
        return cls(reel, parts, axes, mean @ axes)

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        keys = self.reel.shapes(windows, self.parts) @ self.axes - self.centre
        return np.rint(keys.clip(-127, 127)).astype(np.int8)


def _matched(search: Search, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    fps = search.reel.clips["fps"]
    found = np.empty(len(ones), CANDIDATE)
    found["one"], found["other"], found["mirrored"] = ones["row"], others["row"], ones["mirrored"]
    if math.isinf(search.seconds):
        found["scale"] = others["span"] / ones["span"]
    else:
        found["scale"] = fps[others["row"]] / fps[ones["row"]]
        others["span"] = found["scale"] * ones["span"]
    found["unlike"], shift = search.reel.match(ones, others, search.parts).T
    found["unlike"] += _UNMIRRORED * found["mirrored"]
    # Windows count from a frame's edge, and time maps from its middle.
    found["offset"] = others["start"] + shift - 0.5 - found["scale"] * (ones["start"] - 0.5)
    return found


def _batches(windows: np.ndarray, size: int) -> list[np.ndarray]:
    return [windows[start : start + size] for start in range(0, len(windows), size)]
