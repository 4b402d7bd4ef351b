"""kWAS, the weighted angular similarity of Li and Prabhakaran, by which the paper ranks."""

from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import Body
from motiondb.body.selection import Selection
from motiondb.features.frame import body_frame

_KEPT = 6


class Eigenbasis(NamedTuple):
    weights: np.ndarray
    """(k,): the largest eigenvalues of AᵀA over their sum."""
    vectors: np.ndarray
    """(3 × joints, k)."""


def eigenbasis(body: Body, selection: Selection) -> Eigenbasis:
    """Of the matrix A that holds the selected joints in the body frame, a row for each frame."""
    poses = body_frame(body)[0][:, selection.mask]
    matrix = poses.reshape(len(poses), -1).astype(np.float64)
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    values = np.abs(values[-_KEPT:]) + 1e-30
    return Eigenbasis(values / values.sum(), vectors[:, -_KEPT:])


def similarity(a: Eigenbasis, b: Eigenbasis) -> float:
    """½ Σᵢ (σᵢ/Σσ + λᵢ/Σλ) |uᵢ·vᵢ|, from 0 to 1."""
    cosines = np.abs((a.vectors * b.vectors).sum(axis=0))
    return float((a.weights + b.weights) @ cosines / 2)
