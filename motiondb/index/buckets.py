"""Buckets of like sketches, so that a scan can leave out the far ones.

Each view has its own centres, from k-means, and a sketch is in the bucket of the nearest.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motiondb import layout
from motiondb.errors import DamagedError
from motiondb.features.sketch import SIZE
from motiondb.numeric.jit import kernel
from motiondb.store import Reader, Writer, pack, unpack

_MOST = 1024
_SMALLEST = 8
"""Clips to a bucket in a small store, which may grow large before it is next rebuilt."""
FITTED_ON = 16 * _MOST
_ROUNDS = 5
_AT_ONCE = 256


def fit(samples: Sequence[np.ndarray]) -> np.ndarray:
    """(views, buckets, SIZE) int8 centres, from some sketches of each view, which may be none."""
    count = min(_MOST, max(map(len, samples)) // _SMALLEST + 1)
    centres = np.zeros((len(samples), count, SIZE), np.int8)
    for own, sample in zip(centres, samples, strict=True):
        seeds = np.random.default_rng(0).permutation(len(sample))[:count]
        own[: len(seeds)] = sample[seeds]
        for _ in range(_ROUNDS if len(sample) else 0):
            nearest = _nearest(own, sample)
            order = nearest.argsort()
            used, starts, sizes = np.unique(nearest[order], return_index=True, return_counts=True)
            sums = np.add.reduceat(sample[order], starts, dtype=np.int32)
            own[used] = np.rint(sums / sizes[:, None])
    return centres


def assign(centres: np.ndarray, sketches: Sequence[np.ndarray]) -> np.ndarray:
    """(n, views) uint16: the buckets of n clips, from their sketches of each view."""
    return np.column_stack([*map(_nearest, centres, sketches)])


def load_centres(txn: Reader) -> np.ndarray:
    data = txn.get(layout.STATE, b"centres")
    if data is None:
        raise DamagedError("the buckets' centres are missing; run `motiondb check --repair`")
    return unpack(data)


def save_centres(txn: Writer, centres: np.ndarray) -> None:
    txn.put(layout.STATE, b"centres", pack(centres))


class Buckets(NamedTuple):
    """Those of some views. In view v, bucket b is `members[v, edges[v, b] : edges[v, b + 1]]`."""

    centres: np.ndarray
    edges: np.ndarray
    members: np.ndarray

    @classmethod
    def of(cls, centres: np.ndarray, assigned: np.ndarray, views: list[int]) -> "Buckets":
        """From the centres of all views, and what `assign` gave for every row."""
        edges = np.zeros((len(views), centres.shape[1] + 2), np.int32)
        members = np.empty((len(views), len(assigned)), np.int32)
        for n, view in enumerate(views):
            _sort(assigned, view, edges[n], members[n])
        return cls(centres[views], edges, members)


def _nearest(centres: np.ndarray, sketches: np.ndarray) -> np.ndarray:
    from motiondb.numeric import l2 as squares

    nearest = np.empty(len(sketches), np.uint16)
    for start in range(0, len(sketches), _AT_ONCE):
        some = slice(start, start + _AT_ONCE)
        nearest[some] = squares.to_all(sketches[some], centres).argmin(axis=1)
    return nearest


@kernel
def _sort(assigned: np.ndarray, view: int, edges: np.ndarray, members: np.ndarray) -> None:
    """A counting sort. Each place in `edges` moves from its bucket's start to its end."""
    last = len(edges) - 3
    for row in range(len(assigned)):
        edges[min(assigned[row, view], last) + 2] += 1
    for bucket in range(1, len(edges)):
        edges[bucket] += edges[bucket - 1]
    for row in range(len(assigned)):
        bucket = min(assigned[row, view], last) + 1
        members[edges[bucket]] = row
        edges[bucket] += 1
