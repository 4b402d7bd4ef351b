"""Where to look: every stored window and short clip, in order of a rough distance to the query."""

import heapq
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from motiondb.embedding import model
from motiondb.features.track import COARSE_WIDTH, RATE, SPAN
from motiondb.find.query import BRIEF, LONG, UNASKED, Query
from motiondb.find.takes import Takes, squared_l2
from motiondb.index.entry import CODES
from motiondb.index.snapshot import Snapshot
from motiondb.index.windows import HOP, LENGTH, SHORT
from motiondb.numeric.jit import kernel
from motiondb.numeric.topk import ascending

_MOST_LINKS = 3
"""A long query is sought as a chain of up to this many of its own windows."""
_ROOMY = 1.6
"""Fitting shrinks a window more readily than it stretches one, so a window starts this long."""
_APART = 0.5
"""Proposals are at least this share of the query's length apart."""
_SORTED, _TILE = 128, 4096


class Proposal(NamedTuple):
    row: int
    start: int
    stop: int
    """In the clip's samples."""
    side: int = 0
    """Which of the queries it is near to."""
    around: float = math.nan
    """The embedding's distance to the stored window or clip, if that is what proposed it."""
    loose: bool = True
    """Whether the range may reach beyond it."""

    def inside(self, samples: int) -> "Proposal":
        """Moved and cut as far as it takes to lie inside a clip of so many samples."""
        length = min(self.stop - self.start, samples)
        start = min(max(self.start, 0), samples - length)
        return Proposal(self.row, start, start + length, self.side, self.around)


Scan = tuple[np.ndarray, Callable[[int], Proposal]]
"""The cost of each place that was scanned, ∞ if it is not allowed, and what each proposes."""


def proposals(snapshot: Snapshot, queries: list[Query]) -> Iterator[Proposal]:
    """All of them, the best first, less those that lie close to a better one."""
    samples, apart = Takes.of(snapshot).samples, max(_APART * len(queries[0]), BRIEF)
    middles: dict[tuple[int, int], float] = {}
    sides = (_in_order(snapshot, query, side) for side, query in enumerate(queries))
    for _, each in heapq.merge(*sides, key=lambda pair: pair[0]):
        if each is None:
            continue
        middle = (each.start + each.stop) / 2 / apart
        at = int(middle)
        if all(abs(middles.get((each.row, at + n), math.inf) - middle) >= 1 for n in (-1, 0, 1)):
            middles[each.row, at] = middle
            yield each.inside(int(samples[each.row]))


def _in_order(
    snapshot: Snapshot, query: Query, side: int
) -> Iterator[tuple[float, Proposal | None]]:
    """One query's proposals with their costs, which are sorted only as far as they are needed."""
    if not query.asked:  # Its scan is put off until it could rank among the others.
        yield UNASKED, None
    costs, proposal = (_scan_poses if len(query) <= BRIEF else _scan_codes)(snapshot, query, side)
    for items in ascending(costs, _SORTED, 4):
        yield from zip(
            query.handicapped(costs[items]).tolist(), map(proposal, items.tolist()), strict=True
        )


def _scan_poses(snapshot: Snapshot, query: Query, side: int) -> Scan:
    """The squared L2 from the query's mean coarse features to those of each place."""
    takes, length = Takes.of(snapshot), len(query)
    sequence, usable = takes.sequence(snapshot, query.side.allowed)
    costs = np.where(usable, np.float32(0), np.float32(np.inf))
    _add_squares(sequence, query.coarse.mean(axis=0, dtype=np.float32), query.weights, costs)

    def proposal(place: int) -> Proposal:
        row, start = takes.at(place)
        start += SPAN // 2 - length // 2
        return Proposal(row, start, start + length, side)

    return costs, proposal


def _scan_codes(snapshot: Snapshot, query: Query, side: int) -> Scan:
    """The squared embedding distance to each chain of windows, and then to each short clip."""
    takes, allowed, length = Takes.of(snapshot), query.side.allowed, len(query)
    weights, (_, views, known, _, track) = query.view_weights(), query.encoded
    links = min(max(round(length / LENGTH), 1), _MOST_LINKS)
    short = np.flatnonzero(allowed & (takes.samples <= max(2 * length, SHORT)))

    whole = [*known, *model.codes(track, RATE, tuple(weights)[len(views) :])]
    # A chain of a long query goes by the plain views, which are quicker to scan and do as well.
    linked, pieces = weights if length <= LONG else dict.fromkeys(views, 1 / len(views)), [whole]
    if links > 1:
        starts = (np.arange(links) + 0.5) * length / links - LENGTH / 2
        starts = starts.clip(0, length - LENGTH).astype(int)
        pieces = [model.codes(track[a : a + LENGTH], RATE, tuple(linked)) for a in starts]
    tables = [takes.window_codes(snapshot, view) for view in linked]
    squares = squared_l2(pieces, linked.values(), tables, takes.slots)
    chains, spans = _chain(squares, takes.rows, length / links / HOP)
    chains[~(allowed & (takes.samples > length))[takes.rows]] = np.inf
    tables = [snapshot.column(CODES[view]) for view in weights]
    costs = np.append(chains, squared_l2([whole], weights.values(), tables, short))

    def proposal(item: int) -> Proposal:
        if item >= len(chains):
            row = int(short[item - len(chains)])
            middle, size = int(takes.samples[row]) // 2, int(takes.samples[row])
        else:
            first, last = int(takes.starts[item - spans[item]]), int(takes.starts[item])
            row, middle = int(takes.rows[item]), (first + last + LENGTH) // 2
            size = (last - first) * links // (links - 1) if links > 1 else int(_ROOMY * length)
        size = min(size, 2 * length)
        return Proposal(
            row, middle - size // 2, middle - size // 2 + size, side, math.sqrt(costs[item])
        )

    return costs, proposal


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
    """The least mean of `squares`, (links, windows), along a chain that ends at each window.

    Links lie in one clip, from half to twice `gap` windows apart. Also returns the number of
    windows from the first link of each chain to its last.
    """
    count, least = len(rows), max(round(gap / 2), 1)
    totals, spans = squares[0], np.zeros(count, np.int32)
    for link in range(1, len(squares)):
        # The minimum over all allowed gaps, in passes that each double the gaps covered.
        best, longer, step, covered = np.full(count, np.inf, np.float32), spans.copy(), least, 0
        while step > 0:
            later, costs, own = rows[step:], best[step:], longer[step:]
            for n in range(count - step):
                better = (rows[n] == later[n]) & (totals[n] < costs[n])
                own[n] = spans[n] + np.int32(step) if better else own[n]
                costs[n] = totals[n] if better else costs[n]
            totals, spans, covered = best.copy(), longer.copy(), covered + step if covered else 1
            step = min(covered, round(2 * gap) + 1 - least - covered)
        totals += squares[link]
    return totals / np.float32(len(squares)), spans
