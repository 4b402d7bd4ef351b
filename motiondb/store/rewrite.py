"""Writing a data file from scratch: for a new store, a backup, a compaction or a repair.

Records are copied one by one. LMDB's own compacting copy takes over whole pages, with the
remains of deleted values in their slack and deleted keys as separators in their branches.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import lmdb

from motiondb.errors import BusyError, DamagedError, StoreError
from motiondb.store import verification
from motiondb.store.checksums import MAGIC, CommitRecord, TableChecksum, is_sound, seed_of
from motiondb.store.errors import Damage, damaged, explained, in_use
from motiondb.store.folder import (
    DATA,
    DRAFT,
    READERS,
    copy_access,
    holds_store,
    install,
    require_parent,
    sync_folder,
)
from motiondb.store.locks import WriterLock, wait_until
from motiondb.store.pages import DataFile
from motiondb.store.verification import Commit

_BATCH_BYTES = 32 << 20
_RECORD_OVERHEAD = 64


class Draft:
    """A data file that nobody else sees yet, and that therefore needs no locks or syncs."""

    def __init__(self, engine: Any, version: int) -> None:
        self._engine = engine
        self.record = CommitRecord(version, 0, {})

    def add(self, table: str, records: Iterable[tuple[bytes, bytes]]) -> None:
        """Copy framed values, best in the order of their keys. The first value of a key stays."""
        db = self._engine.open_db(table.encode())
        self.record.tables.setdefault(table, TableChecksum())
        batch, size = [], 0
        for record in records:
            batch.append(record)
            size += len(record[0]) + len(record[1]) + _RECORD_OVERHEAD
            if size >= _BATCH_BYTES:
                self._commit(table, db, batch, size)
                batch, size = [], 0
        self._commit(table, db, batch, size)

    def finish(self) -> None:
        self._reserve(0)
        for _ in range(2):  # so that either meta page leads to everything
            with self._engine.begin(write=True) as txn:
                self.record.commit = txn.id()
                txn.put(MAGIC, self.record.encode())
        self._engine.sync(True)

    def _commit(self, table: str, db: Any, batch: list[tuple[bytes, bytes]], size: int) -> None:
        self._reserve(size)
        checksum = self.record.tables[table]
        with self._engine.begin(db, write=True) as txn:
            for key, value in batch:
                if txn.put(key, value, append=True) or txn.put(key, value, overwrite=False):
                    checksum = checksum.plus(value)
        self.record.tables[table] = checksum

    def _reserve(self, size: int) -> None:
        used = (self._engine.info()["last_pgno"] + 1) * self._engine.stat()["psize"]
        self._engine.set_mapsize(((used + 4 * size >> 20) + 8) << 20)


@contextmanager
def drafting(
    folder: Path, version: int, tables: Sequence[str] = (), *, mode: int = 0o600
) -> Iterator[Draft]:
    """Write the folder's draft.mdb, or on failure remove it. Hold the folder's writers' lock."""
    path = folder / DRAFT
    try:
        with explained(folder):
            path.unlink(missing_ok=True)
            with lmdb.open(
                str(path),
                subdir=False,
                lock=False,
                sync=False,
                mode=mode,
                max_dbs=verification.MAX_TABLES,
                lib_version=0,
            ) as engine:
                draft = Draft(engine, version)
                for table in tables:
                    draft.add(table, ())
                yield draft
                draft.finish()
    except BaseException:
        with suppress(OSError):
            path.unlink()
        raise


def create(folder: Path, tables: Sequence[str], version: int, timeout: float) -> None:
    """Make a store, unless a rival gets there first. It appears whole or not at all."""
    require_parent(folder)
    folder.mkdir(exist_ok=True)

    def attempt() -> bool:
        # It does not wait for the lock, since the rival may go straight on to a long write.
        with suppress(BusyError), WriterLock().hold(folder, 0):
            if not holds_store(folder):
                with drafting(folder, version, tables, mode=0o666):
                    pass
                install(folder / DRAFT, folder / DATA)
                with suppress(PermissionError):
                    sync_folder(folder.parent)
        return holds_store(folder)

    if not wait_until(attempt, max(timeout, 5)):
        raise in_use(folder)


def copy(file: DataFile, target: Path) -> None:
    """Draft, in `target`, a checked copy of the file's last commit."""
    commit, found = verification.current(file), list[Damage]()
    with drafting(target, commit.record.version if commit.record else file.version) as draft:
        for table, tree in commit.trees.items():
            values = verification.sound_values(file, table, tree, commit.checksum(table), found)
            draft.add(table, values)
            if found:
                raise damaged(file.folder, found[0])


def back_up(file: DataFile, target: Path, edit: Callable[[Path], object] | None) -> None:
    """Copy a store to a new folder, which appears whole or not at all."""
    source = file.folder
    if os.path.lexists(target):
        raise StoreError(f"{target}: already exists; give the backup a new name")
    require_parent(target)
    if target.parent.resolve().is_relative_to(source):
        raise StoreError(f"{target}: lies inside the store; put the backup elsewhere")
    # Under a fixed name, so that the next attempt takes over what a killed one left.
    partial = target.with_name(f".{target.name}.partial")
    partial.mkdir(mode=0o700, exist_ok=True)
    try:
        with WriterLock().hold(partial, 0):
            copy(file, partial)
            install(partial / DRAFT, partial / DATA)
        if edit:
            edit(partial)
            (partial / READERS).unlink(missing_ok=True)
        for entry in partial.iterdir():
            copy_access(source / DATA, entry, add=0o600)
        copy_access(source, partial, add=0o700)
        install(partial, target)
    except BusyError:
        raise
    except BaseException:
        shutil.rmtree(partial, ignore_errors=True)
        raise


def salvage(file: DataFile, tables: Sequence[str], emptied: Sequence[str]) -> list[Damage]:
    """Draft a copy of every value that can still be read. Returns what is lost or in doubt."""
    commits = verification.last_commits(file)
    version = next((commit.record.version for commit in commits if commit.record), file.version)
    commit = next((commit for commit in commits if commit.whole and commit.trees), None)
    with drafting(file.folder, version, tables) as draft:
        kept = [table for table in (commit.trees if commit else tables) if table not in emptied]
        if commit is None:
            for table in kept:
                draft.add(table, _stray_values(file, table))
            if not any(checksum.values for checksum in draft.record.tables.values()):
                raise DamagedError(
                    f"{file.folder}: nothing in {DATA} can be read; restore a backup"
                )
            reason = "the list of tables is lost, so old or deleted values may have come back"
            return [Damage(None, None, reason)]
        newest = commit is commits[0] and len(commits) > 1
        lost = [] if newest else [Damage(None, None, "the last commit may be lost")]
        return lost + [x for table in kept for x in _salvage_table(file, draft, commit, table)]


def _salvage_table(file: DataFile, draft: Draft, commit: Commit, table: str) -> list[Damage]:
    tree, expected, found = commit.trees[table], commit.checksum(table), list[Damage]()
    # The list of free pages keeps old values out, but it too may be damaged. So a table that
    # agrees with its checksum is copied without it.
    file.free = bytearray()
    doubtful = expected is None or verification.damage_in(file, table, tree, expected)
    listed = doubtful and file.load_free(commit.meta) is not None
    draft.add(table, verification.sound_values(file, table, tree, expected, found))
    # Without the list, a lost leaf cannot be told from a deleted one.
    if listed and any(damage.key is None for damage in found):
        draft.add(table, _stray_values(file, table))
    return [] if draft.record.tables[table] == expected else found


def _stray_values(file: DataFile, table: str) -> Iterator[tuple[bytes, bytes]]:
    """From all leaves, even those to which no tree leads. The checksum tells a record's table."""
    seed, records = seed_of(table), ((each.key, file.value(each)) for each in file.scan())
    return (record for record in records if is_sound(seed, *record))


def keep_original(folder: Path) -> Path:
    """Keep data.mdb in a new folder beside the store, which compaction leaves alone."""
    names = (folder.with_name(f"{folder.name}.damaged-{number}") for number in count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    kept.mkdir(mode=0o700)
    try:
        os.link(folder / DATA, kept / DATA)
    except OSError:  # not every file system has hard links
        shutil.copy2(folder / DATA, kept / DATA)
        with (kept / DATA).open("r+b") as file:
            os.fsync(file.fileno())
    sync_folder(kept)
    sync_folder(kept.parent)
    return kept
