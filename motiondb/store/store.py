"""A handle on a store."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from motiondb.errors import DamagedError, StoreError
from motiondb.store import rewrite, verification
from motiondb.store.checksums import CRC_BYTES
from motiondb.store.environment import Environment
from motiondb.store.errors import Damage, explained
from motiondb.store.folder import DATA, READERS, WRITE_LOCK, can_write, holds_store
from motiondb.store.pages import DataFile
from motiondb.store.transaction import Reader, Writer

T = TypeVar("T")


class Rewritten(NamedTuple):
    """The outcome of a compaction or a salvage."""

    before: int  # bytes
    after: int
    lost: tuple[Damage, ...] = ()
    original: Path | None = None  # the folder that keeps the damaged file


class Store:
    """Named tables that map bytes to bytes, in a folder. Threads and forked children may share it.

    It opens the store of format `version` or older at `path`, or creates it with `tables`. One that
    cannot be written opens read-only. `timeout` is how many seconds to wait for another writer.
    With `allow_damaged`, one that is too damaged to read opens all the same, to be salvaged.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        tables: Sequence[str],
        version: int,
        readonly: bool = False,
        create: bool = True,
        timeout: float = 30.0,
        allow_damaged: bool = False,
    ) -> None:
        self.path = folder = Path(os.path.realpath(_as_path(path)))
        self.timeout, self._tables, self._version = timeout, tables, version
        with explained(folder):
            if not holds_store(folder):
                if readonly or not create:
                    raise StoreError(f"{path}: no such store; check the path")
                rewrite.create(folder, tables, version, timeout)
            writable = all(can_write(folder, name) for name in (DATA, READERS, WRITE_LOCK))
            self.readonly = readonly or not writable
            self._attached, self._detach = Environment.attach(self, folder, version)
            try:
                with suppress(*[DamagedError] * allow_damaged):
                    self._check_root()
                    self._attached.open(timeout, writable=not self.readonly)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        """Other handles, and transactions that are under way, go on working."""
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
        return self._environment.read(self.timeout)

    def writing(self) -> AbstractContextManager[None]:
        """Keep other writers out across several reads and writes. Re-entrant."""
        return self.require_writable().writing(self.timeout)

    def write(self, change: Callable[[Writer], T]) -> T:
        """Commit all that `change` does, durably, or nothing if it raises.

        It is called again if the file has to grow, so it must have no other lasting effect.
        """
        with self.writing():
            return self._attached.write(change, self.timeout)

    def require_writable(self) -> Environment:
        environment = self._environment
        if self.readonly:
            raise StoreError(
                f"{self.path}: the store is open read-only; to change it, open it for writing, "
                "with permission to write its files"
            )
        return environment

    def backup(
        self, target: str | os.PathLike[str], edit: Callable[[Path], object] | None = None
    ) -> int:
        """Copy the last commit, checked and compacted, to a new store. Returns its size.

        `edit` is called with the folder of the finished copy, before that gets its name.
        """
        folder = _as_path(target).absolute()
        with self.read(), explained(folder.parent), self._file() as file:
            rewrite.back_up(file, folder, edit)
            return (folder / DATA).stat().st_size

    def compact(self, first: Callable[[Writer], object] | None = None) -> Rewritten:
        """Rewrite the file densely, with no trace of deleted keys and values.

        It needs room for the copy, and that no other process has the store open. Only once that
        is so is the change `first` committed.
        """
        with self.require_writable().replacing(self.timeout):
            before = self.size
            if first:
                self.write(first)
            with self._file() as file:
                rewrite.copy(file, self.path)
        return Rewritten(before, self.size)

    def salvage(self, *, emptied: Sequence[str] = ()) -> Rewritten:
        """Like `compact`, but drop what cannot be read, and keep the damaged file as well.

        The tables `emptied` are not copied.
        """
        with self.require_writable().replacing(self.timeout), self._file() as file:
            before, lost = self.size, rewrite.salvage(file, self._tables, emptied)
            original = rewrite.keep_original(self.path)
        return Rewritten(before, self.size, tuple(lost), original)

    def verify(self) -> list[Damage]:
        """Check every checksum and the file's structure, without letting LMDB follow a page."""
        with self._pinned() as file:
            return verification.verify(file)

    def readable(self, *tables: str) -> Iterator[tuple[str, bytes, bytes]]:
        """The table, key and value of whatever a damaged file still gives, as safely."""
        with self._pinned() as file:
            trees = next((x.trees for x in verification.last_commits(file) if x.whole), {})
            for table in filter(trees.__contains__, tables):
                for key, value in verification.sound_values(file, table, trees[table], None, []):
                    yield table, key, value[:-CRC_BYTES]

    def _check_root(self) -> None:
        with self._file() as file:
            verification.current(file)

    def _file(self) -> AbstractContextManager[DataFile]:
        return closing(DataFile(self._environment.folder, self._version))

    @contextmanager
    def _pinned(self) -> Iterator[DataFile]:
        """The file, while no writer can reuse the pages of its last commit."""
        with explained(self.path), ExitStack() as stack:
            with suppress(DamagedError):  # a store that cannot be opened has no writer to fear
                self._check_root()
                stack.enter_context(self.read())
            yield stack.enter_context(self._file())

    @property
    def _environment(self) -> Environment:
        if not self._detach.alive:
            raise StoreError(f"{self.path}: the store is closed; open it again")
        return self._attached


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise StoreError(f"{path!r:.60} is no path; give the path of a store's folder")
    return Path(path).expanduser()
