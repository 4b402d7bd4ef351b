"""`search` and `explain`."""

from pathlib import Path
from typing import Any

import click

from motiondb.cli import options
from motiondb.cli.output import emit_hits, write_page
from motiondb.cli.stores import open_store


@click.command()
@options.store_argument
@options.part_option
@options.k_option
@options.where_option
@options.mirror_option
@options.html_option
@options.output_options
@options.query_options
def search(store: Path, query: options.Query, html: Path | None, form: str, **request: Any) -> None:
    """Find the clips that move most like FILE, or like a stored clip.

    \b
    Examples:
      motiondb search lab.mdb squat.bvh --part left_leg
      motiondb search lab.mdb --name trials/walk01 --where 'subject!=s1' --csv
    """
    with open_store(store) as db:
        hits = db.search(query.load(db), **request)
        emit_hits(hits, form)
        if html:
            from motiondb import view

            write_page(html, view.hits_page(hits, db.get))
