"""`check`, and the repair."""
