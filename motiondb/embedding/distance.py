"""The ranking distance, which adds DTW to the embedding's distance, and the score made from it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import LEVELS, PARTS, Body
from motiondb.body.selection import Selection
from motiondb.embedding import model
from motiondb.features import descriptor
from motiondb.features.frame import body_track
from motiondb.numeric.jit import kernel

_DTW, _DTW_SCALE = 0.7, 0.6
"""DTW adds _DTW × tanh(d / _DTW_SCALE). It tells close clips apart, but says little of far ones."""


class Encoded(NamedTuple):
    """A motion as the ranking distance sees it, on some joints."""

    selection: Selection
    views: tuple[str, ...]
    codes: list[np.ndarray]
    """The int8 code of each view."""
    descriptor: np.ndarray
    track: np.ndarray

    @classmethod
    def of(cls, body: Body, selection: Selection) -> "Encoded":
        return cls.of_track(body_track(body), body.fps, selection)

    @classmethod
    def of_track(cls, track: np.ndarray, fps: float, selection: Selection) -> "Encoded":
        views = model.views_of(selection)
        codes, described = model.codes(track, fps, views), descriptor.describe(track, fps)
        return cls(selection, views, codes, described, track)

    def embedding_term(self, squared_l2: np.ndarray) -> np.ndarray:
        """(n,) float32, from the squared L2 between codes, summed over the views."""
        return np.sqrt(squared_l2, dtype=np.float32) * _weights(self.selection)[0]

    def dtw_term(self, descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n,) float32, and (n,) bool: whether it was the mirror image that matched."""
        from motiondb.features import dtw

        distances, mirrored = dtw.distances(self.descriptor, descriptors, self.selection)
        return _limited(distances, _weights(self.selection)[1]), mirrored

    def distance_to(self, other: "Encoded") -> tuple[float, bool]:
        """The ranking distance, and whether it was the mirror image that matched."""
        difference = np.concatenate(self.codes, dtype=np.int32) - np.concatenate(other.codes)
        dtw, mirrored = self.dtw_term(other.descriptor[None])
        distance = self.embedding_term(np.array([difference @ difference])) + dtw
        return float(distance[0]), bool(mirrored[0])


def scores(distances: np.ndarray) -> np.ndarray:
    """About the chance of being the same kind of movement. Only a copy is certain."""
    return _scores(distances, *model.calibration())


@lru_cache(maxsize=64)
def follows_embedding(selection: Selection) -> bool:
    """Whether the views' vectors stand for these joints.

    They do for whole parts, and for a wrist, hand, ankle or foot, which moves with all its limb.
    """
    chosen = selection.mask.reshape(len(PARTS), LEVELS)
    covered = np.append(chosen[0].all(), chosen[1:, 2:].any(axis=1))
    return bool((covered == chosen.any(axis=1)).all())


@lru_cache(maxsize=64)
def _weights(selection: Selection) -> tuple[float, float]:
    """Of the codes' L2 and of DTW, which sees the selected joints alone."""
    embedding, dtw = (
        (1, _DTW * selection.share**0.5) if follows_embedding(selection) else (0.4, 2 * _DTW)
    )
    return embedding / (model.CODE * len(model.views_of(selection)) ** 0.5), dtw


@kernel
def _limited(distances: np.ndarray, weight: float) -> np.ndarray:
    for n in range(len(distances)):
        distances[n] = weight * np.tanh(distances[n] / np.float32(_DTW_SCALE))
    return distances


@kernel
def _scores(distances: np.ndarray, midpoint: float, steepness: float) -> np.ndarray:
    out = np.empty_like(distances)
    for n, distance in enumerate(distances):
        out[n] = (1 - distance / 100) / (1 + (distance / midpoint) ** steepness)
    return out
