"""`add`."""

import glob
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options, stores
from motiondb.cli.output import emit, note, progress, say, some
from motiondb.errors import FormatError
from motiondb.formats import SUFFIXES
from motiondb.wording import counted

if TYPE_CHECKING:
    from motiondb.ingest.importing import Report

_SHOWN = 8
_WORKER_BYTES, _MOST_WORKERS = 16 << 20, 8
"""A process is worth its start, of about a second, for this much of FBX and glTF."""


@click.command()
@options.store_argument
@click.argument("paths", metavar="FILE_OR_FOLDER...", nargs=-1, required=True, type=options.PATH)
@click.option("--folder-labels", is_flag=True, help="Label each file by the folder that it is in.")
@click.option(
    "--pattern",
    metavar="PATTERN",
    help="Take the label and metadata from the end of each path: '{subject}/{label}_*'.",
)
@click.option("--label", metavar="LABEL", help="One label for all.")
@options.meta_option
@options.sheet_option
@click.option("--name", metavar="NAME", help="The clip's name, for a single file.")
@click.option("--replace", is_flag=True, help="Replace the frames of clips of the same names.")
@click.option(
    "--cycles", is_flag=True, help="Store each gait cycle, cut at stored or detected foot strikes."
)
@click.option("--repetitions", is_flag=True, help="Store each repetition of an exercise.")
@options.json_option
@options.read_options
def add(
    store: Path,
    paths: tuple[Path, ...],
    label: str | None,
    meta: dict[str, str],
    name: str | None,
    replace: bool,
    as_json: bool,
    reading: dict[str, Any],
    **bulk: Any,
) -> None:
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
    from motiondb.formats import read
    from motiondb.ingest.importing import Import
    from motiondb.ingest.sources import Problem
    from motiondb.motion.metadata import clean_label, clean_meta

    sources: list[Any] = list(_expanded(paths))
    from_path = bulk["folder_labels"] or bulk["pattern"]
    if bulk["cycles"] and bulk["repetitions"]:
        raise click.UsageError("give --cycles or --repetitions, not both")
    if bulk["folder_labels"] and label is not None:
        raise click.UsageError("give --label or --folder-labels, not both")
    if name is not None and (len(sources) > 1 or sources[0].is_dir() or from_path):
        raise click.UsageError("--name is for a single file, and takes its label from --label")
    given = {**reading, "label": clean_label(label), "meta": clean_meta(meta)}

    # No store is created for nothing: removing it afterwards could take another process's clips.
    new = not stores.exists(store)
    report = Import(given, **bulk).report_if_hopeless(sources) if new else None
    warnings: list[str] = []
    if report is None:
        if name is not None:
            sources = [read(sources[0], name=name, warn=warnings.append, **reading)]
            given = {key: given[key] for key in ("label", "meta")}
        with (
            stores.open_store(store, create=True) as db,
            progress("Adding") as advance,
            _workers(sources if name is None else []) as executor,
        ):
            bulk |= {"replace": replace, "executor": executor, "progress": advance}
            report = db.insert_many(sources, **bulk, **given)

    report.warnings += [Problem(name or "", line) for line in warnings]
    tell_problems(report)
    if as_json:
        emit([report], "json")
    elif report.added or report.skipped or len(report.failed) > 1:
        _summarise(
            report, f"the new store {store}" if new and report.added else None, bulk["sheet"]
        )
    if report.skipped and (from_path or label or meta) and not replace:
        note("Skipped clips keep their labels and metadata; --replace or `update` changes them.")
    if report.failed:
        raise click.exceptions.Exit(1)
    if not report.added and not report.skipped:
        where = some([str(path) for path in paths], 3)
        if report.ignored and all(Path(take).parent.is_file() for take in report.ignored):
            raise FormatError(
                f"every take of {where} is a single pose; a stored clip needs movement"
            )
        raise FormatError(
            f"no motion in {where}; `motiondb inspect FILE` tells why a file is passed over"
        )


def tell_problems(report: "Report") -> None:
    """A log gets every unmatched line. A terminal gets both ends: the rows and the clips."""
    for heading, problems in ("Error", report.failed), ("Warning", report.warnings):
        for problem in problems:
            note(f"{heading}: {problem.reason}")
    lines = [f"Unmatched: {line}" for line in report.unmatched]
    if sys.stderr.isatty() and len(lines) > 3 * _SHOWN:
        lines[_SHOWN:-_SHOWN] = [f"... {len(lines) - 2 * _SHOWN:,} more; `2> log.txt` keeps all"]
    for line in lines:
        note(line)


def _expanded(paths: Iterable[Path]) -> Iterator[Path]:
    """`paths`, with the wildcards that no shell has expanded."""
    for path in paths:
        matches = [] if path.exists() else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
        yield from map(Path, matches or [str(path)])


def _workers(sources: list[Path]) -> AbstractContextManager[Any]:
    """Processes for a large library of takes: unlike other formats, those mostly hold the GIL."""
    from motiondb.ingest.sources import has_takes
    from motiondb.ingest.workers import processes

    below = (Path(top, name) for x in sources for top, _, names in os.walk(x) for name in names)
    files = (x for x in chain(sources, below) if has_takes(x) and os.path.isfile(x))  # noqa: PTH113
    count = sum(file.stat().st_size for file in files) // _WORKER_BYTES
    count = min(count, os.cpu_count() or 1, _MOST_WORKERS)
    return processes(count) if count > 1 else nullcontext()


def _summarise(report: "Report", created: str | None, sheet: Path | None) -> None:
    from motiondb.ingest.importing import NO_FIT

    added = report.added[0] if len(report.added) == 1 else counted(len(report.added), "clip")
    say(f"Added {added} to {created}." if created else f"Added {added}.")
    lacking = defaultdict(list)
    for name, parts in report.lacking.items():
        lacking[", ".join(parts)].append(name)
    for listed, names in lacking.items():
        verb = "lacks" if len(names) == 1 else "lack"
        say(f"{counted(len(names), 'clip')} {verb} {listed}: {some(names, 3)}.")
    if len(report.skipped) == 1:
        say(f"Skipped 1, which is stored already as {report.skipped[0].name}.")
    elif report.skipped:
        say(f"Skipped {len(report.skipped):,} that are stored already.")
    if report.removed:
        gone = counted(len(report.removed), "clip")
        say(f"Removed {gone} that the new cut does not have: {some(report.removed, 3)}.")
    if unfit := sum(line.endswith(NO_FIT) for line in report.unmatched):
        say(f"The pattern does not fit {counted(unfit, 'clip')}, stored without its values.")
    paths = [Path(path) for path in report.ignored]
    poses = [f"{path.parent.stem}/{path.name}" for path in paths if path.parent.is_file()]
    ignored = [path for path in paths if not path.parent.is_file()]
    if sheet:
        ignored = [p for p in ignored if p.name != sheet.name or p.resolve() != sheet.resolve()]
        unmatched = f"; {left:,} unmatched" if (left := len(report.unmatched) - unfit) else ""
        say(f"The sheet gave values to {counted(len(report.updated), 'clip')}{unmatched}.")
    if poses:
        say(f"Passed over {counted(len(poses), 'take')} of a single pose: {some(poses, 3)}.")
    if ignored:
        # Those that look like recordings are named, as they are the ones that a user may miss.
        named = [path.name for path in ignored if path.suffix.lower() in SUFFIXES]
        kinds = Counter(p.suffix.lower() for p in ignored if p.suffix.lower() not in SUFFIXES)
        counts = [f"{count:,} {kind or 'with no suffix'}" for kind, count in kinds.most_common()]
        files = counted(len(ignored), "file")
        say(f"Passed over {files} with no motion to read: {some([*counts, *named], 8)}.")
    if report.failed:
        say(f"{len(report.failed):,} failed.")
