"""What commands print: results on stdout as a table, JSON or CSV, and all else on stderr."""

import csv
import dataclasses
import io
import json
import math
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from motiondb.formats.cells import to_cell
from motiondb.formats.files import atomic_write
from motiondb.wording import counted, printable, spelt

Columns = Sequence[str]
"""The fields that a table shows, each with any format after a colon: ["name", "score:.3f"].

A field that is a dict, such as `meta`, becomes a column for each key, as far as there is room.
"""

_LOG_SECONDS = 10


def say(line: str = "") -> None:
    """A line of the result, on stdout."""
    _write(printable(line))


def note(line: str) -> None:
    """A line about the result, on stderr."""
    print(printable(line), file=sys.stderr, flush=True)


def some(items: Sequence[str], most: int = 10) -> str:
    """The first few of `items`, and how many more there are."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def emit(records: Iterable[Any], form: str, columns: Columns = (), *, kind: Any = None) -> None:
    """Print dataclasses, named tuples or dicts: `columns` of a table, or all in JSON and CSV.

    `kind`, the records' dataclass, gives a CSV without rows its usual header.
    """
    rows = [plain(record) for record in records]
    specs = dict(column.partition(":")[::2] for column in columns)
    if form == "json":
        _write(json.dumps(rows, indent=2))
    elif form == "csv":
        usual = [field.name for field in dataclasses.fields(kind)] if kind else specs
        fields = [*dict.fromkeys(key for row in rows for key in row)]
        _emit_csv(rows, fields or [field for field in usual if field != "meta"])
    elif rows:
        _emit_table(rows, specs)


def emit_facts(facts: Mapping[str, object]) -> None:
    """Print a line for each fact that has a value: its name, then the value."""
    shown = {printable(name): printable(spelt(value)) for name, value in facts.items()}
    indent = max(map(len, shown)) + 2
    for name, value in shown.items():
        if value:
            width = max(_terminal_width() or math.inf, indent + 20)
            head, *rest = _wrapped(value, width - indent)
            _write("\n".join([name.ljust(indent) + head, *(" " * indent + each for each in rest)]))


def note_lacking(count: int) -> None:
    if count:
        note(f"Left out {counted(count, 'clip')} for lack of a part; --part asks for fewer.")


def plain(value: Any) -> Any:
    """`value` as JSON can hold it."""
    if value is None or type(value) in (str, int, bool):
        return value
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_page(path: Path, page: str) -> None:
    """Write one of `motiondb.view`'s pages. Call it before printing, which a closed pipe stops."""
    with atomic_write(path) as file:
        file.write(page.encode())
    note(f"Wrote {path}; open it in a browser.")


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int, int | None], None]]:
    """A bar on stderr, or in a log a line now and then.

    Call what it yields with how many are done, and of how many, if that is known.
    """
    if not sys.stderr.isatty():
        due = time.monotonic() + _LOG_SECONDS

        def log(done: int, total: int | None) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _LOG_SECONDS
                note(f"{doing}: {done:,}{f' of {total:,}' if total else ''}")

        yield log
        return

    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[count]}"),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    ) as bar:
        task = bar.add_task(printable(doing), total=None, count="")
        yield lambda done, total: bar.update(
            task, completed=done, total=total, count=f"{done:,}/{total:,}" if total else f"{done:,}"
        )


def _write(text: str) -> None:
    """To a pipe or a file it goes as UTF-8, whatever the system's code page."""
    click.echo(text if sys.stdout.isatty() else text.encode())


def _terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def _wrapped(text: str, width: float) -> list[str]:
    if len(text) <= width:
        return [text]
    return textwrap.wrap(text, int(width), break_long_words=False, break_on_hyphens=False) or [""]


def _spread(rows: list[dict], fields: Sequence[str]) -> Iterator[tuple[str, str, list[Any]]]:
    """Each column's field, heading and values. Those that come of a dict's keys are last."""
    nested = [field for field in fields if any(isinstance(row.get(field), dict) for row in rows)]
    for field in fields:
        if field not in nested:
            yield field, field, [row.get(field) for row in rows]
    for field in nested:
        inner = [row.get(field) or {} for row in rows]
        for key in dict.fromkeys(key for each in inner for key in each):
            bare = field == "meta" and key not in rows[0] and not key.startswith("meta.")
            heading = key if bare else f"{field}.{key}"
            yield field, heading, [each.get(key) for each in inner]


def _emit_csv(rows: list[dict], fields: list[str]) -> None:
    """Metadata is written so that it reads back from a sheet. Other lists are for people."""
    columns = [
        [
            to_cell(spelt(x) or None if field != "meta" and isinstance(x, list | dict) else x)
            for x in (heading, *values)
        ]
        for field, heading, values in _spread(rows, fields)
    ]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    _write(text.getvalue().removesuffix("\n"))


def _emit_table(rows: list[dict], specs: dict[str, str]) -> None:
    from motiondb.cli.table import Column, lay_out
    from motiondb.segment import own_keys

    derived = {key for row in rows for key in own_keys(row.get("meta") or {})}
    columns = [
        Column.of(heading, values, specs[field], extra=heading != field)._replace(
            derived=field == "meta" and heading.removeprefix("meta.") in derived
        )
        for field, heading, values in _spread(rows, [*specs])
        if any(value is not None for value in values)
    ]
    (heading, *lines), hidden = lay_out(columns, _terminal_width())
    _write("\n".join([click.style(heading, bold=True) if sys.stdout.isatty() else heading, *lines]))
    if hidden:
        note(f"No room for {some(hidden, 5)}; --csv shows all.")
