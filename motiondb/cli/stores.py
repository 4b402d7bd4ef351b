"""How a command comes by its store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from motiondb.cli.output import note, progress

if TYPE_CHECKING:
    from motiondb import MotionDB

HELD = "motiondb.held"
"""The key in a click context's `meta` under which the shell keeps its path and its open store."""


@contextmanager
def open_store(path: Path, *, writable: bool = False, create: bool = False) -> Iterator["MotionDB"]:
    """The store at `path`, read-only unless asked otherwise. In the shell, it is the open one."""
    from motiondb import MotionDB

    held = click.get_current_context().meta.get(HELD)
    if held is not None and held[0] == path:
        yield held[1]
        return
    with MotionDB.open(path, readonly=not (writable or create), create=create) as db:
        if db.outdated:
            _renew(db.path)
        yield db


def exists(path: Path) -> bool:
    """False where a store may be created; an error where something else is in the way."""
    from motiondb.store.failures import explained
    from motiondb.store.folder import holds_store

    with explained(path):
        return holds_store(path)


def _renew(path: Path) -> None:
    """Make the index anew, if the store can be written."""
    from motiondb import MotionDB
    from motiondb.store.folder import DATA, can_write

    if can_write(path, DATA):
        note("The index is from another release of motiondb; renewing it, once.")
        with progress("Renewing"):
            MotionDB.open(path, create=False).close()
