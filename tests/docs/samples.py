"""Synthetic files and stores under the names that the manual uses."""

import numpy as np

from motiondb import MotionDB
from motiondb.demo import perform
from motiondb.formats import write
from tests.clips import from_joints

CLASSES = ("walk", "squat", "kick_left", "kick_right")


def clips(performers=3):
    return [perform(action, performer=n) for action in CLASSES for n in range(performers)]


def save(motion, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    write(motion, path)


def session(*, fps=30.0):
    """A take of about a quarter of a minute."""
    actions = (perform(action, performer=7, fps=fps) for action in CLASSES * 2)
    return from_joints(np.concatenate([each.body.joints for each in actions]), fps=fps)


def store(path, motions):
    """Open, for the page to use."""
    db = MotionDB.open(path)
    assert not db.insert_many(motions).failed
    return db
