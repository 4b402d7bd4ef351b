"""The default classifier: kernel ridge regression on a mix of kernels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from motiondb.body.selection import Selection
from motiondb.features.dtw import distances
from motiondb.labels.classifier import HeldOut, TrainingSet, calibrate
from motiondb.labels.features import Features, mirrors, rows_of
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
"""Each kernel's weight, the weight of mirror images, and the ridge."""

_START: Mix = {
    "moments": 1.0,
    "ranges": 0.3,
    "histograms": 0.05,
    "warping": 0.2,
    "tempo": 0.0,
    "mirror": 0.5,
    "ridge": 0.02,
}
_TRIALS: tuple[Mix, ...] = (
    {"tempo": 0.5},
    {"warping": 0.8},
    {"mirror": 0.0},
    {"ranges": 1.0, "histograms": 0.5},
    {"ridge": 0.3},
)
"""Tried in turn. Each stays only if it is clearly better, since a few subjects mislead easily."""
_GAIN, _LEAST_GAIN = 0.1, 0.02
"""In the held-out loss: as a share of it, and in nats."""
_GIVEN = "moments", "ranges", "tempo", "histograms"
_ANCHORS = 256
_WIDTH = 2.0
"""Of each kernel, in mean squared distances between landmarks."""
_BATCH = 1024


@dataclass(frozen=True)
class Ridge:
    joints: list[int]
    chosen: Mix
    vectors: dict[str, np.ndarray]
    """The landmarks', for each kernel in the mix."""
    widths: dict[str, float]
    anchors: np.ndarray
    """Descriptors. Ranking distances to them, whitened, are a clip's vector for "warping"."""
    reach: float
    whitening: np.ndarray
    weights: np.ndarray
    """(classes, landmarks)."""

    @classmethod
    def fit(cls, data: TrainingSet) -> tuple["Ridge", HeldOut]:
        ridge = cls._unweighted(data)
        own = {name: ridge._kernels(name, each, True) for name, each in ridge._float32[0].items()}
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
            if "mirror" not in trial or mirrors(data.joints):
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

        vectors = {name: data.features[name] for name in _GIVEN}
        vectors["warping"] = dots(near, whitening)
        widths = {k: _WIDTH * spread(v.astype(np.float32)) for k, v in vectors.items()}
        joints = list(data.joints)
        return cls(joints, _START, vectors, widths, anchors, reach, whitening, np.empty(0))

    @cached_property
    def _float32(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        vectors = {name: each.astype(np.float32) for name, each in self.vectors.items()}
        return vectors, {name: squares(each) for name, each in vectors.items()}

    def _kernels(self, name: str, rows: np.ndarray, mirrored: bool) -> list[np.ndarray]:
        """Of `rows` with the landmarks; then, if asked and defined, of their mirror images."""
        ways = [rows]
        if mirrored and name in (maps := mirrors(tuple(self.joints))):
            ways.append(rows[:, maps[name][0]] * maps[name][1])
        vectors, norms = (each[name] for each in self._float32)
        near = gaussian(squared_l2(np.concatenate(ways), vectors, norms), self.widths[name])
        return list(near.reshape(len(ways), len(rows), -1))

    def _kernel(self, features: Features) -> np.ndarray:
        each = {}
        for name in self.vectors:
            if name == "warping":
                apart = _distances(features["descriptors"], self.anchors, tuple(self.joints))
                rows = dots(gaussian(apart, self.reach), self.whitening)
            else:
                rows = features[name].astype(np.float32)
            each[name] = self._kernels(name, rows, self.chosen["mirror"] > 0)
        return _mixed(each, self.chosen)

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


def _boosts(classes: np.ndarray) -> np.ndarray:
    """Each class's target. A class with few examples scores low on new clips, so its is higher."""
    support = 1 / (1 / np.bincount(classes) + 1 / 50)
    return (support.max() / support) ** 0.25


def _distances(rows: np.ndarray, anchors: np.ndarray, joints: tuple[int, ...]) -> np.ndarray:
    selection = Selection(joints)
    return np.array([distances(row, anchors, selection)[0] for row in rows])


def _mixed(each: dict[str, list[np.ndarray]], mix: Mix) -> np.ndarray:
    """A mirror image that counts less than the clip itself leaves left and right apart."""
    terms = [
        (mix[name] * share, kernel)
        for name, ways in each.items()
        for share, kernel in zip((1, mix["mirror"]), ways, strict=False)
    ]
    total = np.zeros_like(terms[0][1])
    for weight, kernel in terms:
        total += weight * kernel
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
