"""`update`, `delete` and `reindex`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options
from motiondb.cli.add import tell_problems
from motiondb.cli.output import note, progress, say
from motiondb.cli.stores import SHELL_STORE, open_store
from motiondb.errors import NotFoundError, QueryError
from motiondb.wording import counted

if TYPE_CHECKING:
    from motiondb import MotionDB

_SHOWN = 10

_names_argument = click.argument("names", metavar="[NAME]...", nargs=-1)
_yes_option = click.option("--yes", "-y", is_flag=True, help="With --where, do not ask first.")


@click.command()
@options.store_argument
@_names_argument
@click.option("--label", metavar="LABEL", help="The new label.")
@click.option("--no-label", is_flag=True, help="Remove the label.")
@options.meta_option
@click.option("--no-meta", multiple=True, metavar="KEY", help="Remove a metadata key.")
@click.option("--rename", metavar="NAME", help="The new name, for a single clip.")
@options.sheet_option
@options.where_option
@_yes_option
def update(
    store: Path,
    names: tuple[str, ...],
    label: str | None,
    no_label: bool,
    meta: dict[str, str],
    no_meta: tuple[str, ...],
    rename: str | None,
    sheet: Path | None,
    where: Any,
    yes: bool,
) -> None:
    """Change the labels, metadata or name of clips, or take them from a sheet.

    \b
    Examples:
      motiondb update lab.mdb walk01 --label limp --meta side=left
      motiondb update lab.mdb walk01 --rename s1/walk01 --no-meta note
      motiondb update lab.mdb --where label=Walk --label walk
      motiondb update lab.mdb --sheet trials.csv
    """
    changes: dict[str, Any] = {}
    if label is not None and (no_label or not label.strip()):
        raise click.UsageError("give either --label with some text, or --no-label")
    if label is not None or no_label:
        changes["label"] = label
    if meta or no_meta:
        changes["meta"] = dict.fromkeys(no_meta) | meta
    if rename is not None:
        if len(names) != 1:
            raise click.UsageError("--rename is for a single clip, given by its name")
        changes["rename"] = rename
    if sheet and (changes or names or where):
        raise click.UsageError("--sheet names its own clips and values; give it alone")
    if not sheet and not changes:
        raise click.UsageError("nothing to change; give --label, --meta, --rename or --sheet")

    with open_store(store, writable=True) as db:
        if sheet:
            _update_from(db, sheet)
            return
        chosen = _chosen(db, names, where, "Update", yes=yes)
        keys = {key for name in chosen for key in db.clip(name).meta}
        if unknown := [key for key in no_meta if key not in keys]:
            raise QueryError(
                f"no metadata key {unknown[0]!r} to remove; there are: "
                f"{', '.join(sorted(keys)) or 'none'}"
            )
        with progress("Updating"):
            db.update(chosen, **changes)
    say(f"Updated {_named([rename] if rename else chosen)}.")


@click.command()
@options.store_argument
@_names_argument
@options.where_option
@_yes_option
def delete(store: Path, names: tuple[str, ...], where: Any, yes: bool) -> None:
    """Remove clips, or none of them if a name is unknown.

    Their bytes stay in the store's file until they are reused, or until `compact`.

    \b
    Examples:
      motiondb delete lab.mdb trials/walk01 trials/walk02
      motiondb delete lab.mdb --where subject=s7
    """
    with open_store(store, writable=True) as db:
        chosen = _chosen(db, names, where, "Delete", yes=yes)
        with progress("Deleting"):
            db.delete(*chosen)
    say(f"Deleted {_named(chosen)}.")


@click.command()
@options.store_argument
@click.option(
    "--similar",
    multiple=True,
    metavar="KEYS",
    help="Clips that agree on these keys, given with commas, are repeats of one another.",
)
@click.option("--epsilon", type=float, help="Scales the tolerances: above 0, up to 1.")
@click.option(
    "--heterogeneity",
    type=float,
    help="A group stops splitting at this share of its node's spread: above 0, up to 1.",
)
def reindex(store: Path, similar: tuple[str, ...], **settings: float | None) -> None:
    """Estimate the tolerances again, and rebuild the trees and inverted lists.

    The store remembers the options, and `info` shows them.

    \b
    Example:
      motiondb reindex lab.mdb --similar label,subject --epsilon 0.8
    """
    keys = [key.strip() for given in similar for key in given.split(",") if key.strip()]
    with open_store(store, writable=True) as db:
        with progress("Reindexing"):
            db.reindex(similar=keys if similar else None, **settings)
        say(f"Reindexed {counted(len(db), 'clip')}.")


def _update_from(db: "MotionDB", sheet: Path) -> None:
    with progress("Updating"):
        report = db.update_many(sheet)
    tell_problems(report)
    if not report.updated:
        raise NotFoundError(f"{sheet}: no row fits a stored clip; `motiondb list` shows the names")
    say(f"Updated {_named(report.updated)}.")


def _chosen(
    db: "MotionDB", names: tuple[str, ...], where: Any, verb: str, *, yes: bool
) -> list[str]:
    """The clips to change: `names`, if all are stored, or those that pass `where`, if confirmed."""
    if bool(names) == bool(where):
        raise click.UsageError("give either the clips' names, or --where")
    if names:
        return [db.clip(name).name for name in dict.fromkeys(names)]
    chosen = db.names(where=where)
    if not chosen:
        raise NotFoundError("no clip passes --where; `motiondb list` shows the clips' values")
    if not yes:
        _confirm(chosen, f"{verb} {len(chosen):,} of {counted(len(db), 'clip')}?")
    return chosen


def _confirm(names: list[str], question: str) -> None:
    unanswered = click.ClickException("nothing was changed, for lack of an answer; give --yes")
    if SHELL_STORE in click.get_current_context().meta and not sys.stdin.isatty():
        raise unanswered  # the next line of a piped script is none
    for name in names[:_SHOWN]:
        note(f"  {name}")
    if len(names) > _SHOWN:
        note(f"  and {len(names) - _SHOWN:,} more")
    try:
        agreed = click.confirm(question, err=True)
    except click.Abort:
        note("")
        raise unanswered from None
    if not agreed:
        note("Nothing was changed.")
        raise click.exceptions.Exit(1)


def _named(names: list[str]) -> str:
    return names[0] if len(names) == 1 else counted(len(names), "clip")
