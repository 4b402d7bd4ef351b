"""What a store keeps of a training, and how that classifies and annotates."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from motiondb import layout
from motiondb.errors import DamagedError
from motiondb.labels.classifier import confidences
from motiondb.labels.detector import Detector
from motiondb.labels.examples import LANDMARKS, Examples, Meter, unchanged
from motiondb.labels.features import of_bodies
from motiondb.labels.folds import numbered
from motiondb.labels.model import Model
from motiondb.labels.results import Classification, Guess, Neighbour, Range, Timeline
from motiondb.motion import Motion
from motiondb.progress import Progress, reporter
from motiondb.store import Reader, Store, Writer, pack, unpack

_RUNNERS_UP, _NEIGHBOURS = 3, 5
_NAMING, _LEAST_SCORE = 0.65, 0.52
"""The classifier's share in a range's score, beside the detector's; and the least that is kept."""
_JOINED_SECONDS, _JOINED_SHARE = 0.2, 0.35
"""Ranges of one label are one if they lie this close: in time, or as a share of the shorter."""


@dataclass(frozen=True)
class Trained:
    model: Model
    detector: Detector

    @classmethod
    def fit(cls, examples: Examples, meter: Meter) -> "Trained":
        clips, found = examples.read(meter)
        step = min(len(clips), LANDMARKS) // 8
        model = Model.fit(examples.options, examples.joints, clips, found, lambda: meter.add(step))
        classes = numbered([each.label for each in clips])[1]
        return cls(model, Detector.fit(found["excerpts"], classes, model.joints))

    @classmethod
    def load(cls, txn: Reader) -> "Trained":
        if (data := txn.get(layout.MODEL, b"model")) is None:
            raise DamagedError("the store's model is missing; run `motiondb train`")
        plain = unpack(data)
        return cls(Model.from_plain(plain["model"]), Detector(**plain["detector"]))

    def save(self, txn: Writer) -> None:
        txn.put(layout.MODEL, b"model", pack(asdict(self)))

    def classify(self, store: Store, query: Motion) -> Classification:
        model = self.model
        found = of_bodies([query.body], model.joints)
        (decision,) = model.predict(found)
        label, confidence, unknown = decision.outcome
        others = np.argsort(-decision.confidences, kind="stable")[not unknown :][:_RUNNERS_UP]
        runners_up = [Guess(model.labels[i], float(decision.confidences[i])) for i in others]

        near, apart = model.nearest(found, 0, np.arange(len(model.examples)))
        examples = []
        with store.read() as txn:
            for i in np.argsort(apart, kind="stable")[:_NEIGHBOURS]:
                record = unchanged(txn, *model.examples[near[i]])
                if record is not None and record.clip.label is not None:
                    examples.append(Neighbour(record.clip.name, record.clip.label, float(apart[i])))
        parts = list(model.selection.parts)
        return Classification(query.name, label, confidence, unknown, runners_up, examples, parts)

    def annotate(self, motion: Motion, progress: Progress | None) -> Timeline:
        """The detector finds the ranges, and the classifier names or rejects each."""
        model, body, ranges = self.model, motion.body, []
        for start, stop, detected in self.detector.detect(body, reporter(progress)):
            cut = replace(body, joints=body.joints[start:stop])
            (decision,) = model.predict(of_bodies([cut], model.joints))
            scores, own = decision.scores.copy(), self.detector.classes
            scores[own] = _NAMING * scores[own] + (1 - _NAMING) * detected
            if scores.max() > _LEAST_SCORE and not decision.outcome.unknown:
                chance = confidences(scores, model.sharpness).max() * decision.confidences.sum()
                label = model.labels[scores.argmax()]
                ranges.append(Range(label, body.start + start, body.start + stop, float(chance)))
        return Timeline(motion, _joined(ranges, _JOINED_SECONDS * body.fps))


def _joined(ranges: list[Range], reach: float) -> list[Range]:
    joined: list[Range] = []
    for each in ranges:
        last = joined[-1] if joined else each
        shorter = min(last.stop - last.start, each.stop - each.start)
        close = each.start - last.stop <= max(reach, _JOINED_SHARE * shorter)
        if joined and close and last.label == each.label:
            share = (each.stop - each.start) / (each.stop - last.start)
            confidence = last.confidence + share * (each.confidence - last.confidence)
            joined[-1] = replace(last, stop=each.stop, confidence=confidence)
        else:
            joined.append(each)
    return joined
