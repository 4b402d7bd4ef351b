"""A long take as labelled ranges: the detector finds them, and the classifier names them."""

from dataclasses import replace

import numpy as np

from motiondb.labels.evidence import gather
from motiondb.labels.examples import Meter, Progress
from motiondb.labels.results import Range, Timeline
from motiondb.labels.trained import Trained
from motiondb.motion import Motion

_BATCH = 256
_JOINED_SECONDS = 0.2
"""Ranges of one label that lie this close are one."""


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
        for (start, stop, scores), chances, unknown in zip(batch, *verdicts, strict=True):
            if unknown:
                continue
            chances = chances * np.maximum(scores, 0.02)
            label, confidence = model.labels[chances.argmax()], chances.max() / chances.sum()
            ranges.append(Range(label, body.start + start, body.start + stop, float(confidence)))
    return Timeline(motion, _joined(ranges, _JOINED_SECONDS * body.fps))


def _joined(ranges: list[Range], reach: float) -> list[Range]:
    joined: list[Range] = []
    for each in ranges:
        if joined and (last := joined[-1]).label == each.label and each.start - last.stop <= reach:
            share = (each.stop - each.start) / (each.stop - last.start)
            confidence = last.confidence + share * (each.confidence - last.confidence)
            joined[-1] = replace(last, stop=each.stop, confidence=confidence)
        else:
            joined.append(each)
    return joined
