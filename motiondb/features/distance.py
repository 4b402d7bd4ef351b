"""The ranking distance between two descriptors."""

from functools import lru_cache

import numpy as np

from motiondb.body.selection import Selection
from motiondb.features.descriptor import CHANNELS, MIRROR_CHANNELS, MIRROR_SIGNS, STEPS, TURN

_PELVIS = 0
_TURN_RADIUS = 0.5
"""The pelvis's turn counts as the arc of a point this many leg lengths away."""
_MEAN = 0.8
_NET_TRAVEL, _NET_TURN = 0.2, 0.3


def distances(query: np.ndarray, others: np.ndarray, selection: Selection) -> np.ndarray:
    """(n,) float32 from one descriptor to n others, on the selected joints; 0 for a copy.

    The distance is √(warp² + whole²): dynamic time warping of the steps' features, and the
    Euclidean distance of the features of the clips as wholes. It is symmetric. Where the selection
    is the same on both sides, the query's mirror image matches too, at a penalty.
    """
    return distances_each(query[None], others, selection)[0]


def distances_each(queries: np.ndarray, others: np.ndarray, selection: Selection) -> np.ndarray:
    """(q, n) `distances`, from each of q descriptors to its own n of q × n others, in one call."""
    from motiondb.features import warp

    channels, weights = weighting(selection)
    packed, features, table = warp.workspace(channels.shape[1])
    unpacked = np.empty((len(channels), features.shape[1], STEPS + 1), np.float32)
    each = len(others) // len(queries)
    out = np.empty((len(queries), -(-each // warp.LANES), warp.LANES), np.float32)
    own, words = warp.as_words(queries), warp.as_words(others)
    warp.compare(own, words, channels, weights, packed, features, table, unpacked, out)
    return out.reshape(len(queries), -1)[:, :each]


@lru_cache(maxsize=64)
def weighting(selection: Selection) -> tuple[np.ndarray, np.ndarray]:
    """The selection's C channels, (sides, C), and their weights, (sides, 2, C) float32.

    The weights are for the steps and for the mean. A second side reads the mirror image.
    """
    channels = [3 * joint + axis for joint in selection.joints for axis in range(3)]
    if _PELVIS in selection.joints:
        channels.append(TURN)
    weights = np.outer([1, _MEAN], np.full(CHANNELS, 2 / np.sqrt(len(selection.joints))))
    weights[0, TURN] *= _TURN_RADIUS
    weights[1, :3], weights[1, TURN] = _NET_TRAVEL, _NET_TURN

    sides = 2 if selection == selection.mirrored() else 1
    signed = np.array([weights, weights * MIRROR_SIGNS])[:sides, :, channels]
    return np.array([channels, MIRROR_CHANNELS[channels]][:sides]), signed.astype("f4", order="C")
