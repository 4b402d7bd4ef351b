"""The `Motion` value, its metadata and its stored bytes."""

from motiondb.motion.value import Event, Motion

__all__ = ["Event", "Motion"]
