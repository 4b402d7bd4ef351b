"""`update`, `delete`, `reindex` and `export`."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb import formats
from motiondb.cli import options
from motiondb.cli.add import tell_problems
from motiondb.cli.output import abridged, note, progress, say
from motiondb.cli.stores import store_command
from motiondb.errors import FormatError, NotFoundError, QueryError
from motiondb.query.frames import cut
from motiondb.wording import counted

if TYPE_CHECKING:
    from motiondb import MotionDB


def _changes(
    label: str | None, no_label: bool, meta: dict, no_meta: tuple[str, ...], rename: str | None
) -> dict[str, Any]:
    """The arguments of `db.update`."""
    if label is not None and (no_label or not label.strip()):
        raise click.UsageError("give either --label with some text, or --no-label")
    given = {"label": label, "meta": dict.fromkeys(no_meta) | meta or None, "rename": rename}
    changes = {name: value for name, value in given.items() if value is not None}
    return changes | {"label": None} if no_label else changes


_choice_options = options.together(
    click.argument("names", metavar="[NAME]...", nargs=-1),
    options.where_option,
    click.option("--yes", "-y", is_flag=True, help="With --where, do not ask first."),
)


@store_command(writable=True)
@options.gathered(
    "changes",
    _changes,
    label=click.option("--label", metavar="LABEL", help="The new label."),
    no_label=click.option("--no-label", is_flag=True, help="Remove the label."),
    meta=options.meta_option,
    no_meta=click.option("--no-meta", multiple=True, metavar="KEY", help="Remove a metadata key."),
    rename=click.option("--rename", metavar="NAME", help="The new name, for a single clip."),
)
@options.sheet_option
@_choice_options
def update(db: "MotionDB", changes: dict[str, Any], sheet: Path | None, **choice: Any) -> None:
    """Change the labels, metadata or name of clips, or take them from a sheet.

    \b
    Examples:
      motiondb update lab.mdb walk01 --label limp --meta side=left
      motiondb update lab.mdb walk01 --rename s1/walk01 --no-meta note
      motiondb update lab.mdb --where label=Walk --label walk
      motiondb update lab.mdb --sheet trials.csv
    """
    if "rename" in changes and len(choice["names"]) != 1:
        raise click.UsageError("--rename is for a single clip, given by its name")
    if sheet and (changes or choice["names"] or choice["where"]):
        raise click.UsageError("--sheet names its own clips and values; give it alone")
    if sheet:
        with progress("Updating"):
            report = db.update_many(sheet)
        tell_problems(report)
        if not (names := report.updated):
            raise NotFoundError(f"{sheet}: no row fits a clip; `motiondb list` shows the names")
    elif changes:
        names = _chosen(db, "Update", **choice)
        for key, value in changes.get("meta", {}).items():
            if value is None and not any(key in db.clip(name).meta for name in names):
                keys = ", ".join(sorted({key for name in names for key in db.clip(name).meta}))
                raise QueryError(f"no metadata key {key!r} to remove; there are: {keys or 'none'}")
        with progress("Updating"):
            db.update(names, **changes)
    else:
        raise click.UsageError("nothing to change; give --label, --meta, --rename or --sheet")
    say(f"Updated {changes.get('rename') or _named(names)}.")


@store_command(writable=True)
@_choice_options
def delete(db: "MotionDB", **choice: Any) -> None:
    """Remove clips, or none of them if a name is unknown.

    Their bytes stay in the store's file until they are reused, or until `compact`.

    \b
    Examples:
      motiondb delete lab.mdb trials/walk01 trials/walk02
      motiondb delete lab.mdb --where subject=s7
    """
    names = _chosen(db, "Delete", **choice)
    with progress("Deleting"):
        db.delete(*names)
    say(f"Deleted {_named(names)}.")


def _chosen(db: "MotionDB", verb: str, names: tuple[str, ...], where: Any, yes: bool) -> list[str]:
    """The clips to change: `names`, or those that pass `where`, if the user agrees."""
    if bool(names) == bool(where):
        raise click.UsageError("give either the clips' names, or --where")
    if not (chosen := db.names(where=where) if where else [*dict.fromkeys(names)]):
        raise NotFoundError("no clip passes --where; `motiondb list` shows the clips' values")
    if names or yes:
        return chosen
    # In a script that is piped to the shell, the next line is no answer.
    if click.get_current_context().obj is None or sys.stdin.isatty():
        note(*(f"  {name}" for name in abridged(chosen)))
        with suppress(click.Abort):
            if click.confirm(f"{verb} {len(chosen):,} of {counted(len(db), 'clip')}?", err=True):
                return chosen
    raise click.ClickException("nothing was changed; answer y, or give --yes")


def _named(names: list[str]) -> str:
    return names[0] if len(names) == 1 else counted(len(names), "clip")


@store_command(writable=True)
@click.option(
    "--similar", multiple=True, metavar="KEYS", help="Keys that repeats agree on, with commas."
)
@click.option("--epsilon", type=float, help="Scales the tolerances: above 0, up to 1.")
@click.option("--heterogeneity", type=float, help="Where groups stop splitting: above 0, up to 1.")
def reindex(db: "MotionDB", similar: tuple[str, ...], **settings: float | None) -> None:
    """Estimate the tolerances again, and rebuild the trees and inverted lists.

    The store remembers the options, and `info` shows them.

    \b
    Example:
      motiondb reindex lab.mdb --similar label,subject --epsilon 0.8
    """
    keys = [key.strip() for given in similar for key in given.split(",") if key.strip()]
    with progress("Reindexing"):
        db.reindex(similar=keys if similar else None, **settings)
    say(f"Reindexed {counted(len(db), 'clip')}.")


@store_command()
@click.argument("name")
@click.argument("file", metavar="[FILE]", default=".")
@options.frames_option
@click.option("--format", "kind", metavar="FORMAT", help="bvh, glb, c3d, trc, csv or npy.")
@click.option("--force", is_flag=True, help="Overwrite the file if it exists.")
def export(
    db: "MotionDB", name: str, file: str, frames: slice | None, kind: str | None, force: bool
) -> None:
    """Write the clip called NAME, or some of its frames, to a file.

    FILE's suffix chooses the format. Without one, it is BVH on the original rig where the clip
    has a rig, and otherwise C3D. In a folder, by default the current one, the file is named after
    the clip. For BVH and GLB, a clip without a rig gets a plain one.

    \b
    Examples:
      motiondb export lab.mdb library/kick03
      motiondb export lab.mdb kick03 kick.glb
      motiondb export lab.mdb trials/walk01 stride.trc --frames 120:230
    """
    from motiondb.query.export import file_stem, suffix_of, usual_format

    motion = cut(db.get(options.full_name(db, name)), frames)
    suffix, target = suffix_of(kind or usual_format(motion)), options.path(file)
    if file.endswith(("/", os.sep)):
        target.mkdir(parents=True, exist_ok=True)
    if target.is_dir():
        part = f"_{(start := frames.start or 0)}-{start + len(motion)}" if frames else ""
        target /= f"{file_stem(name.rstrip('/').rpartition('/')[2])}{part}{suffix}"
    elif not target.suffix:
        target = target.with_suffix(suffix)
    elif kind and target.suffix.lower() != suffix:
        raise click.UsageError(f"--format {kind} disagrees with the name {target}; leave one out")
    if os.path.lexists(target) and not force:
        raise FormatError(f"{target} exists; choose another name, or overwrite it with --force")
    formats.write(motion, target)
    say(f"Wrote {target}: {counted(len(motion), 'frame')} at {motion.fps:g} Hz.")
    if target.suffix.lower() == ".npy":
        note(f"An array names no points. They are: {','.join(motion.points)}")
