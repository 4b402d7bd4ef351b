"""Gaussian kernels, and ridge regression on them."""

import numpy as np


def gaps(rows: np.ndarray, others: np.ndarray, norms: np.ndarray | None = None) -> np.ndarray:
    """(n, m) squared Euclidean distances. `norms` are the `others`' squared lengths, if known."""
    out = rows @ others.T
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

    def add(self, kernel: np.ndarray, targets: np.ndarray) -> None:
        kernel = kernel.astype(float)
        self._left += kernel.T @ kernel
        self._right = self._right + kernel.T @ targets

    def solve(self) -> np.ndarray:
        """(landmarks, targets) float32."""
        return np.linalg.solve(self._left, self._right).astype(np.float32)
