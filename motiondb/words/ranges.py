"""The stored windows and short clips that move like a query's actions."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from motiondb.features.track import RATE
from motiondb.find.ranges import Range, Taken, ranked_hits
from motiondb.find.takes import Takes, squared_l2
from motiondb.index import windows
from motiondb.index.snapshot import Snapshot
from motiondb.numeric.topk import ascending
from motiondb.query.request import Request
from motiondb.query.results import Hit
from motiondb.words.movement import Movement

_FIRST_ROUND = 256
_KEPT = 0.75
"""A window that overlaps a better one is trimmed if this share of it is left, else dropped."""


def moving(
    snapshot: Snapshot, movement: Movement, allowed: np.ndarray, request: Request
) -> list[Hit]:
    """Those nearest to a prototype are scored first. A hit's distance is the L2 to that one.

    A clip is short if it lasts up to twice as long as the movement usually does.
    """
    takes = Takes.of(snapshot)
    short = allowed & (takes.samples <= max(2 * movement.seconds * RATE, windows.SHORT))
    whole, inner = np.flatnonzero(short), np.flatnonzero((allowed & ~short)[takes.rows])
    rows = np.append(whole, takes.rows[inner])
    starts = np.append(0 * whole, takes.starts[inner])
    stops = np.append(takes.samples[whole], takes.starts[inner] + windows.LENGTH)
    stored = np.concatenate(
        [snapshot.codes(("body",), whole), takes.window_codes(snapshot, "body")[takes.slots[inner]]]
    )
    nearest = (squared_l2([[code]], [1], [stored], np.arange(len(rows))) for code in movement.codes)
    distances = np.sqrt(reduce(np.minimum, nearest)[0])

    def rounds() -> Iterator[tuple[list[Range], bool]]:
        taken, left = Taken(), len(stored)
        for items in ascending(distances, _FIRST_ROUND, 2):
            costs = -np.log(np.maximum(movement.scores(stored[items])[1], 1e-30))
            own, found = rows[items], []
            frames = np.array([starts[items], stops[items]]) * takes.extents["frames"][own]
            columns = costs, distances[items], own, *frames // takes.samples[own]
            for cost, distance, row, start, stop in sorted(
                zip(*(each.tolist() for each in columns), strict=True)
            ):
                if free := taken.take(row, start, stop, _KEPT * (stop - start)):
                    found.append(Range(row, *free, distance, False, cost))
            left -= len(items)
            yield found, left > 0

    return ranked_hits(snapshot, rounds(), lambda costs: np.exp(-costs), request)
