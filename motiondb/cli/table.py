"""Rows as aligned text. Names are never cut short, so that they can be pasted back."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len, set_cell_size

from motiondb.wording import printable, spelt

_GAP, _INDENT = "  ", "    "
_WIDEST_EXTRA = 24
_NUMBER = re.compile(r"-|[+-]?(\d[\d,]*(\.\d*)?|\.\d+)([eE][+-]?\d+)?%?", re.ASCII)


class Column(NamedTuple):
    cells: list[str]
    """The heading, then a cell for each row."""
    extra: bool
    """Whether a narrow terminal may do without it."""
    derived: bool = False
    """Whether motiondb worked it out, as for a cycle. The user's own columns come before it."""

    @classmethod
    def of(cls, heading: str, values: Sequence[Any], spec: str, *, extra: bool) -> "Column":
        return cls([printable(spelt(each, spec)) or "-" for each in (heading, *values)], extra)

    @property
    def width(self) -> int:
        return max(map(cell_len, self.cells))

    def shortened(self) -> "Column":
        heading, *cells = self.cells
        room = _WIDEST_EXTRA
        cut = [c if cell_len(c) <= room else set_cell_size(c, room - 3) + "..." for c in cells]
        return self._replace(cells=[heading, *cut])

    def padded(self) -> list[str]:
        """Numbers go to the right, and all else to the left."""
        width = self.width
        numbers = all(map(_NUMBER.fullmatch, self.cells[1:]))
        pads = [" " * (width - cell_len(cell)) for cell in self.cells]
        return [p + c if numbers else c + p for c, p in zip(self.cells, pads, strict=True)]


def lay_out(columns: list[Column], width: int | None) -> tuple[list[str], list[str]]:
    """The lines of a table, and the headings of the extra columns that did not fit in `width`.

    Where even the others do not fit, the widest gets a line of its own in each row.
    """
    columns = sorted(columns, key=lambda column: column.derived)
    if width is None or _span(columns) <= width:
        return _lines(columns), []
    kept = [column for column in columns if not column.extra]
    above = None
    if _span(kept) > width and len(kept) > 1:
        above = max(kept, key=lambda column: column.width)
        kept.remove(above)
        width -= len(_INDENT)
    extras = [column.shortened() for column in columns if column.extra]
    hidden = []
    while extras and _span(kept + extras) > width:
        # Who moved is what a reader most wants to know, so it goes last.
        widest = max(
            reversed(extras), key=lambda x: (x.derived, x.cells[0].lower() != "subject", x.width)
        )
        extras.remove(widest)
        hidden.append(widest.cells[0])
    kept += extras
    if above is None:
        return _lines(kept), hidden
    pairs = zip(above.cells, _lines(kept), strict=True)
    return [line for top, rest in pairs for line in (top, _INDENT + rest)], hidden


def _span(columns: list[Column]) -> int:
    return sum(column.width + len(_GAP) for column in columns) - len(_GAP)


def _lines(columns: list[Column]) -> list[str]:
    rows = zip(*(column.padded() for column in columns), strict=True)
    return [_GAP.join(row).rstrip() for row in rows]
