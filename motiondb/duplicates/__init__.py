"""Clips that are the same recording. `report` is the way in, and `sweep` the plan."""
