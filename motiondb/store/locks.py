"""Three locks: among threads, among a store's writers, and among the processes that use it.

Every wait can be interrupted. Each lock is taken inside the `try` that releases it, and releasing
one that is not held does nothing, so that Ctrl-C leaves none behind.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import TIMEOUT_MAX, RLock, get_ident
from weakref import WeakSet

from motiondb.errors import BusyError, StoreError

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

WRITE_LOCK = "write.lock"
QUEUE_LOCK = "queue.lock"
_POLL_SECONDS = 0.002


def _countdown(seconds: float) -> Callable[[], float]:
    """A function that tells how many of the seconds are left."""
    deadline = time.monotonic() + min(seconds, TIMEOUT_MAX / 2)
    return lambda: max(0.0, deadline - time.monotonic())


class SharedLock:
    """Many readers or one writer, among threads. Neither kind starves the other.

    Both kinds nest, and a writer may read; a reader may not go on to write. While no writer is
    about, a reader takes no mutex: it signs in and then looks for a writer, as a writer signs in
    and then looks for readers, so one of the two always sees the other.
    """

    def __init__(self) -> None:
        self._readers: dict[object, int] = {}  # each hold, and its thread
        self._writer: int | None = None
        self._gate = RLock()  # held by the writer
        self._next = RLock()  # held while waiting for the gate, so that nobody jumps the queue
        self._departures: SimpleQueue[None] = SimpleQueue()
        _SHARED_LOCKS.add(self)

    def enter(self, hold: object) -> None:
        """Start to read, until `leave(hold)`."""
        me = self._readers[hold] = get_ident()
        if self._writer is None or self._writer == me:
            return
        if list(self._readers.values()).count(me) == 1:
            self.leave(hold)
            with self._next, self._gate:
                self._readers[hold] = me

    def leave(self, hold: object) -> None:
        self._readers.pop(hold, None)
        if self._writer is not None:
            self._departures.put(None)

    @contextmanager
    def shared(self) -> Iterator[None]:
        hold = object()
        try:
            self.enter(hold)
            yield
        finally:
            try:
                self._readers.pop(hold, None)
            finally:
                self.leave(hold)

    @contextmanager
    def exclusive(self, *, timeout: float = float("inf")) -> Iterator[None]:
        """Raises TimeoutError if other threads keep the lock for `timeout` seconds."""
        me = get_ident()
        if self._writer == me:
            yield
            return
        if me in list(self._readers.values()):
            raise StoreError("cannot change a store while this thread reads it; end the read first")
        left = _countdown(timeout)
        gate, turn = self._gate, self._next
        try:
            try:
                if not (turn.acquire(timeout=left()) and gate.acquire(timeout=left())):
                    raise TimeoutError
            finally:
                try:  # noqa: SIM105 (Ctrl-C could strike inside `suppress`)
                    turn.release()
                except RuntimeError:
                    pass
            self._writer = me
            while self._readers:
                if not left():
                    raise TimeoutError
                with suppress(Empty):
                    self._departures.get(timeout=min(left(), 0.1))
            yield
        finally:
            if self._writer == me:
                self._writer = None
            try:  # noqa: SIM105
                gate.release()
            except RuntimeError:
                pass

    def _forget_other_threads(self) -> None:
        me = get_ident()
        self._readers = {hold: thread for hold, thread in self._readers.items() if thread == me}
        self._next, self._departures = RLock(), SimpleQueue()
        if self._writer != me:
            self._writer, self._gate = None, RLock()


class WriterLock:
    """One writer at a time, thread or process. Re-entrant, and freed if its holder is killed.

    A writer holds queue.lock while it waits for write.lock. One that commits batch after batch
    must pass through the queue each time, and so lets the waiting one go first.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._holder: tuple[int, int] | None = None

    @property
    def held(self) -> bool:
        """Whether the calling thread holds the lock."""
        return self._holder == (os.getpid(), get_ident())

    @contextmanager
    def hold(self, timeout: float) -> Iterator[None]:
        if self.held:
            yield
            return
        me = (os.getpid(), get_ident())
        left = _countdown(timeout)
        with (
            FileIO(self._folder / QUEUE_LOCK, "a") as queue,
            FileIO(self._folder / WRITE_LOCK, "a") as lock,
        ):
            try:
                _LOCK_FILES.update((queue, lock))
                if not (_lock(queue.fileno(), left) and _lock(lock.fileno(), left)):
                    raise BusyError(
                        f"{self._folder}: another writer has held the store for over "
                        f"{timeout:g} s; try again when it has finished"
                    )
                _unlock(queue)
                self._holder = me
                yield
            finally:
                if self._holder == me:
                    self._holder = None
                _LOCK_FILES.difference_update((queue, lock))
                _unlock(lock)


class FolderLock:
    """A shared lock on the folder, which tells other processes that this one has the store open.

    Windows needs none: it refuses to replace a file that any process has open.
    """

    def __init__(self, folder: Path, timeout: float) -> None:
        self._folder = folder
        self._fd = None if sys.platform == "win32" else os.open(folder, os.O_RDONLY)
        try:
            if not self._take(alone=False, timeout=timeout):
                raise BusyError(
                    f"{folder}: another process is compacting or repairing the store; "
                    "try again when it has finished"
                )
        except BaseException:
            self.close()
            raise

    @contextmanager
    def alone(self, timeout: float) -> Iterator[None]:
        """Keep other processes out. Hold the writers' lock: the change of mode is not atomic."""
        try:
            if not self._take(alone=True, timeout=timeout):
                raise in_use(self._folder)
            yield
        finally:
            self._take(alone=False, timeout=timeout)

    def close(self) -> None:
        """In a forked child this leaves the parent's lock in place."""
        fd, self._fd = self._fd, None
        if fd is not None:
            os.close(fd)

    def _take(self, *, alone: bool, timeout: float) -> bool:
        return self._fd is None or _lock(self._fd, _countdown(timeout), shared=not alone)


def _lock(fd: int, left: Callable[[], float], *, shared: bool = False) -> bool:
    """Lock an open file; False if the time runs out. Closing it, or dying, frees the lock."""
    while True:
        if sys.platform == "win32":
            with suppress(PermissionError):
                msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
                return True
        else:
            with suppress(BlockingIOError):
                fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                return True
        if not left():
            return False
        time.sleep(_POLL_SECONDS)


def _unlock(file: FileIO) -> None:
    """Sooner than closing would: Windows takes its time, and a new child may share the file."""
    if file.closed:  # in a forked child
        return
    if sys.platform == "win32":
        with suppress(PermissionError):
            msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
    else:
        fcntl.flock(file.fileno(), fcntl.LOCK_UN)


def in_use(folder: Path) -> BusyError:
    return BusyError(f"{folder}: another process has the store open; close it there and try again")


def _after_fork() -> None:
    for lock in _SHARED_LOCKS:
        lock._forget_other_threads()
    while _LOCK_FILES:  # or the child would keep a killed parent's lock alive
        _LOCK_FILES.pop().close()


_LOCK_FILES: set[FileIO] = set()
_SHARED_LOCKS: WeakSet[SharedLock] = WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
