"""Columns as aligned text. Names are never cut short, so that they can be pasted back."""

import re

from rich.cells import cell_len, set_cell_size

from motiondb.wording import printable

_GAP = "  "
_WIDEST_EXTRA = 24
_NUMBER = re.compile(r"-|[+-]?(\d[\d,]*(\.\d*)?|\.\d+)([eE][+-]?\d+)?%?", re.ASCII)

Columns = dict[str, list[str]]
"""Each heading's cells."""


def lay_out(main: Columns, extra: Columns, width: int) -> tuple[list[str], list[str]]:
    """The lines of a table, and the headings of the `extra` columns that did not fit in `width`.

    Where even the `main` ones do not fit, each name gets a line of its own.
    """
    kept = {head: _aligned(head, cells) for head, cells in main.items() if any(cells)}
    whole = [*kept.values(), *map(_aligned, extra, extra.values())]
    if _span(whole) <= width:
        return _lines(whole), []
    first_text = next((head for head in kept if not all(map(_NUMBER.fullmatch, main[head]))), "")
    names = kept.pop(first_text, None) if _span([*kept.values()]) > width else None
    columns, hidden = [*kept.values()], []
    if names:
        columns.insert(0, [_GAP] * len(names))
    for head, cells in extra.items():
        column = _aligned(head, [*map(_shortened, cells)])
        if _span([*columns, column]) <= width:
            columns.append(column)
        else:
            hidden.append(head)
    if not names:
        return _lines(columns), hidden
    return [x for pair in zip(_lines([names]), _lines(columns), strict=True) for x in pair], hidden


def _aligned(heading: str, cells: list[str]) -> list[str]:
    """The heading and the cells, padded to one width: numbers to the right, all else left."""
    cells = [printable(cell) or "-" for cell in (heading, *cells)]
    width, numbers = max(map(cell_len, cells)), all(map(_NUMBER.fullmatch, cells[1:]))
    pads = (" " * (width - cell_len(cell)) for cell in cells)
    return [pad + cell if numbers else cell + pad for cell, pad in zip(cells, pads, strict=True)]


def _shortened(cell: str) -> str:
    fits = cell_len(cell) <= _WIDEST_EXTRA
    return cell if fits else set_cell_size(cell, _WIDEST_EXTRA - 3) + "..."


def _span(columns: list[list[str]]) -> int:
    return cell_len(_GAP.join(column[0] for column in columns))


def _lines(columns: list[list[str]]) -> list[str]:
    return [_GAP.join(row).rstrip() for row in zip(*columns, strict=True)]
