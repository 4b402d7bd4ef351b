"""Inverted lists (IVF) of the embedding's codes, so that a scan can leave out the far ones.

Each view has its own centres, from k-means, and a clip is in the list of the nearest.
"""

from typing import NamedTuple

import numpy as np

from motiondb import layout
from motiondb.errors import DamagedError
from motiondb.numeric.jit import kernel
from motiondb.numeric.kmeans import kmeans, nearest_centres
from motiondb.store import Reader, Writer, pack, unpack

_MOST = 1024
_SMALLEST = 8
"""Clips to a list in a small store, which may grow large before it is next rebuilt."""
FITTED_ON = 16 * _MOST


def fit(txn: Writer, view: str, codes: np.ndarray) -> None:
    """Store new centres for a view, from a sample of its codes, which may be empty."""
    centres = kmeans(codes, min(_MOST, len(codes) // _SMALLEST + 1))
    txn.put(layout.STATE, f"centres {view}".encode(), pack(centres))


def is_fitted(txn: Reader) -> bool:
    return txn.get(layout.STATE, b"centres body") is not None


def assign(txn: Reader, view: str, codes: np.ndarray) -> np.ndarray:
    """(n, 1): the list that each code belongs in."""
    return nearest_centres(load_centres(txn, view), codes)[0]


def load_centres(txn: Reader, view: str) -> np.ndarray:
    data = txn.get(layout.STATE, f"centres {view}".encode())
    if data is None:
        raise DamagedError("the inverted lists' centres are missing; run `motiondb check --repair`")
    return unpack(data).copy()


class InvertedLists(NamedTuple):
    """List n holds the rows `members[edges[n] : edges[n + 1]]`."""

    centres: np.ndarray
    edges: np.ndarray
    members: np.ndarray

    @classmethod
    def of(cls, centres: np.ndarray, assigned: np.ndarray) -> "InvertedLists":
        edges, members = np.zeros(len(centres) + 2, np.int32), np.empty(len(assigned), np.int32)
        _counting_sort(np.ascontiguousarray(assigned), edges, members)
        return cls(centres, edges, members)


@kernel
def _counting_sort(assigned: np.ndarray, edges: np.ndarray, members: np.ndarray) -> None:
    """Each place in `edges` moves from its list's start to its end."""
    last = len(edges) - 3
    for row in range(len(assigned)):
        edges[min(assigned[row], last) + 2] += 1
    for n in range(1, len(edges)):
        edges[n] += edges[n - 1]
    for row in range(len(assigned)):
        n = min(assigned[row], last) + 1
        members[edges[n]] = row
        edges[n] += 1
