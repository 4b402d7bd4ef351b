"""Euclidean k-means, for the centres of inverted lists (IVF).

Rows are int8 or float32. For int8 rows of up to 256 values, float32 holds every sum exactly, so
the results are the same on every machine.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""The built-in `map`, or a thread pool's."""

_DISTANCES_AT_ONCE = 1 << 19


def kmeans(rows: np.ndarray, count: int, *, rounds: int = 5, each: Map = map) -> np.ndarray:
    """(count, width) centres of the rows' type, by Lloyd's algorithm from randomly chosen rows.

    A centre that loses its rows stays put. With fewer rows than centres, the spare ones are 0.
    """
    centres = np.zeros((count, rows.shape[1]), rows.dtype)
    centres[: len(rows)] = rows[np.random.default_rng(0).permutation(len(rows))[:count]]
    for _ in range(rounds if len(rows) > count else 0):
        assigned = nearest_centres(centres, rows, each=each)[0][:, 0]
        order = assigned.argsort(kind="stable")
        used, starts, sizes = np.unique(assigned[order], return_index=True, return_counts=True)
        means = np.add.reduceat(rows[order], starts, dtype=np.float64) / sizes[:, None]
        centres[used] = np.rint(means) if rows.dtype.kind == "i" else means
    return centres


def nearest_centres(
    centres: np.ndarray, rows: np.ndarray, count: int = 1, *, each: Map = map
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` nearest centres in order, and its squared L2 to them; both (n, count)."""
    found = np.empty((len(rows), count), np.int32)
    distances = np.empty(found.shape, np.float32)
    targets, size = as_targets(centres), _DISTANCES_AT_ONCE // len(centres) + 1

    def fill(start: int) -> None:
        batch = slice(start, start + size)
        queries, norms = as_queries(rows[batch])
        table, every = queries @ targets, np.arange(len(queries))
        for rank in range(count):
            found[batch, rank] = best = table.argmin(axis=1)
            distances[batch, rank] = np.maximum(table[every, best] + norms, 0)
            table[every, best] = np.inf

    list(each(fill, range(0, len(rows), size)))
    return found, distances


def as_queries(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[a, 1] and |a|² for each row a, so that `queries @ as_targets(b)` is |a − b|² − |a|²."""
    queries = np.ones((len(rows), rows.shape[1] + 1), np.float32)
    queries[:, :-1] = rows
    return queries, np.einsum("ij,ij->i", queries[:, :-1], queries[:, :-1])


def as_targets(rows: np.ndarray) -> np.ndarray:
    """The column [−2b, |b|²] for each row b."""
    targets, norms = as_queries(rows)
    targets *= -2
    targets[:, -1] = norms
    return targets.T
