"""Euclidean k-means, for the centres of inverted lists (IVF).

Rows are int8 or float32. For int8 rows of up to 256 values, float32 holds every sum exactly, so
the results are the same on every machine.
"""

import numpy as np

_ROUNDS = 5
_DISTANCES_AT_ONCE = 1 << 19


def kmeans(rows: np.ndarray, count: int) -> np.ndarray:
    """(count, width) centres of the rows' type, by Lloyd's algorithm from randomly chosen rows.

    A centre that loses its rows stays put. With fewer rows than centres, the spare ones are 0.
    """
    centres = np.zeros((count, rows.shape[1]), rows.dtype)
    centres[: len(rows)] = rows[np.random.default_rng(0).permutation(len(rows))[:count]]
    for _ in range(_ROUNDS if len(rows) > count else 0):
        assigned = nearest_centres(centres, rows)[0][:, 0]
        order = assigned.argsort(kind="stable")
        used, starts, sizes = np.unique(assigned[order], return_index=True, return_counts=True)
        means = np.add.reduceat(rows[order], starts, dtype=np.float64) / sizes[:, None]
        centres[used] = np.rint(means) if rows.dtype.kind == "i" else means
    return centres


def nearest_centres(
    centres: np.ndarray, rows: np.ndarray, count: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` nearest centres in order, and its squared L2 to them; both (n, count)."""
    found = np.empty((len(rows), count), np.int32)
    distances = np.empty(found.shape, np.float32)
    # [a, 1] · [−2b, |b|²] = |a − b|² − |a|²
    targets = centres.astype(np.float32)
    targets = np.c_[-2 * targets, np.square(targets).sum(axis=1)].T
    size = _DISTANCES_AT_ONCE // len(centres) + 1
    for start in range(0, len(rows), size):
        batch = slice(start, start + size)
        some = rows[batch].astype(np.float32)
        table = np.hstack([some, np.ones((len(some), 1), np.float32)]) @ targets
        norms, every = np.einsum("ij,ij->i", some, some), np.arange(len(some))
        for rank in range(count):
            found[batch, rank] = best = table.argmin(axis=1)
            distances[batch, rank] = np.maximum(table[every, best] + norms, 0)
            table[every, best] = np.inf
    return found, distances
