"""The tokenizer for rows of numbers in text. Its results are correctly rounded, like `float`'s."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from motiondb.errors import FormatError
from motiondb.formats.files import damaged
from motiondb.formats.text import BLANKS, line_at, quote, split
from motiondb.numeric.jit import exact_kernel

NUMBER, EMPTY, WORD, _LONG = 0, 1, 2, 3
"""What a cell holds."""

_TAB, _LF, _CR, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _E = b'\t\n\r "+,-.0e'
_POWERS = np.array([float(10**n) for n in range(23)])  # all that float64 holds exactly
_LINE = re.compile(rb"[^\r\n]++")


@dataclass(frozen=True)
class Cells:
    """Rows of cells, end to end. Rows that hold nothing are left out."""

    text: bytes
    delimiter: str
    values: np.ndarray
    """(cells,) float64: the number, NaN if the cell is empty, or a word's hash in lower case."""
    kinds: np.ndarray
    """(cells,) uint8: NUMBER, EMPTY or WORD."""
    firsts: np.ndarray
    """(rows,) int64: the index of each row's first cell."""
    widths: np.ndarray
    """(rows,) int64: how many cells each row has."""
    starts: np.ndarray
    """(rows,) int64: where in the text each row starts."""

    def take(self, rows: np.ndarray, columns: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The kinds and values, (*rows.shape, columns). Cells past a row's end are empty."""
        index, widths = self.firsts[rows, None] + columns, self.widths[rows, None]
        kinds, values = self.kinds.take(index, mode="clip"), self.values.take(index, mode="clip")
        if widths.min() <= np.max(columns):
            absent = widths <= columns
            kinds[absent], values[absent] = EMPTY, np.nan
        return kinds, values

    def line(self, row: int) -> int:
        """The row's line in the file, from 1."""
        return line_at(self.text, int(self.starts[row]))

    def cell_text(self, row: int, column: int) -> str:
        found = _LINE.search(self.text, self.starts[row])
        line = found[0].decode(errors="ignore") if found else ""
        plain = line.split(self.delimiter or None, column + 1)
        cells = split(line, self.delimiter) if '"' in line else plain
        return "".join(cells[column : column + 1]).strip()

    def refuse(self, rows: np.ndarray, cause: Callable[[int], str], remedy: str = "") -> None:
        """Raise an error for the first of these rows, if there is one."""
        if len(rows):
            message = f"line {self.line(rows[0])} {cause(rows[0])}"
            raise FormatError(f"{message}; {remedy}") if remedy else damaged(message)

    def garbage(self, cells: ArrayLike, *, fatal: bool = False) -> tuple[str, ...]:
        """A warning for cells that should be numbers. Over one in a thousand is an error."""
        if not (count := np.size(cells)):
            return ()
        row = int(np.searchsorted(self.firsts, first := np.min(cells), side="right")) - 1
        column = first - self.firsts[row]
        shown = quote(self.cell_text(row, column))
        cause = f"line {self.line(row)}, column {column + 1}: {shown} is not a usable number"
        if fatal or count > max(3, len(self.values) // 1000):
            raise FormatError(f"{cause}; correct it, or export the file again")
        return (f"{cause}, so it is a gap" + f", with {count - 1} more" * (count > 1),)

    def channels(self, index: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
        """A rig's values in these cells, (frames, channels), and any warning.

        A rig has no gaps, so a word or an absurd number takes its channel's previous value.
        """
        values = self.values.take(index)
        sound = (self.kinds.take(index) == NUMBER) & (np.abs(values) < 1e9)
        if sound.all():
            return values, ()
        frames = np.where(sound, np.arange(len(values))[:, None], sound.argmax(axis=0))
        held = np.take_along_axis(np.where(sound, values, np.nan), np.maximum.accumulate(frames), 0)
        return held, self.garbage(index[~sound])


@cache
def hashes(words: bytes) -> np.ndarray:
    """What `Cells.values` holds for each of these words."""
    return scan(words).values


def scan(text: bytes, start: int = 0, *, delimiter: str = BLANKS) -> Cells:
    """Split `text[start:]` into rows and cells, and read the numbers.

    The decimal mark is a point or a comma, but only one of them: where both occur, one may
    group thousands, and that is refused.
    """
    data, code = np.frombuffer(text, np.uint8), ord(delimiter) if delimiter else -1
    if len(data) >= 2**32 - 1:
        raise FormatError("it has over 4 GB of text; split the recording")
    most_cells, most_rows = _count(data[start:], code)
    values, kinds = np.empty(most_cells), np.empty(most_cells, np.uint8)
    bounds, starts, long_text, point, comma = _scan(data, start, code, most_rows, values, kinds)
    if point >= 0 and comma >= 0:
        raise FormatError(
            f"line {line_at(text, point)} has a point in a number and line {line_at(text, comma)} "
            "a comma; save the numbers with one decimal mark and no thousands separator"
        )
    values, kinds = values[: bounds[-1]], kinds[: bounds[-1]]
    if len(long_text):
        long = np.flatnonzero(kinds == _LONG)
        values[long] = list(map(float, long_text.tobytes().replace(b",", b".").split()))
        kinds[long] = np.where(np.isfinite(values[long]), NUMBER, WORD)
    return Cells(text, delimiter, values, kinds, bounds[:-1], np.diff(bounds), starts)


@exact_kernel
def _count(data: np.ndarray, delimiter: int) -> tuple[int, int]:
    """Upper bounds on the cells and the rows. Narrow integers make the loop vectorise well."""
    cells = rows = np.uint32(1)
    for i in range(len(data)):
        cells = np.uint32(cells + ((data[i] <= _SPACE) | (data[i] == np.uint8(delimiter))))
        rows = np.uint32(rows + ((data[i] == _LF) | (data[i] == _CR)))
    return int(cells), int(rows)


@exact_kernel
def _at(data: np.ndarray, i: int) -> int:
    """A byte, or a line feed past the end. An unsigned index spares numba's test for a negative."""
    return data[np.uint64(i)] + 0 if i < len(data) else _LF


@exact_kernel
def _blank(c: int) -> bool:
    return (c == _SPACE) | (c == _TAB)


@exact_kernel
def _digits(data: np.ndarray, i: int, value: int) -> tuple[int, int]:
    """`value` with the digits from `i` on appended, and where they end."""
    while _ZERO <= _at(data, i) <= _ZERO + 9:
        value, i = 10 * value + (_at(data, i) - _ZERO), i + 1
    return value, i


@exact_kernel
def _scan(
    data: np.ndarray, i: int, delimiter: int, most_rows: int, values: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int]:
    """Gives the rows' bounds in cells and in bytes, the long numbers, and a place of each mark.

    A mantissa under 2⁵³ and a power of ten up to 10²² are both exact, so their product or quotient
    is rounded once (Clinger's fast path). Any other number is long, and is left to Python.
    """
    bounds, starts = np.zeros(most_rows + 1, np.int64), np.full(most_rows + 1, i)
    long_text = np.empty(len(data) + 1, np.uint8)
    cell = row = long_bytes = 0
    point = comma = -1
    filled = False
    while i <= len(data):
        c, quoted = _at(data, i), False
        while c <= _QUOTE and c != delimiter and (_blank(c) or c == _QUOTE):
            quoted ^= c == _QUOTE and delimiter >= 0
            i += 1
            c = _at(data, i)
        separator, begin, sign = -1 if quoted else delimiter, i, -1.0 if c == _MINUS else 1.0

        i += (c == _MINUS) | (c == _PLUS)
        mantissa, dot = _digits(data, i, 0)
        end, digits, exponent, mark = dot, dot - i, 0, _at(data, dot)
        if mark == _POINT or (mark == _COMMA and separator != _COMMA):
            mantissa, end = _digits(data, dot + 1, mantissa)
            digits, exponent = end - i - 1, dot + 1 - end
        if _at(data, end) | 32 == _E:
            c = _at(data, end + 1)
            first = end + 1 + ((c == _MINUS) | (c == _PLUS))
            power, stop = _digits(data, first, 0)
            if stop > first:
                exponent = exponent + (-power if c == _MINUS else power) if stop - first < 9 else 99
                end = stop

        i = last = end  # the cell goes on to `i`, and all but its final blanks to `last`
        c = _at(data, i)
        while c != separator and c != _LF and c != _CR and (delimiter >= 0 or not _blank(c)):
            i += 1
            if c == _QUOTE:
                separator = delimiter
            elif not _blank(c):
                last = i
            c = _at(data, i)

        if last == begin:
            value, kind = np.nan, EMPTY
        elif not digits or last != end:
            code = 0
            for k in range(begin, last):
                code = code * 1_000_003 + (_at(data, k) | 32)
            value, kind = code & 0xFFFFFFFFFFFFF, WORD
        elif digits <= 18 and mantissa < 2**53 and abs(exponent) <= 22:
            scale = _POWERS[np.uint64(abs(exponent))]
            value, kind = sign * (mantissa / scale if exponent <= 0 else mantissa * scale), NUMBER
        else:
            for k in range(begin, end + 1):
                long_text[long_bytes] = data[k] if k < end else _SPACE
                long_bytes += 1
            value, kind = np.nan, _LONG
        if kind != WORD and dot < end:
            point, comma = dot if mark == _POINT else point, dot if mark == _COMMA else comma
        values[np.uint64(cell)], kinds[np.uint64(cell)] = value, kind
        cell += kind != EMPTY or delimiter >= 0
        filled |= kind != EMPTY

        i += 1
        if (c == _LF) | (c == _CR):
            if filled:
                row += 1
                bounds[row] = cell
            cell, starts[row], filled = bounds[row], i, False
    return bounds[: row + 1], starts[:row], long_text[:long_bytes], point, comma
