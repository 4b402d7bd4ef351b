"""The arguments and options that commands share. Each is a decorator, and says what it passes.

`search.search` shows them in use.
"""

import dataclasses
import os
import re
from collections.abc import Callable, Iterable
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli.stores import full_name
from motiondb.errors import FormatError, QueryError
from motiondb.formats import WRITERS
from motiondb.formats.files import naming
from motiondb.query.where import parse_where

if TYPE_CHECKING:
    from motiondb import Motion, MotionDB

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]


class _Path(click.Path):
    """Unchecked: whatever opens the path says what is wrong with it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if value == "":  # as from an unset variable; pathlib would take it for the current folder
            self.fail("the path is empty", param, ctx)
        return Path(os.path.expanduser(value))  # noqa: PTH111 (pathlib raises for an unknown user)


PATH = _Path()


def together(*parameters: Decorator) -> Decorator:
    """Add several parameters to a command, in this order."""
    return lambda command: reduce(lambda done, each: each(done), reversed(parameters), command)


def _gathered(into: str, make: Callable[..., Any], **parameters: Decorator) -> Decorator:
    """Add several parameters to a command, and pass it one value made of theirs."""

    def decorate(command: Callback) -> Callback:
        @wraps(command)
        def gather(**given: Any) -> Any:
            value = make(**{name: given.pop(name) for name in parameters})
            return command(**given, **{into: value})

        return together(*parameters.values())(gather)

    return decorate


store_argument = click.argument("store", type=PATH)
"""Passes `store`, for `open_store`. It comes first, and the shell fills it in."""


def _points(_ctx: object, _param: object, text: str | None) -> str | list[str] | None:
    return [name.strip() for name in text.split(",")] if text and "," in text else text


def _units(_ctx: object, _param: object, text: str | None) -> str | float | None:
    try:
        return float(text or "")
    except ValueError:
        return text


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


read_options = _gathered(
    "reading",
    _given,
    fps=click.option("--fps", type=float, metavar="RATE", help="The file's frames per second."),
    units=click.option(
        "--units", callback=_units, metavar="UNIT", help="mm, cm, m, in, or metres per unit."
    ),
    up=click.option("--up", metavar="AXIS", help="The axis that points up: y, z, -y..."),
    points=click.option(
        "--points",
        callback=_points,
        metavar="LAYOUT",
        help="For files that name no points: a layout such as smpl22, or names with commas.",
    ),
    person=click.option("--person", metavar="WHO", help="Which of several people to read."),
    take=click.option("--take", metavar="TAKE", help="Which take of an FBX or glTF file to read."),
    skeleton=click.option(
        "--skeleton", type=PATH, metavar="FILE", help="The ASF skeleton of AMC takes."
    ),
    mapping=click.option(
        "--mapping", type=PATH, metavar="FILE", help="Which points are which joints; see inspect."
    ),
)
"""Passes `reading`: those of `read`'s options that were given."""


def refuse_for_stored(reading: dict[str, Any]) -> None:
    if reading:
        option = next(iter(reading))
        raise click.UsageError(f"--{option} is for files; a stored clip is read already")


def _frames(_ctx: object, _param: object, text: str | None) -> slice | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"\s*(\d{0,12})\s*:\s*(\d{0,12})\s*", text, re.ASCII)):
        raise click.BadParameter(f"{text!r} is no range; write 120:300, 120: or :300")
    return slice(*(int(end) if end else None for end in found.groups()))


def frame_range(flag: str, metavar: str, text: str) -> Decorator:
    return click.option(flag, callback=_frames, metavar=metavar, help=text)


frames_option = frame_range("--frames", "A:B", "Only frames A to B, counted from 0, B excluded.")
"""Passes `frames`, for `cut`."""


def cut(motion: "Motion", frames: slice | None) -> "Motion":
    """Unlike a slice, a range that leaves the motion is an error."""
    if frames is None:
        return motion
    start, stop = frames.start or 0, len(motion) if frames.stop is None else frames.stop
    if not start < stop <= len(motion):
        raise QueryError(
            f"{motion.name} has no frames {start}:{stop}; give a range within 0:{len(motion)}"
        )
    return motion[start:stop]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Query:
    """A motion as the user named it: a file or a stored clip, or some frames of either."""

    file: Path | None = None
    name: str | None = None
    frames: slice | None = None
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)

    def load(self, db: "MotionDB") -> "Motion":
        from motiondb.formats import read

        if self.name is not None and self.file is None:
            refuse_for_stored(self.reading)
            return cut(db.get(full_name(db, self.name)), self.frames)
        if self.file is None or self.name is not None:
            raise click.UsageError("give either a FILE, or a stored clip with --name")
        if not self.file.is_file() and (name := self.file.as_posix()) in db:
            raise QueryError(f"{name} is a stored clip, not a file; put --name before it")
        motion = cut(read(self.file, **self.reading), self.frames)
        with naming(self.file):
            motion.body  # noqa: B018 (so that a file with no body in it is named)
        return motion


query_options = _gathered(
    "query",
    Query,
    file=click.argument("file", type=PATH, required=False),
    name=click.option("--name", metavar="CLIP", help="A stored clip, or its unique stem, as FILE."),
    frames=frames_option,
    reading=read_options,
)
"""Passes `query`, a Query. It adds the argument FILE."""


def parts(text: str) -> Decorator:
    return click.option(
        "--part",
        multiple=True,
        callback=lambda _ctx, _param, given: ",".join(given) if given else None,
        metavar="PART",
        help=text,
    )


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
mirror_option = click.option(
    "--mirror", is_flag=True, help="Let a clip match by its mirror image too."
)
"""These four pass `part`, `k`, `where` and `mirror` as the API takes them."""


def _page(_ctx: object, _param: object, path: Path | None) -> Path | None:
    """`--html walk.c3d`, with the page's name forgotten, must not cost a recording."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise FormatError(f"{path} is no name for a web page; end it in .html")
    if path and not path.parent.is_dir():
        raise FormatError(f"{path}: there is no folder {path.parent}; create it, or check the path")
    return path


html_option = click.option(
    "--html", type=PATH, callback=_page, metavar="FILE", help="Write the result as a web page."
)
"""Passes `html`, a path or None, for `write_page`."""


def _export(export: Path | None, kind: str | None) -> tuple[Path, str] | None:
    if export is None and kind is not None:
        raise click.UsageError("--format is for --export FOLDER")
    return None if export is None else (export, kind or "bvh")


export_options = _gathered(
    "export",
    _export,
    export=click.option(
        "--export", type=PATH, metavar="FOLDER", help="Write each hit's range as a file."
    ),
    kind=click.option(
        "--format",
        "kind",
        type=click.Choice([suffix[1:] for suffix in WRITERS], case_sensitive=False),
        help="For --export; bvh by default.",
    ),
)
"""Passes `export`: None, or the arguments of `Hits.export`."""

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
"""Passes `as_json`, where the result is no table."""


def _form(as_json: bool, as_csv: bool) -> str:
    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    return "json" if as_json else "csv" if as_csv else "table"


output_options = _gathered(
    "form",
    _form,
    as_json=json_option,
    as_csv=click.option("--csv", "as_csv", is_flag=True, help="Print CSV."),
)
"""Passes `form`, for `emit`: "table", "json" or "csv"."""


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


meta_option = click.option(
    "--meta",
    multiple=True,
    callback=_pairs,
    metavar="KEY=VALUE",
    help="Metadata, kept as typed. Repeat it for several keys.",
)
sheet_option = click.option(
    "--sheet",
    type=PATH,
    metavar="CSV",
    help="A spreadsheet's CSV: a column of file names, and any of label and metadata.",
)
"""These two pass `meta`, a dict, and `sheet`."""
