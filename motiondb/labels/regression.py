"""Gaussian kernels, and ridge regression on them."""

from collections.abc import Iterable

import numpy as np

from motiondb.numeric.jit import kernel


def squared_l2(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(n, m), all float32. For one query, waking BLAS's threads would cost more than the sums."""
    if len(rows) == 1:
        return _squared_l2(np.ascontiguousarray(rows[0]), np.ascontiguousarray(others))[None]
    out = (-2 * rows) @ others.T
    out += np.vecdot(rows, rows)[:, None]
    out += np.vecdot(others, others)
    return np.maximum(out, 0, out=out)


@kernel
def _squared_l2(row: np.ndarray, others: np.ndarray) -> np.ndarray:
    out = np.empty(len(others), np.float32)
    for j in range(len(others)):
        total = np.float32(0)
        for k in range(len(row)):
            total += (row[k] - others[j, k]) * (row[k] - others[j, k])
        out[j] = total
    return out


def spread(rows: np.ndarray) -> float:
    """The mean squared distance between two rows."""
    return 2 * float(rows.var(axis=0).sum()) + 1e-6


def gaussian(squared: np.ndarray, width: float) -> np.ndarray:
    return np.exp(squared * np.float32(-1 / width))


def held_out_scores(
    gram: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights α = G × targets with G = gram⁻¹, and each row's scores without its fold.

    Those are targets − G[fold, fold]⁻¹ α[fold], so one inverse serves all the folds.
    """
    from scipy.linalg.lapack import dpotrf, dpotri

    factor, failed = dpotrf(gram.T)
    if failed:  # Rounding in float32 has pushed an eigenvalue below zero.
        inverse = np.linalg.pinv(gram.astype(float), hermitian=True)
    else:
        inverse = dpotri(factor, overwrite_c=True)[0]
        inverse += np.triu(inverse, 1).T
    weights, scores = inverse @ targets, targets.copy()
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        scores[rows] -= np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows])
    return weights.T.astype(np.float32, order="C"), scores


def nystrom_weights(
    gram: np.ndarray, batches: Iterable[tuple[np.ndarray, np.ndarray]], ridge: float
) -> np.ndarray:
    """The (targets, landmarks) α that minimises |K α − targets|² + ridge × αᵀ gram α.

    `gram` is the landmarks' own kernel. Each batch has some rows of K and their targets.
    """
    left, right = ridge * (gram + 1e-3 * np.eye(len(gram))), np.zeros(())
    for near, targets in batches:
        rows = near.astype(float)
        left, right = left + rows.T @ rows, right + rows.T @ targets
    return np.linalg.solve(left, right).T.astype(np.float32, order="C")
