"""Opening the store for a command."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import click

from motiondb.cli.output import note, progress
from motiondb.progress import Progress

if TYPE_CHECKING:
    from motiondb import MotionDB

SHELL_STORE = "motiondb.shell_store"
"""The key in a click context's `meta` under which the shell keeps its path and its open store."""


@contextmanager
def open_store(path: Path, *, writable: bool = False, create: bool = False) -> Iterator["MotionDB"]:
    """The store at `path`, read-only unless asked otherwise. In the shell, it is the open one."""
    from motiondb.store.folder import DATA, can_write

    shells = click.get_current_context().meta.get(SHELL_STORE)
    if shells is not None and shells[0] == path:
        yield shells[1]
        return
    with _open(path, readonly=not (writable or create), create=create) as db:
        if db.outdated and can_write(db.path, DATA):
            _open(path, readonly=False, create=False).close()
        yield db


def exists(path: Path) -> bool:
    """False where a store may be created; an error where something else is in the way."""
    from motiondb.store.errors import explained
    from motiondb.store.folder import holds_store

    with explained(path):
        return holds_store(path)


def _open(path: Path, *, readonly: bool, create: bool) -> "MotionDB":
    """With a progress bar, if the index has to be renewed."""
    from motiondb import MotionDB

    @cache
    def bar() -> Progress:
        note("The index is from another release of motiondb; renewing it, once.")
        return stack.enter_context(progress("Renewing"))

    with ExitStack() as stack:
        return MotionDB.open(path, readonly=readonly, create=create, progress=lambda *n: bar()(*n))
