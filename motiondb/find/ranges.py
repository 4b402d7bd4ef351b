"""Ranges of frames: kept from overlapping, and ranked round by round."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from motiondb import catalog
from motiondb.find.takes import Takes
from motiondb.index.snapshot import Snapshot
from motiondb.query.request import Request
from motiondb.query.results import Hit

_FIXED = 0.7
"""After each round, this share of the ranges found so far get their final ranks."""
_AGAIN = 1.1
"""Ranges of one take share a performer and a sensor, so all but its best count as further."""
_COST = attrgetter("cost")


class Range(NamedTuple):
    row: int
    start: int
    stop: int
    """In the frames of the clip's body."""
    distance: float
    mirrored: float
    cost: float
    """The distance by which it is ranked and scored."""


class Taken:
    """Non-maximum suppression: the frames that better ranges have taken, clip by clip."""

    def __init__(self) -> None:
        self._ranges: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def take(
        self, row: int, start: int, stop: int, least: float, spacing: int = 0
    ) -> tuple[int, int] | None:
        """What is left of a range `spacing` frames clear of the others, if that is `least` long."""
        others = self._ranges[row]
        at = bisect(others, ((start + stop) // 2, np.inf))
        start = max(start, others[at - 1][1] + spacing) if at else start
        stop = min(stop, others[at][0] - spacing) if at < len(others) else stop
        if stop - start < max(least, 1):
            return None
        others.insert(at, (start, stop))
        return start, stop

    def beside(self, row: int, start: int) -> list[tuple[int, int]]:
        """The free stretches between the range that begins at `start` and those next to it."""
        at = bisect(self._ranges[row], (start, 0))
        return [(a[1], b[0]) for a, b in pairwise(self._ranges[row][max(at - 1, 0) : at + 2])]


def ranked_hits(
    snapshot: Snapshot,
    rounds: Iterator[tuple[list[Range], bool]],
    score: Callable[[np.ndarray], np.ndarray],
    request: Request,
) -> list[Hit]:
    """Fix more ranks after each of the `rounds`, until there are k or the scores are too low.

    The rounds depend on neither limit, so a shorter answer is always the head of a longer one.
    """
    hits: list[Hit] = []
    pool: list[Range] = []
    seen: set[int] = set()
    for found, more in rounds:
        for each in sorted(found, key=_COST):
            again = each.row in seen
            pool.append(each._replace(cost=_AGAIN * each.cost) if again else each)
            seen.add(each.row)
        pool.sort(key=_COST)
        count = max(int(_FIXED * (len(hits) + len(pool))) - len(hits), 0) if more else len(pool)
        scored = score(np.array([each.cost for each in pool[:count]]))
        # A later round may find a range that the first missed. It cannot pass the fixed ranks.
        scored = np.minimum(scored, hits[-1].score) if hits else scored
        wanted = request.wanted(scored, len(hits))
        hits += _as_hits(snapshot, pool[:wanted], scored[:wanted])
        if wanted < count or len(hits) == request.k:
            break
        del pool[:count]
    return hits


def _as_hits(snapshot: Snapshot, ranges: list[Range], scored: np.ndarray) -> Iterator[Hit]:
    firsts = Takes.of(snapshot).extents["start"]
    headings = catalog.headings(snapshot.txn, [each.row for each in ranges])
    for each, score, (name, label, meta, _) in zip(ranges, scored.tolist(), headings, strict=True):
        frames = int(firsts[each.row]) + each.start, int(firsts[each.row]) + each.stop
        yield Hit(name, score, each.distance, label, meta, *frames, bool(each.mirrored))
