"""`MotionDB`: the front that owns the transactions."""

from motiondb.database.front import MotionDB

__all__ = ["MotionDB"]
