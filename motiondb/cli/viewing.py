"""`compare`, `show` and `ui`."""

import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import motiondb
from motiondb.cli import options
from motiondb.cli.output import emit, note, plain, say, write_page
from motiondb.cli.stores import open_store
from motiondb.errors import NotFoundError
from motiondb.query.frames import cut
from motiondb.wording import counted

if TYPE_CHECKING:
    from motiondb import Motion, MotionDB
    from motiondb.comparison.bands import GroupComparison
    from motiondb.comparison.results import Comparison


@click.command()
@options.store_argument
@click.argument("clips", nargs=-1, metavar="A B")
@options.part_option
@options.where_option
@click.option("--by", metavar="KEY", help="With --where, the key that names a subject [subject].")
@click.option("--mirror", is_flag=True, help="Compare A's left with B's right. B may be left out.")
@click.option("--frames-a", type=options.frame_range, metavar="FROM:TO", help="Only these of A.")
@click.option("--frames-b", type=options.frame_range, metavar="FROM:TO", help="Only these of B.")
@click.option("--curves", is_flag=True, help="Print a row for each moment, not the summary.")
@options.html_option
@options.output_options
@options.read_options
def compare(curves: bool, html: Path | None, form: str, **request: Any) -> None:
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
    from motiondb.comparison.results import Comparison

    comparison = _compared(**request)
    if html:
        from motiondb import view

        write_page(html, view.comparison_page(comparison))
    if curves:
        columns = comparison.curves()
        rounded = [each.astype(float).round(4) for each in columns.values()]
        records = (dict(zip(columns, row, strict=True)) for row in zip(*rounded, strict=True))
        emit(records, form, [f"{name}:.2f" for name in columns])
    elif form != "table":
        emit(comparison, form)
    elif isinstance(comparison, Comparison):
        _print_pair(comparison)
    else:
        _print_group(comparison)


def _compared(
    store: Path,
    clips: Sequence[str],
    frames_a: slice | None,
    frames_b: slice | None,
    reading: dict[str, Any],
    **request: Any,
) -> "Comparison | GroupComparison":
    given, where = len(clips) + store.is_file(), request["where"]
    if not store.exists():
        raise NotFoundError(f"{store} is neither a store nor a file; check the path")
    if where and (store.is_file() or given != 1 or frames_b):
        raise click.UsageError("--where takes the place of B: give a store and one motion")
    if request["by"] and not where:
        raise click.UsageError("--by is for a group; choose one with --where")
    if given != 2 and not ((request["mirror"] or where) and given == 1):
        raise click.UsageError(
            "give two motions, or one with --mirror for left against right or --where for a group"
        )
    db, motions = _load(store, clips, reading)
    a = cut(motions[0], frames_a)
    if where and db is not None:
        return db.compare(a, **request)
    b = a if given == 1 and frames_b is None else cut(motions[-1], frames_b)
    return motiondb.compare(a, b, part=request["part"], mirror=request["mirror"])


def _load(
    store: Path, clips: Sequence[str], reading: dict[str, Any]
) -> tuple["MotionDB | None", list["Motion"]]:
    """Each of `clips` from the store, or else from its file. `store` may be a first file."""
    if store.is_file() or not clips:
        return None, [motiondb.read(path, **reading) for path in (str(store), *clips)]
    db = click.get_current_context().with_resource(open_store(store))
    if not (files := [clip for clip in clips if clip not in db and Path(clip).is_file()]):
        options.refuse_for_stored(reading)
    try:
        return db, [
            motiondb.read(clip, **reading) if clip in files else db.get(options.full_name(db, clip))
            for clip in clips
        ]
    except NotFoundError as error:
        raise NotFoundError(f"there is no such file, and {error}") from None


def _print_pair(comparison: "Comparison") -> None:
    a, b, rows = comparison.a, comparison.b, plain(list(comparison))
    say(f"A  {a.name}: {a.duration:.2f} s")
    say(f"B  {b.name}{', mirrored' * comparison.mirrored}: {b.duration:.2f} s")
    _print_findings(comparison)
    at = "at_percent={max_at_percent:.0f}" if comparison.cycles else "at_s={max_at:.2f}"
    gaps = "mean_gap={mean_degrees:.1f}", "max_gap={max_degrees:.1f}", at
    ranges = "range_a={a:.1f}", "range_b={b:.1f}", "range_change={change:+z.1f}"
    _print_table(
        "Angles in degrees, most different first",
        [row for row in rows if row["kind"] == "angle"],
        ["angle={name}", *ranges, "mean_offset={offset_degrees:+z.1f}", *gaps],
        "range_change is B's range less A's. mean_offset is B's curve less A's, on average.",
        "A gap is how far apart the curves are, and the last column is when it is widest.",
    )
    gait = [row for row in rows if row["kind"] == "gait"]
    _print_table("Gait", gait, ["measure={name}", "a:.2f", "b:.2f", "change:+z.2f"])
    bones = [x | {"name": x["bone"] or x["name"]} for x in rows if x["kind"] in ("part", "joint")]
    cm = "cm between its far ends" if bones[0]["mean_cm"] is not None else "the units are unknown"
    _print_table(
        "Parts and bones",
        bones,
        ["name", *gaps, "mean_cm:.1f", "max_cm:.1f"],
        f"A gap is the degrees between a bone's two directions; {cm}.",
    )


def _print_group(comparison: "GroupComparison") -> None:
    a, rows = comparison.a, list(comparison)
    group = f"{counted(len(comparison.clips), 'clip')} of {counted(comparison.subjects, 'subject')}"
    say(f"A      {a.name}: {a.duration:.2f} s")
    say(f"Group  {group}{', mirrored' * comparison.mirrored}")
    _print_findings(comparison)
    deviations = "rms={rms_degrees:.1f}", "usual={group_rms_degrees:.1f}"
    _print_table(
        "Angles in degrees, clearest deviation first",
        [row for row in rows if row.kind == "angle"],
        ["angle={name}", *deviations, "range_a={a:.1f}", "range_group={group:.1f}", "outside"],
        "rms is A's deviation from the group's mean, and usual that of one of the group.",
        "outside is where A is over one standard deviation from the mean.",
    )
    gait = [row for row in rows if row.kind == "gait"]
    _print_table("Gait", gait, ["measure={name}", "a:.2f", "group:.2f", "sd:.2f"])


def _print_findings(comparison: "Comparison | GroupComparison") -> None:
    how = comparison.lined_up.replace("–", " to ")
    say(f"{how[0].upper()}{how[1:]}.", "", *comparison.findings())


def _print_table(title: str, rows: Sequence[Any], columns: Sequence[str], *notes: str) -> None:
    if rows:
        say("", title)
        emit(rows, "table", columns)
        for line in notes:
            say(line)


@click.command()
@options.store_argument
@click.argument("clip", required=False)
@click.option("--name", metavar="CLIP", help="A stored clip, as in the other commands.")
@options.frames_option
@options.html_option
@options.read_options
def show(
    store: Path, frames: slice | None, html: Path | None, reading: dict, **named: str | None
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

    clips = [each for each in named.values() if each is not None]
    if len(clips) > 1 or (store.is_file() if clips else store.is_dir()):
        raise click.UsageError("give a store and one of its clips, or a file")
    _, (motion,) = _load(store, clips, reading)
    page = view.motion_page(cut(motion, frames))
    path = html or Path(tempfile.mkdtemp(prefix=PAGE_PREFIX), "show.html")
    write_page(path, page)
    if not html and sys.stdout.isatty():
        click.launch(str(path))


@click.command()
@options.store_argument
@click.option("--readonly", is_flag=True, help="Forbid changes to the store.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, a free one."
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def ui(store: Path, readonly: bool, port: int, no_browser: bool) -> None:
    """Browse, search, compare, label and export the clips in your browser.

    The app answers only on this machine, and only at the address that it prints. Other programs
    can use the store meanwhile. Ctrl-C stops it.

    \b
    Examples:
      motiondb ui lab.mdb
      motiondb ui lab.mdb --readonly --port 8765 --no-browser
    """
    import webbrowser

    from motiondb.ui import Server

    with open_store(store, writable=not readonly) as db:
        server = Server(db, port=port, readonly=readonly)
        say(server.url)
        note(f"Serving {store}{', read-only' * readonly} at that address. Ctrl-C stops it.")
        if sys.stdout.isatty() and not no_browser:
            threading.Thread(target=webbrowser.open, args=[server.ticket()], daemon=True).start()
        server.run()
