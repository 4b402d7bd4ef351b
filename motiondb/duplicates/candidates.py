"""For each clip, the few that it may be a copy of, each with a guess at the time map."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motiondb.duplicates.cells import SIZE, Cells, Map
from motiondb.duplicates.judging import mirrored_bits
from motiondb.duplicates.reel import Reel
from motiondb.features.track import RATE
from motiondb.numeric.jit import kernel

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

_WINDOWS = ((0.5, 1.2, math.inf), (0.3, 0.6, 1.2), (0.15, 0, 0.6))
"""Each window's seconds, and the least and most seconds of the clips that ask by it."""
_APART, _PHASES = 2, 2
"""The windows that ask start this many of their lengths apart."""
_MATCHES = 100
"""The most that ask after one stored window, on average."""
_SAMPLE = 2048
_CODE = 200
_REACH = 0.6
"""Shapes that are further apart than this are no candidates."""
_BATCH, _QUERIES = 2048, 32_768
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
    search: Search,
    groups: np.ndarray,
    table: np.ndarray,
    each: Map,
    advance: Callable[[float], None],
) -> None:
    """Add to a `blank` table, but no pair within one group. `advance` is told each share done."""
    reel, clips = search.reel, search.reel.clips
    # A clip shorter than the window would be stretched to fill it.
    fitting = clips["frames"][search.targets] >= search.seconds * clips["fps"][search.targets] / 2
    targets = search.targets if math.isinf(search.seconds) else search.targets[fitting]
    if not len(targets):
        advance(1)
        return
    stored, queries = reel.windows(targets, search.seconds, 1 / RATE), _queries(search)
    keying = _Keying.fit(reel, stored, search.parts)
    keys = np.concatenate(list(each(keying, _batches(stored, _BATCH))))
    cells = Cells.build(keys, groups[stored["row"]], len(queries), each)
    del keys
    advance(0.25)

    def ask(windows: np.ndarray) -> np.ndarray:
        keys = np.concatenate([keying(some) for some in _batches(windows, _BATCH)])
        asked, found, gaps = cells.nearest(keys, groups[windows["row"]], _REACH * _CODE)
        # Where a great many ask among a few, nearly all come away with neighbours of no use.
        most = math.ceil(_MATCHES * len(stored) * len(windows) / len(queries))
        chosen = np.sort(gaps.argpartition(most)[:most]) if most < len(gaps) else slice(None)
        return _matched(search, windows.take(asked[chosen]), stored.take(found[chosen]))

    batches = _batches(queries, min(_QUERIES, max(_BATCH, 1 + len(queries) // 4)))
    for found in each(ask, batches):
        _keep_best(found, table)
        advance(0.75 / len(batches))


def blank(rows: int, kept: int) -> np.ndarray:
    """(rows, kept) CANDIDATE: each clip's likeliest, in order. The unused are infinitely unlike."""
    table = np.zeros((rows, kept), CANDIDATE)
    table["unlike"] = np.inf
    return table


def _queries(search: Search) -> np.ndarray:
    """Windows along each asker. An overlap reaches an end, so each end asks at several phases."""
    clips, queries = search.reel.clips, []
    for side in (False, True):
        rows = search.askers[search.askers[:, 1] == side, 0]
        windows = search.reel.windows(rows, search.seconds, _APART * min(search.seconds, 1))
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
        if new["unlike"] < table[row, at]["unlike"]:
            while at and table[row, at - 1]["unlike"] > new["unlike"]:
                table[row, at] = table[row, at - 1]
                at -= 1
            table[row, at] = new
