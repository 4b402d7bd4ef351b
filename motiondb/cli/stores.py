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
    """The store at `path`, read-only unless asked otherwise. In the shell, it is the open one.

    If the command has a `--where` with a value that no clip has, the nearest one is suggested.
    """
    from motiondb.store.folder import DATA, can_write

    context = click.get_current_context()
    shells = context.meta.get(SHELL_STORE)
    with ExitStack() as stack:
        if shells is not None and shells[0] == path:
            db = shells[1]
        else:
            db = stack.enter_context(_open(path, readonly=not (writable or create), create=create))
            if db.outdated and can_write(db.path, DATA):
                _open(path, readonly=False, create=False).close()
        for line in db.suggest(where) if (where := context.params.get("where")) else ():
            note(line)
        yield db


def full_name(db: "MotionDB", typed: str) -> str:
    """For commands that only read. Those that change or delete a clip need its name in full."""
    if (name := db.resolve(typed)) != typed:
        note(f"Using {name}.")
    return name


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
