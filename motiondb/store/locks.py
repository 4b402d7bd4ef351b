"""Two locks on files: among a store's writers, and among the processes that have it open.

Every wait can be interrupted. Each lock is taken inside the `try` that releases it, and releasing
one that is not held does nothing, so that Ctrl-C leaves none behind.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import FileIO
from pathlib import Path
from threading import get_ident

from motiondb.errors import BusyError
from motiondb.store.errors import in_use
from motiondb.store.folder import QUEUE_LOCK, WRITE_LOCK

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_POLL_SECONDS = 0.002


def wait_until(ready: Callable[[], bool], timeout: float) -> bool:
    """False if the time runs out."""
    deadline = time.monotonic() + timeout
    while not ready():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


class WriterLock:
    """One writer at a time, thread or process. Re-entrant, and freed if its holder is killed.

    A writer holds queue.lock while it waits for write.lock. One that commits batch after batch
    must pass through the queue each time, and so lets the waiting one go first.
    """

    holder: int | None = None  # a thread

    @property
    def held(self) -> bool:
        return self.holder == get_ident()

    @contextmanager
    def hold(self, folder: Path, timeout: float) -> Iterator[None]:
        if self.holder == (me := get_ident()):
            yield
            return
        with FileIO(folder / QUEUE_LOCK, "a") as queue, FileIO(folder / WRITE_LOCK, "a") as lock:
            try:
                _LOCK_FILES.update((queue, lock))
                deadline = time.monotonic() + timeout
                waits = (partial(_lock, file.fileno()) for file in (queue, lock))
                if not all(wait_until(each, deadline - time.monotonic()) for each in waits):
                    raise BusyError(
                        f"{folder}: another writer has held the store for over "
                        f"{timeout:g} s; try again when it has finished"
                    )
                _unlock(queue)
                self.holder = me
                yield
            finally:
                if self.holder == me:  # not `held`, as Ctrl-C can land in any call
                    self.holder = None
                _LOCK_FILES.difference_update((queue, lock))
                _unlock(lock)


class FolderLock:
    """A shared lock on the folder, which tells other processes that this one has the store open.

    Windows needs none: it refuses to replace a file that any process has open.
    """

    _fd: int | None = None

    def share(self, folder: Path, timeout: float) -> None:
        if self._fd is None and sys.platform != "win32":
            try:
                self._fd = os.open(folder, os.O_RDONLY)
                if not self._take(timeout, shared=True):
                    raise BusyError(
                        f"{folder}: another process is compacting or repairing the store; "
                        "try again when it has finished"
                    )
            except BaseException:
                self.close()
                raise

    @contextmanager
    def alone(self, folder: Path, timeout: float) -> Iterator[None]:
        """Keep other processes out. Hold the writers' lock: the change of mode is not atomic."""
        try:
            if not self._take(timeout, shared=False):
                raise in_use(folder)
            yield
        finally:
            self._take(timeout, shared=True)

    def close(self) -> None:
        """In a forked child this leaves the parent's lock in place."""
        fd, self._fd = self._fd, None
        if fd is not None:
            os.close(fd)

    def _take(self, timeout: float, *, shared: bool) -> bool:
        return wait_until(lambda: self._fd is None or _lock(self._fd, shared=shared), timeout)


def _lock(fd: int, *, shared: bool = False) -> bool:
    """Lock an open file if that is possible now. Closing it, or dying, frees the lock."""
    with suppress(PermissionError if sys.platform == "win32" else BlockingIOError):
        if sys.platform == "win32":
            msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        return True
    return False


def _unlock(file: FileIO) -> None:
    """Sooner than closing would: Windows takes its time, and a new child may share the file."""
    if sys.platform == "win32":
        with suppress(PermissionError):
            msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
    elif not file.closed:  # as it is in a forked child
        fcntl.flock(file.fileno(), fcntl.LOCK_UN)


def _after_fork() -> None:
    while _LOCK_FILES:  # or the child would keep a killed parent's lock alive
        _LOCK_FILES.pop().close()


_LOCK_FILES: set[FileIO] = set()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
