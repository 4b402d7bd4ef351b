"""`search` and `explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options
from motiondb.cli.output import emit, emit_hits, say, write_page
from motiondb.cli.stores import open_store
from motiondb.wording import counted

if TYPE_CHECKING:
    from motiondb import Motion, MotionDB


_request_options = options.together(
    options.part_option,
    options.k_option,
    options.where_option,
    options.mirror_option,
    click.option(
        "--plan",
        default="auto",
        metavar="PLAN",
        help="auto (the default); tree, for the trees' survivors only; or exact, for every clip.",
    ),
    click.option(
        "--rank",
        default="dtw",
        metavar="RANK",
        help="dtw (the default), or kwas for the weighted angular similarity.",
    ),
)


@click.command()
@options.store_argument
@_request_options
@options.html_option
@options.output_options
@options.query_options
def search(store: Path, query: options.Query, html: Path | None, form: str, **request: Any) -> None:
    """Find the clips that move most like FILE, or like a stored clip.

    The best comes first. A copy of the query has a score of 1 and a distance of 0.

    \b
    Examples:
      motiondb search lab.mdb squat.bvh --part left_leg
      motiondb search lab.mdb take.c3d --frames 120:300 --html hits.html
      motiondb search lab.mdb --name trials/walk01 --where 'subject!=s1' --csv
    """
    with open_store(store) as db:
        hits = db.search(_moving(query, db), **request)
        emit_hits(hits, form)
        if html:
            from motiondb import view

            write_page(html, view.hits_page(hits, db.get))


@click.command()
@options.store_argument
@_request_options
@options.output_options
@options.query_options
def explain(store: Path, query: options.Query, form: str, **request: Any) -> None:
    """Run a search, and show how many clips each stage kept and how long it took.

    The times are those of a later run, when the code and the index are loaded.

    \b
    Example:
      motiondb explain lab.mdb squat.bvh --part left_leg --plan tree
    """
    with open_store(store) as db:
        motion = _moving(query, db)
        for _ in range(2):  # The second loads what a handle in steady use holds.
            db.search(motion, **request)
        found = db.explain(motion, **request)
    if form == "json":
        emit([found], form)
    elif form == "csv":
        emit(found.stages, form)
    else:
        say(f"Plan {found.plan}, rank {found.rank}, over {counted(found.clips, 'clip')}")
        say(f"Parts: {', '.join(found.parts)}")
        say()
        stages = [{"stage": each.name, "kept": each.kept, "ms": each.ms} for each in found.stages]
        total = {"stage": "total", "ms": sum(each.ms for each in found.stages)}
        emit([*stages, total], form, ["stage", "kept:,", "ms:.2f"])
        say()
        emit_hits(found.hits, form)


def _moving(query: options.Query, db: "MotionDB") -> "Motion":
    from motiondb.query.request import require_movement

    motion = query.load(db)
    require_movement(motion, query.file or query.name)
    return motion
