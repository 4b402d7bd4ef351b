"""The `Motion` value, its metadata and its stored bytes."""

from motiondb.motion.checks import Event
from motiondb.motion.value import Motion

__all__ = ["Event", "Motion"]
