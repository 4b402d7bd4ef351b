"""Text files: decoding, the delimiter, numbers in headers, and writing rows."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO

from motiondb.errors import FormatError

if TYPE_CHECKING:
    import numpy as np

BLANKS = ""
"""The delimiter of text whose cells are separated by any run of spaces and tabs."""


def decode(data: bytes) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, without its byte-order mark."""
    from charset_normalizer import from_bytes

    # With no sample to score (chunk_size=0), the library takes the first encoding that decodes all
    # the bytes; its scores misread short files. Latin-1 accepts any other code page.
    encodings = ["utf_8", "utf_16", "cp1252", "latin_1"]
    found = from_bytes(data, 1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False)
    text = str(found.best())
    if "\0" in text[:1024]:
        raise FormatError("the file is binary, not text; check its suffix, or save it as UTF-8")
    return text


def load(data: bytes) -> bytes:
    """A file's text as UTF-8 with line feeds, which is what the parsers scan."""
    text = decode(data).encode()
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
