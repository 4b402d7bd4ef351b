"""The documented home of `gait_cycles`."""

from motiondb.segment.cycles import gait_cycles

__all__ = ["gait_cycles"]
