"""`overview`."""

from pathlib import Path
from typing import Any

import click

from motiondb.cli import options
from motiondb.cli.output import emit, note, note_lacking, say, some, write_page
from motiondb.cli.stores import open_store
from motiondb.wording import counted


@click.command()
@options.store_argument
@options.parts("Group by these parts alone, such as legs or right_arm. By default, the body.")
@options.where_option
@options.html_option
@options.output_options
def overview(store: Path, part: Any, where: Any, html: Path | None, form: str) -> None:
    """Show what a store holds: groups of like clips, and the odd ones out.

    It needs no labels. Each group has its size, a suggested word and a typical clip. --json and
    --csv have a row for each clip, with the most typical of each group first.

    \b
    Examples:
      motiondb overview lab.mdb --html overview.html
      motiondb overview lab.mdb --part legs --where group=control --csv
    """
    with open_store(store) as db:
        found = db.overview(where=where, part=part)
        if html:
            from motiondb import view

            write_page(html, view.overview_page(found, db.get))
    groups = [*enumerate(found.groups, 1)]
    if form == "table":
        rows = [
            {"group": n, "size": g.size, "word": g.word, "typical": g.typical} for n, g in groups
        ]
        emit(rows, form, ["group", "size:,", "word", "typical"])
        if found.outliers:
            say()
            say(f"Odd ones out: {some(found.outliers)}")
    else:
        places: list[tuple] = [
            (name, n, group.word, False) for n, group in groups for name in group.names
        ]
        places += [(name, None, None, True) for name in found.outliers]
        columns = "name", "group", "word", "outlier"
        emit([dict(zip(columns, each, strict=True)) for each in places], form, columns)
    grouped = counted(sum(group.size for group in found.groups), "clip")
    odd = counted(len(found.outliers), "outlier")
    note(f"{grouped} in {counted(len(groups), 'group')}, and {odd}.")
    note_lacking(found.lacking)
