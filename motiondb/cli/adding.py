"""`add`."""

import glob
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options, stores
from motiondb.cli.output import emit, note, progress, say, some
from motiondb.errors import FormatError, MotionDBError, NotMotionError
from motiondb.wording import counted

if TYPE_CHECKING:
    from motiondb.ingest.report import Report

_SHOWN = 8


@click.command()
@options.store_argument
@click.argument("paths", metavar="FILE_OR_FOLDER...", nargs=-1, required=True, type=options.PATH)
@click.option("--folder-labels", is_flag=True, help="Label each file by the folder that it is in.")
@click.option("--label", metavar="LABEL", help="One label for all.")
@options.meta_option
@options.sheet_option
@click.option("--name", metavar="NAME", help="The clip's name, for a single file.")
@click.option("--replace", is_flag=True, help="Replace stored clips of the same names.")
@click.option("--cycles", is_flag=True, help="Store each gait cycle, cut at the foot strikes.")
@options.json_option
@options.read_options
def add(
    store: Path,
    paths: tuple[Path, ...],
    folder_labels: bool,
    label: str | None,
    meta: dict[str, str],
    sheet: Path | None,
    name: str | None,
    replace: bool,
    cycles: bool,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Store BVH, AMC, C3D, TRC, CSV, TSV and .npy files, creating the store if need be.

    Folders are searched all the way down. A bad file is reported, the rest go in, and the exit
    status is 1. What is stored already is skipped, so run it again to add new files or to finish
    an interrupted run.

    \b
    Examples:
      motiondb add lab.mdb library/ --folder-labels
      motiondb add lab.mdb trials/ --sheet trials.csv --cycles
      motiondb add lab.mdb walk.c3d --label walk --meta subject=007
      motiondb add lab.mdb joints/ --points smpl22 --fps 20
    """
    from motiondb.formats import read
    from motiondb.formats.sheet import read_sheet
    from motiondb.motion.metadata import clean_label, clean_meta

    sources: list[Any] = list(_expanded(paths))
    if folder_labels and label is not None:
        raise click.UsageError("give --label or --folder-labels, not both")
    if name is not None and (len(sources) > 1 or sources[0].is_dir() or folder_labels):
        raise click.UsageError("--name is for a single file, and takes its label from --label")
    given = {**reading, "label": clean_label(label), "meta": clean_meta(meta)}
    if sheet:
        read_sheet(sheet)  # a bad sheet stops the run before it creates a store

    with progress("Adding") as advance:
        new = not stores.exists(store)
        report = _hopeless(sources, name, given, cycles) if new else None
        if report is None:
            if name is not None:
                sources = [read(sources[0], name=name, **reading)]
            with stores.open_store(store, create=True) as db:
                report = db.insert_many(
                    sources,
                    replace=replace,
                    folder_labels=folder_labels,
                    sheet=sheet,
                    cycles=cycles,
                    progress=advance,
                    **given,
                )

    for problem in report.failed:
        note(f"Error: {problem.reason}")
    tell_unmatched(report)
    if as_json:
        emit([report], "json")
    elif report.added or report.skipped or len(report.failed) > 1:
        _summarise(report, f"the new store {store}" if new and report.added else None, sheet)
    if report.skipped and (folder_labels or label or meta) and not replace:
        note("Skipped clips keep their labels and metadata; --replace or `update` changes them.")
    if report.failed:
        raise click.exceptions.Exit(1)
    if not report.added and not report.skipped:
        raise FormatError(
            f"no motion in {some([str(path) for path in paths], 3)}; "
            "`motiondb inspect FILE` tells why a file is passed over"
        )


def tell_unmatched(report: "Report") -> None:
    """A log gets every line. A terminal gets both ends, which are the rows and the clips."""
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


def _hopeless(
    sources: list[Path], name: str | None, given: dict[str, Any], cycles: bool
) -> "Report | None":
    """The report of a run in which nothing could go in, or None at the first file that can.

    This decides whether to create a store. Removing an empty one afterwards instead could take
    the clips of another process that is adding to it.
    """
    from motiondb.ingest.report import Problem, Report
    from motiondb.ingest.sources import File, walk

    report = Report()
    for source in sources:
        for path, found in walk(source) if source.is_dir() else [(source, name or source.stem)]:
            if isinstance(found, OSError):
                raise found
            try:
                File(path, found or path.stem, given).prepare(cycles=cycles)
            except MotionDBError as error:
                if path != source and (found is None or isinstance(error, NotMotionError)):
                    report.ignored.append(str(path))
                else:
                    report.failed.append(Problem(str(path), str(error)))
            else:
                return None
    return report


def _summarise(report: "Report", created: str | None, sheet: Path | None) -> None:
    from motiondb.formats import SUFFIXES

    added = report.added[0] if len(report.added) == 1 else counted(len(report.added), "clip")
    say(f"Added {added} to {created}." if created else f"Added {added}.")
    if len(report.skipped) == 1:
        say(f"Skipped 1, which is stored already as {report.skipped[0].name}.")
    elif report.skipped:
        say(f"Skipped {len(report.skipped):,} that are stored already.")
    ignored = [Path(path) for path in report.ignored]
    if sheet:
        ignored = [p for p in ignored if p.name != sheet.name or p.resolve() != sheet.resolve()]
        unmatched = f"; {len(report.unmatched):,} unmatched" if report.unmatched else ""
        say(f"The sheet gave values to {counted(len(report.updated), 'clip')}{unmatched}.")
    if ignored:
        # Those that look like recordings are named, as they are the ones that a user may miss.
        named = [path.name for path in ignored if path.suffix.lower() in SUFFIXES]
        kinds = Counter(p.suffix.lower() for p in ignored if p.suffix.lower() not in SUFFIXES)
        tally = [f"{count:,} {kind or 'with no suffix'}" for kind, count in kinds.most_common()]
        files = counted(len(ignored), "file")
        say(f"Passed over {files} with no motion to read: {some([*tally, *named], 8)}.")
    if report.failed:
        say(f"{len(report.failed):,} failed.")
