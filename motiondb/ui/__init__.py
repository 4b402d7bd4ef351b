"""The local web app: a grid of playing clips to search, compare, label and export."""

from motiondb.ui.server import Server

__all__ = ["Server"]
