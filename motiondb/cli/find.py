"""`find`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options
from motiondb.cli.output import emit, note_shortfall, write_page
from motiondb.cli.stores import open_store

if TYPE_CHECKING:
    from motiondb.catalog import Clip
    from motiondb.query.results import Hit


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


_COLUMNS = "name", "frames", "seconds", "source", "score:.3f", "distance:.3f", "mirrored", "label"


@click.command()
@options.store_argument
@options.part_option
@options.k_option
@options.where_option
@options.mirror_option
@options.html_option
@options.output_options
@options.query_options
def find(store: Path, query: options.Query, html: Path | None, form: str, **request: Any) -> None:
    """Find the movement of FILE, or of a stored clip, inside longer takes.

    The ranges never overlap, and run at half to twice the query's speed. One frame finds a pose.
    Each range is given as frames for --frames, in seconds, and by the first and last frame's
    numbers in the source file.

    \b
    Examples:
      motiondb find lab.mdb squat.bvh -k 5 --html squats.html
      motiondb find lab.mdb --name session01 --frames 1200:1380 --part left_leg --mirror
      motiondb find lab.mdb --name session01 --frames 640:641 --where 'subject!=s1' --csv
    """
    with open_store(store) as db:
        hits = db.find(query.load(db), **request)
        found = [_Found.of(hit, db.clip(hit.name)) for hit in hits]
        rows = [each.for_table() for each in found] if form == "table" else found
        emit(rows, form, (*_COLUMNS, "meta"), kind=_Found)
        note_shortfall(hits)
        if html:
            from motiondb import view

            write_page(html, view.hits_page(hits, db.get))
