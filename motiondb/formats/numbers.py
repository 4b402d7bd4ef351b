"""The tokenizer for rows of numbers in text. Its results are correctly rounded, like `float`'s."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from motiondb.errors import FormatError
from motiondb.formats.files import damaged
from motiondb.formats.text import BLANKS, line_at, quote
from motiondb.numeric.jit import exact_kernel

NUMBER, EMPTY, WORD, _LONG = 0, 1, 2, 3
"""What a cell holds."""

_POWERS = np.array([float(10**n) for n in range(23)])  # all that float64 holds exactly
_LARGEST_CHANNEL = 1e9
_LINE = re.compile(rb"[^\r\n]++")
GAP_WORDS = (
    b"nan -nan +nan na n/a #n/a null none nan(ind) -nan(ind) 1.#qnan -1.#ind "
    b"inf -inf +inf infinity -infinity 1.#inf -1.#inf #div/0! #num! #ref! #value!"
)


@dataclass(frozen=True)
class Cells:
    """Rows of cells, end to end. Rows that hold nothing are left out."""

    text: bytes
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
    delimiter: str

    def line(self, row: int) -> int:
        """The row's line in the file, from 1."""
        return line_at(self.text, int(self.starts[row]))

    def refuse(self, rows: np.ndarray, cause: Callable[[int], str], remedy: str = "") -> None:
        """Raise an error for the first of these rows, if there is one."""
        if len(rows):
            message = f"line {self.line(rows[0])} {cause(rows[0])}"
            raise FormatError(f"{message}; {remedy}") if remedy else damaged(message)

    def cell_text(self, row: int, column: int) -> str:
        found = _LINE.search(self.text, self.starts[row])
        line = found[0].decode(errors="ignore") if found else ""
        plain = line.split(self.delimiter or None, column + 1)
        cells = split(line, self.delimiter) if '"' in line else plain
        return "".join(cells[column : column + 1]).strip()

    def _describe(self, cell: int) -> str:
        row = int(np.searchsorted(self.firsts, cell, side="right")) - 1
        column = cell - int(self.firsts[row])
        shown = quote(self.cell_text(row, column))
        return f"line {self.line(row)}, column {column + 1}: {shown} is not a usable number"

    def not_a_number(self, cell: int) -> FormatError:
        return FormatError(f"{self._describe(cell)}; correct it, or export the file again")

    def garbage(self, cells: np.ndarray) -> tuple[str, ...]:
        """Make these cells NaN and return a warning. Over one in a thousand is a damaged file."""
        if not len(cells):
            return ()
        if len(cells) > max(3, len(self.values) // 1000):
            raise self.not_a_number(int(cells.min()))
        self.values[cells] = np.nan
        others = f", with {len(cells) - 1} more" if len(cells) > 1 else ""
        return (f"{self._describe(int(cells.min()))}, so it is a gap{others}",)

    def garbage_channels(self) -> tuple[str, ...]:
        """Apply `garbage` to the words and absurd numbers among a rig's channel values."""
        if (
            np.einsum("i,i", self.values, self.values) < _LARGEST_CHANNEL**2
            and not self.kinds.any()
        ):
            return ()
        absurd = np.abs(self.values) >= _LARGEST_CHANNEL
        return self.garbage(np.flatnonzero(absurd | (self.kinds != NUMBER)))


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line as text, without quotes and outer blanks."""
    try:
        row = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in row]


@cache
def hashes(words: bytes) -> np.ndarray:
    """What `Cells.values` holds for each of these words."""
    return scan(words).values


def scan(text: bytes, start: int = 0, stop: int | None = None, *, delimiter: str = BLANKS) -> Cells:
    """Split `text[start:stop]` into rows and cells, and read the numbers.

    The decimal mark is a point or a comma, but only one of them: where both occur, one may
    group thousands, and that is refused.
    """
    data = np.frombuffer(text, np.uint8)[start:stop]
    if len(data) >= 2**32 - 1:
        raise FormatError("it has over 4 GB of text; split the recording")
    mark = ord(delimiter) if delimiter else -1
    most_cells, most_rows = _count(data, mark)
    values, kinds = np.empty(most_cells), np.empty(most_cells, np.uint8)
    firsts, starts = np.empty(most_rows + 1, np.int64), np.empty(most_rows, np.int64)
    long_text = np.empty(len(data) + 1, np.uint8)
    cells, rows, long_bytes, point, comma = _scan(
        data, mark, _POWERS, values, kinds, firsts, starts, long_text
    )
    if point >= 0 and comma >= 0:
        raise FormatError(
            f"line {line_at(text, start + point)} has a point in a number and line "
            f"{line_at(text, start + comma)} a comma; save the numbers with one decimal mark "
            "and no thousands separator"
        )
    values, kinds = values[:cells], kinds[:cells]
    if long_bytes:
        long = np.flatnonzero(kinds == _LONG)
        values[long] = list(
            map(float, long_text[:long_bytes].tobytes().replace(b",", b".").split())
        )
        kinds[long] = np.where(np.isfinite(values[long]), NUMBER, WORD)
    widths = np.diff(firsts[: rows + 1])
    return Cells(text, values, kinds, firsts[:rows], widths, starts[:rows] + start, delimiter)


@exact_kernel
def _count(data: np.ndarray, delimiter: int) -> tuple[int, int]:
    """Upper bounds on the cells and the rows. Narrow integers make the loop vectorise well."""
    cells = rows = np.uint32(1)
    for i in range(len(data)):
        c = data[i]
        cells = np.uint32(cells + ((c <= 32) | (c == np.uint8(delimiter))))
        rows = np.uint32(rows + ((c == 10) | (c == 13)))
    return int(cells), int(rows)


@exact_kernel
def _at(data: np.ndarray, i: int) -> int:
    """A byte, or a line feed past the end. An unsigned index spares numba's test for a negative."""
    return data[np.uint64(i)] + 0 if i < len(data) else 10


@exact_kernel
def _scan(
    data: np.ndarray,
    delimiter: int,
    powers: np.ndarray,
    values: np.ndarray,
    kinds: np.ndarray,
    firsts: np.ndarray,
    starts: np.ndarray,
    long_text: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """Returns the counts of cells, rows and `long_text` bytes, and where a point and a comma are.

    A mantissa under 2⁵³ and a power of ten up to 10²² are both exact, so their product or quotient
    is rounded once (Clinger's fast path). Any other number is copied to `long_text` for Python to
    read.
    """
    size = len(data)
    i = cells = rows = long_bytes = first = row_start = 0
    point = comma = -1
    filled = False
    while i <= size:
        c = _at(data, i)
        quoted = False
        while c <= 34 and c != delimiter and (c == 32 or c == 9 or c == 34):
            quoted ^= c == 34 and delimiter >= 0
            i += 1
            c = _at(data, i)
        separator = -1 if quoted else delimiter
        begin = i
        sign = -1.0 if c == 45 else 1.0
        i += (c == 45) | (c == 43)

        mantissa = digits = exponent = 0
        dot = -1
        while True:
            c = _at(data, i)
            if 48 <= c <= 57:
                mantissa = mantissa * 10 + (c - 48)
                digits += 1
            elif dot < 0 and (c == 46 or (c == 44 and separator != 44)):
                dot = i
            else:
                break
            i += 1
        if dot >= 0:
            exponent = dot + 1 - i
        valid = digits > 0
        if valid and c | 32 == 101:
            i += 1
            c = _at(data, i)
            direction = -1 if c == 45 else 1
            i += (c == 45) | (c == 43)
            power = 0
            valid = False
            while True:
                c = _at(data, i)
                if not 48 <= c <= 57:
                    break
                if power < 1000:
                    power = power * 10 + (c - 48)
                valid = True
                i += 1
            exponent += direction * power

        end = last = i
        while not (c == separator or c == 10 or c == 13 or (delimiter < 0 and (c == 32 or c == 9))):
            i += 1
            if c == 34:
                separator = delimiter
            elif c != 32 and c != 9:
                last = i
            c = _at(data, i)

        cell = np.uint64(cells)
        if last == begin:
            values[cell] = np.nan
            kinds[cell] = EMPTY
            cells += delimiter >= 0
        else:
            if not valid or last != end:
                code = 0
                for k in range(begin, last):
                    code = code * 1_000_003 + (_at(data, k) | 32)
                values[cell] = code & 0xFFFFFFFFFFFFF
                kinds[cell] = WORD
            else:
                if dot >= 0:
                    point, comma = (dot, comma) if data[np.uint64(dot)] == 46 else (point, dot)
                if digits <= 18 and mantissa < 2**53 and -22 <= exponent <= 22:
                    if exponent <= 0:
                        values[cell] = sign * (mantissa / powers[np.uint64(-exponent)])
                    else:
                        values[cell] = sign * (mantissa * powers[np.uint64(exponent)])
                    kinds[cell] = NUMBER
                else:
                    for k in range(begin, end):
                        long_text[long_bytes] = data[k]
                        long_bytes += 1
                    long_text[long_bytes] = 32
                    long_bytes += 1
                    kinds[cell] = _LONG
            cells += 1
            filled = True
        i += 1
        if c == 10 or c == 13:
            if filled:
                firsts[rows] = first
                starts[rows] = row_start
                rows += 1
                first = cells
            cells = first
            row_start = i
            filled = False
    firsts[rows] = cells
    return cells, rows, long_bytes, point, comma
