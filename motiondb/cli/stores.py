"""Opening the store for a command."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any

import click

import motiondb
from motiondb.cli.options import store_argument
from motiondb.cli.output import note, progress
from motiondb.progress import Progress


def store_command(
    name: str | None = None, *, writable: bool = False
) -> Callable[[Callable[..., None]], click.Command]:
    """Like `click.command`, with STORE as the first argument, which it passes open, as `db`."""

    def decorate(function: Callable[..., None]) -> click.Command:
        @wraps(function)
        def run(store: Path, **given: Any) -> None:
            with open_store(store, writable=writable) as db:
                function(db=db, **given)

        return click.command(name)(store_argument(run))

    return decorate


@contextmanager
def open_store(
    path: Path, *, writable: bool = False, create: bool = False
) -> Iterator["motiondb.MotionDB"]:
    """The store at `path`, or the shell's, which is the context's `obj`.

    An outdated index is renewed, and a `--where` value that no clip has gets a suggestion.
    """
    from motiondb.store.folder import DATA, can_write

    context = click.get_current_context()
    with ExitStack() as stack:
        if (db := context.obj) is None:
            db = stack.enter_context(_open(path, readonly=not (writable or create), create=create))
            if db.outdated and can_write(db.path, DATA):
                _open(path, create=False).close()
        for line in db.suggest(where) if (where := context.params.get("where")) else ():
            note(line)
        yield db


def _open(path: Path, **options: Any) -> "motiondb.MotionDB":
    @cache
    def bar() -> Progress:
        note("The index is from another release of motiondb; renewing it, once.")
        return stack.enter_context(progress("Renewing"))

    with ExitStack() as stack:
        return motiondb.MotionDB.open(path, progress=lambda *counts: bar()(*counts), **options)
