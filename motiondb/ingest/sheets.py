"""Giving stored clips the labels and metadata in a sheet."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from motiondb import catalog
from motiondb.formats import SUFFIXES
from motiondb.formats.files import PathLike
from motiondb.formats.sheet import NO_ROW, Row, match, read_sheet
from motiondb.index import fields
from motiondb.ingest.changes import KEEP, Changes
from motiondb.ingest.files import is_take
from motiondb.ingest.report import Problem, Report
from motiondb.segment import own_keys, stated, trial_of

_SUFFIX = f"(?i:{'|'.join(map(re.escape, SUFFIXES))})"


def read(path: PathLike, report: Report) -> list[Row]:
    """The sheet's rows. What is doubtful in its cells goes into the report."""
    return read_sheet(path, lambda line: report.warnings.append(Problem(str(path), line)))


def join(changes: Changes, sheet: list[Row], names: Iterable[str]) -> Report:
    """Give these clips their rows' values, and report each row or clip that is left over.

    A cycle or repetition takes its own row or else its trial's, but keeps what was measured in it.
    A take gets its file's row, and then its own. A heading takes the letter case that its key has
    in the store, so that it replaces its values.
    """
    clips: dict[str, list[catalog.Clip]] = defaultdict(list)
    files, named = {}, {line.file for line in sheet}
    for name in dict.fromkeys(names):
        if (row := catalog.find(changes.txn, name)) is not None:
            record = catalog.record(changes.txn, row)
            trial = trial_of(record.clip.meta)
            by_trial = trial and name.startswith(f"{trial}_") and name not in named
            clips[whole := str(trial) if by_trial else name].append(record.clip)
            files[whole] = (is_take(record) and whole.rpartition("/")[0]) or whole
    rows, problems = _rows_of(sheet, files)
    keys = fields.keys(changes.txn)
    spelling = {key.lower(): key for key in keys} | {key: key for key in keys}
    updated = []
    for whole, lines in rows.items():
        for clip in clips[whole]:
            for line in lines:
                meta = {spelling.get(k, k): v for k, v in line.changes(clip.meta).items()}
                if whole != clip.name:
                    meta = {stated(key, clip.meta): value for key, value in meta.items()}
                meta = {k: v for k, v in meta.items() if k not in own_keys(clip.meta)}
                changes.update(clip.name, label=line.label or KEEP, meta=meta)
            updated.append(clip.name)
    changes.index.rebuild_if_stale(bulk=True)
    return Report(updated=updated, unmatched=problems)


def _rows_of(sheet: list[Row], files: Mapping[str, str]) -> tuple[dict[str, list[Row]], list[str]]:
    """Each clip's rows, and the problems. `files` maps a take to its file, a clip to itself."""
    takes, own, ties = [name for name, file in files.items() if name != file], {}, []
    if takes:
        # `walk.fbx` is a file, and never a take called walk. `walk.fbx/jog` is the take `walk/jog`.
        bare = [x for x in sheet if not re.search(f"{_SUFFIX}$", x.file)]
        bare = [
            x if x.file in files else replace(x, file=re.sub(rf"{_SUFFIX}(?=[/\\])", "", x.file))
            for x in bare
        ]
        matching = match(bare, [*files.values(), *takes])
        own = {name: matching.rows[name] for name in takes if name in matching.rows}
        ties = [line for line in matching.problems if not line.endswith(NO_ROW)]
    used = {row.line for row in own.values()}
    matching = match([row for row in sheet if row.line not in used], files.values())
    rows = {
        name: [row for row in (matching.rows.get(file), own.get(name)) if row]
        for name, file in files.items()
    }
    # Where both rounds remark on one row, the first knows that it fits several takes.
    first = {line.partition(":")[0]: line for line in ties}
    problems = []
    partly = {files[name] + NO_ROW for name in own}
    for line in matching.problems:
        if line not in partly:
            problems.append(first.get(line.partition(":")[0], line))
    problems += [x + NO_ROW for x in takes if not rows[x] and files[x] + NO_ROW in partly]
    return {name: found for name, found in rows.items() if found}, problems
