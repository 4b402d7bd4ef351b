"""`search`, `find` and `explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from motiondb.cli import options
from motiondb.cli.output import emit, note, note_lacking, plain, say, write_page
from motiondb.cli.stores import store_command
from motiondb.formats import WRITERS
from motiondb.wording import counted, some

if TYPE_CHECKING:
    from motiondb import Motion, MotionDB
    from motiondb.query.results import Hits

_RANGE_FIELDS = (
    *("name", "start", "stop", "start_seconds", "stop_seconds", "source_first", "source_last"),
    *("score", "distance", "mirrored", "label", "meta"),
)


def _count(ctx: click.Context, _param: object, k: int | None) -> int | None:
    all_that_reach_it = ctx.get_parameter_source("min_score") != ParameterSource.DEFAULT
    return k or (None if all_that_reach_it else 10)


def _export(export: Path | None, kind: str | None) -> tuple[Path, str] | None:
    if export is None and kind is not None:
        raise click.UsageError("--format is for --export FOLDER")
    return None if export is None else (export, kind or "bvh")


_request_options = options.together(
    options.part_option,
    click.option(
        "-k", type=click.IntRange(min=1), callback=_count, metavar="N", help="How many hits (10)."
    ),
    click.option(
        "--min-score",
        type=click.FloatRange(0, 1),
        default=0.0,
        is_eager=True,
        metavar="SCORE",
        help="Leave out the hits that score less, such as 0.5. Without -k, list all the others.",
    ),
    options.where_option,
    click.option("--mirror", is_flag=True, help="Let a clip match by its mirror image too."),
    options.output_options,
    options.query_options,
)
_plan_options = options.together(
    click.option(
        "--plan",
        default="auto",
        metavar="PLAN",
        help="auto (the default); tree, for the trees' survivors only; or exact, for every clip.",
    ),
    click.option(
        "--rank", default="dtw", metavar="RANK", help="dtw (the default), or kwas for angles alone."
    ),
)
_hit_options = options.together(
    click.option("--text", metavar="WORDS", help="Words in place of a FILE, such as 'left kick'."),
    options.html_option,
    options.gathered(
        "export",
        _export,
        export=click.option(
            "--export", type=options.path, metavar="FOLDER", help="Write each hit as a file."
        ),
        kind=click.option(
            "--format",
            "kind",
            type=click.Choice([suffix[1:] for suffix in WRITERS], case_sensitive=False),
            help="For --export; bvh by default.",
        ),
    ),
)


@store_command()
@_hit_options
@_request_options
@_plan_options
def search(
    db: "MotionDB", query: options.Query, html: Path | None, export: Any, form: str, **request: Any
) -> None:
    """Find the clips that move most like FILE or a stored clip, or that match words.

    The best comes first. Its score is about the chance that it is the same kind of movement. A
    copy of the query has a score of 1 and a distance of 0.

    \b
    Examples:
      motiondb search lab.mdb squat.bvh --part left_leg
      motiondb search lab.mdb --text 'left kick'
      motiondb search lab.mdb take.c3d --frames 120:300 --html hits.html
      motiondb search lab.mdb moves.fbx --take kick --mirror --export picks/
      motiondb search lab.mdb --name trials/walk01 --where 'subject!=s1' --csv
    """
    hits = db.search(None if _by_words(query, request) else _moving(query, db), **request)
    _write_files(hits, html, export)
    _emit_hits(hits, form)


@store_command()
@_hit_options
@_request_options
def find(
    db: "MotionDB", query: options.Query, html: Path | None, export: Any, form: str, **request: Any
) -> None:
    """Find the movement of FILE or of a stored clip, or one given in words, inside longer takes.

    The ranges never overlap, and run at half to twice the query's speed. One frame finds a pose.
    Each range is given as frames for --frames, in seconds, and by the first and last frame's
    numbers in the source file.

    \b
    Examples:
      motiondb find lab.mdb squat.bvh -k 5 --html squats.html
      motiondb find lab.mdb --text 'sit down' --min-score 0.5
      motiondb find lab.mdb --name session01 --frames 1200:1380 --part left_leg --mirror
      motiondb find lab.mdb --name session01 --frames 640:641 --where 'subject!=s1' --csv
    """
    hits = db.find(None if _by_words(query, request) else query.load(db), **request)
    _write_files(hits, html, export)
    fields, rows = [*_RANGE_FIELDS, *(["why"] if hits.text else [])], []
    for hit in hits:
        clip, row = db.clip(hit.name), dict.fromkeys(fields) | plain(hit)
        row["start_seconds"], row["stop_seconds"] = hit.start / clip.fps, hit.stop / clip.fps
        row["source_first"] = clip.first_frame + hit.start
        row["source_last"] = clip.first_frame + hit.stop - 1
        rows.append(row)
    ranges = "frames={start}:{stop}", "seconds={start_seconds:.2f}-{stop_seconds:.2f}"
    emit(rows, form, _columns(hits, *ranges, "source={source_first}-{source_last}"), fields)
    _note_shortfall(hits)


@store_command()
@_request_options
@_plan_options
def explain(db: "MotionDB", query: options.Query, form: str, **request: Any) -> None:
    """Run a search, and show how many clips each stage kept and how long it took.

    The times are those of a second run, when the code and the index are loaded.

    \b
    Example:
      motiondb explain lab.mdb squat.bvh --part left_leg --plan tree
    """
    motion = _moving(query, db)
    db.search(motion, **request)
    found = db.explain(motion, **request)
    if form == "table":
        say(*str(found).splitlines(), "")
        _emit_hits(found.hits, form)
    else:
        emit([found] if form == "json" else found.stages, form)


def _by_words(query: options.Query, request: dict[str, Any]) -> bool:
    if (by_words := request["text"] is not None) == any(vars(query).values()):
        raise click.UsageError(
            "give one of a FILE, a stored clip with --name, or words with --text; "
            "quote several words, as in --text 'left kick'"
        )
    return by_words


def _moving(query: options.Query, db: "MotionDB") -> "Motion":
    from motiondb.query.request import require_movement

    require_movement(motion := query.load(db), query.file or query.name)
    return motion


def _write_files(hits: "Hits", page: Path | None, export: tuple[Path, str] | None) -> None:
    if page:
        from motiondb import view

        write_page(page, view.hits_page(hits, hits.get))
    if export and hits:
        names = [path.name for path in hits.export(*export)]
        note(f"Wrote {counted(len(names), 'file')} in {export[0]}: {some(names, 3)}.")


def _emit_hits(hits: "Hits", form: str) -> None:
    from motiondb.query.results import Hit, TextHit

    emit(hits, form, _columns(hits), TextHit if hits.text else Hit)
    _note_shortfall(hits)


def _columns(hits: "Hits", *ranges: str) -> list[str]:
    detail = "why" if hits.text else "distance:.3f"
    return ["name", *ranges, "score:.3f", detail, "mirrored", "label", "meta"]


def _note_shortfall(hits: "Hits") -> None:
    note_lacking(hits.lacking)
    if hits.unknown:
        from motiondb.words.query import describe

        note(*(f"Note: {describe(word, nearest)}." for word, nearest in hits.unknown.items()))
    if not hits and not hits.lacking:
        note("No clip matches.")
    elif hits.doubt:
        note(hits.doubt)
