"""`merge`: an import whose source is another store."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial

from motiondb import catalog
from motiondb.catalog import Record, digest
from motiondb.errors import ConflictError, DamagedError, MotionError, QueryError
from motiondb.ingest.importing import Import
from motiondb.ingest.report import ALREADY_STORED, DIFFERS, Problem, Report
from motiondb.ingest.sources import Stored
from motiondb.motion.codec import same_motion
from motiondb.motion.metadata import clean_name
from motiondb.progress import Progress, reporter
from motiondb.store import Reader, Store


def merge(store: Store, source: Store, replace: bool, prefix: str, progress: Progress) -> Report:
    if not isinstance(prefix, str):
        raise QueryError(f"the prefix is {prefix!r}; give text such as 'lab2/'")
    if source.path.samefile(store.path):
        raise QueryError(f"{store.path}: a store cannot be merged into itself; give another")
    run = Import(replace=replace)
    return run.write(store, _copies(run, store, source, prefix, progress), None, reporter(None))


def _copies(
    run: Import, store: Store, source: Store, prefix: str, progress: Progress
) -> Iterator[Stored]:
    """The clips that have to be written. No read stays open, on either store, between two."""
    with source.read() as txn:
        names = [record.clip.name for _, record in catalog.records(txn)]
    for done, name in enumerate(names, 1):
        try:
            with source.read() as theirs, store.read() as ours:
                copy = _copy(run, ours, theirs, name, prefix)
            if copy:
                yield copy
        except (ConflictError, DamagedError, MotionError) as error:
            run.report.failed.append(Problem(name, f"{name}: {error}"))
        progress(done, len(names))


def _copy(run: Import, ours: Reader, theirs: Reader, name: str, prefix: str) -> Stored | None:
    if (row := catalog.find(theirs, name)) is None:  # deleted meanwhile
        return None
    record = catalog.record(theirs, row)
    clip = dataclasses.replace(record.clip, name=clean_name(prefix + name))
    encoded = partial(catalog.encoded, theirs, row)  # not read where the digests agree
    for each in dict.fromkeys([clip.name, name]):
        if (stored := _same_content(ours, each, record, encoded)) is not None:
            same = (stored.clip.label, stored.clip.meta) == (clip.label, clip.meta)
            if same or (each == clip.name and not run.replace):
                run.report.skipped.append(Problem(each, ALREADY_STORED if same else DIFFERS))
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
    if digest(motion := encoded()) != record.digest:
        raise DamagedError("its motion is damaged; run `motiondb check --repair` on its store")
    return Stored(Record(clip, record.digest, record.sources if unclaimed else []), motion)


def _same_content(
    txn: Reader, name: str, record: Record, encoded: Callable[[], bytes]
) -> Record | None:
    if (row := catalog.find(txn, name)) is None:
        return None
    stored = catalog.record(txn, row)
    same = stored.digest == record.digest or same_motion(catalog.encoded(txn, row), encoded())
    return stored if same else None
