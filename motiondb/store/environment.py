"""The one LMDB environment that a process has for a store, shared by all its handles.

Whatever changes the mapping (growth, a first write, a new table, a compaction, a fork) closes
the engine and opens it again, while no transaction of this process is under way.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import RLock, get_ident
from typing import Any, TypeVar

import lmdb
from lmdb import _envid

from motiondb.errors import BusyError, StoreError
from motiondb.store import verification
from motiondb.store.checksums import MAGIC, CommitRecord, TableChecksum, seed_of
from motiondb.store.errors import damaged, disk_full, explain, explained, is_full
from motiondb.store.folder import (
    DATA,
    DRAFT,
    READERS,
    can_write,
    copy_access,
    identity,
    install,
    is_frozen,
)
from motiondb.store.locks import FolderLock, SharedLock, WriterLock, in_use
from motiondb.store.pages import DataFile
from motiondb.store.transaction import MapFull, Reader, Tables, Writer

T = TypeVar("T")
MAX_READERS = 1024
_GRACE_SECONDS = 1.0  # for another process's short visit to end before a compaction
_FIRST_WAIT_SECONDS = 0.1


class Environment:
    def __init__(self, folder: Path, version: int) -> None:
        self.folder, self.version = folder, version
        self._handles = 0
        self.wanted: frozenset[str] = frozenset()
        self._sparse: frozenset[str] = frozenset()
        self._reset()

    def _reset(self) -> None:
        self._engine: Any = None
        self._broken: dict[str, str] | None = None  # None until the file has had its quick check
        self._folder_lock: FolderLock | None = None
        self._tables = Tables(self.folder, self.version)
        self._file: object = None  # the identity of the data file that the engine has open
        self._mapping = SharedLock()  # transactions share it
        self._writers = WriterLock(self.folder)
        self._reads: dict[int, Reader] = {}  # by thread
        self._changing: int | None = None  # the thread that is inside a write transaction

    @classmethod
    def attach(
        cls, folder: Path, tables: Sequence[str], sparse: Sequence[str], version: int
    ) -> "Environment":
        """The folder's environment, by whatever path. Each call needs one `detach`."""
        with _registry_lock:
            self = _registry.setdefault(identity(folder), cls(folder, version))
            self._handles += 1
            if identity(self.folder) != identity(folder):  # it has been renamed
                self.folder, self._writers = folder, WriterLock(folder)
            self.version = max(self.version, version)
            self.wanted |= frozenset(tables)
            self._sparse |= frozenset(sparse)
            self._note_tables()
            return self

    def detach(self) -> None:
        with _registry_lock:
            self._handles -= 1
        self._close_if_unused()

    def _close_if_unused(self) -> None:
        """If a transaction is still under way, this is called again when it ends."""
        with _registry_lock, suppress(TimeoutError, StoreError):
            if not self._handles and not self._writers.held:
                with self._mapping.exclusive(timeout=0):
                    self._close_engine()
                    if self._folder_lock:
                        self._folder_lock.close()
                    self._folder_lock = None
                    for key in [key for key, value in _registry.items() if value is self]:
                        del _registry[key]

    def check(self, *, version: int, writable: bool, timeout: float) -> None:
        """Open and check the file for a new handle. Never waits for a writer."""
        if self._engine is not None and self._file == identity(self.folder / DATA):
            with DataFile(self.folder / DATA) as file:
                verification.current(self.folder, file, version)
            with self.read(timeout):
                self._broken = verification.quick_check(self.folder, version, self._sparse)
                self._note_tables()
            return
        with self._remapping():
            self._broken = None
            self._open(timeout)
            if writable:
                # Done now if it can be, since the first write would have to wait for readers.
                with suppress(BusyError), self._writers.hold(0):
                    self._open(timeout, writable=True)

    @contextmanager
    def read(self, timeout: float) -> Iterator[Reader]:
        me, reads, mapping = get_ident(), self._reads, self._mapping
        reader = None
        try:
            shared = reads.get(me) or self._begin_read(me, timeout)
            shared.depth += 1
            reader = shared
            yield reader
        finally:
            if reader is not None:
                reader.depth -= 1
            if mapping is self._mapping:  # or else this is a forked child, and the parent's read
                try:
                    self._end_read(me)
                except BaseException:  # Ctrl-C, half-way through
                    self._end_read(me)
                    raise

    def _begin_read(self, me: int, timeout: float) -> Reader:
        while True:
            self._mapping.enter(me)
            engine, tables = self._engine, self._tables
            if engine is not None:
                try:
                    txn = engine.begin(None, None, False, True)  # positional, for speed: buffers
                    if not (tables.absent and any(txn.get(t.encode()) for t in tables.absent)):
                        reader = self._reads[me] = Reader(txn, tables)
                        return reader
                    txn.abort()  # another process has added a table
                except lmdb.MapResizedError:
                    pass  # another process has grown the file
                except lmdb.Error as error:
                    if isinstance(error, lmdb.ReadersFullError) and engine.reader_check():
                        continue
                    raise explain(self.folder, error) from error
            self._mapping.leave(me)
            with self._remapping():
                if self._engine is engine or self._engine is None:
                    self._open(timeout)

    def _end_read(self, me: int) -> None:
        reader = self._reads.get(me)
        if reader is not None:
            if reader.depth:
                return
            reader.close()
            del self._reads[me]
        self._mapping.leave(me)
        if not self._handles:
            self._close_if_unused()

    @contextmanager
    def writing(self, timeout: float) -> Iterator[None]:
        if self._writers.held:
            yield
            return
        self._refuse_nesting()
        self._refuse_moved()
        try:
            with ExitStack() as stack:
                with explained(self.folder):
                    stack.enter_context(self._writers.hold(timeout))
                yield
        finally:
            if not self._handles:
                self._close_if_unused()

    def write(self, change: Callable[[Writer], T], timeout: float) -> T:
        """Hold the writers' lock."""
        self._refuse_nesting()
        self._refuse_moved()
        at_least = 0
        while True:
            with self._mapping.shared():
                engine = self._engine
                if engine is not None and self._tables.broken:
                    table, reason = min(self._tables.broken.items())
                    raise damaged(self.folder, str(verification.Damage(table, None, reason)))
                if (
                    engine is not None
                    and not engine.flags()["readonly"]
                    and not self._tables.absent
                ):
                    try:
                        return self._commit(change)
                    except MapFull:
                        at_least = engine.info()["map_size"]
            with self._remapping():
                self._open(timeout, writable=True, add=self.wanted, at_least=at_least)

    def _commit(self, change: Callable[[Writer], T]) -> T:
        txn = None
        try:
            self._changing = get_ident()
            try:
                self._engine.reader_check()  # a killed reader would keep old pages from reuse
                txn = self._engine.begin(write=True, buffers=True)
                writer = Writer(txn, self._tables)
            except lmdb.MapResizedError:
                raise MapFull from None
            except lmdb.Error as error:
                raise explain(self.folder, error) from error
            result = change(writer)
            writer.commit()
            return result
        finally:
            self._changing = None
            if txn is not None:
                txn.abort()

    @contextmanager
    def replacing(self, timeout: float) -> Iterator[None]:
        """Keep all else away while the block writes a draft, then make that the data file.

        Hold the writers' lock. This process's readers go on until the moment of the swap.
        """
        self._refuse_nesting()
        draft, data = self.folder / DRAFT, self.folder / DATA
        with explained(self.folder):
            if self._folder_lock is None:
                with self._remapping():
                    self._folder_lock = self._folder_lock or FolderLock(self.folder, timeout)
            with self._folder_lock.alone(min(timeout, _GRACE_SECONDS)):
                try:
                    yield
                    copy_access(data, draft)
                    with self._remapping():
                        self._close_engine()
                        self._broken = None
                        try:
                            install(draft, data)
                        except PermissionError:
                            if sys.platform != "win32":
                                raise
                            raise in_use(self.folder) from None
                        self._open(timeout, writable=True)
                finally:
                    draft.unlink(missing_ok=True)

    @contextmanager
    def _remapping(self) -> Iterator[None]:
        """Wait for other threads' reads, which all end by themselves, however long they take.

        New reads queue behind the wait, so beside a long one it stands back now and then.
        """
        patience = _FIRST_WAIT_SECONDS
        with explained(self.folder), ExitStack() as stack:
            while True:
                with suppress(TimeoutError):
                    stack.enter_context(self._mapping.exclusive(timeout=patience))
                    break
                time.sleep(min(patience, 1.0))
                patience *= 1.5
            yield

    def _open(
        self,
        timeout: float,
        *,
        writable: bool = False,
        add: frozenset[str] = frozenset(),
        at_least: int = 0,
    ) -> None:
        """Only while remapping. LMDB opens tables for writing only under its own write lock,
        whose wait cannot be interrupted: so `writable` also needs the writers' lock."""
        self._close_engine()
        self._folder_lock = self._folder_lock or FolderLock(self.folder, timeout)
        with DataFile(self.folder / DATA) as file:
            last_page = verification.current(self.folder, file, self.version).meta.last_page
            size = max(at_least, (last_page + 1) * file.page_size)
        if writable:
            (self.folder / DRAFT).unlink(missing_ok=True)  # left by a killed compaction
        engine = _open_engine(self.folder, size, writable=writable)
        try:
            if self._broken is None:
                with engine.begin():
                    self._broken = verification.quick_check(self.folder, self.version, self._sparse)
            handles = _open_tables(engine, frozenset() if self._broken else add)
        except BaseException as error:
            engine.close()
            if not isinstance(error, lmdb.MapResizedError):
                raise
            return self._open(timeout, writable=writable, add=add, at_least=at_least)
        with _registry_lock:
            self._tables = Tables(self.folder, self.version, handles, counted=set(self._sparse))
            self._note_tables()
        self._file = identity(self.folder / DATA)
        self._engine = engine

    def _note_tables(self) -> None:
        with _registry_lock:
            broken = self._tables.broken | (self._broken or {})
            handles = {t: h for t, h in self._tables.handles.items() if t not in broken}
            absent = self.wanted.difference(handles, broken)
            self._tables = replace(self._tables, handles=handles, absent=absent, broken=broken)

    def _close_engine(self) -> None:
        engine, self._engine, self._file = self._engine, None, None
        if engine is not None:
            engine.close()

    def _refuse_nesting(self) -> None:
        me = get_ident()
        if me in self._reads or me == self._changing:
            kind = "write" if me == self._changing else "read"
            raise StoreError(
                f"{self.folder}: cannot write while this thread has a {kind} open; end that first"
            )

    def _refuse_moved(self) -> None:
        with explained(self.folder):
            file = identity(self.folder / DATA)
        if file is None or self._file not in (None, file):
            raise StoreError(
                f"{self.folder}: the store was moved, deleted or replaced while open; open it again"
            )

    def _leave_to_parent(self) -> None:
        if self._engine is not None:
            _abandon(self._engine)
        if self._folder_lock:
            self._folder_lock.close()
        self._reset()


def least_room() -> int:
    """The bytes to map beyond the file. Mapping more later has to wait for this process's reads."""
    if sys.platform == "win32":  # where the file is as long as its map
        return 16 << 20
    import resource

    rationed = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
    return 256 << 20 if rationed else 64 << 30


def _open_engine(folder: Path, size: int, *, writable: bool) -> Any:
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


def _open_tables(engine: Any, add: frozenset[str]) -> dict[str, tuple[Any, int]]:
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


def _abandon(engine: Any) -> None:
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


def _after_fork() -> None:
    global _registry_lock
    _registry_lock = RLock()
    for environment in _registry.values():
        environment._leave_to_parent()


_file_keys = _envid.env_keys
_registry: dict[object, Environment] = {}
_registry_lock = RLock()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
