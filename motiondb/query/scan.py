"""The sketch scan: a rough distance to every clip, and the nearest by it."""

import operator
from functools import reduce

import numpy as np

from motiondb.body.canonical import PARTS
from motiondb.body.selection import Selection
from motiondb.features.sketch import SIZE
from motiondb.jit import kernel

FAR = np.int32(2**31 - 1)
"""A gap that no clip has."""
_RUN = 64


def views_of(selection: Selection) -> tuple[str, ...]:
    """The sketches that stand for these joints."""
    return ("body",) if selection.parts == PARTS else selection.parts


def gaps(tables: list[np.ndarray], sketches: list[np.ndarray]) -> np.ndarray:
    """(n, rows) int32: squared distances from n sketches to their table's rows, over all tables."""
    from motiondb.query.squares import ROWS, squared_distances

    def one(table: np.ndarray, queries: np.ndarray) -> np.ndarray:
        padded = table if len(table) >= ROWS else np.resize(table, (ROWS, SIZE))
        out = np.empty((len(queries), len(padded)), np.int32)
        squared_distances(padded, queries, out)
        return out[:, : len(table)]

    return reduce(operator.iadd, map(one, tables, sketches))


def nearest(gaps: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """The `count` allowed rows with the smallest gaps, or all there are, in no order.

    The count-th smallest of the runs' minima bounds those gaps, and few runs come within it.
    """
    allowed = allowed.view(np.uint8)
    minima = np.empty(len(gaps) // _RUN + 1, np.int32)
    _minima(gaps, allowed, minima)
    bound = np.partition(minima, count)[count] if count < len(minima) else FAR
    keys = np.empty(min(len(gaps), _RUN * int(np.count_nonzero(minima <= bound))) + 1, np.int64)
    keys = keys[: _collect(gaps, allowed, minima, bound, keys)]
    if len(keys) > count:
        keys.partition(count)
    return keys[:count] & 0xFFFFFFFF


@kernel
def _minima(gaps: np.ndarray, allowed: np.ndarray, minima: np.ndarray) -> None:
    """The smallest allowed gap in each run. The last run is short, and is always looked at."""
    for run in range(len(minima) - 1):
        least = FAR
        for i in range(_RUN):
            row = np.uint64(run * _RUN + i)
            gap = np.int32(gaps[row] | (allowed[row] - 1) & FAR)  # FAR unless allowed
            least = min(least, gap)
        minima[run] = least
    minima[-1] = -FAR


@kernel
def _collect(
    gaps: np.ndarray, allowed: np.ndarray, minima: np.ndarray, bound: np.int32, keys: np.ndarray
) -> int:
    """Write gap × 2³² + row for the allowed rows within `bound`, and return how many they are."""
    found = 0
    for run in range(len(minima)):
        if minima[run] <= bound and minima[run] < FAR:
            for row in range(run * _RUN, run * _RUN + _RUN if run + 1 < len(minima) else len(gaps)):
                keys[found] = np.int64(gaps[row]) << 32 | row
                found += (gaps[row] <= bound) & allowed[row]
    return found
