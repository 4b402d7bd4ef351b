"""`search`, `explain`, `find` and `embed`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options
from motiondb.cli.output import emit, note, note_lacking, say, some, write_page
from motiondb.cli.stores import open_store
from motiondb.wording import counted

if TYPE_CHECKING:
    from motiondb import Motion, MotionDB
    from motiondb.catalog import Clip
    from motiondb.query.results import Hit, Hits


_LIKELY = 0.5

_count_options = options.together(
    click.option(
        "-k",
        type=click.IntRange(min=1),
        metavar="N",
        callback=lambda ctx, _, k: k or (None if ctx.params["min_score"] else 10),
        help="How many hits: 10, or with --min-score all that reach it.",
    ),
    click.option(
        "--min-score",
        type=click.FloatRange(0, 1),
        default=0.0,
        is_eager=True,
        metavar="SCORE",
        help="Leave out the hits that score less, such as 0.5.",
    ),
)
_text_option = click.option(
    "--text",
    metavar="WORDS",
    help="Words in place of a FILE, such as 'left kick'. They match names, labels, metadata and "
    "the movement itself.",
)
_request_options = options.together(
    options.part_option, _count_options, options.where_option, options.mirror_option
)
_search_options = options.together(
    _request_options,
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
@_text_option
@_search_options
@options.html_option
@options.export_options
@options.output_options
@options.query_options
def search(
    store: Path, query: options.Query, html: Path | None, export: Any, form: str, **request: Any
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
    with open_store(store) as db:
        hits = db.search(None if _by_words(query, request) else _moving(query, db), **request)
        _write_files(hits, html, export)
    _emit_hits(hits, form)


@click.command()
@options.store_argument
@_search_options
@options.output_options
@options.query_options
def explain(store: Path, query: options.Query, form: str, **request: Any) -> None:
    """Run a search, and show how many clips each stage kept and how long it took.

    The times are those of a second run, when the code and the index are loaded.

    \b
    Example:
      motiondb explain lab.mdb squat.bvh --part left_leg --plan tree
    """
    with open_store(store) as db:
        motion = _moving(query, db)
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
        _emit_hits(found.hits, form)


@click.command()
@options.store_argument
@_text_option
@_request_options
@options.html_option
@options.export_options
@options.output_options
@options.query_options
def find(
    store: Path, query: options.Query, html: Path | None, export: Any, form: str, **request: Any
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
    with open_store(store) as db:
        hits = db.find(None if _by_words(query, request) else query.load(db), **request)
        kind = _FoundByWords if hits.text else _Found
        found = [kind.of(hit, db.clip(hit.name)) for hit in hits]
        _write_files(hits, html, export)
    rows = [each.for_table() for each in found] if form == "table" else found
    scores = "score:.3f", "why" if hits.text else "distance:.3f", "mirrored", "label", "meta"
    emit(rows, form, ("name", "frames", "seconds", "source", *scores), kind=kind)
    _note_shortfall(hits)


@click.command()
@options.store_argument
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@options.part_option
@options.where_option
def embed(store: Path, out: Path, part: Any, where: Any) -> None:
    """Write the clips' vectors and names to OUT, an .npz file, for other tools.

    It holds `vectors`, a float32 row of unit length for each clip, and `names`. Vectors from
    different stores can be compared.

    \b
    Examples:
      motiondb embed lab.mdb vectors.npz
      motiondb embed lab.mdb legs.npz --part legs --where group=control
    """
    import numpy as np

    from motiondb.formats.files import atomic_write

    if out.suffix.lower() != ".npz":
        raise click.UsageError(f"{out} does not end in .npz")
    with open_store(store) as db:
        names, vectors = db.embed(part, where=where)
    with atomic_write(out) as file:
        np.savez(file, names=np.array(names, str), vectors=vectors)
    note(f"Wrote {counted(len(names), 'vector')} of {vectors.shape[1]} values to {out}")


@dataclass(frozen=True, kw_only=True)
class _Found:
    """A hit, with its range in seconds and in the source file's numbering, the last included."""

    name: str
    start: int
    stop: int
    start_seconds: float
    stop_seconds: float
    source_first: int
    source_last: int
    score: float
    distance: float
    mirrored: bool
    label: str | None
    meta: dict[str, Any]

    @classmethod
    def of(cls, hit: "Hit", clip: "Clip") -> "_Found":
        return cls(
            **vars(hit),
            start_seconds=hit.start / clip.fps,
            stop_seconds=hit.stop / clip.fps,
            source_first=clip.first_frame + hit.start,
            source_last=clip.first_frame + hit.stop - 1,
        )

    def for_table(self) -> dict[str, Any]:
        return vars(self) | {
            "frames": f"{self.start}:{self.stop}",
            "seconds": f"{self.start_seconds:.2f}-{self.stop_seconds:.2f}",
            "source": f"{self.source_first}-{self.source_last}",
            "mirrored": self.mirrored or None,
        }


@dataclass(frozen=True, kw_only=True)
class _FoundByWords(_Found):
    why: str


def _by_words(query: options.Query, request: dict[str, Any]) -> bool:
    if (by_words := request["text"] is not None) == (query != options.Query()):
        raise click.UsageError(
            "give one of a FILE, a stored clip with --name, or words with --text; "
            "quote several words, as in --text 'left kick'"
        )
    return by_words


def _write_files(hits: "Hits", page: Path | None, export: tuple[Path, str] | None) -> None:
    if page:
        from motiondb import view

        write_page(page, view.hits_page(hits, hits.get))
    if export and hits:
        names = [path.name for path in hits.export(*export)]
        note(f"Wrote {counted(len(names), 'file')} in {export[0]}: {some(names, 3)}.")


def _emit_hits(hits: "Hits", form: str) -> None:
    from motiondb.query.results import Hit, TextHit

    mirrored = ["mirrored"] if any(hit.mirrored for hit in hits) else []
    kind, detail = (TextHit, "why") if hits.text else (Hit, "distance:.3f")
    emit(hits, form, ["name", "score:.3f", detail, *mirrored, "label", "meta"], kind=kind)
    _note_shortfall(hits)


def _note_shortfall(hits: "Hits") -> None:
    note_lacking(hits.lacking)
    if hits.unknown:
        from motiondb.words.query import describe

        for word, nearest in hits.unknown.items():
            note(f"Note: {describe(word, nearest)}.")
    if not hits and not hits.lacking:
        note("No clip matches.")
    elif hits and hits[0].score < _LIKELY:
        note(f"Nothing matches well: the best score is {hits[0].score:.2f}.")


def _moving(query: options.Query, db: "MotionDB") -> "Motion":
    from motiondb.query.request import require_movement

    motion = query.load(db)
    require_movement(motion, query.file or query.name)
    return motion
