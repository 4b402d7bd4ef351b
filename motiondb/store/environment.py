"""The one engine that a process has for a store, shared by all its handles and threads.

Whatever changes the mapping (growth, a first write, a compaction, a fork) closes the engine and
opens it again, while no transaction of this process is under way.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import RLock, get_ident
from typing import TypeVar
from weakref import finalize

import lmdb

from motiondb.errors import BusyError, StoreError
from motiondb.store import fork
from motiondb.store.engine import Engine
from motiondb.store.errors import explain, explained, in_use
from motiondb.store.folder import DATA, DRAFT, copy_access, identity, install
from motiondb.store.locks import FolderLock, WriterLock, wait_until
from motiondb.store.transaction import MapFull, Reader, Writer

T = TypeVar("T")
_GRACE_SECONDS = 1.0  # for another process's short visit to end before a compaction


class Environment:
    def __init__(self, folder: Path, version: int) -> None:
        self.folder, self.version = folder, version
        self._handles: set[object] = set()
        self._reset()

    def _reset(self) -> None:
        self._engine: Engine | None = None
        self._folder_lock = FolderLock()
        self._writers = WriterLock()
        self._gate = RLock()  # held to begin a transaction, and to replace the engine
        self._reads: dict[int, Reader] = {}  # by thread
        self._changing: int | None = None  # the thread that is inside a write transaction

    @classmethod
    def attach(cls, handle: object, folder: Path, version: int) -> tuple["Environment", finalize]:
        """The folder's environment, by whatever path, and what detaches `handle` from it."""
        with _registry_lock:
            self = _registry.setdefault(identity(folder), cls(folder, version))
            detach = finalize(handle, self._detach, token := object())  # first, in case of Ctrl-C
            detach.atexit = False  # daemon threads may still be reading
            self._handles.add(token)
            self.folder = folder  # it may have been renamed
            return self, detach

    def _detach(self, token: object) -> None:
        with _registry_lock:
            self._handles.discard(token)
        self._close_if_unused()

    def open(self, timeout: float, *, writable: bool) -> None:
        """For a new handle. Never waits for a writer."""
        if self._engine and not self._is_replaced():
            return
        with ExitStack() as stack:
            # Opened for writing now if it can be, or the first write would have to wait for reads.
            with suppress(BusyError):
                if writable:
                    stack.enter_context(self._writers.hold(self.folder, 0))
            self._reopen(timeout)

    @contextmanager
    def read(self, timeout: float) -> Iterator[Reader]:
        me, reads, reader = get_ident(), self._reads, None
        try:
            shared = reads.get(me) or self._begin_read(me, timeout)
            shared.depth += 1
            reader = shared
            yield reader
        finally:
            if reader is not None:
                reader.depth -= 1
            if reads is self._reads:  # or else this is a forked child, and the parent's read
                try:
                    self._end_read(me)
                except BaseException:  # Ctrl-C, half-way through
                    self._end_read(me)
                    raise

    def _begin_read(self, me: int, timeout: float) -> Reader:
        while True:
            with self._gate:
                try:
                    if engine := self._engine:
                        reader = self._reads[me] = Reader(engine)
                        return reader
                except lmdb.MapResizedError:
                    pass  # another process has grown the file
                except lmdb.Error as error:
                    full = isinstance(error, lmdb.ReadersFullError)
                    if full and engine and engine.lmdb.reader_check():
                        continue
                    raise explain(self.folder, error) from error
            with self._idle():
                if self._engine in (engine, None):
                    self._reopen(timeout)

    def _end_read(self, me: int) -> None:
        if (reader := self._reads.get(me)) and not reader.depth:
            reader.close()
            del self._reads[me]
        self._close_if_unused()

    @contextmanager
    def writing(self, timeout: float) -> Iterator[None]:
        """Hold the writers' lock."""
        self._refuse_nesting()
        try:
            with ExitStack() as stack:
                with explained(self.folder), suppress(FileNotFoundError, NotADirectoryError):
                    stack.enter_context(self._writers.hold(self.folder, timeout))
                if not self._writers.held or self._is_replaced():
                    raise StoreError(
                        f"{self.folder}: the store was moved, deleted or replaced while open; "
                        "open it again"
                    )
                yield
        finally:
            self._close_if_unused()

    def write(self, change: Callable[[Writer], T], timeout: float) -> T:
        """Only while `writing`."""
        while True:
            writer, at_least = None, 0
            try:
                with self._gate, explained(self.folder), suppress(lmdb.MapResizedError):
                    self._changing, engine = get_ident(), self._engine
                    writer = Writer(engine) if engine and engine.writable else None
                if engine and writer:
                    at_least = engine.map_size
                    result = change(writer)
                    writer.commit()
                    return result
            except MapFull:
                pass
            finally:
                try:
                    if writer:
                        writer.close()
                finally:
                    self._changing = None
            self._reopen(timeout, at_least)

    @contextmanager
    def replacing(self, timeout: float) -> Iterator[None]:
        """Keep other processes away while the block writes a draft, then make that the data file.

        This process's readers go on until the moment of the swap.
        """
        draft, data = self.folder / DRAFT, self.folder / DATA
        with self.writing(timeout), explained(self.folder):
            with self._gate:
                self._folder_lock.share(self.folder, timeout)
            with self._folder_lock.alone(self.folder, min(timeout, _GRACE_SECONDS)):
                try:
                    yield
                    copy_access(data, draft)
                    with self._idle():
                        self._close_engine()
                        try:
                            install(draft, data)
                        except PermissionError:
                            if sys.platform != "win32":
                                raise
                            raise in_use(self.folder) from None
                        self._reopen(timeout)
                finally:
                    draft.unlink(missing_ok=True)

    @contextmanager
    def _idle(self) -> Iterator[None]:
        """Wait for other threads' transactions, which all end by themselves, and begin no more.

        New ones queue behind the wait, so beside a long one it stands back now and then.
        """
        self._refuse_nesting()
        for attempt in count():
            patience = 0.1 * 1.5**attempt
            with self._gate, explained(self.folder):
                if wait_until(lambda: not self._reads and not self._changing, patience):
                    yield
                    return
            time.sleep(min(patience, 1.0))

    def _reopen(self, timeout: float, at_least: int = 0) -> None:
        """For writing, if this thread holds the writers' lock."""
        with self._idle():
            self._close_engine()
            self._folder_lock.share(self.folder, timeout)
            if writable := self._writers.held:
                (self.folder / DRAFT).unlink(missing_ok=True)  # left by a killed compaction
            while self._engine is None:
                with suppress(lmdb.MapResizedError):  # a writer has outgrown the map already
                    self._engine = Engine(self.folder, self.version, writable, at_least)

    def _close_engine(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.lmdb.close()  # with no Python call before it, in which Ctrl-C could land
            engine.file.close()

    def _close_if_unused(self) -> None:
        """If a transaction is still under way, this is called again when it ends."""
        if self._handles or self._reads:
            return
        with _registry_lock, self._gate:
            if not (self._handles or self._reads or self._writers.holder):
                self._close_engine()
                self._folder_lock.close()
                for key in [key for key, value in _registry.items() if value is self]:
                    del _registry[key]

    def _is_replaced(self) -> bool:
        engine = self._engine
        return engine is not None and engine.identity != identity(self.folder / DATA)

    def _refuse_nesting(self) -> None:
        if (me := get_ident()) in self._reads or me == self._changing:
            kind = "write" if me == self._changing else "read"
            raise StoreError(
                f"{self.folder}: cannot write while this thread has a {kind} open; end that first"
            )


def _after_fork() -> None:
    global _registry_lock
    _registry_lock = RLock()
    for environment in _registry.values():
        fork.abandon(environment._engine)  # even if None: another thread may have been opening it
        environment._folder_lock.close()
        environment._reset()


_registry: dict[object, Environment] = {}
_registry_lock = RLock()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
