"""`compare` and `show`."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options
from motiondb.cli.output import emit, say, write_page
from motiondb.cli.stores import full_name, open_store
from motiondb.errors import NotFoundError

if TYPE_CHECKING:
    from motiondb import Motion
    from motiondb.comparison.results import Comparison


def _frames_of(which: str) -> options.Decorator:
    text = f"Only these frames of {which}, counted from 0, TO excluded."
    return options.frame_range(f"--frames-{which.lower()}", "FROM:TO", text)


@click.command()
@options.store_argument
@click.argument("clips", nargs=-1, metavar="A B")
@options.part_option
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
    mirror: bool,
    frames_a: slice | None,
    frames_b: slice | None,
    curves: bool,
    html: Path | None,
    form: str,
    reading: dict[str, Any],
) -> None:
    """Put two motions in step, and show how their angles, parts and joints differ.

    A and B are stored clips or files. For files alone, STORE may be left out.

    \b
    Examples:
      motiondb compare lab.mdb trials/before trials/after --part legs --html report.html
      motiondb compare lab.mdb trials/walk01 --mirror
      motiondb compare before.c3d after.c3d --curves --csv
    """
    import numpy as np

    import motiondb

    if not store.exists():
        raise NotFoundError(f"{store} is neither a store nor a file; check the path")
    given = len(clips) + store.is_file()
    if given != 2 and not (mirror and given == 1):
        raise click.UsageError("give two motions, or one with --mirror for left against right")
    motions = _load(store, clips, reading)
    a, b = options.cut(motions[0], frames_a), options.cut(motions[-1], frames_b)
    if given == 1 and frames_b is None:
        b = a
    comparison = motiondb.compare(a, b, part=part, mirror=mirror)
    if html:
        from motiondb import view

        write_page(html, view.comparison_page(comparison))
    if curves:
        columns = comparison.curves()
        rows = np.column_stack(list(columns.values())).round(4)
        records = (dict(zip(columns, row.tolist(), strict=True)) for row in rows)
        emit(records, form, [f"{name}:.2f" for name in columns])
    elif form == "table":
        _print(comparison)
    else:
        emit(comparison, form, ())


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


def _print(comparison: "Comparison") -> None:
    rows = list(comparison)
    for letter, motion, span in zip(
        "AB", (comparison.a, comparison.b), comparison.seconds[[0, -1]].T, strict=True
    ):
        mirrored = ", mirrored" * (comparison.mirrored and letter == "B")
        in_step = f"in step from {span[0]:.2f} to {span[1]:.2f} s"
        say(f"{letter}  {motion.name}{mirrored}: {motion.duration:.2f} s, {in_step}")
    say()
    for finding in comparison.findings():
        say(finding)

    angles = [
        {
            "angle": row.name,
            "range_a": row.a,
            "range_b": row.b,
            "b_less_a": row.offset_degrees,
            "mean": row.mean_degrees,
            "max": row.max_degrees,
            "at_s": row.max_at,
        }
        for row in rows
        if row.kind == "angle"
    ]
    if angles:
        say()
        say("Angles, in degrees")
        sizes = ["b_less_a:+z.1f", "mean:.1f", "max:.1f", "at_s:.2f"]
        emit(angles, "table", ["angle", "range_a:.1f", "range_b:.1f", *sizes])
    apart = [row for row in rows if row.kind in ("part", "joint")]
    cm = ["mean_cm:.1f", "max_cm:.1f"] if apart[0].mean_cm is not None else []
    say()
    say("Parts and joints" if cm else "Parts and joints (no centimetres, as units are unknown)")
    emit(apart, "table", ["name", "mean_degrees:.1f", "max_degrees:.1f", "max_at:.2f", *cm])
