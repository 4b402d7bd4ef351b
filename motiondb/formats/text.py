"""What the readers of text share: loading, decoding, and pointing at a place in a file."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from motiondb.errors import FormatError

if TYPE_CHECKING:
    import numpy as np

_FORMULA = re.compile(r"[\s']*+[=+@-]")


def load(path: Path) -> bytes:
    """The bytes of a text file, without a byte-order mark."""
    text = path.read_bytes()
    if b"\0" in text[:1024]:
        raise FormatError(
            "the file is binary or UTF-16, not UTF-8 text; check its suffix, or save it as UTF-8"
        )
    return text.removeprefix(codecs.BOM_UTF8)


def save(file: BinaryIO, header: Iterable[str], body: Iterable[str]) -> None:
    file.writelines(f"{line}\n".encode() for line in chain(header, body))


def decode(text: bytes) -> str:
    """Headers and comments come in any code page, and no number depends on which."""
    return text.decode("utf-8", errors="replace")


def line_at(text: bytes, offset: int) -> int:
    """The line, from 1, that holds `text[offset]`."""
    return 1 + (text.count(b"\n", 0, offset) or text.count(b"\r", 0, offset))


def quote(text: str | bytes) -> str:
    """A short, printable excerpt for a one-line message."""
    shown = (decode(text[:200]) if isinstance(text, bytes) else text).strip()
    return repr(shown if len(shown) <= 40 else shown[:40] + "…")


def number(text: str) -> float | None:
    """A header's finite number, with either decimal mark, or None."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def rows(values: "np.ndarray", delimiter: str) -> Iterator[str]:
    """Each row of a matrix in the fewest digits that read back exactly. NaN is an empty cell."""
    for row in values:
        cells = map(repr, row.tolist()) if row.itemsize == 8 else row.astype(str).tolist()
        yield delimiter.join(cells).replace("nan", "")


def to_cell(name: str) -> str:
    """`name` with an apostrophe before it if a spreadsheet would run it as a formula."""
    return "'" + name if _FORMULA.match(name) else name


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
