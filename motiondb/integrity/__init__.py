"""Keeping a store sound: check and repair, and erasing what was deleted."""
