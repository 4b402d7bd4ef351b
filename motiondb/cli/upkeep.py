"""`check`, `backup` and `compact`."""

import glob
from pathlib import Path
from typing import TYPE_CHECKING

import click

import motiondb
from motiondb.cli import options
from motiondb.cli.output import abridged, emit, note, plain, progress, say
from motiondb.cli.stores import open_store
from motiondb.wording import counted, size, some

if TYPE_CHECKING:
    from motiondb.integrity.checking import Checkup

_UNSOUND, _REPAIRED_WITH_LOSS = 1, 3
_REFIT = "`classify` refits it where that is quick, and `train` always."


@click.command()
@options.store_argument
@click.option("--repair", is_flag=True, help="Rebuild the index, and remove what is damaged.")
@options.json_option
def check(store: Path, repair: bool, as_json: bool) -> None:
    """Verify every checksum, and that the motions, features, trees and model agree.

    Without --repair nothing changes. A repair keeps the damaged file beside the store. The exit
    status is 0 for a sound store, 1 for one that is not, and 3 after a repair that lost something.

    \b
    Examples:
      motiondb check lab.mdb
      motiondb check lab.mdb --repair
    """
    with (
        motiondb.MotionDB.open(store, readonly=not repair, create=False, allow_damaged=True) as db,
        progress("Checking") as advance,
    ):
        found = db.check(repair=repair, progress=advance)
    if as_json:
        emit([{"ok": found.ok, **plain(found)}], "json")
    else:
        _tell(found, store, repair)
    if not found.ok:
        raise click.exceptions.Exit(_UNSOUND)
    if found.damaged or found.recovered or found.doubts:
        raise click.exceptions.Exit(_REPAIRED_WITH_LOSS)


def _tell(found: "Checkup", store: Path, repair: bool) -> None:
    findings = {
        "Found": abridged(found.mended, "--json lists all"),
        "Problem": abridged(found.problems, "--json lists all"),
        "Lost" if repair else "Damaged motion": found.damaged,
        "Recovered; look over its name, label and metadata": found.recovered,
        "In doubt": found.doubts,
        "Kept, but with no body that a query could find": found.bodiless,
        "Suspect": map(": ".join, found.suspect.items()),
    }
    for heading, lines in findings.items():
        for line in lines:
            say(f"{heading}: {line}")
    if not found.ok:
        remedy = "Restore a backup" + ("." if repair else ", or run it again with --repair.")
        say(f"{store} has {counted(len(found.problems), 'problem')}. {remedy}")
    else:
        state = "repaired, and is now sound" if found.mended else "sound"
        say(f"{store} is {state}: {counted(found.clips or 0, 'clip')}.")
    if found.suspect:
        say("To mend a suspect clip, `add` its file again with --name NAME --replace.")
    if found.damaged and repair:
        say("To bring lost clips back, `add` their files again or `merge` a backup.")
    if found.original:
        say(f"The damaged store is kept as {found.original}; delete it when you are satisfied.")
    if found.model_dropped:
        say(f"The model was dropped with the old index; {_REFIT}")


@click.command()
@options.store_argument
@click.argument("target", type=options.path)
@options.json_option
def backup(store: Path, target: Path, as_json: bool) -> None:
    """Copy the store to the new folder TARGET, checking every value. It may be in use meanwhile.

    The copy is a store like any other; to restore it, use it in place of the original.

    \b
    Examples:
      motiondb backup lab.mdb /backups/lab-monday.mdb
    """
    # Not by `open_store`, which would renew an older release's index before there is a copy.
    with motiondb.MotionDB.open(store, readonly=True) as db, progress("Copying"):
        copied = db.backup(target)
    if as_json:
        emit([{"path": target, "bytes": copied}], "json")
    else:
        say(f"Copied {store} to {target}: {size(copied)}.")


@click.command()
@options.store_argument
@options.json_option
def compact(store: Path, as_json: bool) -> None:
    """Rewrite the store without what was deleted, or fitted on it, and give the space back.

    It needs room for a second copy, and that no other program has the store open. It also erases
    your shell history for this store, and the temporary pages of `show`.

    \b
    Examples:
      motiondb delete lab.mdb --where subject=007
      motiondb compact lab.mdb
    """
    with open_store(store, writable=True) as db, progress("Compacting"):
        done = db.compact()
        kept = [each.name for each in db.path.parent.glob(f"{glob.escape(db.path.name)}.damaged-*")]
    if as_json:
        emit([done], "json")
    else:
        say(f"Compacted {store} from {size(done.before)} to {size(done.after)}.")
    if done.model_dropped:
        note(f"The model was stale and is gone; {_REFIT}")
    if kept:
        note(f"Deleted clips may remain in what a repair kept beside it: {some(sorted(kept))}.")
