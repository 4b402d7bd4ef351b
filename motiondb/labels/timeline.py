"""A long take as labelled ranges: the detector finds them, and the classifier names them."""

from dataclasses import replace

import numpy as np

from motiondb.labels.calibration import confidences
from motiondb.labels.detector import any_action
from motiondb.labels.evidence import gather
from motiondb.labels.examples import Meter
from motiondb.labels.results import Range, Timeline
from motiondb.labels.trained import Trained
from motiondb.motion import Motion
from motiondb.progress import Progress

_BATCH = 256
_NAMING = 0.65
"""The classifier's share in a range's score; the rest is the detector's."""
_LEAST_WORTH = 0.5
_JOINED_SECONDS, _JOINED_SHARE = 0.2, 0.35
"""Ranges of one label are one if they lie this close: in time, or as a share of the shorter."""


def annotate(trained: Trained, motion: Motion, progress: Progress | None) -> Timeline:
    model, body = trained.model, motion.body
    windows = trained.detector.detect(body, model.joints)
    meter = Meter(progress, len(windows))
    ranges: list[Range] = []
    for first in range(0, len(windows), _BATCH):
        batch = windows[first : first + _BATCH]
        cuts = (replace(body, joints=body.joints[start:stop]) for start, stop, _ in batch)
        verdicts = model.judge(model.counted(gather(cuts, model.joints, model.method)))
        meter.add(len(batch))
        found = np.array([window.scores for window in batch])
        worth = _NAMING * verdicts.scores.max(axis=1) + (1 - _NAMING) * any_action(found)
        chances = confidences(_NAMING * verdicts.scores + (1 - _NAMING) * found, model.sharpness)
        for i in np.flatnonzero((worth > _LEAST_WORTH) & ~verdicts.unknown):
            start, stop = body.start + batch[i].start, body.start + batch[i].stop
            label = model.labels[chances[i].argmax()]
            ranges.append(Range(label, start, stop, float(chances[i].max())))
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
