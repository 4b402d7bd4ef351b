"""Values in spreadsheet cells: writing them so that they read back, and normalising typed ones."""

import datetime
import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from motiondb.errors import FormatError

Column = Mapping[int, str]
"""The cells that are not blank, by their line in the file."""

_FORMULA = re.compile(r"\s*+[=+@-]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d++(\.\d*+)?|\.\d++)([eE][+-]?\d++)?", re.ASCII)
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SPACES = "[ \u00a0\u202f'’]"
_NUMBERS = {
    mark: re.compile(
        rf"[-+−]?(?:[1-9]\d{{0,2}}(?:(?:\{other}|{_SPACES})\d{{3}})+|\d*)(?:\{mark}\d+)?"
        r"(?<=\d)(?:[eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = r"(?:[ T]+(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d)?) ?(?P<half>[ap]m)?)?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATES = tuple(
    re.compile(pattern + _CLOCK, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})(?P<mark>[/.-])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ -]{_MONTH},?[ -]{_YEAR}",
        rf"{_MONTH} (?P<day>\d\d?)(?:st|nd|rd|th)?,? {_YEAR}",
        rf"(?P<one>\d\d?)/(?P<two>\d\d?)/{_YEAR}",
        r"(?P<one>\d\d?)-(?P<two>\d\d?)-(?P<year>\d{4})",
    )
)


def to_cell(value: Any) -> str:
    """The CSV cell for a value, which no spreadsheet runs and `from_listing` reads back.

    Lists, numbers and booleans are JSON. Text gets an apostrophe if it would be run as a formula or
    read as something else, and is a JSON string if it has control characters or outer blanks.
    """
    if value is None:
        return ""
    if isinstance(value, str) and value and value == value.strip() and not _CONTROL.search(value):
        return "'" + value if _needs_apostrophe(value) else value
    return _CONTROL.sub(lambda c: json.dumps(c[0])[1:-1], json.dumps(value, ensure_ascii=False))


def from_cell(cell: str) -> str:
    """The text that `to_cell` made this cell of."""
    if cell.startswith("'") and _needs_apostrophe(cell):
        return cell[1:]
    value = _json(cell) if cell.startswith('"') else None
    return value if isinstance(value, str) and to_cell(value) == cell else cell


def from_listing(cell: str) -> Any:
    """Like `from_cell`, but lists, numbers and booleans get their type back. 007 and 1.10 stay."""
    value = _json(cell)
    if isinstance(value, list) or (isinstance(value, int | float) and to_cell(value) == cell):
        return value
    return from_cell(cell)


def _json(cell: str) -> Any:
    try:
        return json.loads(cell, parse_constant=int)  # `int` rejects NaN and Infinity
    except (ValueError, RecursionError):
        return None


@lru_cache(maxsize=4096)
def _needs_apostrophe(text: str) -> bool:
    text = text.lstrip("'")
    if _PLAIN_NUMBER.fullmatch(text):
        return False
    if _FORMULA.match(text) or _marks(text) or isinstance(_json(text), list | str):
        return True
    try:
        return _dates("", {0: text}).get(0, text) != text
    except FormatError:
        return True


def normalise(columns: Mapping[str, Column], *, delimiter: str) -> dict[str, Column]:
    """Numbers get a decimal point and no grouping, and dates become 2024-01-31.

    A column is changed only if most of its cells with a digit are numbers, or most are dates, so
    ids and notes stay as typed.
    """
    figures = {
        key: {line: cell for line, cell in column.items() if re.search(r"\d", cell)}
        for key, column in columns.items()
    }
    marks = {
        key: {line: mark for line, cell in own.items() if (mark := _marks(cell))}
        for key, own in figures.items()
    }
    numeric = {key: own for key, own in marks.items() if 2 * len(own) > len(figures[key])}
    in_sheet = {mark for own in numeric.values() for mark in own.values() if len(mark) == 1}
    # Semicolons are how spreadsheets save where the decimal mark is a comma.
    usual = in_sheet or ({","} if delimiter == ";" else set())
    return {
        key: {**column}
        | (
            _numbers(key, figures[key], numeric[key], usual, point=in_sheet <= {"."})
            if key in numeric
            else _dates(key, figures[key])
        )
        for key, column in columns.items()
    }


def _marks(cell: str) -> str:
    """The decimal marks under which `cell` is a number."""
    return "".join(mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell))


def _numbers(
    key: str, column: Column, marks: Mapping[int, str], usual: set[str], *, point: bool
) -> dict[int, str]:
    """1,234 and 1.234 follow their column or else the sheet. With no comma about, 1.234 stands."""
    in_column = {mark for mark in marks.values() if len(mark) == 1}
    clean = {}
    for line in marks:
        cell = column[line]
        if "," not in cell and "." not in cell:
            # 123 456 may as well be an id, unless the column holds fractions or the space is fixed.
            plain = in_column or " " not in cell
            clean[line] = re.sub(_SPACES, "", cell).replace("−", "-") if plain else cell
            continue
        if len(marks[line]) == 1:
            possible = {marks[line]}
        elif in_column or "," in cell:
            possible = in_column or usual
        else:
            possible = {"."} if point else set()
        if len(possible) != 1:
            raise FormatError(
                f"line {line}, column {key!r}: the mark in {cell!r} may be decimal or may group "
                "thousands; save the sheet with decimal points and no thousands separators"
            )
        (mark,) = possible
        digits = re.sub(rf"{_SPACES}|\{'.' if mark == ',' else ','}", "", cell)
        clean[line] = digits.replace(",", ".").replace("−", "-")
    return clean


def _dates(key: str, column: Column) -> dict[int, str]:
    found = {}
    for line, cell in column.items():
        match = next(filter(None, (pattern.fullmatch(cell) for pattern in _DATES)), None)
        if match:
            found[line] = match.groupdict()
    if 2 * len(found) <= len(column):
        return {}
    day_first = any(int(parts.get("one", 0)) > 12 for parts in found.values())
    month_first = any(int(parts.get("two", 0)) > 12 for parts in found.values())

    clean = {}
    for line, parts in found.items():
        place = f"line {line}, column {key!r}: {column[line]!r}"
        remedy = "write dates as 2024-01-31"
        if "one" in parts:
            if day_first == month_first and int(parts["one"]) != int(parts["two"]):
                raise FormatError(f"{place} may have the day or the month first; {remedy}")
            order = ("day", "month") if day_first else ("month", "day")
            parts |= dict(zip(order, (parts["one"], parts["two"]), strict=True))
        if len(parts["year"]) == 2:
            raise FormatError(f"{place} does not give its century; {remedy}")
        month = parts["month"].casefold()
        try:
            number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
            clean[line] = datetime.date(int(parts["year"]), number, int(parts["day"])).isoformat()
        except ValueError:
            raise FormatError(f"{place} is no day in the calendar; {remedy}") from None
        if parts["hour"]:
            hour = int(parts["hour"])
            if parts["half"]:
                hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
            clean[line] += f"T{hour:02}:{parts['rest']}"
    return clean
