"""`compare`: where two motions differ."""
