"""An open store: what every group of `MotionDB`'s methods builds on."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

from motiondb import layout
from motiondb.database.changes import Changes, derive_anew
from motiondb.formats.files import PathLike
from motiondb.index import state
from motiondb.index.snapshot import Snapshots
from motiondb.store import Store, Writer

T = TypeVar("T")


class Handle:
    def __init__(self, store: Store) -> None:
        """Use `MotionDB.open`."""
        self._store = store
        self._snapshots = Snapshots(store)

    @classmethod
    def open(
        cls, path: PathLike, *, readonly: bool = False, create: bool = True, timeout: float = 30.0
    ) -> Self:
        """Open the store in the folder `path`, or create it.

        `timeout` is how many seconds a change waits for another writer.
        """
        store = Store.open(
            path,
            tables=layout.TABLES,
            version=layout.FORMAT_VERSION,
            readonly=readonly,
            create=create,
            timeout=timeout,
        )
        with ExitStack() as on_error:
            on_error.callback(store.close)
            with store.read() as txn:
                outdated = state.outdated(txn)
            if outdated and not readonly:
                store.write(derive_anew)
            on_error.pop_all()
        return cls(store)

    @property
    def path(self) -> Path:
        return self._store.path

    def close(self) -> None:
        self._store.close()
        self._snapshots = Snapshots(self._store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (type(self), self.path, self._store.readonly, self._store.timeout)

    def __repr__(self) -> str:
        return f"<MotionDB {str(self.path)!r}>"

    def _change(self, change: Callable[[Changes], T]) -> T:
        def apply(txn: Writer) -> T:
            with Changes(txn) as changes:
                return change(changes)

        return self._store.write(apply)


def _reopen(kind: type[Handle], path: Path, readonly: bool, timeout: float) -> Handle:
    return kind.open(path, readonly=readonly, create=False, timeout=timeout)
