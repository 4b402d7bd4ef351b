"""Synthetic clips on a BVH rig, for the demo and for tests. No person was recorded for them."""

from motiondb.demo.library import ACTIONS, perform, write_library

__all__ = ["ACTIONS", "perform", "write_library"]
