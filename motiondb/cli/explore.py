"""`overview`, `duplicates` and `embed`: questions about a whole store."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile, ZipFile

import click

from motiondb.cli import options
from motiondb.cli.output import emit, note, note_lacking, plain, progress, say, write_page
from motiondb.cli.stores import store_command
from motiondb.errors import FormatError
from motiondb.formats.files import atomic_write
from motiondb.wording import counted, some, spelt

if TYPE_CHECKING:
    from motiondb import MotionDB
    from motiondb.duplicates.results import Member


@store_command()
@options.parts("Group by these parts alone, such as legs or right_arm. By default, the body.")
@options.where_option
@options.html_option
@options.output_options
def overview(db: "MotionDB", part: Any, where: Any, html: Path | None, form: str) -> None:
    """Show what a store holds: groups of like clips, and the odd ones out.

    It needs no labels. Each group has its size, a suggested word and a typical clip. --json and
    --csv have a row for each clip, with the most typical of each group first.

    \b
    Examples:
      motiondb overview lab.mdb --html overview.html
      motiondb overview lab.mdb --part legs --where group=control --csv
    """
    found = db.overview(where=where, part=part)
    if html:
        from motiondb import view

        write_page(html, view.overview_page(found, db.get))
    groups = [*enumerate(found.groups, 1)]
    rows: list[tuple]
    if form == "table":
        fields = "group", "size", "word", "typical"
        rows = [(number, group.size, group.word, group.typical) for number, group in groups]
    else:
        fields = "name", "group", "word", "outlier"
        rows = [(name, n, group.word, False) for n, group in groups for name in group.names]
        rows += [(name, None, None, True) for name in found.outliers]
    emit([dict(zip(fields, row, strict=True)) for row in rows], form, fields, fields)
    if found.outliers and form == "table":
        say("", f"Odd ones out: {some(found.outliers)}")
    grouped = counted(sum(group.size for group in found.groups), "clip")
    odd = counted(len(found.outliers), "outlier")
    note(f"{grouped} in {counted(len(groups), 'group')}, and {odd}.")
    note_lacking(found.lacking)


@store_command()
@click.option("--across", metavar="KEY", help="Only copies across values of KEY, such as split.")
@options.where_option
@options.output_options
def duplicates(db: "MotionDB", across: str | None, where: Any, form: str) -> None:
    """List the groups of clips that are the same recording.

    A copy may be converted, resampled, cropped, mirrored or on another rig. A group's first clip
    holds the most of the recording; each other row gives the frames that it shares with the first,
    counted from 0 with the end excluded. Nothing is deleted.

    \b
    Examples:
      motiondb duplicates lab.mdb
      motiondb duplicates corpus.mdb --across split --csv
    """
    from motiondb.duplicates.results import Member

    with progress("Looking for copies") as advance:
        groups = db.duplicates(across=across, where=where, progress=advance)
    if form == "table":
        ranges = "frames={start}:{stop}", "in first={first_start}:{first_stop}"
        last = ["across"] if across else ["label", "meta"]
        rows = [_copy_row(member, across) for member in groups.members]
        emit(rows, form, ["group", "name", *ranges, "copy", *last])
    else:
        emit(groups if form == "json" else groups.members, form, kind=Member)
    found = f"{counted(len(groups.members), 'clip')} in {counted(len(groups), 'group')}"
    if not groups:
        note(f"No recording is shared across {across}." if across else "No clip is a copy.")
    else:
        values = sorted({spelt(value) for group in groups for value in group.values})
        note(f"{found} leak across {across}: {some(values)}." if across else f"{found}.")


def _copy_row(member: "Member", across: str | None) -> dict[str, Any]:
    row = plain(member) | {
        "across": spelt({"label": member.label, **member.meta}.get(across or ""))
    }
    if member.name == member.first:
        return row | {"copy": "first", "start": None, "first_start": None}
    ways = {
        "mirrored": member.mirrored,
        f"{member.speed:g}x speed": abs(member.speed - 1) > 0.05,
        "overlaps another": member.start is None,
    }
    return row | {"copy": [way for way, holds in ways.items() if holds]}


@store_command()
@click.argument("out", type=options.path)
@options.part_option
@options.where_option
def embed(db: "MotionDB", out: Path, part: Any, where: Any) -> None:
    """Write the clips' vectors and names to OUT, an .npz file, for other tools.

    It holds `vectors`, a float32 row of unit length for each clip, and `names`. Vectors from
    different stores can be compared.

    \b
    Examples:
      motiondb embed lab.mdb vectors.npz
      motiondb embed lab.mdb legs.npz --part legs --where group=control
    """
    import numpy as np

    if out.suffix.lower() != ".npz":
        raise click.UsageError(f"{out} does not end in .npz")
    if out.exists() and not _holds_vectors(out):
        raise FormatError(f"{out} exists, and may be a recording; give the vectors a new name")
    names, vectors = db.embed(part, where=where)
    with atomic_write(out) as file:
        np.savez(file, names=np.array(names, str), vectors=vectors)
    note(f"Wrote {counted(len(names), 'vector')} of {vectors.shape[1]} values to {out}")


def _holds_vectors(file: Path) -> bool:
    with suppress(BadZipFile), ZipFile(file) as archive:
        return archive.namelist() == ["names.npy", "vectors.npy"]
    return file.stat().st_size == 0  # as `mktemp` leaves it
