"""`find` for a query that is only whole-body codes, such as a word's prototypes."""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np

from motiondb.features.track import RATE
from motiondb.find.pipeline import ranked_hits
from motiondb.find.proposals import Takes, squared_distances
from motiondb.find.ranges import Range, Taken, free_part
from motiondb.index import windows
from motiondb.index.entry import CODES
from motiondb.index.snapshot import Snapshot
from motiondb.numeric.topk import smallest
from motiondb.query.request import Request
from motiondb.query.results import Hit

_FIRST_ROUND = 256


def find_code(
    snapshot: Snapshot,
    codes: np.ndarray,
    seconds: float,
    allowed: np.ndarray,
    request: Request,
    score: Callable[[np.ndarray], np.ndarray],
) -> list[Hit]:
    """The stored windows and short clips that are near one of `codes`, (n, 128) int8.

    `score` rates their codes from 0 to 1, and ranks them. A clip is short if it lasts up to twice
    the movement's typical `seconds`. A hit's distance is the L2 to the nearest of `codes`.
    """
    if request.k == 0 or not allowed.any():
        return []
    takes = Takes.of(snapshot)
    short = allowed & (takes.samples <= max(2 * seconds * RATE, windows.SHORT))
    whole, inner = np.flatnonzero(short), np.flatnonzero((allowed & ~short)[takes.rows])
    tables = (
        snapshot.column(CODES["body"]),
        snapshot.column(windows.CODES["body"], takes.slot_count),
    )
    stored = np.concatenate([tables[0][whole], tables[1][takes.slots[inner]]])
    every = np.arange(len(stored))
    squares = reduce(np.minimum, (squared_distances([c], [stored], [1], every) for c in codes))

    rows = np.append(whole, takes.rows[inner])
    starts = np.append(0 * whole, takes.starts[inner])
    stops = np.append(takes.samples[whole], takes.starts[inner] + windows.LENGTH)

    def rounds() -> Iterator[tuple[list[Range], bool]]:
        taken: Taken = {}
        done, count = 0, _FIRST_ROUND
        while done < len(stored):
            items = smallest(squares, None, count)[done:]
            costs = -np.log(np.maximum(score(stored[items]), 1e-30))
            own, found = rows[items], []
            frames = np.array([starts[items], stops[items]]) * takes.extents["frames"][own]
            columns = costs, np.sqrt(squares[items]), own, *frames // takes.samples[own]
            for cost, distance, row, start, stop in sorted(
                zip(*(each.tolist() for each in columns), strict=True)
            ):
                others = taken.setdefault(row, [])
                at, low, high = free_part(others, start, stop)
                if high - low >= 0.75 * (stop - start) > 0:
                    others.insert(at, (low, high))
                    found.append(Range(row, low, high, distance, False, cost))
            yield found, count < len(stored)
            done, count = count, 2 * count

    return ranked_hits(snapshot, rounds(), lambda costs: np.exp(-costs), request)
