"""Synthetic clips for tests, and ways to alter them."""

import numpy as np

from motiondb import Motion
from motiondb.body.canonical import JOINTS
from motiondb.demo import ACTIONS, perform


def library(*, performers=2, takes=1):
    return [
        perform(action, performer=performer, take=take)
        for action in ACTIONS
        for performer in range(performers)
        for take in range(takes)
    ]


def from_joints(joints, *, fps=30.0, **given):
    """A motion whose points are the canonical joints."""
    return Motion(joints, points=JOINTS, fps=fps, **given)


def without(motion, *joints, name=None):
    """`motion` on the canonical joints, with some of them never seen."""
    positions = motion.body.joints.copy()
    positions[:, [JOINTS.index(joint) for joint in joints]] = np.nan
    return from_joints(positions, fps=motion.fps, name=name or motion.name, label=motion.label)


def legs_only(motion, name=None):
    return without(motion, *JOINTS[1:12], name=name)


def resampled(positions, frames):
    """(frames, points, 3), from the first pose to the last."""
    at = np.linspace(0, len(positions) - 1, frames)
    before = np.minimum(at.astype(int), len(positions) - 2)
    share = (at - before)[:, None, None]
    return (1 - share) * positions[before] + share * positions[before + 1]


def names(hits):
    return [hit.name for hit in hits]
