"""The ranking distance between two descriptors."""

from functools import lru_cache

import numpy as np

from motiondb.body.selection import Selection
from motiondb.features.descriptor import CHANNELS, MIRROR_CHANNELS, MIRROR_SIGNS, TURN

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
    rows, ends = np.arange(len(others)), np.array([0, len(others)])
    return distances_each(query[None], others, rows, ends, selection)


def distances_each(
    queries: np.ndarray, table: np.ndarray, rows: np.ndarray, ends: np.ndarray, selection: Selection
) -> np.ndarray:
    """`distances` from query n to `table[rows[ends[n] : ends[n + 1]]]`, end to end."""
    import motiondb.features.warp as warp

    channels, weights = weighting(selection)
    own, words = warp.as_words(queries), warp.as_words(table)
    out = np.empty(len(rows), np.float32)
    room = warp.workspace(channels.shape[1])
    warp.compare(own, words, rows, ends, channels, weights, *room, out)
    return out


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
