"""The `motiondb` command: one module for each group of commands.

A command's module imports numpy and the engine inside its functions, so that help comes at once.
"""

from motiondb.cli.app import main

__all__ = ["main"]
