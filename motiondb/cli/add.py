"""`add` and `merge`."""

import glob
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb import formats
from motiondb.cli import options
from motiondb.cli.output import abridged, emit, note, progress, say
from motiondb.cli.stores import open_store, store_command
from motiondb.errors import FormatError
from motiondb.wording import counted, some

if TYPE_CHECKING:
    from motiondb import MotionDB
    from motiondb.ingest.report import Report

_WORKER_BYTES, _MOST_WORKERS = 16 << 20, 8
"""A process is worth its start, of about a second, for this much of FBX and glTF."""


@click.command()
@options.store_argument
@click.argument("paths", metavar="FILE_OR_FOLDER...", nargs=-1, required=True, type=options.path)
@click.option("--folder-labels", is_flag=True, help="Label each file by the folder that it is in.")
@click.option("--pattern", metavar="PATTERN", help="Take the label and metadata from each path.")
@click.option("--label", metavar="LABEL", help="One label for all.")
@options.meta_option
@options.sheet_option
@click.option("--name", metavar="NAME", help="The clip's name, for a single file.")
@click.option("--replace", is_flag=True, help="Replace the frames of clips of the same names.")
@click.option("--cycles", is_flag=True, help="Store each gait cycle of a walk or a run.")
@click.option("--repetitions", is_flag=True, help="Store each repetition of an exercise.")
@options.json_option
@options.read_options
def add(store: Path, paths: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Store motion files, creating the store if need be.

    It reads FBX, glTF, BVH, AMC, C3D, TRC, AMASS, tables and arrays. Each take of a file becomes a
    clip, named FILE/TAKE. Folders are searched all the way down. A bad file is reported, the rest
    go in, and the exit status is 1. What is stored already is skipped, so run it again to add new
    files or to finish an interrupted run.

    \b
    Examples:
      motiondb add lab.mdb library/ --folder-labels
      motiondb add lab.mdb shoot/ --pattern '{subject}/{label}_{style}_*'
      motiondb add lab.mdb trials/ --sheet trials.csv --cycles
      motiondb add lab.mdb walk.c3d --label walk --meta subject=007
      motiondb add lab.mdb joints/ --points smpl22 --fps 20
    """
    sources = [each for path in paths for each in _expanded(path)]
    from_path = given["folder_labels"] or given["pattern"]
    if given["cycles"] and given["repetitions"]:
        raise click.UsageError("give --cycles or --repetitions, not both")
    if given["folder_labels"] and given["label"] is not None:
        raise click.UsageError("give --label or --folder-labels, not both")
    if given["name"] is not None and (len(sources) > 1 or sources[0].is_dir() or from_path):
        raise click.UsageError("--name is for a single file, and takes its label from --label")
    new = not os.path.lexists(store)
    report = _insert(store, sources, **given)
    _tell(report, as_json, f"to the new store {store}" if new else f"to {store}", given["sheet"])
    if report.skipped and (from_path or given["label"] or given["meta"]) and not given["replace"]:
        note("Skipped clips keep their labels and metadata; --replace or `update` changes them.")
    if report.failed:
        raise click.exceptions.Exit(1)
    if not report.added and not report.skipped:
        where = some([str(path) for path in paths], 3)
        if report.ignored and all(Path(take).parent.is_file() for take in report.ignored):
            raise FormatError(f"every take of {where} is a single pose; a clip needs movement")
        raise FormatError(f"no motion in {where}; `motiondb inspect FILE` tells why")


def _insert(
    store: Path, files: list[Path], name: str | None, replace: bool, reading: dict, **bulk: Any
) -> "Report":
    from motiondb.ingest.importing import Import
    from motiondb.ingest.report import Problem
    from motiondb.motion.metadata import clean_label
    from motiondb.store.errors import explained
    from motiondb.store.folder import holds_store

    values = {"label": clean_label(bulk.pop("label")), "meta": bulk.pop("meta")}
    with explained(store):
        new = not holds_store(store)
    # No store is created for nothing: removing it afterwards could take another process's clips.
    if new and (report := Import(reading | values, **bulk).report_if_hopeless(files)):
        return report
    sources: Any = files
    warnings: list[str] = []
    if name is not None:
        sources, reading = [formats.read(files[0], name=name, warn=warnings.append, **reading)], {}
    with (
        open_store(store, create=True) as db,
        progress("Adding") as advance,
        _workers(files if name is None else []) as executor,
    ):
        bulk |= {"replace": replace, "executor": executor, "progress": advance}
        report = db.insert_many(sources, **bulk, **values, **reading)
    report.warnings += [Problem(name or "", line) for line in warnings]
    return report


def _expanded(path: Path) -> list[Path]:
    """`path`, or what it matches if it has wildcards that no shell has expanded."""
    matches = [] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    return [*map(Path, sorted(matches))] or [path]


def _workers(sources: list[Path]) -> AbstractContextManager[Any]:
    """Processes for a large library of takes: unlike other formats, those mostly hold the GIL."""
    from motiondb.ingest.files import has_takes
    from motiondb.ingest.workers import processes

    below = (Path(top, name) for x in sources for top, _, names in os.walk(x) for name in names)
    files = (x for x in chain(sources, below) if has_takes(x) and os.path.isfile(x))  # noqa: PTH113
    count = sum(file.stat().st_size for file in files) // _WORKER_BYTES
    count = min(count, os.cpu_count() or 1, _MOST_WORKERS)
    return processes(count) if count > 1 else nullcontext()


@store_command(writable=True)
@click.argument("source", type=options.path)
@click.option("--replace", is_flag=True, help="Replace stored clips of the same names.")
@click.option("--prefix", default="", metavar="TEXT", help="Put this before each added name.")
@options.json_option
def merge(db: "MotionDB", source: Path, replace: bool, prefix: str, as_json: bool) -> None:
    """Add the clips of the store SOURCE, with their labels and metadata. SOURCE is only read.

    A clip of the same name and content is skipped, so run it again to finish an interrupted merge.
    Other content under a stored name is reported, the rest go in, and the exit status is 1.

    \b
    Examples:
      motiondb merge lab.mdb laptop.mdb
      motiondb merge lab.mdb partner.mdb --prefix partner/
    """
    from motiondb.ingest.report import DIFFERS

    with progress("Merging") as advance:
        report = db.merge(source, replace=replace, prefix=prefix, progress=advance)
    _tell(report, as_json, f"from {source}")
    if differing := [each.name for each in report.skipped if each.reason == DIFFERS]:
        note(f"Labels or metadata differ for {some(differing)}; --replace takes those of {source}.")
    if report.failed:
        raise click.exceptions.Exit(1)


def tell_problems(report: "Report") -> None:
    note(*(f"Error: {problem.reason}" for problem in report.failed))
    for lines in (
        [f"Warning: {problem.reason}" for problem in report.warnings],
        [f"Unmatched: {line}" for line in report.unmatched],
    ):
        note(*abridged(lines, "`2> log.txt` keeps all") if sys.stderr.isatty() else lines)


def _tell(report: "Report", as_json: bool, place: str, sheet: Path | None = None) -> None:
    tell_problems(report)
    if as_json:
        emit([report], "json")
    elif report.added or report.skipped or len(report.failed) > 1:
        added = report.added[0] if len(report.added) == 1 else counted(len(report.added), "clip")
        say(f"Added {added} {place}." if report.added else "Added no clips.")
        for line in _outcomes(report, sheet):
            say(line)


def _outcomes(report: "Report", sheet: Path | None) -> Iterator[str]:
    from motiondb.ingest.report import NO_FIT

    lacking = defaultdict(list)
    for name, parts in report.lacking.items():
        lacking[", ".join(parts)].append(name)
    for listed, names in lacking.items():
        verb = "lacks" if len(names) == 1 else "lack"
        yield f"{counted(len(names), 'clip')} {verb} {listed}: {some(names, 3)}."
    if names := [each.name for each in report.skipped]:
        yield f"Skipped {counted(len(names), 'clip')}, stored already as {some(names, 1)}."
    if gone := report.removed:
        yield f"Removed {counted(len(gone), 'clip')} that the new cut lacks: {some(gone, 3)}."
    if unfit := sum(line.endswith(NO_FIT) for line in report.unmatched):
        yield f"The pattern does not fit {counted(unfit, 'clip')}, stored without its values."
    if sheet:
        unmatched = f"; {left:,} unmatched" if (left := len(report.unmatched) - unfit) else ""
        yield f"The sheet gave values to {counted(len(report.updated), 'clip')}{unmatched}."
    # Skeletons and the sheet hold no motion either, but they were read.
    paths = [path for path in map(Path, report.ignored) if path.suffix.lower() != ".asf"]
    paths = [path for path in paths if not sheet or path.resolve() != sheet.resolve()]
    if poses := [f"{path.parent.stem}/{path.name}" for path in paths if path.parent.is_file()]:
        yield f"Passed over {counted(len(poses), 'take')} of a single pose: {some(poses, 3)}."
    if files := [path for path in paths if not path.parent.is_file()]:
        # Those that look like recordings are named, as they are the ones that a user may miss.
        kinds = Counter(x.suffix.lower() for x in files if x.suffix.lower() not in formats.SUFFIXES)
        listing = [f"{count:,} {kind or 'with no suffix'}" for kind, count in kinds.most_common()]
        listing += [path.name for path in files if path.suffix.lower() not in kinds]
        yield f"Passed over {counted(len(files), 'file')} with no motion: {some(listing, 8)}."
    if report.failed:
        yield f"{len(report.failed):,} failed."
