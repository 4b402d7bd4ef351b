"""Opening LMDB itself, with the settings that keep it safe."""

import os
import sys
from pathlib import Path
from typing import Any

import lmdb
from lmdb import _envid

from motiondb.errors import StoreError
from motiondb.store.checksums import MAGIC, CommitRecord, TableChecksum, seed_of
from motiondb.store.errors import damaged, disk_full, is_full
from motiondb.store.folder import READERS, can_write, is_frozen
from motiondb.store.verification import MAX_TABLES

MAX_READERS = 1024


def least_room() -> int:
    """The bytes to map beyond the file. Mapping more later has to wait for this process's reads."""
    if sys.platform == "win32":  # where the file is as long as its map
        return 16 << 20
    import resource

    rationed = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
    return 256 << 20 if rationed else 64 << 30


def open_engine(folder: Path, size: int, *, writable: bool) -> Any:
    """Map `size` bytes and at least as many again, or fewer if address space is short."""
    locked = can_write(folder, READERS)
    if not locked and not is_frozen(folder):
        raise StoreError(
            f"{folder}: others can change this store, and to read beside them you must be able "
            f"to write its {READERS}; ask for that permission, or work on a copy"
        )
    readers = folder / READERS
    if locked and not (readers.exists() and readers.stat().st_size) and is_full(folder):
        raise disk_full(folder)  # LMDB would map the new file, and die of SIGBUS
    room = max(size, least_room())
    while True:
        try:
            return lmdb.open(
                str(folder),
                map_size=((size + room >> 16) + 1) << 16,
                readonly=not writable,
                create=False,
                lock=locked,
                mode=0o666,
                max_readers=MAX_READERS,
                max_dbs=MAX_TABLES,
                lib_version=0,
            )
        except lmdb.MemoryError:
            room //= 4
            if room < 1 << 20:
                raise


def open_tables(engine: Any, add: frozenset[str]) -> dict[str, tuple[Any, int]]:
    """The handle and checksum seed of each table in the file, after creating those in `add`."""
    with engine.begin(write=bool(add)) as txn:
        commit_record = CommitRecord.decode(txn.get(MAGIC))
        if commit_record is None:
            raise damaged(Path(engine.path()), "the list of tables cannot be read")
        if missing := sorted(add.difference(commit_record.tables)):
            for table in missing:
                engine.open_db(table.encode(), txn=txn)
                commit_record.tables[table] = TableChecksum()
            commit_record.commit = txn.id()
            txn.put(MAGIC, commit_record.encode())
    return {t: (engine.open_db(t.encode(), create=False), seed_of(t)) for t in commit_record.tables}


def abandon(engine: Any) -> None:
    """In a forked child: never close the parent's engine, yet allow its files to be opened again.

    Closing it, even at exit, would end the parent's reads through the shared table of readers,
    and would wait for ever for threads that the child does not have. py-lmdb refuses to open
    files that an unclosed engine has, so its identity of a file is made to include the process.
    That is private to py-lmdb, which is why pyproject.toml pins its version.
    """
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    _envid.env_keys = _keys_in_this_process


def _keys_in_this_process(path: str, subdir: bool) -> tuple[object, ...]:
    return tuple((os.getpid(), key) for key in _file_keys(path, subdir))


_file_keys = _envid.env_keys
