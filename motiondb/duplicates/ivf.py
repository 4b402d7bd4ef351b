"""Inverted lists (IVF): approximate nearest neighbours for many queries at once."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from motiondb.index.columns import runs
from motiondb.numeric.jit import kernel
from motiondb.numeric.kmeans import Map, as_queries, as_targets, kmeans, nearest_centres
from motiondb.numeric.topk import offer

SIZE = 32
"""Bytes in a key."""
NEIGHBOURS = 6

_PROBES = 4
_CHEAP = 200_000_000
"""Up to this many comparisons of keys, an exhaustive scan is quick enough."""
_BLOCK = 4096
"""The most keys that a query scans in one list. Identical keys can make a list any length."""
_TRAINING, _ROUNDS = 20, 4
"""Keys for each centre, and rounds, of k-means."""
_AT_ONCE, _RUN = 128, 64


@dataclass(frozen=True)
class InvertedLists:
    centres: np.ndarray
    keys: np.ndarray
    """List by list, and within a list by the distance from its centre."""
    ranks: np.ndarray
    """The sort key of that order: see `_ranks`."""
    starts: np.ndarray
    """Where each block of keys begins, and where the last ends. No block spans two lists."""
    indices: np.ndarray
    """Each key's position among those that were given."""
    owners: np.ndarray

    @classmethod
    def build(
        cls, keys: np.ndarray, owners: np.ndarray, queries: int, each: Map
    ) -> "InvertedLists":
        """For (n, SIZE) int8 keys and their int32 owners. More `queries` get more lists."""
        pairs, centres, ranks = len(keys) * queries, keys[:1], np.zeros(len(keys))
        count = int(math.sqrt(_PROBES * pairs / (len(keys) + queries)))
        if pairs > _CHEAP and (count := min(count, len(keys) // _TRAINING)) > 1:
            sample = keys[np.random.default_rng(0).integers(len(keys), size=_TRAINING * count)]
            centres = kmeans(sample, count, rounds=_ROUNDS, each=each)
            ranks = _ranks(centres, keys, 1, each)[:, 0]
        order = ranks.argsort(kind="stable")
        edges = np.searchsorted(ranks[order], np.arange(len(centres) + 1)).tolist()
        starts = [start for low, high in pairwise(edges) for start in range(low, high, _BLOCK)]
        ends = np.array([*starts, len(keys)])
        return cls(centres, keys.take(order, axis=0), ranks[order], ends, order, owners[order])

    def nearest(
        self, keys: np.ndarray, owners: np.ndarray, within: float
    ) -> tuple[np.ndarray, ...]:
        """For each of `keys`, up to NEIGHBOURS nearer than `within`, from distinct other owners.

        Returns three arrays: the query's position, the stored key's, and their squared L2.
        """
        if len(self.centres) == 1:
            blocks = np.tile(np.arange(len(self.starts) - 1), (len(keys), 1))
        else:  # Of a long list, scan the block that is as far from the centre as the query is.
            ranks = _ranks(self.centres, keys, min(_PROBES, len(self.centres)), map)
            lasts, firsts = self.ranks[self.starts[1:] - 1], self.ranks[self.starts[:-1]]
            final = np.searchsorted(firsts, np.floor(ranks) + 1) - 1
            blocks = np.minimum(np.searchsorted(lasts, ranks), final).clip(0)

        queries, norms = as_queries(keys)
        found = np.full((len(keys), NEIGHBOURS), -1)
        costs = np.full(found.shape, within**2, np.float32) - norms[:, None]
        for block, visits in runs(blocks.ravel()):
            start, stop = self.starts[block : block + 2].tolist()
            targets = as_targets(self.keys[start:stop])
            for first in range(0, len(visits), _AT_ONCE):
                asking = visits[first : first + _AT_ONCE] // blocks.shape[1]
                table = queries[asking] @ targets
                _keep_nearest(table, start, self.owners, asking, owners, found, costs)
        near = found >= 0
        return near.nonzero()[0], self.indices[found[near]], (costs + norms[:, None])[near]


def _ranks(centres: np.ndarray, keys: np.ndarray, count: int, each: Map) -> np.ndarray:
    """(n, count): the number of each nearest list, plus a fraction that grows with the distance."""
    lists, distances = nearest_centres(centres, keys, count, each=each)
    return lists + distances / 2**22


@kernel
def _keep_nearest(
    table: np.ndarray,
    start: int,
    owners: np.ndarray,
    asking: np.ndarray,
    query_owners: np.ndarray,
    found: np.ndarray,
    costs: np.ndarray,
) -> None:
    """`table` has a row for each query in `asking`, and a column for each key from `start` on."""
    width = table.shape[1]
    for row in range(len(asking)):
        q = asking[row]
        kept, kept_costs = found[q], costs[q]
        for first in range(0, width, _RUN):
            limit, near = kept_costs[NEIGHBOURS - 1], np.int32(0)
            for n in range(np.uint64(first), np.uint64(min(first + _RUN, width))):
                near = np.int32(near + np.int32(table[row, n] < limit))
            for n in range(first, min(first + _RUN, width) if near else 0):
                cost, owner = table[row, n], owners[start + n]
                if cost < kept_costs[NEIGHBOURS - 1] and owner != query_owners[q]:
                    slot = 0
                    while slot < NEIGHBOURS - 1 and kept[slot] >= 0 and owners[kept[slot]] != owner:
                        slot += 1
                    offer(kept_costs, kept, slot, cost, start + n)
