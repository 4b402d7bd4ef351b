"""The up axis in an export, as binary digits that each format puts where other programs skip them.

Three digits give the axis. The others are a check, because a script that rotates a file may keep
its header: the cosine between the axis and a direction that turns with the points.
"""

from dataclasses import replace

import numpy as np

from motiondb.body.coordinates import AXES
from motiondb.body.skeleton import unit_vectors
from motiondb.features.fingerprint import ORIGIN
from motiondb.formats.recording import Recording
from motiondb.motion import Motion

DIGITS = 14
BLANKS = rb"([ \t]{%d})" % DIGITS
"""A pattern for the digits `as_blanks`."""


def is_due(motion: Motion) -> bool:
    """Whether the motion has an up axis that is more than an older release's guess."""
    return bool(motion._source.up or (motion.up and not motion._fit().problem))


def of(motion: Motion) -> str:
    """Empty unless it `is_due`."""
    if not is_due(motion):
        return ""
    axis = AXES.index(motion.up)
    return f"{axis:03b}{_check(motion.positions, axis):011b}"


def as_blanks(mark: str) -> str:
    return mark.replace("0", " ").replace("1", "\t")


def from_blanks(blanks: bytes) -> str:
    return blanks.decode().replace(" ", "0").replace("\t", "1")


def applied(recording: Recording, mark: str) -> Recording:
    """The marked axis is certain while the check holds, and else a hint."""
    if len(mark) != DIGITS or mark.strip("01") or (axis := int(mark[:3], 2)) >= len(AXES):
        return recording
    if abs(_check(recording.positions, axis) - int(mark[3:], 2)) <= 1:
        return replace(recording, up=AXES[axis])
    return replace(recording, up_hint=AXES[axis])


def _check(positions: np.ndarray, axis: int) -> int:
    """From 0 to 2,000. The direction is that of the points' skewness, in some of the frames."""
    points = positions[:: len(positions) // 16 + 1].reshape(-1, 3).astype(float)
    points = points[np.abs(points).sum(axis=1) > ORIGIN]  # so no gaps either
    points -= points.sum(axis=0) / max(len(points), 1)
    direction = np.nan_to_num(unit_vectors(np.vecdot(points, points) @ points))
    return round(1000 * (1 + float(np.append(direction, -direction)[axis])))
