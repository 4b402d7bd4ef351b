"""Labels and metadata from a spreadsheet, as CSV or .xlsx, joined to clips by file name."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from motiondb.errors import FormatError
from motiondb.formats import text
from motiondb.formats.cells import Column, from_cell, from_listing, normalise, repair, to_cell
from motiondb.formats.files import PathLike, contents, naming
from motiondb.formats.registry import SUFFIXES

# Headings of the column that names the files, with only their letters kept, and weaker candidates.
_FILE = ("file", "filename", "filepath", "path", "files")
_OTHERS = ("clip", "clipname", "trialname", "recording", "name", "take", "trial", "motion", "id")
_RENAMED = {"duration": "stated_duration"}  # a clip's own duration has that key
# What `motiondb list --csv` works out for each clip, which is no metadata.
_COMPUTED = ("frames", "fps", "first_frame", "duration", "parts", "predicted", "confidence")
NO_ROW = ": no row in the sheet"
_TITLE_ROWS = 20
_DEEPEST = 32  # parts of a path that are compared


@dataclass(frozen=True)
class Row:
    line: int = field(compare=False)
    file: str = field(compare=False)
    """As the sheet spells it."""
    label: str | None
    meta: dict[str, Any]
    """The other cells that are not blank, by their headings in lower case."""

    def changes(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """`meta`, with the stored value wherever a listing would show the same cell for it.

        A listing shows the number 41 and the text "41" alike, and must not turn one into the other.
        """
        same = (k for k, v in self.meta.items() if k in stored and to_cell(stored[k]) == to_cell(v))
        return self.meta | {key: stored[key] for key in same}


class Matching(NamedTuple):
    rows: dict[str, Row]
    """The row of each clip that has one, by the name or path that was given."""
    problems: list[str]
    """A line for each row or clip that fits none of the others, or several."""


def read_sheet(path: PathLike, warn: Callable[[str], object] = lambda _: None) -> list[Row]:
    """The rows of a sheet with a column of file names. A `label` column gives the labels.

    `warn` is called with a line for each flaw that did not stop the reading.
    """
    with naming(path) as file:
        content, (top, file_column, delimiter) = _table(file)
        (_, headings), *records = islice(_records(content, delimiter), top, None)
        records = [(line, cells) for line, cells in records if cells != headings]
        if not records:
            raise FormatError("no rows follow the header; add one for each file")
        columns = _columns(headings, records, file_column)
        for key, column in columns.items():
            columns[key], warnings = repair(key, column, typed=not _is_listing(headings))
            for warning in warnings:
                warn(f"{path}: {warning}")
        labels = columns.pop("label", {})
        meta = normalise(columns, delimiter=delimiter)
    decode = from_listing if _is_listing(headings) else from_cell
    return [
        Row(
            line,
            from_cell(cells[file_column]) if file_column < len(cells) else "",
            from_cell(labels.get(line, "")) or None,
            {key: decode(column[line]) for key, column in meta.items() if line in column},
        )
        for line, cells in records
    ]


def _table(file: Path) -> tuple[str, tuple[int, int, str]]:
    """A sheet's text and best header. From a workbook, the first worksheet that has a header."""
    if file.suffix.lower() in (".xlsx", ".xlsm"):
        from motiondb.formats.xlsx import worksheets

        sheets = worksheets(file)
    else:
        try:
            sheets = [text.decode(contents(file), "strict")]
        except UnicodeDecodeError as error:
            raise text.not_unicode(f"line {text.line_at(error.object, error.start)}") from None
    for content in sheets:
        if header := min(_headers(content), default=None):
            return content, header[2:]
    if not any(map(str.strip, sheets)):
        raise FormatError("the sheet is empty; save it again")
    raise FormatError(
        "no header names a column of files and one of labels or metadata; head the column of file "
        "names `file`"
    )


def _records(
    content: str, delimiter: str, *, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with its line."""
    lines = io.StringIO(content, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise FormatError(f"line {line}: {error}; check its quotes, or save it again") from None


def _headers(content: str) -> Iterator[tuple[float, int, int, int, str]]:
    """Each candidate's two ranks, its place among the rows, its column of files and its delimiter.

    The best is a listing's, or else the widest, and then the one whose heading is plainest.
    """
    lines = filter(str.strip, io.StringIO(content, newline=""))
    for delimiter in set(map(text.delimiter, islice(lines, 2 * _TITLE_ROWS))) - {text.BLANKS}:
        rows = [row for _, row in islice(_records(content, delimiter, strict=False), _TITLE_ROWS)]
        for top, (cells, below) in enumerate(pairwise([*rows, []])):
            filled = sum(map(bool, cells))
            if filled < 2 or any(cell.lower().endswith(SUFFIXES) for cell in cells):
                continue
            if _is_listing(cells):
                yield -math.inf, 0, top, cells.index("name"), delimiter
            for column, cell in enumerate(cells):
                heading = re.sub("[^a-z]", "", cell.lower())
                files = column < len(below) and below[column].lower().endswith(SUFFIXES)
                if heading in _FILE or heading in _OTHERS or files:
                    rank = 0 if heading in _FILE else 1 if files else 2 + _OTHERS.index(heading)
                    yield -filled, rank, top, column, delimiter


def _is_listing(headings: list[str]) -> bool:
    return {"name", "first_frame", "parts"}.issubset(headings)


def _columns(
    headings: list[str], records: list[tuple[int, list[str]]], file_column: int
) -> dict[str, Column]:
    """The cells that are not blank, by their metadata key and line."""
    keys = [from_cell(heading) for heading in headings]
    if _is_listing(headings):
        keys = ["" if key in _COMPUTED else key.removeprefix("meta.") for key in keys]
    else:
        keys = [_RENAMED.get(key, key) for key in (" ".join(key.lower().split()) for key in keys)]
    for key, count in Counter(keys[:file_column] + keys[file_column + 1 :]).items():
        if key and count > 1:
            raise FormatError(f"{count} columns are headed {key!r}; give each its own heading")
    last = max(column for column, heading in enumerate(headings) if heading)
    columns: dict[str, Column] = {}
    for line, cells in records:
        if any(cells[last + 1 :]):
            raise FormatError(
                f"line {line} has more cells than the header; head every column, and quote any "
                "cell that holds the separator"
            )
        for column, (key, cell) in enumerate(zip(keys, cells, strict=False)):
            if key and cell and column != file_column:
                columns.setdefault(key, {})[line] = cell
    return columns


def _split(path: str) -> tuple[tuple[str, ...], str]:
    """A path's folders and stem, and its suffix if that is a motion's, all in lower case."""
    folded = unicodedata.normalize("NFC", path).casefold().removesuffix(".gz")
    suffix = next((suffix for suffix in SUFFIXES if folded.endswith(suffix)), "")
    parts = re.split(r"[\\/]", folded.removesuffix(suffix))
    return tuple(part for part in parts if part not in ("", ".", ".."))[-_DEEPEST:], suffix


def match(rows: Iterable[Row], clips: Iterable[PathLike]) -> Matching:
    """Join rows to clips, which are names or paths, whatever their letter case and slashes.

    A row fits a clip if one's path ends with the other's, and their suffixes agree where both have
    one. The fit over the most folders wins. Ties are reported and never broken.
    """
    names = {str(clip): _split(str(clip)) for clip in clips}
    # By a path's last parts, and by its suffix or by None for any.
    whole: dict[tuple[tuple[str, ...], str | None], list[str]] = {}
    ending: dict[tuple[tuple[str, ...], str | None], list[str]] = {}
    for clip, (parts, suffix) in names.items():
        for start in range(len(parts)):
            for kind in (suffix, None):
                (ending if start else whole).setdefault((parts[start:], kind), []).append(clip)

    claims: dict[str, list[tuple[int, Row]]] = {}
    unmatched, ambiguous = [], []
    for row in rows:
        parts, suffix = _split(row.file)
        tries = [(whole, parts), (ending, parts)]
        tries += [(whole, parts[n:]) for n in range(1, len(parts))]
        kinds = (suffix, "") if suffix else (None,)
        fits = (
            (len(tail), index[tail, kind])
            for index, tail in tries
            for kind in kinds
            if (tail, kind) in index
        )
        depth, fitting = next(fits, (0, []))
        if len(fitting) == 1:
            claims.setdefault(fitting[0], []).append((depth, row))
        elif fitting:
            ambiguous.append(
                f"line {row.line}: {row.file!r} fits {len(fitting)} clips, such as {fitting[0]} "
                f"and {fitting[1]}; add its folder or suffix"
            )
        else:
            unmatched.append(row)

    joined = {}
    for clip, claimed in claims.items():
        deepest = max(depth for depth, _ in claimed)
        first, *rivals = (row for depth, row in claimed if depth == deepest)
        unmatched += [row for depth, row in claimed if depth < deepest]
        if rival := next((row for row in rivals if row != first), None):
            ambiguous.append(f"{clip}: lines {first.line} and {rival.line} both fit; keep one")
        else:
            joined[clip] = first
    unmatched.sort(key=lambda row: row.line)
    lines = [f"line {row.line}: {row.file!r} matches no clip" for row in unmatched]
    lines += [clip + NO_ROW for clip in names if clip not in claims]
    return Matching(joined, ambiguous + lines)
