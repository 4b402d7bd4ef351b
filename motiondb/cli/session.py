"""Running typed lines as commands on one store."""

import copy
import re
import shlex
import traceback
from functools import partial
from pathlib import Path

import click

from motiondb.cli.app import MODULES, SECTIONS, Commands, one_line_errors
from motiondb.cli.output import emit_facts, say

_OUTSIDE = ("demo", "shell", "ui")
_LEAVE = ("exit", "quit")
WORDS = (*(name for name in MODULES if name not in _OUTSIDE), "help", *_LEAVE)
"""Those that can start a line."""


def split(line: str) -> list[str]:
    """Words and quotes as in a Unix shell, but a backslash is itself, as in a Windows path."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    return list(lexer)


class Session:
    """Runs lines against the store at `store`."""

    def __init__(self, ctx: click.Context, store: Path) -> None:
        self._store = store
        self._commands = Commands()
        # Nameless and parentless, so that a command's usage line starts with its own name.
        self.context = click.Context(
            click.Command(None, add_help_option=False), help_option_names=ctx.help_option_names
        )
        self.context.meta.update(ctx.meta)

    def command(self, name: str) -> click.Command:
        """The command called `name`, with the store filled in and gone from its help."""
        if name in _OUTSIDE:
            raise click.ClickException(f"{name} does not run inside the shell; exit it first")
        try:
            _, found, _ = self._commands.resolve_command(self.context, [name])
        except click.UsageError as error:
            raise click.ClickException(f"{error.message} `help` lists them.") from None
        assert found and found.callback
        command = copy.copy(found)
        command.params = [each for each in found.params if each.name != "store"]
        if len(command.params) < len(found.params):
            command.callback = partial(found.callback, store=self._store)
        command.help = re.sub(rf"motiondb {name}( \S+\.mdb)?", name, found.help or "")
        return command

    def run(self, line: str) -> int | None:
        """The line's exit status, or None if it ends the shell."""
        try:
            with one_line_errors():
                match self._words(line):
                    case []:
                        pass
                    case [word] if word in _LEAVE:
                        return None
                    case ["help" | "?" | "-h" | "--help"]:
                        _help()
                    case ["help" | "?", name]:
                        self._invoke(name, ["--help"])
                    case [name, *arguments]:
                        self._invoke(name, arguments)
        except click.exceptions.Exit as ended:
            return ended.exit_code
        except Exception:  # a bug in one command need not end the session
            traceback.print_exc()
            return 1
        return 0

    def _words(self, line: str) -> list[str]:
        if line.lstrip().startswith("#"):
            return []
        try:
            words = split(line)
        except ValueError:
            raise click.ClickException("a quote is not closed; close it") from None
        # A whole command line, pasted from the manual, works too.
        if words[:1] == ["motiondb"]:
            del words[0]
        if len(words) > 1 and Path(words[1]) == self._store:
            del words[1]
        return words

    def _invoke(self, name: str, arguments: list[str]) -> None:
        command = self.command(name)
        with command.make_context(name, arguments, parent=self.context) as ctx:
            command.invoke(ctx)


def _help() -> None:
    emit_facts({n: line for each in SECTIONS.values() for n, _, line in each if n not in _OUTSIDE})
    say()
    say("`help search` gives a command's options. `exit` or Ctrl-D leaves.")
