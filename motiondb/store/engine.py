"""One opening of a store's file by LMDB: its mapping, its tables, and the guard on their pages."""

import ctypes
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import lmdb
import numpy as np

from motiondb.errors import StoreError
from motiondb.store import verification
from motiondb.store.checksums import seed_of
from motiondb.store.errors import damaged, disk_full, is_full
from motiondb.store.folder import DATA, READERS, can_write, identity, is_frozen
from motiondb.store.guard import Guard
from motiondb.store.pages import NO_PAGE, DataFile

MAX_READERS = 1024


class Engine:
    """LMDB opens tables for writing only under its own write lock, whose wait cannot be
    interrupted: so a `writable` engine needs the writers' lock while it opens."""

    def __init__(self, folder: Path, version: int, writable: bool, at_least: int) -> None:
        self.folder, self.writable = folder, writable
        with ExitStack() as stack:
            file = stack.enter_context(closing(DataFile(folder, version)))
            size = (verification.current(file).meta.last_page + 1) * file.page_size
            self.lmdb = stack.enter_context(_open(folder, max(at_least, size), writable=writable))
            with self.lmdb.begin():
                file.refresh()
                commit = verification.current(file)
                if reason := verification.fault_in_pages(file, commit):
                    raise damaged(folder, reason)
            # For each table, LMDB's handle and the seed of its checksums.
            self.tables = {
                table: (self.lmdb.open_db(table.encode(), create=False), seed_of(table))
                for table in commit.trees
            }
            self.identity, self.guard = identity(folder / DATA), Guard(file)
            self.map_size: int = self.lmdb.info()["map_size"]
            self.file, self._map = file, np.frombuffer(b"", np.uint8)
            self._entrances: dict[str, tuple[int, Any]] = {}
            stack.pop_all()

    def entrance(self, txn: Any, table: str) -> tuple[np.ndarray, np.ndarray, int, int]:
        """The first arguments of `lookup`'s functions, for a table in a read transaction."""
        commit = txn.id()
        if (known := self._entrances.get(table)) and known[0] == commit:
            return known[1]
        (root, free), page_size = self.guard.root(txn, table), self.file.page_size
        if root != NO_PAGE and not len(self._map):
            # A value that LMDB returns lies in its map, so one whose offset is known gives the
            # map's address. A map of our own would have to be made anew whenever the file grew.
            first = self.guard.first_record(txn, table)
            value = np.frombuffer(txn.get(first.key, None, self.tables[table][0]), np.uint8)
            start = ctypes.cast(value.ctypes.data - first.offset, ctypes.POINTER(ctypes.c_uint8))
            self._map = np.ctypeslib.as_array(start, (self.map_size,))
            self._map.flags.writeable = False
        pages = min(len(free), self.file.pages, len(self._map) // page_size)
        arrays = self._map[: pages * page_size], np.frombuffer(free, np.uint8, pages)
        self._entrances[table] = known = commit, (*arrays, page_size, min(root, pages))
        return known[1]


def least_room() -> int:
    """The bytes to map beyond the file. Mapping more later has to wait for this process's reads."""
    if sys.platform == "win32":  # where the file is as long as its map
        return 16 << 20
    import resource

    rationed = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
    return 256 << 20 if rationed else 64 << 30


def _open(folder: Path, size: int, *, writable: bool) -> Any:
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
                max_dbs=verification.MAX_TABLES,
                lib_version=0,
            )
        except lmdb.MemoryError:
            room //= 4
            if room < 1 << 20:
                raise
