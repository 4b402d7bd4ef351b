"""`shell`: the same commands, on a store that stays open."""

import copy
import re
import shlex
import sys
import traceback
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import click

from motiondb.cli import options
from motiondb.cli.app import MODULES, PIPE_CLOSED, Commands, main
from motiondb.cli.output import note
from motiondb.cli.stores import open_store

_OUTSIDE = ("demo", "shell", "ui")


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
        commands, failed = Shell(store, db), False
        lines: Iterable[str]
        if typed := sys.stdin.isatty():
            from motiondb.cli.prompt import typed_lines

            lines = typed_lines(commands, db)
        else:
            lines = click.open_file("-", encoding="utf-8-sig", errors="surrogateescape")
        for line in lines:
            if line.strip() in ("exit", "quit"):
                break
            if (status := commands.run(line)) == PIPE_CLOSED:
                ctx.exit(status)
            failed |= bool(status)
    ctx.exit(int(failed and not typed))


class Shell(Commands):
    """The commands with the store filled in, and gone from their help."""

    def __init__(self, store: Path, db: object) -> None:
        text = "`help search` gives a command's options. `exit` or Ctrl-D leaves."
        super().__init__(help=text, context_settings={**main.context_settings, "obj": db})
        self._store = store

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in MODULES if name not in _OUTSIDE]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in _OUTSIDE:
            raise click.ClickException(f"{name} does not run inside the shell; exit it first")
        command = copy.copy(super().get_command(ctx, name))
        if command and command.callback and command.params[0].name == "store":
            command.params = command.params[1:]
            command.callback = partial(command.callback, store=self._store)
            command.help = re.sub(rf"motiondb {name}( \S+\.mdb)?", name, command.help or "")
        return command

    def run(self, line: str) -> int | None:
        """The line's exit status, if it has one."""
        try:
            words = [] if line.lstrip().startswith("#") else split(line)
        except ValueError:
            note("Error: a quote is not closed; close it")
            return 1
        # A whole command line, pasted from the manual, works too.
        if words[:1] == ["motiondb"]:
            del words[0]
        if len(words) > 1 and Path(words[1]) == self._store:
            del words[1]
        try:
            return self.main(words, "", standalone_mode=False) if words else None
        except Exception:  # a bug in one command need not end the session
            traceback.print_exc()
            return 1


def split(line: str) -> list[str]:
    """Words and quotes as in a Unix shell, but a backslash is itself, as in a Windows path."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    return list(lexer)
