"""Gaussian kernels, and ridge regression on them."""

import numpy as np

from motiondb.numeric.jit import kernel


def dots(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """rows @ others.T, of float32. For one query, waking BLAS's threads costs more than the sum."""
    if len(rows) > 2:
        return rows @ others.T
    out = np.empty((len(rows), len(others)), np.float32)
    _dots(np.ascontiguousarray(rows), np.ascontiguousarray(others), out)
    return out


@kernel
def _dots(rows: np.ndarray, others: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(others)):
        for i in range(len(rows)):
            total = np.float32(0)
            for k in range(rows.shape[1]):
                total += rows[i, k] * others[j, k]
            out[i, j] = total


def squared_l2(rows: np.ndarray, others: np.ndarray, norms: np.ndarray | None = None) -> np.ndarray:
    """(n, m). `norms` are the squared lengths of `others`, if known."""
    out = dots(rows, others)
    out *= -2
    out += squares(rows)[:, None]
    out += squares(others) if norms is None else norms
    return np.maximum(out, 0, out=out)


def squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def spread(rows: np.ndarray) -> float:
    """The mean squared distance between two rows."""
    return 2 * float(rows.var(axis=0).sum()) + 1e-6


def gaussian(squared: np.ndarray, width: float) -> np.ndarray:
    return np.exp(squared * np.float32(-1 / width))


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a symmetric, positive definite matrix, in float64."""
    from scipy.linalg.lapack import dpotrf, dpotri

    factor, failed = dpotrf(matrix.T)
    if failed:  # Rounding in float32 has pushed an eigenvalue below zero.
        return np.linalg.pinv(matrix.astype(float), hermitian=True)
    upper = dpotri(factor, overwrite_c=True)[0]
    return upper + np.triu(upper, 1).T


class Regression:
    """Ridge regression of any number of rows on their kernel with a few landmarks (Nyström).

    It minimises |K α − targets|² + ridge × αᵀ K₀ α, where K₀ is the landmarks' own kernel.
    """

    def __init__(self, among_landmarks: np.ndarray, ridge: float) -> None:
        self._left = ridge * (among_landmarks + 1e-3 * np.eye(len(among_landmarks)))
        self._right: np.ndarray | float = 0.0

    def add(self, near: np.ndarray, targets: np.ndarray) -> None:
        near = near.astype(float)
        self._left += near.T @ near
        self._right = self._right + near.T @ targets

    def solve(self) -> np.ndarray:
        """(targets, landmarks) float32."""
        return np.linalg.solve(self._left, self._right).T.astype(np.float32, order="C")
