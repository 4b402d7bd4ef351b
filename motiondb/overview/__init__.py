"""`overview`: a store's groups of like clips, and the odd ones out."""
