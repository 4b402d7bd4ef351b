"""The arguments and options that commands share. Each is a decorator, and says what it passes."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterable
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb import formats
from motiondb.cli.output import note
from motiondb.errors import FormatError
from motiondb.formats.files import naming
from motiondb.query.frames import cut
from motiondb.query.where import parse_where

if TYPE_CHECKING:
    from motiondb import Motion, MotionDB

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*parameters: Decorator) -> Decorator:
    """Add several parameters to a command, in this order."""
    return lambda command: reduce(lambda done, each: each(done), reversed(parameters), command)


def gathered(into: str, make: Callable[..., Any], **parameters: Decorator) -> Decorator:
    """Add several parameters to a command, and pass it one value, which `make` makes of theirs."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gather(**given: Any) -> Any:
            value = make(**{name: given.pop(name) for name in parameters})
            return command(**given, **{into: value})

        return together(*parameters.values())(gather)

    return decorate


def path(text: str) -> Path:
    """The type of a path. Whatever opens it says what else is wrong with it."""
    if not text:  # as from an unset variable; pathlib would take it for the current folder
        raise click.BadParameter("the path is empty")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises for an unknown user)


def _page(text: str) -> Path:
    """`--html walk.c3d`, with the page's name forgotten, must not cost a recording."""
    if (page := path(text)).suffix.lower() not in (".html", ".htm"):
        raise FormatError(f"{page} is no name for a web page; end it in .html")
    if not page.parent.is_dir():
        raise FormatError(f"{page}: there is no folder {page.parent}; create it, or check the path")
    return page


def frame_range(text: str) -> slice:
    if not (found := re.fullmatch(r"\s*(\d{0,12})\s*:\s*(\d{0,12})\s*", text, re.ASCII)):
        raise click.BadParameter(f"{text!r} is no range; write 120:300, 120: or :300")
    return slice(*(int(end) if end else None for end in found.groups()))


def _points(text: str) -> str | list[str]:
    from motiondb.body.layouts import typed_points

    return typed_points(text)


def _pairs(_ctx: object, _param: object, given: Iterable[str]) -> dict[str, str]:
    meta: dict[str, str] = {}
    for pair in given:
        key, _, value = (each.strip() for each in pair.partition("="))
        if not key or not value:
            raise click.BadParameter(f"{pair!r} is no KEY=VALUE, such as subject=s1")
        if key == "label":
            raise click.BadParameter("give the label with --label")
        if meta.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is given twice")
    return meta


def _form(as_json: bool, as_csv: bool) -> str:
    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    return "json" if as_json else "csv" if as_csv else "table"


def parts(text: str) -> Decorator:
    return click.option(
        "--part",
        multiple=True,
        callback=lambda _ctx, _param, given: ",".join(given) if given else None,
        metavar="PART",
        help=text,
    )


store_argument = click.argument("store", type=path)
part_option = parts(
    "torso, left_arm, right_arm, left_leg, right_leg, arms, legs, upper, body, or a joint "
    "such as left_foot; several with commas. By default, all that the query has."
)
where_option = click.option(
    "--where",
    multiple=True,
    callback=lambda _ctx, _param, conditions: parse_where(conditions),
    metavar="TEST",
    help="Only clips that pass, such as subject=s1, 'subject!=s1', 'age>=40', 'label in a,b', "
    "'name=*walk*' or JSON. Repeat it for several tests.",
)
frames_option = click.option(
    "--frames", type=frame_range, metavar="A:B", help="Only frames A to B, from 0, B excluded."
)
meta_option = click.option(
    "--meta", multiple=True, callback=_pairs, metavar="KEY=VALUE", help="Metadata; repeat for more."
)
sheet_option = click.option(
    "--sheet", type=path, metavar="FILE", help="A spreadsheet of file names, labels and metadata."
)
html_option = click.option("--html", type=_page, metavar="FILE", help="Also write a web page.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")

output_options = gathered("form", _form, as_json=json_option, as_csv=_csv_option)
"""Passes `form`, for `emit`: "table", "json" or "csv"."""

_READING = {
    "fps": (float, "RATE", "The file's frames per second."),
    "units": (str, "UNIT", "mm, cm, m, in, or metres per unit."),
    "up": (str, "AXIS", "The axis that points up: y, z, -y..."),
    "points": (_points, "LAYOUT", "For unnamed points: a layout such as smpl22, or NAME,NAME..."),
    "person": (str, "WHO", "Which of several people to read."),
    "take": (str, "TAKE", "Which take of an FBX or glTF file to read."),
    "skeleton": (path, "FILE", "The ASF skeleton of AMC takes."),
    "mapping": (path, "FILE", "Which points are which joints; see inspect."),
}
read_options = gathered(
    "reading",
    lambda **given: {name: value for name, value in given.items() if value is not None},
    **{
        name: click.option(f"--{name}", type=kind, metavar=metavar, help=text)
        for name, (kind, metavar, text) in _READING.items()
    },
)
"""Passes `reading`: those of `read`'s options that were given."""


def full_name(db: "MotionDB", typed: str) -> str:
    """For commands that only read. Those that change or delete a clip need its name in full."""
    if (name := db.resolve(typed)) != typed:
        note(f"Using {name}.")
    return name


def refuse_for_stored(reading: dict[str, Any]) -> None:
    if reading:
        raise click.UsageError(f"--{min(reading)} is for files; a stored clip is read already")


@dataclasses.dataclass(frozen=True)
class Query:
    """A motion as the user named it: a file or a stored clip, or some frames of either."""

    file: Path | None
    name: str | None
    frames: slice | None
    reading: dict[str, Any]

    def load(self, db: "MotionDB") -> "Motion":
        if self.name is not None and self.file is None:
            refuse_for_stored(self.reading)
            return cut(db.get(full_name(db, self.name)), self.frames)
        if self.file is None or self.name is not None:
            raise click.UsageError("give either a FILE, or a stored clip with --name")
        if not self.file.exists() and (not self.file.suffix or self.file.as_posix() in db):
            raise FormatError(f"{self.file}: no such file; for a stored clip, put --name before it")
        motion = cut(formats.read(self.file, **self.reading), self.frames)
        with naming(self.file):
            motion.body  # noqa: B018 (so that a file with no body in it is named)
        return motion


query_options = gathered(
    "query",
    Query,
    file=click.argument("file", type=path, required=False),
    name=click.option("--name", metavar="CLIP", help="A stored clip, or its unique stem, as FILE."),
    frames=frames_option,
    reading=read_options,
)
"""Passes `query`, a Query. It adds the argument FILE."""
