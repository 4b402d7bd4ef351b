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
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from motiondb.formats.cells import to_cell
from motiondb.formats.files import atomic_write
from motiondb.progress import Progress
from motiondb.wording import counted, key_columns, printable, some, spelt

_LOG_SECONDS = 10


def say(*lines: str) -> None:
    """Lines of the result, on stdout. With none, an empty one."""
    _write("\n".join(map(printable, lines)))


def note(*lines: str) -> None:
    """Lines about the result, on stderr."""
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


def note_lacking(count: int) -> None:
    if count:
        note(f"Left out {counted(count, 'clip')} for lack of a part; --part asks for fewer.")


def abridged(lines: list[str], hint: str = "") -> list[str]:
    """Of many lines, the first and the last ten. `hint` tells how to see all."""
    if len(lines) <= 24:
        return lines
    return [*lines[:10], f"... {len(lines) - 20:,} more{hint and '; '}{hint}", *lines[-10:]]


def emit(records: Iterable[Any], form: str, columns: Sequence[str] = (), kind: Any = ()) -> None:
    """Print dataclasses, named tuples or dicts: `columns` in a table, or all in JSON and CSV.

    A column is a field, with any format, as in "score:.3f"; or a heading and a template, as in
    "frames={start}:{stop}". The field `meta` gives a column for each key, as far as there is room.
    `kind`, the records' dataclass or their fields, gives a CSV without rows its usual header.
    """
    rows = [plain(record) for record in records]
    if form == "json":
        _write(json.dumps(rows, indent=2))
    elif form == "csv":
        usual = [x for x in getattr(kind, "__dataclass_fields__", kind) if x != "meta"]
        _emit_csv(rows, [*dict.fromkeys(key for row in rows or [usual] for key in row)])
    elif rows:
        _emit_table(rows, columns)


def emit_facts(facts: Mapping[str, object]) -> None:
    """Print a line for each fact that has a value: its name, then the value."""
    shown = {printable(name): printable(spelt(value)) for name, value in facts.items()}
    indent = max(map(len, shown)) + 2
    wrapper = textwrap.TextWrapper(
        max(_width() - indent, 20), break_long_words=False, break_on_hyphens=False
    )
    for name, value in shown.items():
        if value:
            _write(name.ljust(indent) + f"\n{' ' * indent}".join(wrapper.wrap(value)))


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
def progress(doing: str) -> Iterator[Progress]:
    """A bar on stderr, or in a log a line now and then."""
    due = time.monotonic() + _LOG_SECONDS

    def log(done: int, total: int | None) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _LOG_SECONDS
            note(f"{doing}: {done:,}{f' of {total:,}' if total else ''}")

    if not sys.stderr.isatty():
        yield log
        return

    from rich import progress as bars
    from rich.console import Console

    columns = doing, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _write(text: str) -> None:
    """To a pipe or a file it goes as UTF-8, whatever the system's code page."""
    click.echo(text if sys.stdout.isatty() else text.encode())


def _width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def _spread(rows: list[dict], field: str, taken: Container[str]) -> dict[str, list[Any]]:
    return key_columns([row.get(field) or {} for row in rows], field, taken)


def _emit_csv(rows: list[dict], fields: list[str]) -> None:
    """Metadata is written so that it reads back from a sheet. Other lists are for people."""
    nested = [field for field in fields if any(isinstance(row.get(field), dict) for row in rows)]
    own = {field: [row.get(field) for row in rows] for field in fields if field not in nested}
    columns = []
    for field, group in [("", own), *((field, _spread(rows, field, fields)) for field in nested)]:
        for heading, values in group.items():
            if field != "meta":
                values = [spelt(x) or None if isinstance(x, list | dict) else x for x in values]
            columns.append(map(to_cell, [heading, *values]))
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(zip(*columns, strict=True))
    _write(text.getvalue().removesuffix("\n"))


def _emit_table(rows: list[dict], columns: Sequence[str]) -> None:
    from motiondb.cli.table import lay_out
    from motiondb.segment import own_keys

    main = dict(_column(rows, column) for column in columns if column != "meta")
    meta = _spread(rows, "meta", {*rows[0], *main}) if "meta" in columns else {}
    # Who moved is what a reader most wants to know, and a cycle's measures the least.
    measures = {key for row in rows for key in own_keys(row.get("meta") or {})}
    order = sorted(meta, key=lambda key: (key.removeprefix("meta.") in measures, key != "subject"))
    extra = {key: [*map(spelt, meta[key])] for key in order}
    (heading, *lines), hidden = lay_out(main, extra, _width())
    _write("\n".join([click.style(heading, bold=True) if sys.stdout.isatty() else heading, *lines]))
    if hidden:
        note(f"No room for {some(hidden, 5)}; --csv shows all.")


def _column(rows: list[dict], column: str) -> tuple[str, list[str]]:
    """Its heading and its cells. A cell is empty for False, or if one of its fields is None."""
    heading, _, template = column.partition("=")
    heading, _, spec = heading.partition(":")

    def cell(row: dict) -> str:
        if not template:
            return "" if row.get(heading) is False else spelt(row.get(heading), spec)
        with suppress(KeyError):
            return template.format_map({k: value for k, value in row.items() if value is not None})
        return ""

    return heading, [*map(cell, rows)]
