"""A fitted model: from a clip's features to a class, a confidence, or "unknown"."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from motiondb.body.selection import Selection
from motiondb.features.dtw import distances
from motiondb.labels import folds
from motiondb.labels.classifier import Classifier, HeldOut, TrainingSet, calibrate, confidences
from motiondb.labels.dynemes import Codebook
from motiondb.labels.features import Features, rows_of
from motiondb.labels.options import Options
from motiondb.labels.regression import (
    squared_l2,
    squares,
)
from motiondb.labels.ridge import Ridge
from motiondb.labels.sparse import Sparse
from motiondb.labels.svm import Svm
from motiondb.numeric.topk import smallest

LANDMARKS = 2048
"""The most examples that a model keeps, and so the most classes."""

_CLASSIFIERS: dict[str, Any] = {"auto": Ridge, "svm": Svm, "src": Sparse}
_FOLDS = 8
_SHORTLIST = 32
_BATCH = 512
_LEAST_LIMIT, _LEAST_BLIND_LIMIT = 1.45, 1.8
"""Floors under the novelty limit, with and without subjects to hold out."""
_USUAL_SHARE, _MARGIN = 0.98, 1.15
_DOUBT = 12


class Decisions(NamedTuple):
    scores: np.ndarray
    confidences: np.ndarray
    """Both (clips, classes)."""
    unknown: np.ndarray
    """(clips,) bool."""


@dataclass(frozen=True)
class Model:
    method: str
    joints: tuple[int, ...]
    labels: list[str]
    codebook: Codebook
    classifier: Classifier
    landmarks: np.ndarray
    """Their places among the examples that the model was fitted on."""
    classes: np.ndarray
    histograms: np.ndarray
    descriptors: np.ndarray
    """These three are the landmarks'."""
    grouped: bool
    """Whether cross-validation held out whole subjects."""
    sharpness: float = 1.0
    limit: float = np.inf
    """A clip whose novelty exceeds this is unknown."""
    accuracy: float | None = None
    """In the cross-validation that also chose the settings, so a little flattering."""

    @classmethod
    def fit(
        cls,
        options: Options,
        joints: tuple[int, ...],
        features: Features,
        labels: Sequence[str],
        subjects: Sequence[str],
        *,
        codebook: Codebook | None = None,
        tick: Callable[[], object] = lambda: None,
    ) -> tuple["Model", np.ndarray]:
        """The model, and every example's histogram."""
        names, classes = folds.numbered(labels)
        kept = folds.balanced(classes, LANDMARKS)
        rest = np.setdiff1d(np.arange(len(classes)), kept)
        codebook = codebook or Codebook.fit(features["postures"][kept], options.dynemes)
        features = _counted(features, codebook)
        fold_of, grouped = folds.assign(classes[kept], [subjects[i] for i in kept], _FOLDS)
        data = TrainingSet(
            joints=joints,
            count=len(names),
            features=(own := rows_of(features, kept)),
            classes=classes[kept],
            folds=fold_of,
            tested=np.flatnonzero(folds.testable(classes[kept], fold_of)),
            rest=rows_of(features, rest),
            rest_classes=classes[rest],
            tick=tick,
        )
        classifier, held = _CLASSIFIERS[options.method].fit(data)
        landmarks = kept, data.classes, own["histograms"], own["descriptors"]
        model = cls(options.method, joints, names, codebook, classifier, *landmarks, grouped)
        return model._calibrated(held, fold_of), features["histograms"]

    def to_plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Model":
        parts = {
            "joints": tuple(plain["joints"]),
            "codebook": Codebook(**plain["codebook"]),
            "classifier": _CLASSIFIERS[plain["method"]](**plain["classifier"]),
        }
        return cls(**plain | parts)

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.joints)

    def counted(self, features: Features) -> Features:
        """`features` with its postures turned into histograms, as the next two methods need it."""
        return _counted(features, self.codebook)

    def predict(self, features: Features) -> Decisions:
        scores = self.classifier.scores(features)
        novelty = self._novelty(features, scores, np.ones((len(scores), 1), bool))
        unknown = novelty > self.limit
        # Calibration never sees a motion of no class, so confidence is lowered near the limit.
        familiar = 1 / (1 + np.where(unknown, 0, novelty / self.limit) ** _DOUBT)
        return Decisions(scores, confidences(scores, self.sharpness) * familiar[:, None], unknown)

    def nearest(
        self, features: Features, clip: int, among: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Some of the landmarks `among` that are near a clip, and their ranking distances."""
        if len(among) > _SHORTLIST:
            own = features["histograms"][[clip]].astype(np.float32)
            among = among[smallest(squared_l2(own, *self._searched)[0, among], None, _SHORTLIST)]
        descriptor = features["descriptors"][clip]
        return among, distances(descriptor, self.descriptors[among], self.selection)[0]

    @cached_property
    def _searched(self) -> tuple[np.ndarray, np.ndarray]:
        vectors = self.histograms.astype(np.float32)
        return vectors, squares(vectors)

    def _novelty(self, features: Features, scores: np.ndarray, usable: np.ndarray) -> Any:
        """The ranking distance to the best class's nearest example, over the root of its score."""
        nearest = np.full(len(scores), np.inf)
        for clip, best in enumerate(scores.argmax(axis=1)):
            if len(among := np.flatnonzero((self.classes == best) & usable[clip])):
                nearest[clip] = self.nearest(features, clip, among)[1].min()
        return nearest / np.sqrt(scores.max(axis=1).clip(0.05, 1))

    def _calibrated(self, held: HeldOut, fold_of: np.ndarray) -> "Model":
        classes = self.classes[held.landmarks]
        right = held.scores.argmax(axis=1) == classes
        limit = _LEAST_LIMIT if self.grouped else _LEAST_BLIND_LIMIT
        if right.any():
            rows = held.landmarks[right]
            own = {"histograms": self.histograms[rows], "descriptors": self.descriptors[rows]}
            usual = self._novelty(own, held.scores[right], fold_of[rows, None] != fold_of)
            limit = max(limit, _MARGIN * float(np.quantile(usual, _USUAL_SHARE)))
        sharpness = calibrate(held.scores, classes)[0]
        accuracy = float(right.mean()) if len(right) else None
        return replace(self, sharpness=sharpness, limit=limit, accuracy=accuracy)


def _counted(features: Features, codebook: Codebook) -> Features:
    features = features.copy()
    postures = features.pop("postures")
    batches = (postures[start : start + _BATCH] for start in range(0, len(postures), _BATCH))
    features["histograms"] = np.concatenate([codebook.histograms(each) for each in batches])
    return features
