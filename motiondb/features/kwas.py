"""kWAS, the weighted angular similarity of Li and Prabhakaran, by which the paper ranks."""

from typing import NamedTuple

import numpy as np

from motiondb.body.selection import Selection
from motiondb.numeric.pca import principal_axes

_KEPT = 6


class Eigenbasis(NamedTuple):
    weights: np.ndarray
    """(k,): the largest eigenvalues of AᵀA over their sum."""
    vectors: np.ndarray
    """(3 × joints, k)."""


def eigenbasis(poses: np.ndarray, selection: Selection) -> Eigenbasis:
    """Of the matrix A that holds the selected joints in the body frame, a row for each frame."""
    values, vectors = principal_axes(poses[:, selection.mask].reshape(len(poses), -1).astype(float))
    values = np.abs(values[:_KEPT]) + 1e-30
    return Eigenbasis(values / values.sum(), vectors[:, :_KEPT])


def similarity(a: Eigenbasis, b: Eigenbasis) -> float:
    """½ Σᵢ (σᵢ/Σσ + λᵢ/Σλ) |uᵢ·vᵢ|, from 0 to 1."""
    cosines = np.abs((a.vectors * b.vectors).sum(axis=0))
    return float((a.weights + b.weights) @ cosines / 2)
