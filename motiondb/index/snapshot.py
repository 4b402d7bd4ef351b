"""The index as one query sees it: a read transaction, and the columns in memory to match."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from motiondb import catalog
from motiondb.body.selection import have
from motiondb.index import forest, state
from motiondb.index.columns import Column, with_room
from motiondb.index.entry import CODES, LISTS, PRESENT
from motiondb.index.fields import Field
from motiondb.index.ivf import InvertedLists, load_centres
from motiondb.index.state import State
from motiondb.index.tree import Tree
from motiondb.store import Reader, Store

T = TypeVar("T")

_MEMBER_BYTES = 32 << 20
_WORKING_BYTES = 16 << 20


@dataclass
class _Loaded:
    """What has been read so far of one commit's index. Each piece is read when first needed."""

    state: State
    columns: dict[Column, np.ndarray] = field(default_factory=dict)
    fields: dict[str, Field] = field(default_factory=dict)
    cache: dict[Hashable, tuple[Hashable, Any]] = field(default_factory=dict)
    members: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)
    users: set[object] = field(default_factory=set)

    def advance(self, txn: Reader, new: State) -> "_Loaded":
        """The same for a later commit, reading only the blocks that have changed.

        The arrays are taken over, unless a query on the earlier commit is still using them.
        """
        touched = state.touched_between(txn, self.state, new)
        if touched is None:
            return _Loaded(new)
        later = _Loaded(new, cache=self.cache.copy())
        for column, values in self.columns.copy().items():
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

    def codes(self, views: tuple[str, ...], rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """(rows, d) int8: these views' codes, side by side."""
        return np.hstack([self.column(CODES[view])[rows] for view in views])

    def field(self, key: str) -> Field:
        if key not in self._loaded.fields:
            self._loaded.fields[key] = Field(self.txn, key)
        return self._loaded.fields[key]

    def cached(self, name: Hashable, stamp: Hashable, load: Callable[[], T]) -> T:
        """`load()`, kept in memory for as long as `stamp` stays the same."""
        kept = self._loaded.cache.get(name)
        if kept is None or kept[0] != stamp:
            kept = self._loaded.cache[name] = stamp, load()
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

    def lists(self, view: str) -> InvertedLists:
        def sort() -> InvertedLists:
            centres = self.cached(
                ("centres", view), self.state.epoch, lambda: load_centres(self.txn, view)
            )
            return InvertedLists.of(centres, self.column(LISTS[view])[:, 0])

        return self.cached(("lists", view), self.state.generation, sort)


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
                # Not the stack itself, which would outlive a Ctrl-C here and keep its read open.
                stack.callback(loaded.users.discard, user := object())
                loaded.users.add(user)
            yield Snapshot(txn, loaded)
