"""Kernels that several packages need. Nothing here knows about motion."""
