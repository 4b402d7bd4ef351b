"""How a command comes by its store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from motiondb import MotionDB

HELD = "motiondb.held"
"""The key in a click context's `meta` under which the shell keeps its open store."""


@contextmanager
def open_store(path: Path, *, writable: bool = False, create: bool = False) -> Iterator["MotionDB"]:
    """The store at `path`, read-only unless asked otherwise. In the shell, it is the open one."""
    from motiondb import MotionDB

    held = click.get_current_context().meta.get(HELD)
    if held is not None and held[0] == path:
        yield held[1]
        return
    with MotionDB.open(path, readonly=not (writable or create), create=create) as db:
        yield db
