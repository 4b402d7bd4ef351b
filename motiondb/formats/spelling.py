"""A spreadsheet's numbers and dates, respelt so that they compare rightly. They stay text."""

import datetime
import re
from collections.abc import Mapping

from motiondb.errors import FormatError

Column = Mapping[int, str]
"""The cells that are not blank, by their line in the file."""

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


def respell(columns: Mapping[str, Column], *, delimiter: str) -> dict[str, Column]:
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
