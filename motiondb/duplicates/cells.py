"""Nearest neighbours for many queries at once: k-means cells, of which each query scans a few."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from motiondb.index.columns import runs
from motiondb.numeric.jit import kernel

SIZE = 32
"""Bytes in a key."""
NEIGHBOURS = 6

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""Such as a thread pool's."""

_PROBES = 4
_CHEAP = 200_000_000
"""Comparisons of keys that take so little time that cells would only cost recall."""
_BLOCK = 4096
"""The most keys that a query scans in a cell, which identical keys can make any size."""
_TRAINING, _ROUNDS = 20, 4
_BATCH, _AT_ONCE, _RUN = 1024, 128, 64


@dataclass(frozen=True)
class Cells:
    centres: np.ndarray
    """(cells, SIZE) float32."""
    keys: np.ndarray
    """Cell by cell, and outwards from each centre."""
    ranks: np.ndarray
    """Rises with that order: see `_ranks`."""
    starts: np.ndarray
    """Where each block of keys begins, and the last ends. No block spans two cells."""
    indices: np.ndarray
    """Each key's place among those that were given."""
    owners: np.ndarray

    @classmethod
    def build(cls, keys: np.ndarray, owners: np.ndarray, queries: int, each: Map) -> "Cells":
        """For (n, SIZE) int8 keys and their int32 owners, with as many cells as `queries` repay."""
        pairs = len(keys) * queries
        count = 1 if pairs <= _CHEAP else int(math.sqrt(_PROBES * pairs / (len(keys) + queries)))
        centres = _centres(keys, min(count, 1 + len(keys) // _TRAINING), each)
        ranks = _ranks(centres, keys, 1, each)[:, 0] if len(centres) > 1 else np.zeros(len(keys))
        order = ranks.argsort(kind="stable")
        edges = np.searchsorted(ranks[order], np.arange(len(centres) + 1)).tolist()
        starts = [start for low, high in pairwise(edges) for start in range(low, high, _BLOCK)]
        ends = np.array([*starts, len(keys)])
        return cls(centres, keys.take(order, axis=0), ranks[order], ends, order, owners[order])

    def nearest(
        self, keys: np.ndarray, owners: np.ndarray, within: float
    ) -> tuple[np.ndarray, ...]:
        """Up to NEIGHBOURS keys `within` reach of each of these, one from each other owner.

        Returns three arrays: which of these keys, which of the cells', and the squared distance.
        """
        if len(self.centres) == 1:
            blocks = np.tile(np.arange(len(self.starts) - 1), (len(keys), 1))
        else:  # In a cell of several blocks, a near key is about as far out as the query is.
            ranks = _ranks(self.centres, keys, min(_PROBES, len(self.centres)), map)
            lasts, firsts = self.ranks[self.starts[1:] - 1], self.ranks[self.starts[:-1]]
            final = np.searchsorted(firsts, np.floor(ranks) + 1) - 1
            blocks = np.minimum(np.searchsorted(lasts, ranks), final).clip(0)

        queries = _queries(keys)
        found = np.full((len(keys), NEIGHBOURS), -1)
        squares = np.square(queries[:, :SIZE]).sum(axis=1, keepdims=True)
        gaps = np.full(found.shape, within**2, np.float32) - squares
        for block, visits in runs(blocks.ravel()):
            start, stop = self.starts[block : block + 2].tolist()
            stored = _stored(self.keys[start:stop])
            for first in range(0, len(visits), _AT_ONCE):
                asking = visits[first : first + _AT_ONCE] // blocks.shape[1]
                products = queries[asking] @ stored
                _keep_nearest(products, start, self.owners, asking, owners, found, gaps)
        near = found >= 0
        return near.nonzero()[0], self.indices[found[near]], (gaps + squares)[near]


def _queries(keys: np.ndarray) -> np.ndarray:
    """`_queries(a) @ _stored(b)` is |a − b|² − |a|², exactly: the sums fit a float's digits."""
    queries = np.ones((len(keys), SIZE + 1), np.float32)
    queries[:, :SIZE] = keys
    return queries


def _stored(keys: np.ndarray) -> np.ndarray:
    stored = _queries(keys)
    stored[:, SIZE] = np.einsum("ij,ij->i", stored, stored) - 1
    stored[:, :SIZE] *= -2
    return stored.T


def _centres(keys: np.ndarray, count: int, each: Map) -> np.ndarray:
    random = np.random.default_rng(0)
    sample = keys[random.integers(len(keys), size=_TRAINING * count)]
    centres = sample[:count].astype(np.float32)
    for _ in range(_ROUNDS):
        cell = _ranks(centres.round(), sample, 1, each)[:, 0].astype(int)
        np.add.at(centres, cell, sample.astype(np.float32))
        centres /= 1 + np.bincount(cell, minlength=count)[:, None]
    return centres.round()


def _ranks(centres: np.ndarray, keys: np.ndarray, count: int, each: Map) -> np.ndarray:
    """(n, count): the number of each nearest cell, plus a fraction that grows with the distance."""
    ranks, stored = np.empty((len(keys), count)), _stored(centres)

    def fill(start: int) -> None:
        queries = _queries(keys[start : start + _BATCH])
        gaps, every = queries @ stored, np.arange(len(queries))
        squares = np.einsum("ij,ij->i", queries, queries)
        for probe in range(count):
            cells = gaps.argmin(axis=1)
            ranks[start : start + _BATCH, probe] = cells + (gaps[every, cells] + squares) / 2**22
            gaps[every, cells] = np.inf

    list(each(fill, range(0, len(keys), _BATCH)))
    return ranks


@kernel
def _keep_nearest(
    products: np.ndarray,
    start: int,
    owners: np.ndarray,
    asking: np.ndarray,
    query_owners: np.ndarray,
    found: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """`products` has a row for each query in `asking`, and a column for each key from `start`."""
    width = products.shape[1]
    for row in range(len(asking)):
        q = asking[row]
        for first in range(0, width, _RUN):
            limit, near = gaps[q, NEIGHBOURS - 1], np.int32(0)
            for n in range(np.uint64(first), np.uint64(min(first + _RUN, width))):
                near = np.int32(near + np.int32(products[row, n] < limit))
            for n in range(first, min(first + _RUN, width) if near else 0):
                gap, owner = products[row, n], owners[start + n]
                if gap >= gaps[q, NEIGHBOURS - 1] or owner == query_owners[q]:
                    continue
                at = 0
                while at < NEIGHBOURS - 1 and found[q, at] >= 0 and owners[found[q, at]] != owner:
                    at += 1
                if gap < gaps[q, at]:
                    while at and gaps[q, at - 1] > gap:
                        gaps[q, at], found[q, at] = gaps[q, at - 1], found[q, at - 1]
                        at -= 1
                    gaps[q, at], found[q, at] = gap, start + n
