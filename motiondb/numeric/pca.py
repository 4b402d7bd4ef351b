"""Principal component analysis. Rows are taken as they are, so subtract their mean first."""

import numpy as np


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
