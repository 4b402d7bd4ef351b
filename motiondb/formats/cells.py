"""Values in spreadsheet cells: writing them so that they read back, and normalising typed ones."""

import datetime
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from motiondb.errors import FormatError
from motiondb.wording import CONTROL, NUMBER

Column = dict[int, str]
"""The cells that are not blank, by their line in the file."""
Readings = dict[str, str]
"""What a cell means under each convention that it fits: a decimal mark, or an order of dates."""

_ERROR = re.compile(r"#[¡¿]?[A-ZÀ-ÞА-Я][A-ZÀ-ÞА-Я\d/]+[!?]|#N/?[ABDV]|#Н/Д|#{3,}|Err:\d{3}")
"""What a spreadsheet shows for a failed formula, such as #DIV/0!, #WERT! or #N/A."""

_FORMULA = re.compile(r"\s*+[=+@-]")
_ASCII = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")
_SPACES = "[ \u00a0\u202f'’]"
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:(?:\{other}|{_SPACES})\d{{3}})+|\d*)(?:\{mark}\d+)?"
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
_SERIAL, _DAY_ZERO = r"(?:[1-6]\d|7[0-2])\d{3}(?:[.,]\d+)?", datetime.datetime(1899, 12, 30)
_DATE_HEADING = re.compile(r"(?<![a-z])(date|datum|fecha|dob|born|birth(day|date))(?![a-z])")
_MAYBE_DATES = ("visit", "session", "day", "recorded")


def to_cell(value: Any) -> str:
    """The CSV cell for a value, which no spreadsheet runs and `from_listing` reads back.

    Lists, numbers and booleans are JSON. Text gets an apostrophe if it would be run as a formula or
    read as something else, and is a JSON string if it has control characters or outer blanks.
    """
    if value is None:
        return ""
    plain = isinstance(value, str) and value and value == value.strip()
    if plain and not CONTROL.search(value.replace("\n", "")):
        return "'" + value if _needs_apostrophe(value) else value
    return CONTROL.sub(lambda c: json.dumps(c[0])[1:-1], json.dumps(value, ensure_ascii=False))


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
    if NUMBER.fullmatch(text):
        return False
    if _FORMULA.match(text) or _ERROR.fullmatch(text) or isinstance(_json(text), list | str):
        return True
    return bool(_number(text)) or _date(text) not in (None, {"dm": text, "md": text})


def repair(key: str, column: Column, *, typed: bool) -> tuple[Column, list[str]]:
    """A column without what spreadsheets do to it, and a warning for each kind of flaw.

    Failed formulas are left out. Unless the sheet is a listing of the store, serial numbers become
    dates, accents are composed, and values that are spelt in two ways are pointed out.
    """
    errors = [line for line, cell in column.items() if _ERROR.fullmatch(cell)]
    clean = {line: cell for line, cell in column.items() if not _ERROR.fullmatch(cell)}
    found = [dict.fromkeys(errors, "is read as no value")]
    if typed:
        dates = {} if key == "label" else _serial_dates(key, clean)
        clean = {line: unicodedata.normalize("NFC", cell) for line, cell in (clean | dates).items()}
        usual = {_folded(cell): cell for cell, _ in Counter(clean.values()).most_common()[::-1]}
        others = {
            line: other for line, cell in clean.items() if (other := usual[_folded(cell)]) != cell
        }
        found.append({line: f"is read as the date {date}" for line, date in dates.items()})
        found.append({line: f"is kept apart from {other!r:.60}" for line, other in others.items()})
    warnings = []
    for flaws in filter(None, found):
        line, more = min(flaws), f", with {len(flaws) - 1:,} more" * (len(flaws) > 1)
        warnings.append(f"line {line}, column {key!r}: {column[line]!r:.60} {flaws[line]}{more}")
    return clean, warnings


def _folded(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().rstrip(".").split())


def normalise(columns: Mapping[str, Column], *, delimiter: str) -> dict[str, Column]:
    """Numbers get a decimal point and no grouping, and dates become 2024-01-31.

    A column is changed only if most of its cells with a digit are numbers, or most are dates, so
    ids and notes stay as typed. 1,234 and 01/02/2024 follow the other cells of their column. In a
    column that does not tell, a number follows the rest of the sheet.
    """
    numbers = {key: _most(column, _number) for key, column in columns.items()}
    marks = _conventions(each for own in numbers.values() for each in own.values())
    # Semicolons are how spreadsheets save where the decimal mark is a comma.
    for_commas = marks or ({","} if delimiter == ";" else set())
    for_points = {"."} if marks <= {"."} else set()
    clean = {key: {**column} for key, column in columns.items()}
    for key, column in columns.items():
        readings = numbers[key] or _most(column, _date)
        evident = _conventions(readings.values())
        for line, own in readings.items():
            cell = column[line]
            if not evident and re.fullmatch(r"[^.,]* [^.,]*", cell) and numbers[key]:
                continue  # 123 456 may as well be an id
            usual = evident or (for_commas if "," in cell else for_points)
            meanings = {own[convention] for convention in own.keys() & usual or own}
            if len(meanings) != 1:
                raise FormatError(f"line {line}, column {key!r}: {cell!r} {_doubt(cell, own)}")
            (clean[key][line],) = meanings
    return clean


def _most(column: Column, read: Callable[[str], Readings | None]) -> dict[int, Readings]:
    """The cells that `read` knows, if they are most of those with a digit."""
    figures = {line: read(cell) for line, cell in column.items() if re.search(r"\d", cell)}
    known = {line: readings for line, readings in figures.items() if readings is not None}
    return known if 2 * len(known) > len(figures) else {}


def _conventions(cells: Iterable[Readings]) -> set[str]:
    """Those that some cell proves, by fitting no other."""
    return {next(iter(readings)) for readings in cells if len(readings) == 1}


def _doubt(cell: str, readings: Readings) -> str:
    if "." in readings:
        return (
            "has a mark that may be decimal or may group thousands; save the sheet with decimal "
            "points and no thousands separators"
        )
    if readings:
        return "may have the day or the month first; write dates as 2024-01-31"
    cause = "is no day in the calendar" if re.search(r"\d{4}", cell) else "lacks its century"
    return f"{cause}; write dates as 2024-01-31"


def _number(cell: str) -> Readings | None:
    cell = cell.translate(_ASCII)
    return {
        mark: re.sub(rf"{_SPACES}|\{other}", "", cell).replace(",", ".")
        for mark, other in (".,", ",.")
        if _NUMBERS[mark].fullmatch(cell)
    } or None


def _date(cell: str) -> Readings | None:
    """With the day first and with the month first. A date of no reading gives an empty dict."""
    if not (found := next(filter(None, (pattern.fullmatch(cell) for pattern in _DATES)), None)):
        return None
    parts, clock, readings = found.groupdict(), "", {}
    if parts["hour"]:
        hour, half = int(parts["hour"]), (parts["half"] or "").lower()
        clock = f"T{hour % 12 + 12 * (half == 'pm') if half else hour:02}:{parts['rest']}"
    for order, day, month in (("dm", "one", "two"), ("md", "two", "one")):
        day, month = parts.get("day") or parts[day], (parts.get("month") or parts[month]).casefold()
        with suppress(ValueError):
            number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
            readings[order] = f"{datetime.date(int(parts['year']), number, int(day))}{clock}"
    return readings if len(parts["year"]) == 4 else {}


def _serial_dates(key: str, column: Column) -> dict[int, str]:
    """The dates that were saved as Excel's count of days, such as 45352 for 2024-03-01.

    A number for a day from 1927 to 2099 is taken so if the column holds no other numbers, and is
    mostly dates or has a heading such as `date`. Under a heading such as `visit`, which may hold
    ids, they must all lie from 2000 to 2036.
    """
    serials = {line: cell for line, cell in column.items() if re.fullmatch(_SERIAL, cell)}
    others = [c for line, c in column.items() if line not in serials and re.search(r"\d", c)]
    recent = key in _MAYBE_DATES and all("36526" <= cell < "50000" for cell in serials.values())
    meant = len(others) >= len(serials) or recent or _DATE_HEADING.search(key)
    if not (serials and meant and all(_date(cell) is not None for cell in others)):
        return {}
    seconds = {line: round(86400 * float(cell.replace(",", "."))) for line, cell in serials.items()}
    return {
        line: (_DAY_ZERO + datetime.timedelta(seconds=count)).isoformat().removesuffix("T00:00:00")
        for line, count in seconds.items()
    }
