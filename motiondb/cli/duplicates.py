"""`duplicates`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options
from motiondb.cli.output import emit, note, progress, some
from motiondb.cli.stores import open_store
from motiondb.wording import counted, spelt

if TYPE_CHECKING:
    from motiondb.duplicates.results import Groups, Member


@click.command()
@options.store_argument
@click.option(
    "--across",
    metavar="KEY",
    help="Only groups in which clips with different values of KEY, such as split, share frames.",
)
@options.where_option
@options.output_options
def duplicates(store: Path, across: str | None, where: dict[str, Any] | None, form: str) -> None:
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

    with open_store(store) as db, progress("Looking for copies") as advance:
        groups = db.duplicates(across=across, where=where, progress=advance)
    if form == "json":
        emit(groups, form)
    elif form == "csv":
        emit(groups.members, form, kind=Member)
    else:
        _emit_table(groups, across)
    note(_summary(groups, across))


def _emit_table(groups: "Groups", across: str | None) -> None:
    rows = [_row(member, across) for member in groups.members]
    emit(rows, "table", ["group", "name", "frames", "in first", "copy", "meta"])


def _row(member: "Member", across: str | None) -> dict[str, Any]:
    values = {"label": member.label, **member.meta}
    shown = {key: values.get(key) for key in ([across] if across else values)}
    row = {"group": member.group, "name": member.name, "meta": shown}
    if member.name == member.first:
        return row | {"copy": "first"}
    ways = ["mirrored"] if member.mirrored else []
    if abs(member.speed - 1) > 0.05:
        ways.append(f"{member.speed:g}x speed")
    if member.start is None:
        ways.append("overlaps another")
    else:
        row["frames"] = f"{member.start}:{member.stop}"
        row["in first"] = f"{member.first_start}:{member.first_stop}"
    return row | {"copy": ", ".join(ways) or None}


def _summary(groups: "Groups", across: str | None) -> str:
    if not groups:
        return f"No recording is shared across {across}." if across else "No clip is a copy."
    found = f"{counted(len(groups.members), 'clip')} in {counted(len(groups), 'group')}"
    if not across:
        return f"{found}."
    values = sorted({spelt(value) for group in groups for value in group.values})
    return f"{found} leak across {across}: {some(values)}."
