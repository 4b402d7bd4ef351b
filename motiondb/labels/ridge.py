"""The default classifier: kernel ridge regression on a sum of Gaussian kernels.

The embedding carries over to other performers and rough cuts. The other kernels keep the detail
that it was trained to ignore, such as style and pace.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from motiondb.body.selection import Selection
from motiondb.embedding.model import SIZES, by_view, mirrored
from motiondb.features import descriptor
from motiondb.features.dtw import INSTANT, distances
from motiondb.features.frame import channels_of
from motiondb.labels.classifier import TrainingSet, calibrate
from motiondb.labels.dynemes import bones_of
from motiondb.labels.features import Features, rows_of, views
from motiondb.labels.folds import balanced
from motiondb.labels.regression import (
    gaussian,
    held_out_scores,
    nystrom_weights,
    spread,
    squared_l2,
)

Mix = dict[str, float]
"""Each kernel's weight, and the ridge. "mirror" is the embedding of the mirror image."""

_START: Mix = {
    "embedding": 1.0,
    "mirror": 0.5,
    "warping": 1.0,
    "histograms": 0.15,
    "duration": 0.2,
    "posture": 0.0,
    "ridge": 0.02,
}
_TRIALS: tuple[Mix, ...] = (
    {"duration": 1.5},
    {"histograms": 1.0, "posture": 3.0},
    {"mirror": 0.0},
    {"ridge": 0.3},
)
"""Tried in turn. Each stays only if it is clearly better, since a few subjects mislead easily."""
_GAIN, _LEAST_GAIN = 0.15, 0.03
"""In the held-out loss: as a share of it, and in nats."""
_ANCHORS = 128
_WIDTHS = {"duration": 2.0}
"""Of the kernels, in mean squared distances between landmarks. The others' are 1."""
_BATCH = 1024


@dataclass(frozen=True)
class Ridge:
    joints: Sequence[int]
    chosen: Mix
    vectors: Features
    """The landmarks', for each kernel."""
    widths: dict[str, float]
    anchors: np.ndarray
    """Descriptors. DTW distances to them, whitened, are a clip's vector for "warping"."""
    reach: float
    whitening: np.ndarray
    weights: np.ndarray
    """(classes, landmarks)."""

    @classmethod
    def fit(cls, data: TrainingSet) -> tuple["Ridge", np.ndarray, np.ndarray]:
        ridge = cls._unweighted(data)
        own, tested = ridge._kernels(ridge.vectors), data.tested
        # A class with few examples scores low on new clips, so its target is higher.
        support = 1 / (1 / np.bincount(data.classes) + 1 / 50)
        targets = np.diag((support.max() / support) ** 0.25)

        def attempt(mix: Mix) -> tuple[float, Mix, np.ndarray, np.ndarray]:
            data.tick()
            gram = _mixed(own, mix)
            gram[np.diag_indices(len(gram))] += mix["ridge"]
            weights, scores = held_out_scores(gram, targets[data.classes], data.folds)
            return calibrate(scores[tested], data.classes[tested])[1], mix, weights, scores[tested]

        best = attempt(_START)
        for trial in _TRIALS:
            other = attempt(best[1] | trial)
            best = other if other[0] < (1 - _GAIN) * best[0] - _LEAST_GAIN else best
        _, mix, weights, scores = best
        used = {name: each for name, each in ridge.vectors.items() if mix[name]}
        ridge = replace(ridge, chosen=mix, vectors=used)

        def batches(gram: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            yield gram, targets[data.classes]
            for start in range(0, len(data.rest_classes), _BATCH):
                data.tick()
                batch = slice(start, start + _BATCH)
                yield ridge._kernel(rows_of(data.rest, batch)), targets[data.rest_classes[batch]]

        if len(data.rest_classes):
            weights = nystrom_weights(gram := _mixed(own, mix), batches(gram), mix["ridge"])
        return replace(ridge, weights=weights), tested, scores

    def scores(self, features: Features) -> np.ndarray:
        return np.vecdot(self._kernel(features)[:, None], self.weights)  # on one thread

    @classmethod
    def _unweighted(cls, data: TrainingSet) -> "Ridge":
        # Dynamic time warping gives no valid kernel: ridge regression on it can blow up. Keeping
        # the anchors' positive eigenvalues mends that, and caps the distances that a clip needs.
        places = balanced(data.classes, _ANCHORS)
        anchors = data.features["descriptors"][places]
        apart = _distances(data.features, anchors, data.joints)
        reach = float(apart.mean()) + 1e-6
        near = gaussian(apart, reach)
        values, axes = np.linalg.eigh(near[places])
        whitening = (axes[:, values > 0.05] / np.sqrt(values[values > 0.05])).T.copy()
        vectors = _vectors(data.features, data.joints, np.vecdot(near[:, None], whitening))
        widths = {name: _WIDTHS.get(name, 1) * spread(each) for name, each in vectors.items()}
        return cls(data.joints, _START, vectors, widths, anchors, reach, whitening, np.empty(0))

    def _kernel(self, features: Features) -> np.ndarray:
        joints = tuple(self.joints)
        near = gaussian(_distances(features, self.anchors, joints), self.reach)
        vectors = _vectors(features, joints, np.vecdot(near[:, None], self.whitening))
        return _mixed(self._kernels(vectors), self.chosen)

    def _kernels(self, rows: Features) -> Features:
        """Each kernel of `rows` with the landmarks."""

        def near(name: str, own: np.ndarray) -> np.ndarray:
            return gaussian(squared_l2(own, self.vectors[name]), self.widths[name])

        kernels = {name: near(name, rows[name]) for name in self.vectors}
        if mirror := _mirror(tuple(self.joints)):
            kernels["mirror"] = near("embedding", rows["embedding"][:, mirror[0]] * mirror[1])
        return kernels


def _vectors(features: Features, joints: tuple[int, ...], warping: np.ndarray) -> Features:
    """What each kernel compares, in float32."""
    codes = features["codes"].astype(np.float32)
    if (names := views(joints))[0] == "body":  # It counts as much as all the parts together.
        codes[:, : SIZES["body"]] *= (len(names) - 1) ** 0.5
    described = features["descriptors"].view(descriptor.LAYOUT)[:, 0]
    channels = described["channels"][:, channels_of(bones_of(joints))]
    posture = channels["mean"] / descriptor.MEAN_CODE, channels["spread"] / descriptor.SPREAD_CODE
    return {
        "embedding": codes,
        "warping": warping,
        "histograms": features["histograms"].astype(np.float32),
        "duration": np.log(described["seconds"][:, None] + np.float32(INSTANT)),
        "posture": np.hstack(posture, dtype=np.float32),
    }


@cache
def _mirror(joints: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray] | None:
    """`codes[:, order] * signs` are the mirror image's. None where the joints differ by side."""
    if Selection(joints) != Selection(joints).mirrored():
        return None
    names = views(joints)
    places = by_view(1 + np.arange(sum(SIZES[view] for view in names))[None], names)
    (signed,) = np.hstack([mirrored(dict(zip(names, places, strict=True)), view) for view in names])
    return np.abs(signed) - 1, np.sign(signed).astype(np.float32)


def _distances(features: Features, anchors: np.ndarray, joints: tuple[int, ...]) -> np.ndarray:
    selection = Selection(joints)
    return np.array([distances(row, anchors, selection)[0] for row in features["descriptors"]])


def _mixed(kernels: Features, mix: Mix) -> np.ndarray:
    total = np.zeros_like(kernels["embedding"])
    for name, kernel in kernels.items():
        total += mix[name] * kernel
    return total
