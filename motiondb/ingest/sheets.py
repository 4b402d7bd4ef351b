"""Giving stored clips the labels and metadata in a sheet."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from motiondb import catalog
from motiondb.formats.sheet import Row, match
from motiondb.index import fields
from motiondb.ingest.changes import KEEP, Changes
from motiondb.ingest.sources import CYCLE_KEYS, stated


def join(changes: Changes, sheet: list[Row], names: Iterable[str]) -> tuple[list[str], list[str]]:
    """The names of the clips that have a row, and a line for each row or clip left over.

    A gait cycle takes its own row or else its trial's, but keeps its own side and range.
    A heading takes the letter case that its key has in the store, so that it replaces its values.
    """
    by_file: dict[str, list[tuple[str, dict[str, Any], bool]]] = defaultdict(list)
    named = {line.file for line in sheet}
    for name in dict.fromkeys(names):
        if (row := catalog.find(changes.txn, name)) is not None:
            meta = catalog.record(changes.txn, row).clip.meta
            is_cycle = meta.keys() >= CYCLE_KEYS and name.startswith(f"{meta['trial']}_")
            by_trial = is_cycle and name not in named
            by_file[str(meta["trial"]) if by_trial else name].append((name, meta, is_cycle))
    matching = match(sheet, by_file)
    keys = fields.keys(changes.txn)
    spelling = {key.lower(): key for key in keys} | {key: key for key in keys}
    updated = []
    for file, line in matching.rows.items():
        for name, stored, is_cycle in by_file[file]:
            meta = {spelling.get(k, k): v for k, v in line.changes(stored).items()}
            if file != name:
                meta = {stated(key): value for key, value in meta.items()}
            elif is_cycle:
                meta = {key: value for key, value in meta.items() if key not in CYCLE_KEYS}
            changes.update(name, label=line.label or KEEP, meta=meta)
            updated.append(name)
    changes.index.rebuild_if_stale(bulk=True)
    return updated, matching.problems()
