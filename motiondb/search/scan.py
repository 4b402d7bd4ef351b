"""The sketch scan: a rough distance to the clips in the buckets about a query, and the nearest."""

import numpy as np

from motiondb.index.buckets import Buckets
from motiondb.numeric.jit import kernel

SCANNED = 4096
"""The scan goes on until it has met this many allowed clips, and _SPARE for each that is wanted."""
_SPARE = 2
_RING = 42
"""It also covers this many buckets, however full: a store that outgrew its centres has few."""
_BITS = 24
_FAR = (1 << _BITS) - 1
"""A gap that no clip has, even over four views."""


def nearest(
    sketches: list[np.ndarray],
    tables: list[np.ndarray],
    buckets: Buckets,
    allowed: np.ndarray,
    survivors: np.ndarray,
    count: int,
) -> np.ndarray:
    """(q, count) allowed rows for q queries, nearest first; fewer columns if that is all there are.

    There are (q, SIZE) `sketches` and a table for each of the buckets' views. A clip's gap is its
    squared distance over them all. In their order, it counts a sixteenth less for the query's
    `survivors`, which are (q, words) uint64 bitmaps. `allowed` is (rows,) bool.
    """
    import motiondb.numeric.l2 as squares

    centres, edges, members = buckets
    to_centres = np.array([*map(squares.to_all, sketches, centres)])
    rows = np.empty(len(survivors) * len(allowed) + squares.LANES, np.int32)
    ends = np.zeros(len(survivors) + 1, np.int64)
    free = (allowed.copy() if len(tables) > 1 else allowed).view(np.uint8)
    fewest = _visit(to_centres, edges, members, free, max(SCANNED, _SPARE * count), rows, ends)

    gaps = squares.to_rows(sketches[0], tables[0], rows, ends)
    for view in range(1, len(tables)):
        gaps += squares.to_rows(sketches[view], tables[view], rows, ends)
    keys = np.empty((len(survivors), min(count, fewest)), np.int64)
    _choose(gaps, rows, ends, survivors, keys)
    keys.sort()
    return keys & 0xFFFFFFFF


@kernel
def _bound(gaps: np.ndarray, count: int) -> int:
    """The count-th smallest gap, or else _FAR.

    Counting vectorises, so that settling it bit by bit is quicker than any partition.
    """
    bound = 0
    for bit in range(_BITS - 1, -1, -1):
        trial, below = np.int32(bound + (1 << bit)), np.int32(0)
        for i in range(len(gaps)):
            below = np.int32(below + (gaps[i] < trial))
        if below < count:
            bound += 1 << bit
    return bound


@kernel
def _visit(
    to_centres: np.ndarray,
    edges: np.ndarray,
    members: np.ndarray,
    free: np.ndarray,
    enough: int,
    rows: np.ndarray,
    ends: np.ndarray,
) -> int:
    """List `free` rows, each once for a query, from the nearest _RING buckets in each view.

    While that makes less than `enough`, the ring widens. Returns the length of the shortest list.
    With one view, `free` is only read.
    """
    views, queries, buckets = to_centres.shape
    found, fewest = 0, len(free)
    for n in range(queries):
        for view in range(views):
            gaps, goal = to_centres[view, n], found + enough
            inner, wanted = -1, _RING
            while found < goal and inner < _FAR:
                outer = _bound(gaps, wanted)
                for bucket in range(buckets):
                    if inner < gaps[bucket] <= outer:
                        for at in range(edges[view, bucket], edges[view, bucket + 1]):
                            row = np.uint32(members[view, np.uint64(at)])
                            rows[np.uint64(found)] = row
                            found += free[row]
                inner, wanted = outer, wanted + wanted // 4 + 1
            # Another view would meet the same rows again.
            for at in range(goal - enough, found if views > 1 else 0):
                free[rows[at]] = 0
        ends[n + 1], listed = found, found - ends[n]
        fewest = listed if listed < fewest else fewest
        for at in range(ends[n], found if views > 1 else 0):
            free[rows[at]] = 1
    return fewest


@kernel
def _choose(
    gaps: np.ndarray, rows: np.ndarray, ends: np.ndarray, survivors: np.ndarray, keys: np.ndarray
) -> None:
    """Fill `keys` with gap × 2³² + row, for the nearest in each query's list."""
    count = keys.shape[1]
    for n in range(len(keys) if count else 0):
        own_gaps, own_rows = gaps[ends[n] : ends[n + 1]], rows[ends[n] : ends[n + 1]]
        bound, size, places = _bound(own_gaps, count), 0, keys[n]
        for i in range(len(own_gaps)):
            places[np.uint64(size)] = i
            size += own_gaps[i] < bound
        for i in range(len(own_gaps)):
            if own_gaps[i] == bound:
                places[size] = i
                size += 1
                if size == count:
                    break
        for i in range(count):
            at = np.uint64(places[i])
            gap, row = np.int64(own_gaps[at]), np.int64(own_rows[at])
            survives = np.int64(survivors[n, np.uint64(row >> 6)]) >> (row & 63) & 1
            places[i] = gap - survives * (gap >> 4) << 32 | row
