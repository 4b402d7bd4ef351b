"""`compare` and `show`."""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options
from motiondb.cli.output import emit, say, write_page
from motiondb.cli.stores import full_name, open_store
from motiondb.errors import NotFoundError
from motiondb.wording import counted

if TYPE_CHECKING:
    from motiondb import Motion, MotionDB
    from motiondb.comparison.bands import GroupComparison
    from motiondb.comparison.results import Comparison


def _frames_of(which: str) -> options.Decorator:
    text = f"Only these frames of {which}, counted from 0, TO excluded."
    return options.frame_range(f"--frames-{which.lower()}", "FROM:TO", text)


@click.command()
@options.store_argument
@click.argument("clips", nargs=-1, metavar="A B")
@options.part_option
@options.where_option
@click.option("--by", metavar="KEY", help="With --where, the key that names a subject [subject].")
@click.option("--mirror", is_flag=True, help="Compare A's left with B's right. B may be left out.")
@_frames_of("A")
@_frames_of("B")
@click.option("--curves", is_flag=True, help="Print a row for each moment, not the summary.")
@options.html_option
@options.output_options
@options.read_options
def compare(
    store: Path,
    clips: tuple[str, ...],
    part: str | None,
    where: Any,
    by: str | None,
    mirror: bool,
    frames_a: slice | None,
    frames_b: slice | None,
    curves: bool,
    html: Path | None,
    form: str,
    reading: dict[str, Any],
) -> None:
    """Put two motions in step, and show how their timing, angles and bones differ.

    A and B are stored clips or files. For files alone, STORE may be left out. With --where in
    place of B, A is compared with the group of stored clips that pass.

    \b
    Examples:
      motiondb compare lab.mdb trials/before trials/after --part legs --html report.html
      motiondb compare lab.mdb trials/walk01 --mirror
      motiondb compare lab.mdb trials/walk01_left_2 --where group=control
      motiondb compare before.c3d after.c3d --curves --csv
    """
    import numpy as np

    import motiondb
    from motiondb.comparison.results import Comparison

    if not store.exists():
        raise NotFoundError(f"{store} is neither a store nor a file; check the path")
    given = len(clips) + store.is_file()
    if where and (store.is_file() or given != 1 or frames_b):
        raise click.UsageError("--where takes the place of B: give a store and one motion")
    if by and not where:
        raise click.UsageError("--by is for a group; choose one with --where")
    if given != 2 and not ((mirror or where) and given == 1):
        raise click.UsageError(
            "give two motions, or one with --mirror for left against right or --where for a group"
        )
    comparison: Comparison | GroupComparison
    if where:
        with open_store(store) as db:
            a = options.cut(_stored_or_read(db, clips, reading)[0], frames_a)
            comparison = db.compare(a, where=where, by=by, part=part, mirror=mirror)
    else:
        motions = _load(store, clips, reading)
        a, b = options.cut(motions[0], frames_a), options.cut(motions[-1], frames_b)
        b = a if given == 1 and frames_b is None else b
        comparison = motiondb.compare(a, b, part=part, mirror=mirror)
    if html:
        from motiondb import view

        write_page(html, view.comparison_page(comparison))
    if curves:
        columns = comparison.curves()
        rows = np.column_stack(list(columns.values())).round(4)
        records = (dict(zip(columns, row.tolist(), strict=True)) for row in rows)
        emit(records, form, [f"{name}:.2f" for name in columns])
    elif form != "table":
        emit(comparison, form, ())
    elif isinstance(comparison, Comparison):
        _print_pair(comparison)
    else:
        _print_group(comparison)


@click.command()
@options.store_argument
@click.argument("clip", required=False)
@click.option("--name", metavar="CLIP", help="A stored clip, as in the other commands.")
@options.frames_option
@options.html_option
@options.read_options
def show(
    store: Path,
    clip: str | None,
    name: str | None,
    frames: slice | None,
    html: Path | None,
    reading: dict[str, Any],
) -> None:
    """Play CLIP, a stored clip or a file, on a web page that works offline.

    For a file, STORE may be left out. Without --html, the page is a temporary file, and on a
    terminal it opens in your browser.

    \b
    Examples:
      motiondb show lab.mdb trials/walk01 --frames 120:300
      motiondb show walk.c3d --html walk.html
    """
    from motiondb import view
    from motiondb.integrity.erasure import PAGE_PREFIX

    clips = [each for each in (clip, name) if each is not None]
    if len(clips) > 1 or (store.is_file() if clips else store.is_dir()):
        raise click.UsageError("give a store and one of its clips, or a file")
    (motion,) = _load(store, clips, reading)
    page = view.motion_page(options.cut(motion, frames))
    path = html or Path(tempfile.mkdtemp(prefix=PAGE_PREFIX), "show.html")
    write_page(path, page)
    if not html and sys.stdout.isatty():
        click.launch(str(path))


def _load(store: Path, clips: Sequence[str], reading: dict[str, Any]) -> list["Motion"]:
    """Each of `clips` from the store, or else from its file. `store` may be a first file."""
    from motiondb.formats import read

    if store.is_file() or not clips:
        return [read(path, **reading) for path in (store, *map(Path, clips))]
    with open_store(store) as db:
        return _stored_or_read(db, clips, reading)


def _stored_or_read(
    db: "MotionDB", clips: Sequence[str], reading: dict[str, Any]
) -> list["Motion"]:
    from motiondb.formats import read

    stored = [clip in db or not Path(clip).is_file() for clip in clips]
    if all(stored):
        options.refuse_for_stored(reading)
    try:
        return [
            db.get(full_name(db, clip)) if is_stored else read(clip, **reading)
            for clip, is_stored in zip(clips, stored, strict=True)
        ]
    except NotFoundError as error:
        raise NotFoundError(f"there is no such file, and {error}") from None


def _print_pair(comparison: "Comparison") -> None:
    rows = list(comparison)
    for letter, motion in zip("AB", (comparison.a, comparison.b), strict=True):
        mirrored = ", mirrored" * (comparison.mirrored and letter == "B")
        say(f"{letter}  {motion.name}{mirrored}: {motion.duration:.2f} s")
    _print_findings(comparison)
    at = "at_percent:.0f=max_at_percent" if comparison.cycles else "at_s:.2f=max_at"
    gaps = "mean_gap:.1f=mean_degrees", "max_gap:.1f=max_degrees", at
    _print_table(
        "Angles in degrees, most different first",
        [row for row in rows if row.kind == "angle"],
        ("angle=name", "range_a:.1f=a", "range_b:.1f=b", "range_change:+z.1f=change"),
        ("mean_offset:+z.1f=offset_degrees", *gaps),
        notes=(
            "range_change is B's range less A's. mean_offset is B's curve less A's, on average.",
            "A gap is how far apart the curves are, and the last column is when it is widest.",
        ),
    )
    gait = [row for row in rows if row.kind == "gait"]
    _print_table("Gait", gait, ("measure=name", "a:.2f=a", "b:.2f=b", "change:+z.2f=change"))
    bones = [
        replace(row, bone=row.bone or row.name) for row in rows if row.kind in ("part", "joint")
    ]
    sized = bones[0].mean_cm is not None
    _print_table(
        "Parts and bones" if sized else "Parts and bones (no centimetres, as units are unknown)",
        bones,
        ("name=bone", *gaps),
        ("mean_cm:.1f=mean_cm", "max_cm:.1f=max_cm") * sized,
        notes=[
            "A gap is the degrees between a bone's two directions"
            + ", cm between its far ends" * sized
            + "."
        ],
    )


def _print_group(comparison: "GroupComparison") -> None:
    rows = list(comparison)
    say(f"A      {comparison.a.name}: {comparison.a.duration:.2f} s")
    group = f"{counted(len(comparison.clips), 'clip')} of {counted(comparison.subjects, 'subject')}"
    say(f"Group  {group}{', mirrored' * comparison.mirrored}")
    _print_findings(comparison)
    _print_table(
        "Angles in degrees, clearest deviation first",
        [row for row in rows if row.kind == "angle"],
        ("angle=name", "rms:.1f=rms_degrees", "usual:.1f=group_rms_degrees"),
        ("range_a:.1f=a", "range_group:.1f=group", "outside=outside"),
        notes=(
            "rms is A's deviation from the group's mean, and usual that of one of the group.",
            "outside is where A is over one standard deviation from the mean.",
        ),
    )
    gait = [row for row in rows if row.kind == "gait"]
    _print_table("Gait", gait, ("measure=name", "a:.2f=a", "group:.2f=group", "sd:.2f=sd"))


def _print_findings(comparison: "Comparison | GroupComparison") -> None:
    how = comparison.lined_up.replace("–", " to ")
    for line in f"{how[0].upper()}{how[1:]}.", "", *comparison.findings():
        say(line)


def _print_table(
    title: str, rows: Sequence[Any], *columns: Sequence[str], notes: Sequence[str] = ()
) -> None:
    """Each column is written `heading:format=field`."""
    if not rows:
        return
    fields = dict(column.split("=") for some in columns for column in some)
    say()
    say(title)
    records = [{k.partition(":")[0]: getattr(row, v) for k, v in fields.items()} for row in rows]
    emit(records, "table", list(fields))
    for line in notes:
        say(line)
