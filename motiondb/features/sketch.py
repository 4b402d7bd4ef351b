"""Sketches: a few bytes a clip whose Euclidean distance follows the ranking distance."""

import numpy as np

from motiondb.body.canonical import PARTS
from motiondb.body.selection import Selection, have, select
from motiondb.features.distance import weighting
from motiondb.numeric.jit import kernel

SIZE = 64
VIEWS = (*PARTS, "body")

_GAINS = (0.75 / (1 + (np.arange(6) / 4) ** 2)).astype(np.float32)
"""Of the cosine terms over time. Warping forgives much of a difference in the higher ones."""
_CODE = 200
"""Sketch units in one unit of distance; the same in every view, so that views add up."""
_PRIOR = 0.1
"""Variance of the made-up clips that supply the axes which a small sample leaves open."""
_BATCH = 256


def views_of(selection: Selection) -> tuple[str, ...]:
    """The sketches that stand for these joints."""
    return ("body",) if selection.parts == PARTS else selection.parts


def fit(descriptors: np.ndarray, parts: np.ndarray) -> dict[str, np.ndarray]:
    """A projection for each view, from a sample of descriptors and their parts' bit masks.

    Each is (features + 1, SIZE) float32: the principal axes, then an offset. The axes are turned
    at random among themselves, which keeps distances and gives every byte an equal range.
    """
    random = np.random.default_rng(0)
    rotation = np.linalg.qr(random.normal(size=(SIZE, SIZE)))[0]
    projection = {}
    for view in VIEWS:
        # No query on the view meets any other clip.
        sample = _pooled(descriptors[have(parts, select(view).parts)], view)
        centre = sample.sum(axis=0) / (len(sample) + 1)
        prior = random.normal(size=(SIZE, sample.shape[1])).astype(np.float32)
        sample = np.vstack([sample - centre, prior * (_PRIOR / prior.size) ** 0.5])
        axes = np.linalg.eigh(sample.T @ sample)[1][:, -SIZE:] @ rotation * _CODE
        projection[view] = np.vstack([axes, -centre @ axes]).astype(np.float32)
    return projection


def sketch(projection: dict[str, np.ndarray], descriptors: np.ndarray, view: str) -> np.ndarray:
    """(n, SIZE) int8. Nearness is squared Euclidean distance."""
    out = np.empty((len(descriptors), SIZE), np.int8)
    for start in range(0, len(out), _BATCH):
        batch = slice(start, start + _BATCH)
        _project(_pooled(descriptors[batch], view), projection[view], out[batch])
    return out


def _pooled(descriptors: np.ndarray, view: str) -> np.ndarray:
    import motiondb.features.warp as warp

    channels, weights = weighting(select(view))
    lanes, packed, features, table, _ = warp.workspace(channels.shape[1])
    width = features.shape[1]
    out = np.empty((len(descriptors), width + (width - warp.SCALARS) * len(_GAINS)), np.float32)
    words = warp.as_words(descriptors)
    warp.pool(words, channels[0], weights[0], _GAINS, lanes, packed, features, table, out)
    return out


@kernel
def _project(pooled: np.ndarray, axes: np.ndarray, out: np.ndarray) -> None:
    total = np.empty(SIZE, np.float32)
    for n in range(len(pooled)):
        for i in range(SIZE):
            total[i] = axes[-1, i]
        for k in range(pooled.shape[1]):
            for i in range(SIZE):
                total[i] += pooled[n, k] * axes[k, i]
        for i in range(SIZE):
            out[n, i] = np.rint(-127 if total[i] < -127 else total[i] if total[i] < 127 else 127)
