"""Sketches: a few bytes a clip whose Euclidean distance follows the ranking distance."""

import numpy as np

from motiondb.body.canonical import PARTS
from motiondb.body.selection import part_bits, select
from motiondb.features.distance import frame_features

SIZE = 64
VIEWS = (*PARTS, "body")


def fit(descriptors: np.ndarray, parts: np.ndarray) -> dict[str, np.ndarray]:
    """A projection for each view, from a sample of descriptors and their parts' bit masks."""
    projection = {}
    for view in VIEWS:
        pooled = _pooled(descriptors[(parts & part_bits(select(view).parts)) > 0][:256], view)
        prior = np.random.default_rng(0).normal(0, 0.01, (SIZE, pooled.shape[1]))
        sample = np.vstack([pooled, prior])
        values, vectors = np.linalg.eigh(sample @ sample.T)
        axes = sample.T @ vectors[:, -SIZE:] / np.sqrt(values[-SIZE:])
        projection[view] = np.ascontiguousarray(15 * axes, np.float32)
    return projection


def sketch(projection: dict[str, np.ndarray], descriptors: np.ndarray, view: str) -> np.ndarray:
    """(n, SIZE) int8."""
    return np.rint(_pooled(descriptors, view) @ projection[view]).clip(-127, 127).astype(np.int8)


def _pooled(descriptors: np.ndarray, view: str) -> np.ndarray:
    features = frame_features(descriptors, select(view))
    width = features.shape[2]
    return features.reshape(-1, 6, 4, width).mean(2).reshape(-1, 6 * width)
