"""Text files: decoding, the delimiter, numbers in headers, and writing rows."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from motiondb.errors import FormatError
from motiondb.formats.files import contents

if TYPE_CHECKING:
    import numpy as np

UNDECODED = "\ufffd"
BLANKS = ""
"""The delimiter of text whose cells are separated by any run of spaces and tabs."""


def decode(data: bytes) -> str:
    """Text in UTF-8 or UTF-16, without its byte-order mark. Other bytes become `UNDECODED`.

    No code page is guessed, because a few names do not tell one from another.
    """
    text = data.decode(json.detect_encoding(data), errors="replace")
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
