"""Inputs that several test modules build on."""

import numpy as np
import pytest

from motiondb import read
from motiondb.demo import perform
from motiondb.errors import FormatError

MARKERS = ("LASI", "RASI", "LPSI", "RPSI", "LKNE", "LANK", "LTOE", "RKNE", "RANK", "RTOE")
_JOINTS = (
    *("LeftUpLeg", "RightUpLeg", "Spine", "Spine"),
    *(side + joint for side in ("Left", "Right") for joint in ("Leg", "Foot", "Toe")),
)


def walking_markers(frames=60, *, performer=0):
    """(frames, MARKERS, 3) in whole tenths of a millimetre, Y up."""
    motion = perform("walk", performer=performer, fps=100)
    joints = motion.positions[:frames].astype(np.float64) * 10
    positions = joints[:, [motion.points.index(joint) for joint in _JOINTS]]
    across = (positions[:, 0] - positions[:, 1]) / 2
    positions[:, 2] += across
    positions[:, 3] -= across
    return positions.round(1)


def refusal(path, *, kind=FormatError, **options):
    """The message with which `path` is refused: one line that names the file first."""
    with pytest.raises(kind) as caught:
        read(path, **options)
    assert type(caught.value) is kind
    message = str(caught.value)
    assert message.startswith(f"{path}: ")
    assert "\n" not in message
    return message.removeprefix(f"{path}: ")


def place(motion, point, frame=0):
    return motion.positions[frame, motion.points.index(point)]
