"""Labels, durations and metadata, key by key, so that a filter reads no record."""

import copy
import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from string import whitespace
from typing import Any

import numpy as np

from motiondb import layout
from motiondb.errors import QueryError
from motiondb.index.columns import BLOCK, with_room
from motiondb.store import Reader, Writer, pack, row_key, unpack
from motiondb.wording import NUMBER

_MOMENT = re.compile(r"\d{4}-\d\d($|-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d{1,4})?)?)?)?)", re.ASCII)
_SEPARATORS = str.maketrans("", "", "-T :.")
_DIGITS = 18
_COMPARED_BYTES = 16
"""Comparing this many bytes a row takes as long as one look-up."""


def as_number(value: Any) -> float:
    """The number that `value` is or spells, else NaN."""
    if isinstance(value, str):
        return float(value) if NUMBER.fullmatch(value.strip(whitespace)) else math.nan
    return float(value)


def as_period(value: Any) -> tuple[int, int]:
    """The first and last moment of the ISO month, date or time that `value` starts with, else -1.

    A moment is the digits from the year down to a tenth of a millisecond. It is the local time.
    """
    if not isinstance(value, str) or not (found := _MOMENT.match(value)):
        return -1, -1
    digits = found[0].translate(_SEPARATORS)
    return int(digits.ljust(_DIGITS, "0")), int(digits.ljust(_DIGITS, "9"))


def as_text(value: str | bool) -> str:
    """Text as it is, but for true and false, which have one spelling however they were given."""
    text = str(value)
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text


def write(txn: Writer, changes: Mapping[int, Mapping[str, Any]]) -> None:
    """Set values by row and key. None takes a value away."""
    by_block: dict[bytes, dict[int, Any]] = defaultdict(dict)
    for row, values in changes.items():
        number = row_key(row // BLOCK)
        for key, value in values.items():
            by_block[_prefix(key) + number][row % BLOCK] = value
    for block_key, updates in by_block.items():
        block = _block(txn, block_key)
        for at, value in updates.items():
            block[at] = value
        if block.count(None) < BLOCK:
            txn.put(layout.FIELDS, block_key, pack(block))
        else:
            txn.delete(layout.FIELDS, block_key)


def keys(txn: Reader) -> list[str]:
    """Every key that some clip has."""
    return sorted({key[1:-4].decode() for key in txn.keys(layout.FIELDS)})


def items(txn: Reader, key: str) -> Iterator[tuple[int, Any]]:
    """Each row that has a value for `key`, with that value."""
    for block_key, data in txn.items(layout.FIELDS, _prefix(key)):
        numbered = enumerate(unpack(data), int.from_bytes(block_key[-4:]) * BLOCK)
        yield from ((row, value) for row, value in numbered if value is not None)


def exists(txn: Reader, key: str) -> bool:
    return next(txn.keys(layout.FIELDS, _prefix(key)), None) is not None


def require(txn: Reader, key: object) -> None:
    if not isinstance(key, str) or not exists(txn, key):
        known = ", ".join(keys(txn)[:30]) or "none"
        raise QueryError(f"no clip has the key {key!r}; the store's keys are: {known}")


class Field:
    """One key's values in memory, as a code for each row; 0 is no value.

    A test is made once for each distinct value. A list counts as each of its items.
    """

    def __init__(self, txn: Reader, key: str) -> None:
        self.key = key
        self.codes: np.ndarray = np.zeros(0, np.uint8)
        """By row, in the narrowest type that holds them."""
        self.values: list[Any] = [None]
        """By code."""
        self.owners = np.empty(0, np.int32)
        """The code that each item belongs to. The next four are in the same order."""
        self.items: list[Any] = []
        self.numbers = np.empty(0)
        self.moments = np.empty(0, np.int64)
        self.is_text = np.empty(0, bool)
        self.texts: dict[str, tuple[int, ...]] = {}
        """The codes that hold each text."""
        self._code_of: dict[Hashable, int] = {}
        blocks = txn.items(layout.FIELDS, _prefix(key))
        self._set((int.from_bytes(key[-4:]), unpack(data)) for key, data in blocks)

    def refresh(self, txn: Reader, blocks: Iterable[int]) -> None:
        self._set((each, _block(txn, _prefix(self.key) + row_key(each))) for each in blocks)

    def codes_of(self, rows: int) -> np.ndarray:
        """(rows,)."""
        self.codes = with_room(self.codes, rows)
        return self.codes[:rows]

    def rows_with(self, chosen: np.ndarray, rows: int) -> np.ndarray:
        """(rows,) bool, from a bool for each code."""
        codes, most = self.codes_of(rows), 2 * np.count_nonzero(chosen) > len(chosen)
        few = (chosen != most).nonzero()[0].tolist()
        if len(few) * codes.itemsize > _COMPARED_BYTES:
            return chosen.take(codes, mode="clip")
        passed = np.full(rows, most)
        for code in few:
            passed ^= codes == code
        return passed

    def copy(self) -> "Field":
        twin = copy.copy(self)
        twin.codes, twin.values = self.codes.copy(), self.values.copy()
        twin.items = self.items.copy()
        twin.texts, twin._code_of = self.texts.copy(), self._code_of.copy()
        return twin

    def _set(self, blocks: Iterable[tuple[int, list[Any]]]) -> None:
        known = len(self.values)
        for number, block in blocks:
            codes = [*map(self._code, block)]
            kind = np.min_scalar_type(len(self.values))
            self.codes = with_room(self.codes.astype(kind, copy=False), (number + 1) * BLOCK)
            self.codes[number * BLOCK : (number + 1) * BLOCK] = codes
        items = [
            (code, item)
            for code, value in enumerate(self.values[known:], known)
            for item in (value if isinstance(value, list) else (value,))
        ]
        if not items:
            return
        self.owners = np.append(self.owners, [code for code, _ in items])
        self.items += [item for _, item in items]
        self.numbers = np.append(self.numbers, [as_number(item) for _, item in items])
        self.moments = np.append(self.moments, [as_period(item)[0] for _, item in items])
        self.is_text = np.append(self.is_text, [isinstance(item, str) for _, item in items])
        holders = defaultdict(list)
        for code, item in items:
            if isinstance(item, str | bool):
                holders[as_text(item)].append(code)
        for text, codes in holders.items():
            self.texts[text] = (*self.texts.get(text, ()), *codes)

    def _code(self, value: Any) -> int:
        if value is None:
            return 0
        # True equals 1 and a list is not hashable, so both are looked up by their repr.
        identity = (repr(value),) if isinstance(value, list | bool) else value
        code = self._code_of.setdefault(identity, len(self.values))
        if code == len(self.values):
            self.values.append(value)
        return code


def _prefix(key: str) -> bytes:
    encoded = key.encode(errors="replace")[:255]
    return bytes([len(encoded)]) + encoded


def _block(txn: Reader, key: bytes) -> list[Any]:
    data = txn.get(layout.FIELDS, key)
    return [None] * BLOCK if data is None else unpack(data)
