"""Nearest neighbours for many queries at once: k-means cells, of which each query scans a few."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from motiondb.jit import kernel

SIZE = 32
"""Bytes in a key."""
NEIGHBOURS = 6

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""Such as a thread pool's."""

_PROBES = 4
_CHEAP = 200_000_000
"""Comparisons of keys that take so little time that cells would only cost recall."""
_SCANNED = 4096
"""The most keys that a query scans in a cell, which identical keys can make any size."""
_TRAINING, _ROUNDS = 20, 4
_BATCH = 1024
_FAR = 2**31 - 1


@dataclass(frozen=True)
class Cells:
    centres: np.ndarray
    """(cells, SIZE) float32."""
    starts: np.ndarray
    """(cells + 1,): where each cell begins in the arrays below."""
    keys: np.ndarray
    radii: np.ndarray
    """Each key's squared distance to its centre. It rises within a cell."""
    indices: np.ndarray
    """Each key's place among those that were given."""
    owners: np.ndarray

    @classmethod
    def build(cls, keys: np.ndarray, owners: np.ndarray, queries: int, each: Map) -> "Cells":
        """For (n, SIZE) int8 keys and their int32 owners, with as many cells as `queries` repay."""
        pairs = len(keys) * queries
        count = 1 if pairs <= _CHEAP else int(math.sqrt(_PROBES * pairs / (len(keys) + queries)))
        centres = _centres(keys, min(count, 1 + len(keys) // _TRAINING), each)
        cell, radii = (column[:, 0] for column in _nearest_centres(centres, keys, 1, each))
        order = np.lexsort((radii, cell))
        starts = np.append(0, np.bincount(cell, minlength=len(centres)).cumsum())
        return cls(centres, starts, keys[order], radii[order], order, owners[order])

    def nearest(self, keys: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """(n, NEIGHBOURS) indices of near keys, or -1: one at most from each other owner."""
        probes = min(_PROBES, len(self.centres))
        cells, radii = _nearest_centres(self.centres, keys, probes, map)
        visits = cells.ravel().argsort(kind="stable")  # cell by cell, while each is in the cache
        found = np.full((len(keys), NEIGHBOURS), -1)
        gaps = np.full(found.shape, _FAR, np.int32)
        most = _SCANNED if len(self.centres) > 1 else len(self.keys)
        stored = self.keys, self.owners, self.radii, self.starts
        _scan(*stored, keys, owners, cells, radii, visits, most, found, gaps)
        return np.where(found < 0, -1, self.indices[found])


def _centres(keys: np.ndarray, count: int, each: Map) -> np.ndarray:
    random = np.random.default_rng(0)
    sample = keys[random.integers(len(keys), size=_TRAINING * count)]
    centres = sample[:count].astype(np.float32)
    for _ in range(_ROUNDS):
        cell = _nearest_centres(centres, sample, 1, each)[0][:, 0]
        np.add.at(centres, cell, sample.astype(np.float32))
        centres /= 1 + np.bincount(cell, minlength=count)[:, None]
    return centres


def _nearest_centres(
    centres: np.ndarray, keys: np.ndarray, count: int, each: Map
) -> tuple[np.ndarray, np.ndarray]:
    """(n, count) int32 cells, and the squared distances to their centres."""
    cells = np.empty((len(keys), count), np.int32)
    radii = np.empty(cells.shape, np.float32)
    axes = np.vstack([-2 * centres.T, (centres * centres).sum(axis=1)])

    def fill(start: int) -> None:
        batch = slice(start, start + _BATCH)
        some = np.ones((len(keys[batch]), SIZE + 1), np.float32)
        some[:, :SIZE] = keys[batch]
        gaps, every = some @ axes, np.arange(len(some))
        for rank in range(count):
            cells[batch, rank] = nearest = gaps.argmin(axis=1)
            radii[batch, rank] = gaps[every, nearest]
            gaps[every, nearest] = np.inf
        radii[batch] += np.square(some[:, :SIZE]).sum(axis=1, keepdims=True)

    list(each(fill, range(0, len(keys), _BATCH)))
    return cells, radii


@kernel
def _gaps(keys: np.ndarray, start: int, count: int, query: np.ndarray, out: np.ndarray) -> None:
    for n in range(count):
        gap = np.int32(0)
        for i in range(SIZE):
            difference = np.int32(keys[np.uint64(start + n), i] - query[i])
            gap = np.int32(gap + np.int32(difference * difference))
        out[n] = gap


@kernel
def _scan(
    keys: np.ndarray,
    owners: np.ndarray,
    radii: np.ndarray,
    starts: np.ndarray,
    queries: np.ndarray,
    query_owners: np.ndarray,
    cells: np.ndarray,
    query_radii: np.ndarray,
    visits: np.ndarray,
    most: int,
    found: np.ndarray,
    gaps: np.ndarray,
) -> None:
    scanned = np.empty(most, np.int32)
    for visit in visits:
        q, probe = divmod(visit, cells.shape[1])
        start, stop = starts[cells[q, probe]], starts[cells[q, probe] + 1]
        if stop - start > most:  # A near key is about as far from the centre as the query is.
            low, high = start, stop
            while low < high:
                middle = (low + high) // 2
                if radii[middle] < query_radii[q, probe]:
                    low = middle + 1
                else:
                    high = middle
            start = min(max(start, low - most // 2), stop - most)
            stop = start + most
        _gaps(keys, start, stop - start, queries[q], scanned)
        limit = gaps[q, NEIGHBOURS - 1]
        for n in range(stop - start):
            if scanned[n] < limit and owners[start + n] != query_owners[q]:
                at = 0
                while at < NEIGHBOURS - 1 and found[q, at] >= 0:
                    if owners[found[q, at]] == owners[start + n]:
                        break
                    at += 1
                if scanned[n] < gaps[q, at]:
                    while at and gaps[q, at - 1] > scanned[n]:
                        gaps[q, at], found[q, at] = gaps[q, at - 1], found[q, at - 1]
                        at -= 1
                    gaps[q, at], found[q, at] = scanned[n], start + n
                    limit = gaps[q, NEIGHBOURS - 1]
