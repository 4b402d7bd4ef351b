"""An open store: what every group of `MotionDB`'s methods builds on."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

from motiondb import layout
from motiondb.database.changes import Changes, derive_anew
from motiondb.errors import StoreError
from motiondb.formats.files import PathLike
from motiondb.index import state
from motiondb.index.snapshot import Snapshots
from motiondb.store import Store, Writer

T = TypeVar("T")

_SPARSE = (layout.COLUMNS, layout.FIELDS, layout.MEMBERS)
"""A block that damage hid in one of these would pass for an empty one, and change the hits."""


class Handle:
    def __init__(self, store: Store) -> None:
        if not isinstance(store, Store):
            raise StoreError(f"open a store with MotionDB.open({store!r:.60})")
        self._store = store
        self._snapshots = Snapshots(store)

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        readonly: bool = False,
        create: bool = True,
        timeout: float = 30.0,
        allow_damaged: bool = False,
    ) -> Self:
        """Open the store in the folder `path`, or create it.

        `timeout` is how many seconds a change waits for another writer. With `allow_damaged`, an
        existing store opens as it is, however damaged, for `check`.
        """
        store = open_store(
            path,
            readonly=readonly,
            create=create and not allow_damaged,
            timeout=timeout,
            allow_damaged=allow_damaged,
        )
        with ExitStack() as on_error:
            on_error.callback(store.close)
            if not allow_damaged:
                _renew(store)
            on_error.pop_all()
        return cls(store)

    @property
    def path(self) -> Path:
        return self._store.path

    @property
    def outdated(self) -> bool:
        """Whether the index is another release's. Opening the store for writing renews it."""
        with self._store.read() as txn:
            return state.outdated(txn)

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


def open_store(path: PathLike, **options: Any) -> Store:
    """The bytes under a `MotionDB`. `options` are those of `Store.open`."""
    folder, version = store_path(path), layout.FORMAT_VERSION
    return Store.open(folder, tables=layout.TABLES, sparse=_SPARSE, version=version, **options)


def store_path(path: PathLike) -> PathLike:
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise StoreError(f"{path!r:.60} is no path; give the path of a store's folder")
    return path


def _renew(store: Store) -> None:
    """Make another release's derived data anew, and refuse a store whose repair is unfinished."""
    with store.read() as txn:
        if not state.outdated(txn):
            state.load(txn)
            return
    if not store.readonly:
        store.write(lambda txn: derive_anew(txn) if state.outdated(txn) else None)


def _reopen(kind: type[Handle], path: Path, readonly: bool, timeout: float) -> Handle:
    return kind.open(path, readonly=readonly, create=False, timeout=timeout)
