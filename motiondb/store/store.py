"""A handle on a store."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import lmdb

from motiondb.errors import StoreError
from motiondb.store.transaction import Reader, Writer

T = TypeVar("T")
_OPEN: dict[Path, Any] = {}


class Store:
    def __init__(self, path: Path, tables: Sequence[str], readonly: bool) -> None:
        self.path, self.readonly = path, readonly
        if path not in _OPEN:
            env = lmdb.open(str(path), map_size=1 << 36, max_dbs=64, lib_version=0)
            _OPEN[path] = env, threading.RLock()
        self._env, self._lock = _OPEN[path]
        self._tables = {name: self._env.open_db(name.encode()) for name in tables}

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        tables: Sequence[str],
        version: int,
        readonly: bool = False,
        create: bool = True,
        timeout: float = 30.0,
    ) -> "Store":
        if (readonly or not create) and not Path(path).exists():
            raise StoreError(f"{path}: no such store; check the path")
        return cls(Path(path).resolve(), tables, readonly)

    def close(self) -> None:
        self._tables = {}

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self._env.begin() as txn:
            yield Reader(txn, self._tables)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._lock:
            yield

    def write(self, change: Callable[[Writer], T]) -> T:
        with self._lock, self._env.begin(write=True) as txn:
            return change(Writer(txn, self._tables))
