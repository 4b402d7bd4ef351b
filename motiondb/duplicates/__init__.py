"""Clips that are the same recording. `report` is the entry point; `pipeline` has the steps."""
