"""A handle on a store."""

import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from motiondb.errors import DamagedError, StoreError
from motiondb.store import rewrite, verification
from motiondb.store.environment import Environment
from motiondb.store.errors import explained
from motiondb.store.folder import DATA, READERS, can_write, holds_store
from motiondb.store.locks import WRITE_LOCK
from motiondb.store.pages import DataFile
from motiondb.store.transaction import Reader, Writer
from motiondb.store.verification import Damage

T = TypeVar("T")


class Rewritten(NamedTuple):
    """The outcome of a compaction or a salvage."""

    before: int  # bytes
    after: int
    lost: tuple[Damage, ...] = ()
    original: Path | None = None  # the folder that keeps the damaged file


class Store:
    """Named tables that map bytes to bytes, in a folder. Threads and forked children may share it.

    `timeout` is how many seconds to wait for another writer before raising BusyError.
    """

    def __init__(
        self, environment: Environment, path: Path, readonly: bool, timeout: float
    ) -> None:
        self.path, self.readonly, self.timeout = path, readonly, timeout
        self._attached: Environment | None = environment
        self._detach = weakref.finalize(self, environment.detach)
        self._detach.atexit = False  # daemon threads may still be reading

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        tables: Sequence[str],
        version: int,
        sparse: Sequence[str] = (),
        readonly: bool = False,
        create: bool = True,
        timeout: float = 30.0,
        allow_damaged: bool = False,
    ) -> Self:
        """Open the store of format `version` or older at `path`, or create it.

        One that cannot be written opens read-only. With `allow_damaged`, one that is too damaged
        to read opens all the same, for `verify` and `salvage`. In the `sparse` tables an absent
        key is no error to the caller, so opening makes sure of them, whatever their size.
        """
        folder = Path(os.path.realpath(_as_path(path)))
        with explained(folder):
            if not holds_store(folder):
                if readonly or not create:
                    raise StoreError(f"{path}: no such store; check the path")
                rewrite.create(folder, tables, version, timeout)
            writable = all(can_write(folder, name) for name in (DATA, READERS, WRITE_LOCK))
            environment = Environment.attach(folder, tables, sparse, version)
            store = cls(environment, folder, readonly or not writable, timeout)
            try:
                with suppress(*[DamagedError] * allow_damaged):
                    environment.check(version=version, writable=not store.readonly, timeout=timeout)
            except BaseException:
                store.close()
                raise
        return store

    def close(self) -> None:
        """Other handles, and transactions that are under way, go on working."""
        self._attached = None
        self._detach()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def size(self) -> int:
        """The length of the data file in bytes."""
        with explained(self.path):
            return (self._environment.folder / DATA).stat().st_size

    def read(self) -> AbstractContextManager[Reader]:
        """A snapshot of the last commit. Reads that nest in one thread share it."""
        return (self._attached or self._environment).read(self.timeout)

    def writing(self) -> AbstractContextManager[None]:
        """Keep other writers out across several reads and writes. Re-entrant."""
        environment = self._environment
        if self.readonly:
            raise StoreError(
                f"{self.path}: the store is open read-only; to change it, open it for writing, "
                "with permission to write its files"
            )
        return environment.writing(self.timeout)

    def write(self, change: Callable[[Writer], T]) -> T:
        """Commit all that `change` does, durably, or nothing if it raises.

        It is called again if the file has to grow, so it must have no other lasting effect.
        """
        environment = self._environment
        with self.writing():
            return environment.write(change, self.timeout)

    def backup(
        self, target: str | os.PathLike[str], edit: Callable[[Path], object] | None = None
    ) -> int:
        """Copy the last commit, checked and compacted, to a new store. Returns its size.

        `edit` is called with the folder of the finished copy, before that gets its name.
        """
        folder = _as_path(target).absolute()
        with self.read(), explained(folder.parent):
            rewrite.back_up(self.path, folder, self._environment.version, edit)
            return (folder / DATA).stat().st_size

    def compact(self, first: Callable[[Writer], object] | None = None) -> Rewritten:
        """Rewrite the file densely, with no trace of deleted keys and values.

        It needs room for the copy, and that no other process has the store open. Only once that
        is so is the change `first` committed.
        """
        with self._replacing():
            before = self.size
            if first:
                self.write(first)
            rewrite.copy(self.path, self.path, self._environment.version)
        return Rewritten(before, self.size)

    def verify(self) -> list[Damage]:
        """Check every checksum and the file's structure, without letting LMDB follow a page."""
        with self._pinned():
            return verification.verify(self.path, self._environment.version)

    def readable(self, *tables: str) -> Iterator[tuple[str, bytes, bytes]]:
        """The table, key and value of whatever a damaged file still gives, as safely."""
        with self._pinned():
            yield from verification.readable(self.path, self._environment.version, tables)

    def salvage(self, *, emptied: Sequence[str] = ()) -> Rewritten:
        """Like `compact`, but drop what cannot be read, and keep the damaged file as well.

        The tables `emptied` are not copied.
        """
        with self._replacing():
            before = self.size
            lost = rewrite.salvage(
                self.path, sorted(self._environment.wanted), self._environment.version, emptied
            )
            original = rewrite.keep_original(self.path)
        return Rewritten(before, self.size, tuple(lost), original)

    @contextmanager
    def _pinned(self) -> Iterator[None]:
        """Keep writers from reusing the pages of the last commit."""
        with explained(self.path), ExitStack() as stack:
            with suppress(DamagedError):  # a store that cannot be opened has no writer to fear
                with DataFile(self._environment.folder / DATA) as file:
                    verification.current(self.path, file, self._environment.version)
                stack.enter_context(self.read())
            yield

    @contextmanager
    def _replacing(self) -> Iterator[None]:
        with self.writing(), self._environment.replacing(self.timeout):
            yield

    @property
    def _environment(self) -> Environment:
        if self._attached is None:
            raise StoreError(f"{self.path}: the store is closed; open it again")
        return self._attached


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise StoreError(f"{path!r:.60} is no path; give the path of a store's folder")
    return Path(path).expanduser()
