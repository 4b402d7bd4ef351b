"""Principal component analysis. Rows are taken as they are, so subtract their mean first."""

import math

import numpy as np

from motiondb.numeric.jit import kernel


def principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' sum of squares along each axis, and the axes as columns; the largest first."""
    energies, axes = np.linalg.eigh(rows.T @ rows)
    return energies[::-1], axes[:, ::-1]


def rotated_axes(rows: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """(width, count) float32: the first principal axes, rotated at random among themselves.

    Distances stay the same and every coordinate gets a similar range, which suits int8 codes.
    """
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(count, count)))[0]
    return (principal_axes(rows)[1][:, :count] @ rotation).astype(np.float32)


@kernel
def leading_axes(rows: np.ndarray, axes: np.ndarray, scores: np.ndarray) -> None:
    """Roughly the first few axes, by power iteration, where a query has no time for LAPACK.

    It fills `axes` (count, width) and `scores` (rows, count), and leaves the residual in `rows`.
    An axis along which nothing varies is 0.
    """
    count, width = axes.shape
    for axis in range(count):
        for row in range(len(rows)):
            scores[row, axis] = math.sin(1 + 0.7 * row * (axis + 1))
        for _ in range(4):
            square = np.float32(0)
            for c in range(width):
                axes[axis, c] = 0
            for row in range(len(rows)):
                for c in range(width):
                    axes[axis, c] += scores[row, axis] * rows[row, c]
            for c in range(width):
                square += axes[axis, c] * axes[axis, c]
            for c in range(width):
                axes[axis, c] *= 1 / math.sqrt(square) if square > 1e-10 else 0
            for row in range(len(rows)):
                score = np.float32(0)
                for c in range(width):
                    score += rows[row, c] * axes[axis, c]
                scores[row, axis] = score
        for row in range(len(rows)):
            for c in range(width):
                rows[row, c] -= scores[row, axis] * axes[axis, c]
