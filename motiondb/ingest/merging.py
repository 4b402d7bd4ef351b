"""`merge`: an import whose source is another store."""

import dataclasses
from collections.abc import Iterator

from motiondb import catalog, layout
from motiondb.catalog import Record
from motiondb.errors import ConflictError, DamagedError, MotionError
from motiondb.ingest.importing import Import
from motiondb.ingest.report import Problem, Report
from motiondb.ingest.sources import Copy
from motiondb.motion.metadata import clean_name
from motiondb.progress import Progress, reporter
from motiondb.store import Reader, Store, row_key

DIFFERS = "already stored, with another label or other metadata"


def merge(store: Store, source: Store, *, replace: bool, prefix: str, progress: Progress) -> Report:
    run = Import(store, {}, replace, folder_labels=False, cycles=False)
    run.take(_copies(run, source, prefix, progress), None, reporter(None))
    return run.report


def _copies(run: Import, source: Store, prefix: str, progress: Progress) -> Iterator[Copy]:
    """The clips that have to be written. No read stays open, on either store, between two."""
    with source.read() as txn:
        names = [record.clip.name for _, record in catalog.records(txn)]
    for done, name in enumerate(names, 1):
        try:
            with source.read() as theirs:
                copy = _copy(run, theirs, name, prefix)
            if copy:
                yield copy
        except (ConflictError, DamagedError, MotionError) as error:
            run.report.failed.append(Problem(name, f"{name}: {error}"))
        progress(done, len(names))


def _copy(run: Import, theirs: Reader, name: str, prefix: str) -> Copy | None:
    if (row := catalog.find(theirs, name)) is None:  # deleted meanwhile
        return None
    record = catalog.record(theirs, row)
    clip = dataclasses.replace(record.clip, name=clean_name(prefix + name))
    with run.store.read() as ours:
        for each in dict.fromkeys([clip.name, name]):
            if (held := _same_content(ours, each, record)) is not None:
                same = (held.clip.label, held.clip.meta) == (clip.label, clip.meta)
                if same or (each == clip.name and not run.replace):
                    run.report.skipped.append(Problem(each, "already stored" if same else DIFFERS))
                    return None
                break
        rival = catalog.find(ours, clip.name)
        if rival is not None and not run.replace:
            raise ConflictError(
                "other content is stored under this name; keep both with --prefix (prefix=), "
                "or take this one with --replace (replace=True)"
            )
        # A file that both stores have imported, under two names, is still two clips to merge.
        unclaimed = all(catalog.row_from(ours, each) in (None, rival) for each in record.sources)
    encoded = theirs.get(layout.MOTIONS, row_key(row)) or b""
    return Copy(Record(clip, record.digest, record.sources if unclaimed else []), encoded)


def _same_content(txn: Reader, name: str, record: Record) -> Record | None:
    row = catalog.find(txn, name)
    held = None if row is None else catalog.record(txn, row)
    return held if held and held.digest == record.digest else None
