"""The default classifier: kernel ridge regression on a sum of Gaussian kernels.

The embedding carries over to other performers and rough cuts. The other kernels keep the detail
that it was trained to ignore, such as style and pace.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate

import numpy as np

from motiondb.body.selection import Selection
from motiondb.embedding.model import SIZES, even_size
from motiondb.features import descriptor
from motiondb.features.angles import bones_of
from motiondb.features.dtw import distances
from motiondb.labels.classifier import HeldOut, TrainingSet, calibrate
from motiondb.labels.features import Features, rows_of, views
from motiondb.labels.folds import balanced
from motiondb.labels.regression import (
    Regression,
    dots,
    gaussian,
    inverse,
    spread,
    squared_l2,
    squares,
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
_INSTANT = 0.2
"""Seconds added to a duration, which is 0 for a pose."""
_BATCH = 1024


@dataclass(frozen=True)
class Ridge:
    joints: list[int]
    chosen: Mix
    vectors: dict[str, np.ndarray]
    """The landmarks', for each kernel in the mix."""
    widths: dict[str, float]
    anchors: np.ndarray
    """Descriptors. DTW distances to them, whitened, are a clip's vector for "warping"."""
    reach: float
    whitening: np.ndarray
    weights: np.ndarray
    """(classes, landmarks)."""

    @classmethod
    def fit(cls, data: TrainingSet) -> tuple["Ridge", HeldOut]:
        ridge = cls._unweighted(data)
        own = ridge._kernels(ridge.vectors)
        wanted = np.diag(_boosts(data.classes))
        targets = wanted[data.classes]

        def attempt(mix: Mix) -> tuple[float, Mix, np.ndarray, np.ndarray]:
            data.tick()
            kernel = _mixed(own, mix)
            kernel[np.diag_indices(len(kernel))] += mix["ridge"]
            weights, scores = held_out_scores(kernel, targets, data.folds)
            scores = scores[data.tested]
            return calibrate(scores, data.classes[data.tested])[1], mix, weights, scores

        best = attempt(_START)
        for trial in _TRIALS:
            other = attempt(best[1] | trial)
            best = other if other[0] < (1 - _GAIN) * best[0] - _LEAST_GAIN else best
        _, mix, weights, scores = best

        ridge = replace(ridge, chosen=mix, weights=weights.T.astype(np.float32, order="C"))
        if len(data.rest_classes):
            ridge = replace(ridge, weights=ridge._on_all(data, _mixed(own, mix), wanted))
        return ridge, HeldOut(data.tested, scores)

    def scores(self, features: Features) -> np.ndarray:
        return dots(self._kernel(features), self.weights)

    @classmethod
    def _unweighted(cls, data: TrainingSet) -> "Ridge":
        # Dynamic time warping gives no valid kernel: ridge regression on it can blow up. Keeping
        # the anchors' positive eigenvalues mends that, and caps the distances that a clip needs.
        places = balanced(data.classes, _ANCHORS)
        anchors = data.features["descriptors"][places]
        apart = _distances(data.features["descriptors"], anchors, data.joints)
        reach = float(apart.mean()) + 1e-6
        near = gaussian(apart, reach)
        values, axes = np.linalg.eigh(near[places])
        whitening = (axes[:, values > 0.05] / np.sqrt(values[values > 0.05])).T.copy()

        vectors = _vectors(data.features, data.joints, dots(near, whitening))
        widths = {k: _WIDTHS.get(k, 1) * spread(v.astype(np.float32)) for k, v in vectors.items()}
        joints = list(data.joints)
        return cls(joints, _START, vectors, widths, anchors, reach, whitening, np.empty(0))

    @cached_property
    def _float32(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        vectors = {name: each.astype(np.float32) for name, each in self.vectors.items()}
        return vectors, {name: squares(each) for name, each in vectors.items()}

    def _kernels(self, rows: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Each kernel of `rows` with the landmarks."""
        vectors, norms = self._float32

        def near(name: str, own: np.ndarray) -> np.ndarray:
            squared = squared_l2(own.astype(np.float32), vectors[name], norms[name])
            return gaussian(squared, self.widths[name])

        kernels = {name: near(name, each) for name, each in rows.items()}
        if mirror := _mirror(tuple(self.joints)):
            kernels["mirror"] = near("embedding", rows["embedding"][:, mirror[0]] * mirror[1])
        return kernels

    def _kernel(self, features: Features) -> np.ndarray:
        joints = tuple(self.joints)
        near = gaussian(_distances(features["descriptors"], self.anchors, joints), self.reach)
        vectors = _vectors(features, joints, dots(near, self.whitening))
        return _mixed(self._kernels(vectors), self.chosen)

    def _on_all(self, data: TrainingSet, own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The landmarks' weights that fit the other examples too."""
        regression = Regression(own, self.chosen["ridge"])
        regression.add(own, wanted[data.classes])
        for start in range(0, len(data.rest_classes), _BATCH):
            data.tick()
            batch = slice(start, start + _BATCH)
            regression.add(
                self._kernel(rows_of(data.rest, batch)), wanted[data.rest_classes[batch]]
            )
        return regression.solve()


def _vectors(
    features: Features, joints: tuple[int, ...], warping: np.ndarray
) -> dict[str, np.ndarray]:
    """What each kernel compares."""
    codes = features["codes"].astype(np.float16)
    if (names := views(joints))[0] == "body":  # It counts as much as all the parts together.
        codes[:, : SIZES["body"]] *= (len(names) - 1) ** 0.5
    described = features["descriptors"].view(descriptor.LAYOUT)[:, 0]
    channels = described["channels"][:, (3 * bones_of(joints)[:, None] + np.arange(3)).ravel()]
    posture = channels["mean"] / descriptor.MEAN_CODE, channels["spread"] / descriptor.SPREAD_CODE
    return {
        "embedding": codes,
        "warping": warping,
        "histograms": features["histograms"],
        "duration": np.log(described["seconds"][:, None] + np.float32(_INSTANT)),
        "posture": np.hstack(posture, dtype=np.float16),
    }


@cache
def _mirror(joints: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray] | None:
    """`codes[:, order] * signs` are the mirror image's. None where the joints differ by side."""
    if Selection(joints) != Selection(joints).mirrored():
        return None
    names = views(joints)
    starts = dict(zip(names, accumulate((SIZES[x] for x in names), initial=0), strict=False))
    order, signs = [], []
    for view in names:
        side, _, limb = view.partition("_")
        image = {"left": f"right_{limb}", "right": f"left_{limb}"}.get(side, view)
        order.append(starts[image] + np.arange(SIZES[view]))
        signs.append(np.where(np.arange(SIZES[view]) < even_size(view), 1, -1))
    return np.concatenate(order), np.concatenate(signs, dtype=np.int8)


def _boosts(classes: np.ndarray) -> np.ndarray:
    """Each class's target. A class with few examples scores low on new clips, so its is higher."""
    support = 1 / (1 / np.bincount(classes) + 1 / 50)
    return (support.max() / support) ** 0.25


def _distances(rows: np.ndarray, anchors: np.ndarray, joints: tuple[int, ...]) -> np.ndarray:
    selection = Selection(joints)
    return np.array([distances(row, anchors, selection)[0] for row in rows])


def _mixed(kernels: dict[str, np.ndarray], mix: Mix) -> np.ndarray:
    total = np.zeros_like(kernels["embedding"])
    for name, kernel in kernels.items():
        total += mix[name] * kernel
    return total


def held_out_scores(
    kernel: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights α = G × targets with G = kernel⁻¹, and each row's scores without its fold.

    Those are targets − G[fold, fold]⁻¹ α[fold], so one inverse serves all the folds.
    """
    inverted = inverse(kernel)
    weights = inverted @ targets
    scores = targets.copy()
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        scores[rows] -= np.linalg.solve(inverted[np.ix_(rows, rows)], weights[rows])
    return weights, scores
