"""Where to look: every stored window and short clip, in order of a rough distance to the query."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from motiondb.embedding import model
from motiondb.errors import DamagedError
from motiondb.features.track import COARSE_WIDTH, RATE, SPAN
from motiondb.find.query import BRIEF, Query
from motiondb.index import windows
from motiondb.index.coarse import COARSE_BY_CHANNEL
from motiondb.index.entry import CODES
from motiondb.index.snapshot import Snapshot
from motiondb.index.tracks import EXTENTS, as_extents, coarse_lengths
from motiondb.numeric.jit import kernel
from motiondb.numeric.topk import smallest

_MOST_LINKS = 3
"""A long query is sought as a chain of up to this many of its own windows."""
_ROOMY = 1.6
"""Fitting shrinks a window more readily than it stretches one, so a window starts this long."""
_TILE = 4096


class Takes:
    """Where one commit keeps each clip's windows and coarse features."""

    def __init__(self, extents: np.ndarray) -> None:
        self.extents, self.samples = extents, extents["samples"].astype(np.int64)
        self.rows = np.repeat(np.arange(len(extents)), windows.counts(self.samples))
        self.slots, self.starts = windows.slots(extents), windows.starts(self.samples)
        """With `rows`, one value for each window."""
        self.slot_count = int(self.slots.max(initial=-1)) + 1
        self.total = int(self.samples.sum())
        used = np.flatnonzero(self.samples)
        self._by_place = used[extents["place"][used].argsort(kind="stable")]
        self._firsts = extents["place"][self._by_place]
        self._stops = self._firsts + coarse_lengths(extents)[self._by_place]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Takes":
        stamp = snapshot.state.generation
        return snapshot.cached("takes", stamp, lambda: cls(as_extents(snapshot.column(EXTENTS))))

    def sequence(self, snapshot: Snapshot, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coarse sequence, (channels, places), and which places lie in `allowed` clips."""
        sequence = snapshot.column(COARSE_BY_CHANNEL, COARSE_WIDTH)
        usable = np.zeros(self._stops[-1], bool)
        if len(usable) > sequence.shape[1]:
            raise DamagedError("the index of takes is cut short; run `motiondb check --repair`")
        _mark(self._firsts, self._stops, allowed[self._by_place], usable)
        return sequence, usable

    def at(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and the first sample of each of some places of the coarse sequence."""
        clips = self._firsts.searchsorted(places, side="right") - 1
        return self._by_place[clips], SPAN * (places - self._firsts[clips])


class Proposed(NamedTuple):
    rows: np.ndarray
    windows: np.ndarray
    """(n, 2) samples of each clip."""
    sides: np.ndarray
    """Which of the queries each is near to."""
    distances: np.ndarray
    """The embedding distance of each, or NaN if that is not what proposed it."""

    def take(self, which: np.ndarray | slice) -> "Proposed":
        return Proposed(*[column[which] for column in self])

    @classmethod
    def joined(cls, some: list["Proposed"]) -> "Proposed":
        return cls(*map(np.concatenate, zip(*some, strict=True)))


class Proposals:
    """One scan of the store for all of the `queries`, which are equally long."""

    def __init__(self, snapshot: Snapshot, queries: list[Query]) -> None:
        self._snapshot, self._takes = snapshot, Takes.of(snapshot)
        self._length = length = queries[0].length
        self._short = np.flatnonzero(self._takes.samples <= max(2 * length, windows.SHORT))
        self._links = min(max(round(length / windows.LENGTH), 1), _MOST_LINKS)
        self._chains: list[np.ndarray] = []
        self._sides = [(self._of_places if length <= BRIEF else self._of_codes)(q) for q in queries]
        self._costs = np.minimum(self._sides[0], queries[-1].handicapped(self._sides[-1]))
        self._possible = self._costs < np.inf

    def best(self, count: int) -> tuple[Proposed, bool]:
        """The best `count`, less those that lie close to a better one; and whether more exist."""
        items = smallest(self._costs, self._possible, count)
        sides = (self._sides[0][items] > self._costs[items]).astype(np.int64)
        if self._length <= BRIEF:
            rows, middles = self._takes.at(items)
            middles, lengths = middles + SPAN // 2, np.full(len(items), self._length)
            distances = np.full(len(items), np.nan)
        else:
            rows, middles, lengths = self._windows(items, sides)
            distances = np.sqrt(np.where(sides, self._sides[-1][items], self._sides[0][items]))
        cells = middles // max(self._length // 2, BRIEF)
        first = np.sort(np.unique(rows << 32 | cells, return_index=True)[1])
        ranges = inside(middles - lengths // 2, lengths, self._takes.samples[rows])
        return Proposed(rows, ranges, sides, distances).take(first), len(items) == count

    def _of_places(self, query: Query) -> np.ndarray:
        """The squared L2 from the query's mean coarse features to those of each place."""
        sequence, usable = self._takes.sequence(self._snapshot, query.allowed)
        costs = np.where(usable, np.float32(0), np.float32(np.inf))
        _add_squares(sequence, query.coarse.mean(axis=0, dtype=np.float32), query.weights, costs)
        return costs

    def _of_codes(self, query: Query) -> np.ndarray:
        """The squared embedding distance to each short clip, and then to each window."""
        takes, short, links = self._takes, self._short, self._links
        longer = np.flatnonzero((query.allowed & (takes.samples > query.length))[takes.rows])
        slots = takes.slots if len(longer) == len(takes.slots) else takes.slots[longer]
        middles = ((np.arange(links) + 0.5) * query.length / links).astype(int)
        pieces = inside(middles - windows.LENGTH // 2, windows.LENGTH, query.length).tolist()

        weights = query.view_weights()
        views, known = tuple(weights), query.encoded.codes
        whole = [*known, *model.codes(query.decoded, RATE, views[len(known) :])]
        tables = [self._snapshot.column(CODES[view]) for view in views]
        costs = np.full(len(short) + len(takes.slots), np.inf, np.float32)
        squares = squared_distances(whole, tables, weights.values(), short)
        costs[: len(short)] = np.where(query.allowed[short], squares, np.inf)

        tables = [self._snapshot.column(windows.CODES[view], takes.slot_count) for view in views]
        self._chains.append(spans := np.zeros(len(takes.slots), np.int32))
        if links == 1:
            costs[len(short) + longer] = squared_distances(whole, tables, weights.values(), slots)
        else:
            codes = [model.codes(query.decoded[a:b], RATE, views) for a, b in pieces]
            each = [squared_distances(own, tables, weights.values(), slots) for own in codes]
            gap = query.length / links / windows.HOP
            totals, spans[longer] = _chain(np.array(each), takes.rows[longer], gap)
            costs[len(short) + longer] = totals / links
        return costs

    def _windows(self, items: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, ...]:
        """The rows, middles and lengths of some short clips and chains of windows."""
        takes, whole = self._takes, items < len(self._short)
        rows, middles, lengths = np.empty((3, len(items)), np.int64)
        rows[whole] = self._short[items[whole]]
        lengths[whole] = takes.samples[rows[whole]]
        middles[whole] = lengths[whole] // 2
        last = items[~whole] - len(self._short)
        spans = np.where(sides[~whole], self._chains[-1][last], self._chains[0][last])
        start, stop = takes.starts[last - spans], takes.starts[last]
        rows[~whole], middles[~whole] = takes.rows[last], (start + stop + windows.LENGTH) // 2
        stretched = (stop - start) * self._links // max(self._links - 1, 1)
        lengths[~whole] = stretched if self._links > 1 else int(_ROOMY * self._length)
        return rows, middles, np.minimum(lengths, 2 * self._length)


def squared_distances(
    codes: list[np.ndarray], tables: list[np.ndarray], weights: Iterable[float], rows: np.ndarray
) -> np.ndarray:
    """(len(rows),) float32: the weighted sum over some views of the squared L2 of unit vectors."""
    from motiondb.numeric import l2

    total = np.zeros(len(rows), np.float32)
    for code, table, weight in zip(codes, tables, weights, strict=True):
        squares = np.zeros(len(rows), np.int32)
        l2.add_to_rows(code, table, rows, squares)
        total += np.multiply(squares, weight / model.CODE**2, dtype=np.float32)
    return total


def inside(starts: np.ndarray, lengths: np.ndarray | int, samples: np.ndarray | int) -> np.ndarray:
    """(n, 2) windows, moved and cut as far as it takes to lie inside clips of so many samples."""
    fitting = np.minimum(lengths, samples)
    starts = np.minimum(np.maximum(starts, 0), samples - fitting)
    return np.column_stack([starts, starts + fitting])


@kernel
def _mark(starts: np.ndarray, stops: np.ndarray, allowed: np.ndarray, out: np.ndarray) -> None:
    for clip in range(len(starts)):
        out[starts[clip] : stops[clip]] = allowed[clip]


@kernel
def _add_squares(
    sequence: np.ndarray, mean: np.ndarray, weights: np.ndarray, costs: np.ndarray
) -> None:
    for first in range(0, len(costs), _TILE):
        tile = costs[first : first + _TILE]
        for c in range(COARSE_WIDTH):
            values, weight, asked = sequence[c, first:], weights[c], mean[c]
            for t in range(len(tile) if weight else 0):
                offset = weight * (np.float32(values[t]) - asked)
                tile[t] += offset * offset


@kernel
def _chain(squares: np.ndarray, rows: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """The least sum of `squares`, (links, windows), along a chain that ends at each window.

    Links lie in one clip, from half to twice `gap` windows apart. Also returns the number of
    windows from the first link of each chain to its last.
    """
    count = len(rows)
    totals, spans = squares[0].copy(), np.zeros(count, np.int32)
    for link in range(1, len(squares)):
        best, longer = np.full(count, np.inf, np.float32), np.zeros(count, np.int32)
        for step in range(max(round(gap / 2), 1), min(round(2 * gap) + 1, count)):
            later, costs, own = rows[step:], best[step:], longer[step:]
            for n in range(count - step):
                better = (rows[n] == later[n]) & (totals[n] < costs[n])
                own[n] = spans[n] + np.int32(step) if better else own[n]
                costs[n] = totals[n] if better else costs[n]
        for n in range(count):
            totals[n], spans[n] = best[n] + squares[link, n], longer[n]
    return totals, spans
