"""Text files: decoding, delimiters, the lines of a header, and writing rows."""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from motiondb.errors import FormatError
from motiondb.formats.files import contents
from motiondb.limits import MAX_NAME_BYTES, MAX_POINTS, check_size

if TYPE_CHECKING:
    import numpy as np

UNDECODED = re.compile(r"\\x[89a-f][0-9a-f]")
BLANKS = ""
"""The delimiter of text whose cells are separated by any run of spaces and tabs."""

_FILLED_LINE = re.compile(rb'(?m)^[ \t,;|"\r]*+[^\n][^\n]*+')
_LONGEST_LINE, _MOST_CELLS = 1 << 21, 16 * MAX_POINTS


def decode(data: bytes, errors: str = "backslashreplace") -> str:
    """Text in UTF-8 or UTF-16, without its byte-order mark. Other bytes become escapes.

    No code page is guessed, because a few names do not tell one from another.
    """
    text = data.decode(json.detect_encoding(data), errors)
    if "\0" in text[:1024]:
        raise FormatError("the file is binary, not text; check its suffix, or save it as UTF-8")
    return text


def not_unicode(place: str) -> FormatError:
    return FormatError(f"{place} is not UTF-8 or UTF-16 text; save the file as CSV UTF-8")


def load(path: Path) -> bytes:
    """A file's text as UTF-8 with line feeds, which is what the parsers scan."""
    text = decode(contents(path)).encode()
    return text if b"\n" in text else text.replace(b"\r", b"\n")


def delimiter(line: str) -> str:
    """What separates the cells of a line: a tab, a semicolon, a bar, a comma, or `BLANKS`."""
    bare = re.sub(r'"[^"]*+"', "", line)
    other = max("\t;|", key=bare.count)
    # Commas need a clear majority, because they also occur as decimal marks and in prose.
    count = bare.count(other)
    if 3 * count >= max(bare.count(","), 1) and count >= len(re.findall(r",[^\d ]", bare)):
        return other
    return "," if "," in bare else BLANKS


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line, without quotes and outer blanks."""
    try:
        row = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in row]


@dataclass(frozen=True)
class Line:
    """One line near the top of a table, and its place in the file's bytes."""

    start: int
    stop: int
    content: str

    @cached_property
    def delimiter(self) -> str:
        return delimiter(self.content)

    @cached_property
    def cells(self) -> list[str]:
        """Without those past the limits of count and length, so that matching them stays fast."""
        cells = split(self.content, self.delimiter)
        if len(cells) <= _MOST_CELLS and max(map(len, cells), default=0) < 2 * MAX_NAME_BYTES:
            return cells
        if len(cells) > _MOST_CELLS:
            check_size(1, sum(map(bool, cells)) // 3)
        return [cell if len(cell) < 2 * MAX_NAME_BYTES else "" for cell in cells[:_MOST_CELLS]]

    @property
    def words(self) -> list[str]:
        return [cell for cell in self.cells if cell] or [""]

    @property
    def numeric(self) -> bool:
        """Whether it opens with a number, as rows of data do."""
        return bool(re.match(r'[\s,;|"]*+[-+]?[.,]?\d[-+\d.eE]*+(?:[\s,;|"]|$)', self.content))

    def all_numbers(self, start: int = 0) -> bool:
        """Whether it holds three or more numbers from cell `start` on, and nothing else."""
        words = self.words[start:]
        return len(words) >= 3 and all(
            number(word) is not None or word.lower() in ("nan", "null") for word in words
        )


def lines(data: bytes, start: int = 0) -> Iterator[Line]:
    """The lines from `start` on that have something in a cell."""
    for found in _FILLED_LINE.finditer(data, start):
        content = found[0][:_LONGEST_LINE].decode(errors="ignore").replace("\r", "")
        yield Line(found.start(), found.end(), content)


def line_at(text: bytes, offset: int) -> int:
    """The line, from 1, that holds `text[offset]`."""
    return 1 + text.count(b"\n", 0, offset)


def quote(text: str | bytes) -> str:
    """A short, printable excerpt for a one-line message."""
    shown = (text[:200].decode(errors="ignore") if isinstance(text, bytes) else text).strip()
    return repr(shown if len(shown) <= 40 else shown[:40] + "…")


def number(text: str | bytes) -> float | None:
    """A header's finite number, with either decimal mark, or None."""
    try:
        value = float((text.decode() if isinstance(text, bytes) else text).replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def rows(values: "np.ndarray", delimiter: str) -> Iterator[str]:
    """Each row of a matrix in the fewest digits that read back exactly. NaN is an empty cell."""
    for row in values:
        cells = map(repr, row.tolist()) if row.itemsize == 8 else row.astype(str).tolist()
        yield delimiter.join(cells).replace("nan", "")


def save(file: BinaryIO, header: Iterable[str], body: Iterable[str]) -> None:
    file.writelines(f"{line}\n".encode() for line in chain(header, body))
