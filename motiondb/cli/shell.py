"""`shell`: the same commands, on a store that stays open."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from motiondb.cli import options
from motiondb.cli.app import PIPE_CLOSED
from motiondb.cli.output import note
from motiondb.cli.session import Session
from motiondb.cli.stores import SHELL_STORE, open_store
from motiondb.wording import counted, printable

if TYPE_CHECKING:
    from motiondb import MotionDB


@click.command()
@options.store_argument
@click.pass_context
def shell(ctx: click.Context, store: Path) -> None:
    """Keep the store open, and run commands on it without naming it.

    Tab completes commands, options, parts, clips, keys and paths. Commands may also be piped in;
    the exit status is then 1 if any of them failed.

    \b
    Examples:
      motiondb shell lab.mdb
      motiondb shell lab.mdb < commands.txt
    """
    with open_store(store, writable=True) as db:
        ctx.meta[SHELL_STORE] = store, db
        session = Session(ctx, store)
        typed = sys.stdin.isatty()
        failed = False
        for line in _typed_lines(session, db) if typed else _piped_lines():
            status = session.run(line)
            if status is None:
                break
            if status == PIPE_CLOSED:
                ctx.exit(status)
            failed |= status != 0
    ctx.exit(int(failed and not typed))


def _piped_lines() -> Iterator[str]:
    yield from click.open_file("-", encoding="utf-8-sig", errors="surrogateescape")


def _typed_lines(session: Session, db: "MotionDB") -> Iterator[str]:
    from prompt_toolkit import PromptSession

    from motiondb.cli.completion import Completions, history

    note(f"{counted(len(db), 'clip')}. `help` lists the commands, Tab completes, Ctrl-D leaves.")
    prompt: PromptSession[str] = PromptSession(
        f"{printable(db.path.name)}> ",
        history=history(db.path),
        completer=Completions(session, db),
        complete_while_typing=False,
    )
    while True:
        try:
            yield from prompt.prompt().splitlines()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
