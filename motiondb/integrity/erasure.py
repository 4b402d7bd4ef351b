"""`compact` and `backup`, which leave nothing of deleted clips: no name, label or fitted model."""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click

from motiondb import catalog, layout
from motiondb.formats.files import PathLike, naming
from motiondb.ingest.changes import Changes, renew
from motiondb.labels import stored as model
from motiondb.store import Reader, Store, Writer

PAGE_PREFIX = "motiondb-show-"
"""Of the temporary folders that `show` writes its pages into."""


@dataclass(frozen=True)
class Compaction:
    before: int
    """Bytes."""
    after: int
    model_dropped: bool
    """Whether a stale model went. Its options are kept for the next fit."""


def history_file(store: Path) -> Path:
    """Where the shell keeps the lines that this user typed for the store."""
    return Path(
        click.get_app_dir("motiondb"), f"history-{catalog.digest(os.fsencode(store)).hex()}"
    )


def compact(store: Store) -> Compaction:
    """Also erases this user's shell history for the store, and the temporary pages of `show`."""
    dropped = []
    before, after, *_ = store.compact(lambda txn: dropped.append(_forget(txn)))
    history = history_file(store.path)
    for file in history, history.with_name("history"):  # the first release kept one for all stores
        if os.path.isfile(file):  # noqa: PTH113 (pathlib raises where the folder is private)
            with naming(file):
                os.truncate(file, 0)  # an open shell goes on appending to it
    with suppress(FileNotFoundError):  # there may be no temporary folder
        for page in Path(tempfile.gettempdir()).glob(f"{PAGE_PREFIX}*"):
            shutil.rmtree(page, ignore_errors=True)  # it may be another user's
    return Compaction(before, after, model_dropped=any(dropped))


def backup(store: Store, target: PathLike) -> int:
    """The store is left as it is. The copy is compacted if it holds a label that is gone."""

    def erase(folder: Path) -> None:
        with catalog.open_store(folder, create=False) as copy:
            with copy.read() as txn:
                needed = model.is_stale(txn) or _stale_predictions(txn)
            if needed:
                renew(copy)
                copy.compact(_forget)

    return store.backup(target, erase)


def _forget(txn: Writer) -> bool:
    """Refit or drop whatever was fitted on clips that are gone. True if that included the model."""
    txn.clear(layout.JOURNAL)
    with Changes(txn) as changes:
        for row in _stale_predictions(txn):
            changes.predict(row, None, 0.0)
        if changes.index.state.changes:
            changes.index.rebuild()
    return model.drop_if_stale(txn)


def _stale_predictions(txn: Reader) -> list[int]:
    """The rows of the clips whose predicted label no clip has any more."""
    labels = {row: (x.clip.label, x.clip.predicted) for row, x in catalog.records(txn)}
    given = {None, *(label for label, _ in labels.values())}
    return [row for row, (_, predicted) in labels.items() if predicted not in given]
