"""The shell's prompt, with its history and completion."""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import click
from click.core import ParameterSource
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from motiondb import MotionDB, MotionDBError
from motiondb.body.layouts import layouts
from motiondb.body.selection import NAMES
from motiondb.cli.output import note
from motiondb.formats import WRITERS
from motiondb.integrity.erasure import history_file
from motiondb.query.request import PLANS, RANKS
from motiondb.wording import counted, printable

_MOST = 500
# The word being typed, whose last quote may still be open.
_WORD = re.compile(r"""(?:[^\s'"]|'[^']*(?:'|$)|"[^"]*(?:"|$))+""")
_WORDS: dict[str | None, Iterable[str]] = {
    "part": NAMES,
    "plan": PLANS,
    "rank": RANKS,
    "points": layouts(),
    "kind": [suffix[1:] for suffix in WRITERS],
}


def typed_lines(commands: click.Group, db: MotionDB) -> Iterator[str]:
    note(f"{counted(len(db), 'clip')}. `help` lists the commands, Tab completes, Ctrl-D leaves.")
    session: PromptSession[str] = PromptSession(
        history=history(db.path), completer=Completions(commands, db), complete_while_typing=False
    )
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):
                yield from session.prompt(f"{printable(db.path.name)}> ").splitlines()


def history(store: Path) -> History:
    """Lines name clips, so they are kept apart from the store, where only this user can read."""
    file = history_file(store)
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)
        file.chmod(0o600)
    except OSError:
        return InMemoryHistory()
    return FileHistory(file)


class Completions(Completer):
    def __init__(self, commands: click.Group, db: MotionDB) -> None:
        self._commands, self._db = commands, db

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        line = document.text_before_cursor
        typed = next((word[0] for word in _WORD.finditer(line) if word.end() == len(line)), "")
        start = re.sub("""['"]""", "", typed)
        with suppress(MotionDBError, click.ClickException, OSError):
            choices = self._choices(_WORD.findall(line.removesuffix(typed)), start)
            for choice in islice((each for each in choices if each.startswith(start)), _MOST):
                word = shlex.quote(choice) if re.search(r"""[\s'"]""", choice) else choice
                yield Completion(word, -len(typed), display=printable(choice))

    def _choices(self, before: list[str], start: str) -> Iterable[str]:
        ctx = click.Context(self._commands)
        if before in ([], ["help"]):
            return *self._commands.list_commands(ctx), "help", "exit", "quit"
        command = self._commands.get_command(ctx, before[0])
        assert command
        flags = {flag: p for p in command.params if isinstance(p, click.Option) for flag in p.opts}
        if (option := flags.get(before[-1])) and not option.is_flag:
            return self._values(option, start)
        given = command.make_context(before[0], before[1:], resilient_parsing=True)
        for each in command.params if start[:1] != "-" else ():
            due = given.get_parameter_source(str(each.name)) != ParameterSource.COMMANDLINE
            if isinstance(each, click.Argument) and (due or each.nargs < 0):
                return self._values(each, start)
        return flags

    def _values(self, parameter: click.Parameter, start: str) -> Iterable[str]:
        earlier = start[: start.rfind(",") + 1]  # the items so far of a list with commas
        match parameter.name:
            case "name" | "names":
                return _by_folder(self._db, start)
            case "clip" | "clips":  # either a stored clip or a file
                return chain(_by_folder(self._db, start), _paths(start))
            case "where" if test := re.match(r"label(!?=| in (.*,)?)", start):
                return (test[0] + label for label in self._db.info().labels)
            case "label":
                return self._db.info().labels
            case "where" | "meta" | "no_meta" | "by" | "across" | "similar":
                return (earlier + key for key in self._db.info().keys)
            case name if name in _WORDS:
                return (earlier + word for word in _WORDS[name])
        return (
            _paths(start)
            if parameter.type.name == "path" or "FILE" in str(parameter.metavar)
            else ()
        )


def _by_folder(names: Iterable[str], start: str) -> Iterable[str]:
    """Names complete as paths do, one folder at a time."""
    rests = (name[len(start) :].partition("/") for name in names if name.startswith(start))
    return dict.fromkeys(start + head + slash for head, slash, _ in rests)


def _paths(start: str) -> list[str]:
    whole = os.path.expanduser(start)  # noqa: PTH111 (pathlib drops a trailing slash)
    found = sorted(glob.glob(f"{glob.escape(whole)}*"))  # noqa: PTH207
    return [start + each[len(whole) :] + os.sep * Path(each).is_dir() for each in found]
