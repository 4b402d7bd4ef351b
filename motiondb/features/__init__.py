"""What the index and the ranking know of a motion: pure functions over arrays."""
