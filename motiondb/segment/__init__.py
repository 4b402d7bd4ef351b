"""Cutting a recording into gait cycles or repetitions."""

from typing import Literal

from motiondb.errors import MotionError
from motiondb.motion import Motion
from motiondb.segment.cycles import gait_cycles
from motiondb.segment.events import gait_events
from motiondb.segment.pieces import own_keys, stated, trial_of
from motiondb.segment.repeats import repetitions

__all__ = [
    "Cut",
    "cut",
    "gait_cycles",
    "gait_events",
    "own_keys",
    "repetitions",
    "stated",
    "trial_of",
]

Cut = Literal["cycles", "repetitions"]


def cut(motion: Motion, kind: Cut) -> list[Motion]:
    """The motion's cycles or repetitions. Raises MotionError if it has none."""
    if pieces := gait_cycles(motion) if kind == "cycles" else repetitions(motion):
        return pieces
    raise MotionError(
        "no repetition is seen in it: the body keeps still, or no movement recurs; choose the "
        "frames of one exercise, or add the trial whole"
    )
