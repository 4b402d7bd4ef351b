"""The shell's history and completion."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import click
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from motiondb.body.layouts import layouts
from motiondb.body.selection import NAMES
from motiondb.cli.session import WORDS, Session, split
from motiondb.errors import MotionDBError
from motiondb.formats import WRITERS
from motiondb.integrity.erasure import history_file
from motiondb.query.request import PLANS, RANKS
from motiondb.wording import printable

if TYPE_CHECKING:
    from motiondb import MotionDB

_MOST = 500
# The word being typed, whose last quote may still be open.
_WORD = re.compile(r"""(?:[^\s'"]|'[^']*(?:'|$)|"[^"]*(?:"|$))+""")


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
    def __init__(self, session: Session, db: "MotionDB") -> None:
        self._session, self._db = session, db

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        line = document.text_before_cursor
        typed = next((word[0] for word in _WORD.finditer(line) if word.end() == len(line)), "")
        start = re.sub("""['"]""", "", typed)
        with suppress(MotionDBError, click.ClickException, OSError):
            choices = self._choices(split(line.removesuffix(typed)), start)
            for choice in islice((each for each in choices if each.startswith(start)), _MOST):
                yield Completion(_quoted(choice), -len(typed), display=printable(choice))

    def _choices(self, before: list[str], start: str) -> Iterable[str]:
        if before in ([], ["help"]):
            return WORDS
        command = self._session.command(before[0])
        parameters = command.get_params(self._session.context)
        flags = {flag: p for p in parameters if isinstance(p, click.Option) for flag in p.opts}
        waiting, given = None, 0
        for word in before[1:]:
            given += waiting is None and word not in flags
            option = None if waiting else flags.get(word)
            waiting = option if option and not option.is_flag else None
        if waiting:
            return self._values(waiting, start)
        arguments = [each for each in parameters if isinstance(each, click.Argument)]
        due = (each for at, each in enumerate(arguments) if at == given or each.nargs < 0)
        argument = next(due, None)
        return self._values(argument, start) if argument and start[:1] != "-" else flags

    def _values(self, parameter: click.Parameter, start: str) -> Iterable[str]:
        if isinstance(parameter.type, click.Path):
            return _paths(start)
        if isinstance(parameter.type, click.Choice):
            return map(str, parameter.type.choices)
        if parameter.metavar == "CLIP" or parameter.name in ("name", "names"):
            return _by_folder(self._db, start)
        if parameter.name in ("clip", "clips"):  # either a stored clip or a file
            return chain(_by_folder(self._db, start), _paths(start))
        if parameter.name == "where" and (test := re.match(r"label(!?=| in (.*,)?)", start)):
            return (test[0] + label for label in self._db.info().labels)
        earlier = start[: start.rfind(",") + 1]
        return (earlier + word for word in self._words(parameter))

    def _words(self, parameter: click.Parameter) -> Iterable[str]:
        if parameter.name == "where" or str(parameter.metavar).startswith("KEY"):
            return self._db.info().keys
        if parameter.name == "label":
            return self._db.info().labels
        known: dict[str | None, Iterable[str]] = {
            "part": NAMES,
            "plan": PLANS,
            "rank": RANKS,
            "points": layouts(),
            "kind": [suffix[1:] for suffix in WRITERS],
        }
        return known.get(parameter.name, ())


def _by_folder(names: Iterable[str], start: str) -> Iterable[str]:
    """Names complete as paths do, one folder at a time."""
    rests = (name[len(start) :].partition("/") for name in names if name.startswith(start))
    return dict.fromkeys(start + head + slash for head, slash, _ in rests)


def _paths(start: str) -> Iterator[str]:
    last = os.path.basename(start)  # noqa: PTH119 (pathlib drops a trailing slash)
    folder = start.removesuffix(last)
    entries = Path(os.path.expanduser(folder)).iterdir()  # noqa: PTH111
    yield from sorted(
        folder + entry.name + os.sep * entry.is_dir()
        for entry in entries
        if entry.name.startswith(last) and (last or not entry.name.startswith("."))
    )


def _quoted(word: str) -> str:
    """As `split` reads it back."""
    if not re.search(r"""[\s'"]""", word):
        return word
    return "'" + word.replace("'", """'"'"'""") + "'"
