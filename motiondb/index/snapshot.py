"""The index as one query sees it: a read transaction, and the columns in memory to match."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from motiondb import catalog
from motiondb.body.selection import have
from motiondb.errors import DamagedError
from motiondb.features.sketch import VIEWS
from motiondb.index import descriptors, forest, held, state
from motiondb.index.buckets import Buckets, load_centres
from motiondb.index.columns import Column, with_room
from motiondb.index.entry import BUCKETS, PRESENT
from motiondb.index.fields import Field
from motiondb.index.state import State
from motiondb.index.tree import Tree
from motiondb.index.writer import load_projection
from motiondb.store import Reader, Store

T = TypeVar("T")

_MEMBER_BYTES = 32 << 20
_WORKING_BYTES = 16 << 20
_RELOADING = 8
"""Descriptors that had to be let go are loaded again once one in this many has been read by key."""


@dataclass
class _Loaded:
    """What has been read so far of one commit's index. Each piece is read when first needed."""

    state: State
    columns: dict[Column, np.ndarray] = field(default_factory=dict)
    fields: dict[str, Field] = field(default_factory=dict)
    stamped: dict[Hashable, tuple[Hashable, Any]] = field(default_factory=dict)
    members: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)
    users: set[object] = field(default_factory=set)
    owed: int = 1
    """Descriptors to be read by key before all are loaded."""

    def advance(self, txn: Reader, new: State) -> "_Loaded":
        """The same for a later commit, reading only the blocks that have changed.

        The arrays are taken over, unless a query on the earlier commit is still using them.
        """
        touched = state.touched_between(txn, self.state, new)
        if touched is None:
            return _Loaded(new)
        later = _Loaded(new, stamped=self.stamped.copy(), owed=max(self.owed, 1))
        for column, values in self.columns.copy().items():
            if self.users and column is held.DESCRIPTORS:
                continue  # too large to copy at every commit
            if not held.fits(column, txn, new.rows):
                continue
            values = values.copy() if self.users else values
            later.columns[column] = column.refresh(txn, values, touched[column.name])
        for key, each in self.fields.copy().items():
            later.fields[key] = each.copy() if self.users else each
            later.fields[key].refresh(txn, touched[state.FIELDS])
        return later


class Snapshot:
    """One commit, whole, for as long as it is open."""

    def __init__(self, txn: Reader, loaded: _Loaded) -> None:
        self.txn = txn
        self.state = loaded.state
        self._loaded = loaded
        self._asked = False

    @property
    def count(self) -> int:
        """The clips in the store."""
        return self.cached("count", self.state.generation, lambda: catalog.count(self.txn))

    def column(self, column: Column, rows: int | None = None) -> np.ndarray:
        """(rows, width), by default a row for every clip. Not to be changed."""
        rows = self.state.rows if rows is None else rows
        columns = self._loaded.columns
        values = columns[column] if column in columns else column.load(self.txn, rows)
        columns[column] = values = with_room(values, rows)
        return values[:rows]

    def field(self, key: str) -> Field:
        if key not in self._loaded.fields:
            self._loaded.fields[key] = Field(self.txn, key)
        return self._loaded.fields[key]

    def cached(self, name: Hashable, stamp: Hashable, load: Callable[[], T]) -> T:
        """`load()`, kept in memory for as long as `stamp` stays the same."""
        kept = self._loaded.stamped.get(name)
        if kept is None or kept[0] != stamp:
            kept = self._loaded.stamped[name] = stamp, load()
        return kept[1]

    def having(self, parts: tuple[str, ...]) -> np.ndarray:
        """(rows,) bool: the clips that have all of `parts`, or with none given, any part."""

        def test() -> np.ndarray:
            present = self.column(PRESENT)[:, 0]
            return have(present, parts) if parts else present > 0

        return self.cached(("having", parts), self.state.generation, test)

    def tree(self, part: int) -> Tree:
        return self.cached(
            ("tree", part), self.state.generation, lambda: forest.load(self.txn, part)
        )

    def members(self, part: int, leaf: int) -> np.ndarray:
        """`forest.bitmap`. The first _MEMBER_BYTES of a commit's are kept. Not to be changed."""
        kept = self._loaded.members
        if (words := kept.get((part, leaf))) is None:
            words = forest.bitmap(self.txn, self.state.rows, part, leaf)
            if len(kept) * words.nbytes < _MEMBER_BYTES:
                kept[part, leaf] = words
        return words

    @property
    def projection(self) -> Any:
        return self.cached("projection", self.state.epoch, lambda: load_projection(self.txn))

    def buckets(self, views: tuple[str, ...]) -> Buckets:
        def sort() -> Buckets:
            centres = self.cached("centres", self.state.epoch, lambda: load_centres(self.txn))
            return Buckets.of(centres, self.column(BUCKETS), [*map(VIEWS.index, views)])

        return self.cached(("buckets", views), self.state.generation, sort)

    def descriptors(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A (n, WIDTH) uint8 table, not to be changed, and the place in it of each of `rows`.

        A commit's first query reads them by key, as it may be the only one. The next loads them.
        """
        if held.DESCRIPTORS not in self._loaded.columns and not self._load_descriptors():
            self._loaded.owed -= len(rows)
            return descriptors.gather(self.txn, rows), np.arange(len(rows))
        return self.column(held.DESCRIPTORS), rows

    def records(self, rows: list[int]) -> list[bytes]:
        """These clips' records as they are stored. They are held where the descriptors are."""
        columns = self._loaded.columns
        if held.RECORDS not in columns and not (
            held.DESCRIPTORS in columns and held.fits(held.RECORDS, self.txn, self.state.rows)
        ):
            return [catalog.record_bytes(self.txn, row) for row in rows]
        table = self.column(held.RECORDS)
        for row in rows:
            if table[row] is None:
                table[row] = catalog.record_bytes(self.txn, row)
        return [table[row] for row in rows]

    def _load_descriptors(self) -> bool:
        """False if it is too early or they are too many. One query asks only once."""
        loaded, asked, self._asked = self._loaded, self._asked, True
        if asked or loaded.owed > 0 or not held.fits(held.DESCRIPTORS, self.txn, self.state.rows):
            return False
        loaded.owed = self.state.rows // _RELOADING  # other threads go on by key meanwhile
        with suppress(DamagedError):  # Only a query that needs the damaged one is to fail.
            self.column(held.DESCRIPTORS)
        return held.DESCRIPTORS in loaded.columns


class Snapshots:
    """Hands out snapshots of one store, to any thread, and keeps what they load."""

    def __init__(self, store: Store) -> None:
        # Freeing one large block makes glibc keep smaller ones for reuse. Otherwise it hands each
        # query's working arrays back to the system, and the page faults add half to its time.
        np.empty(_WORKING_BYTES, np.uint8)
        self._store = store
        self._loaded: _Loaded | None = None
        # By process: a forked child must not wait for a thread that only its parent has.
        self._locks: dict[int, threading.Lock] = defaultdict(threading.Lock)

    @contextmanager
    def latest(self) -> Iterator[Snapshot]:
        with ExitStack() as stack:
            # Begun under the lock, so that what is loaded only ever moves forward. Ending takes no
            # lock: its holder may be queued behind a writer that waits for this very read.
            with self._locks[os.getpid()]:
                txn = stack.enter_context(self._store.read())
                now, loaded = state.load(txn), self._loaded
                if loaded is None or loaded.state != now:
                    self._loaded = None  # should the update be interrupted, half of it is not kept
                    loaded = _Loaded(now) if loaded is None else loaded.advance(txn, now)
                    self._loaded = loaded
                stack.callback(loaded.users.discard, stack)
                loaded.users.add(stack)
            yield Snapshot(txn, loaded)
