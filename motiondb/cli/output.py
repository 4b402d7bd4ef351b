"""What commands print: results on stdout as a table, JSON or CSV, and all else on stderr."""

import csv
import dataclasses
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from motiondb.query.results import Hits

Columns = Sequence[str]
"""The fields that a table shows, each with any format after a colon: ["name", "score:.3f"]."""

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` on one line, with whatever would steer a terminal spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(line: str = "") -> None:
    """A line of the result, on stdout."""
    click.echo(printable(line))


def note(line: str) -> None:
    """A line about the result, on stderr."""
    click.echo(printable(line), err=True)


def counted(count: int, noun: str) -> str:
    """Such as "1 clip" and "1,200 clips"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def emit(records: Iterable[Any], form: str, columns: Columns) -> None:
    """Print dataclasses, named tuples or dicts. JSON and CSV hold every field, a table `columns`."""
    rows = [plain(record) for record in records]
    if form == "json":
        click.echo(json.dumps(rows, indent=2))
    elif form == "csv":
        text = io.StringIO()
        fields = list(rows[0]) if rows else [each.partition(":")[0] for each in columns]
        csv.writer(text).writerows([fields, *([row[key] for key in fields] for row in rows)])
        click.echo(text.getvalue(), nl=False)
    else:
        specs = dict(each.partition(":")[::2] for each in columns)
        say("  ".join(specs))
        for row in rows:
            say(
                "  ".join(
                    format(row[key], spec) if spec else str(row[key]) for key, spec in specs.items()
                )
            )


def emit_facts(facts: Mapping[str, object]) -> None:
    """Print a line for each fact: its name, then its value."""
    width = max(map(len, facts))
    for name, value in facts.items():
        say(f"{name:<{width}}  {value}")


def emit_hits(hits: "Hits", form: str, *, ranges: bool = False) -> None:
    """Print hits, with their frames if `ranges`, and say how many clips lacked a part."""
    frames = ["start", "stop"] if ranges else []
    mirrored = ["mirrored"] if any(hit.mirrored for hit in hits) else []
    emit(hits, form, ["name", *frames, "score:.3f", "distance:.3f", *mirrored, "label", "meta"])
    if hits.lacking:
        note(f"Left out {counted(hits.lacking, 'clip')} for lack of a part; --part asks for fewer.")


def plain(value: Any) -> Any:
    """`value` as JSON can hold it."""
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
    """Write one of `motiondb.view`'s pages, and say so."""
    from motiondb.formats.files import naming

    with naming(path):
        path.write_text(page, encoding="utf-8")
    note(f"Wrote {path}; open it in a browser.")


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int, int | None], None]]:
    """A bar on stderr. Call what it yields with how many are done, and of how many, if known."""
    yield lambda done, total: None
