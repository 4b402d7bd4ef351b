"""A fitted model: from a clip's features to a class, a confidence, or "unknown"."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from motiondb.body.selection import Selection
from motiondb.embedding.distance import Encoded
from motiondb.embedding.model import SIZES, views_of
from motiondb.labels import folds
from motiondb.labels.classifier import Classifier, HeldOut, TrainingSet, calibrate, confidences
from motiondb.labels.dynemes import Codebook
from motiondb.labels.features import Features, rows_of
from motiondb.labels.options import Options
from motiondb.labels.ridge import Ridge
from motiondb.labels.sparse import Sparse
from motiondb.labels.svm import Svm
from motiondb.numeric import l2

LANDMARKS = 2048
"""The most examples that a model keeps, and so the most classes."""

_CLASSIFIERS: dict[str, Any] = {"auto": Ridge, "svm": Svm, "src": Sparse}
_FOLDS = 8
_SHORTLIST = 32
_BATCH = 512
_OFFSET, _SCORE_WEIGHT, _DISTANCE_WEIGHT = -2.0, 5.3, 4.8
"""Of the logistic model in `Model.predict`."""
_UNKNOWN = 0.15
"""A clip is unknown if its chance of being of a known class is below this."""
_USUAL_WITHIN, _USUAL_BETWEEN, _LEAST_DISTANCE = 1.2, 1.5, 0.3
"""Ranking distances: two that stand in where no performer can be held out, and a floor."""
_MEASURED = 256


class Decisions(NamedTuple):
    scores: np.ndarray
    confidences: np.ndarray
    """Both (clips, classes). What a clip's confidences lack of 1 goes to classes never seen."""

    @property
    def unknown(self) -> np.ndarray:
        return self.confidences.sum(axis=1) < _UNKNOWN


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
    codes: np.ndarray
    descriptors: np.ndarray
    """These three are the landmarks'."""
    grouped: bool
    """Whether cross-validation held out whole subjects."""
    sharpness: float = 1.0
    radius: float = 1.0
    """The ranking distance that is ordinary among these examples."""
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
        landmarks = kept, data.classes, own["codes"], own["descriptors"]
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
        """A confidence is P(class | some known class) × P(some known class).

        The first is a softmax of the scores. The second is logistic in the best score and in
        log(d / radius), where d is the ranking distance to the best class's nearest example.
        """
        scores = self.classifier.scores(features)
        nearest = [
            self.nearest(features, clip, np.flatnonzero(self.classes == best))[1].min()
            for clip, best in enumerate(scores.argmax(axis=1))
        ]
        odds = np.exp(_OFFSET + _SCORE_WEIGHT * scores.max(axis=1).clip(0, 1))
        known = odds / (odds + (np.array(nearest) / self.radius) ** _DISTANCE_WEIGHT)
        return Decisions(scores, confidences(scores, self.sharpness) * known[:, None])

    def nearest(
        self, features: Features, clip: int, among: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Some of the landmarks `among` that are near a clip, and their ranking distances."""
        views = views_of(self.selection)
        code = features["codes"][clip, : self._searched.shape[1]]
        query = Encoded(self.selection, views, [code], features["descriptors"][clip], np.empty(0))
        squared = np.zeros(len(among), np.int32)
        l2.add_to_rows(code, self._searched, among, squared)
        near = np.argsort(squared, kind="stable")[:_SHORTLIST]
        warped = query.dtw_term(self.descriptors[among[near]])[0]
        return among[near], query.embedding_term(squared[near]) + warped

    @cached_property
    def _searched(self) -> np.ndarray:
        """The landmarks' codes that the ranking distance uses."""
        return self.codes[:, : sum(SIZES[view] for view in views_of(self.selection))].copy()

    def _calibrated(self, held: HeldOut, fold_of: np.ndarray) -> "Model":
        """The radius is the geometric mean of the distances within classes and between them.

        So the finer the classes, the less a recording may differ from all the examples.
        """
        classes = self.classes[held.landmarks]
        right = held.scores.argmax(axis=1) == classes
        within = self._median_distance(fold_of, same_class=True) or _USUAL_WITHIN
        between = self._median_distance(fold_of, same_class=False) or _USUAL_BETWEEN
        if not self.grouped:  # One performer's takes are far more alike than two performers'.
            within = max(within, min(between, _USUAL_WITHIN))
        return replace(
            self,
            sharpness=calibrate(held.scores, classes)[0],
            radius=(within * between) ** 0.5,
            accuracy=float(right.mean()) if len(right) else None,
        )

    def _median_distance(self, fold_of: np.ndarray, *, same_class: bool) -> float | None:
        """From an example to the nearest outside its fold, of its own class or of another."""
        own, nearest = {"codes": self.codes, "descriptors": self.descriptors}, []
        for i in folds.balanced(self.classes, _MEASURED).tolist():
            among = ((self.classes == self.classes[i]) == same_class) & (fold_of != fold_of[i])
            if among.any():
                nearest.append(self.nearest(own, i, np.flatnonzero(among))[1].min())
        return max(float(np.median(nearest)), _LEAST_DISTANCE) if nearest else None


def _counted(features: Features, codebook: Codebook) -> Features:
    features = features.copy()
    postures = features.pop("postures")
    batches = (postures[start : start + _BATCH] for start in range(0, len(postures), _BATCH))
    features["histograms"] = np.concatenate([codebook.histograms(each) for each in batches])
    return features
