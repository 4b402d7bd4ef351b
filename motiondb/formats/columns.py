"""Which columns of a table are which point's x, y and z, from its headings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import text
from motiondb.formats.grid import Line
from motiondb.formats.recording import check_size
from motiondb.limits import MAX_NAME_BYTES, MAX_POINTS

_UNIT = re.compile(
    r"(.*?)[ _]?(?:[(\[]([^()\[\]]{1,12})[)\]]|(?<=[ _])([mc]?m|m?s|sec))", re.I | re.S
)
_LENGTH = re.compile(r"[mcd]?m|in(ch(es)?)?|ft|\w*met(er|re)s?", re.I)
_AXIS_LAST = re.compile(
    r"(?P<name>.+?)(?:[ _.:/-]?pos(?:ition)?)?[ _.:/(\[-]?(?P<axis>[xyz])[)\]]?", re.I | re.S
)
_AXIS_FIRST = re.compile(r"(?P<axis>[xyz])[ _.:/-]?(?P<name>.+)", re.I | re.S)
_FRAME = re.compile(r"(frames?|field)[ _.]?(#|no\.?|nr|num(ber)?|id|idx|index)?", re.I)
_TIME = re.compile(r"t|time[ _]?(stamp)?|sec(ond)?s", re.I)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Other things that come in threes. The short ones are a force plate's or an inertial sensor's.
_QUANTITY = re.compile(
    r"force|moment|torque|power|grf|cop|angles|rot|rotation|ori|orientation|quat|quaternion|euler"
    r"|vel|velocity|acc|accel|acceleration|accelerometer|gyr|gyro|gyroscope|mag|scale"
)
_SYMBOL = re.compile(r"[fmcagq]\d?", re.I)
_SECONDS = {"": None, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

Heading = tuple[str, str, str]
"""A column's point, its axis in lower case, and its unit. All are empty for any other column."""
_OTHER: Heading = ("", "", "")


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    triples: Sequence[Sequence[int]]
    units: str | None
    frame: int | None
    time: int | None
    seconds: float | None
    """In one unit of the time column, where its heading says."""
    width: int
    delimiter: str
    stop: int
    """Where in the text the headings end."""


def inline(line: Line) -> Columns | None:
    """From one row of headings such as `Hips_x`, `Hips.X (mm)` or `x_Hips`."""
    cells = [_with_unit(text.from_cell(cell)) for cell in _cells(line)]
    for pattern in (_AXIS_LAST, _AXIS_FIRST):
        matches = [(pattern.fullmatch(cell), unit) for cell, unit in cells]
        headings = [(m["name"], m["axis"].lower(), unit) if m else _OTHER for m, unit in matches]
        if columns := _columns(headings, line, line):
            return columns
    return None


def stacked(lines: Sequence[Line]) -> Columns | None:
    """From a row of X, Y and Z with the points' names above it, and perhaps their units below.

    OptiTrack's Motive puts more rows between: the names' row opens with `Name`, and the last says
    `Position` or `Rotation`.
    """
    for row, line in enumerate(lines[1:], 1):
        cells = [_with_unit(cell) for cell in _cells(line)]
        axes = [cell.lower() if cell.lower() in ("x", "y", "z") else "" for cell, _ in cells]
        if not {"x", "y", "z"} <= set(axes):
            continue
        titled = [above for above in lines[:row] if above.words[0].lower() == "name"]
        names = (titled[-1] if titled else lines[row - 1]).cells
        if not line.delimiter:  # blanks do not show which columns a name spans
            spare = len(names) - axes.count("x")
            own = iter(names[max(spare, 0) :])
            names = [next(own, "") if axis == "x" else "" for axis in axes]
        kinds = lines[row - 1].cells if titled and titled[-1] is not lines[row - 1] else []
        below = lines[row + 1] if row + 1 < len(lines) else line
        has_units = not below.numeric and any(_LENGTH.fullmatch(cell) for cell in below.cells)
        units = below.cells if has_units else [unit for _, unit in cells]

        headings, name = [], ""
        for column, axis in enumerate(axes):
            above, kind, unit = (
                own[column] if column < len(own) else "" for own in (names, kinds, units)
            )
            name = above or (name if axis != "x" else "")
            wanted = axis and name and kind.lower() != "rotation"
            headings.append((name, axis, unit) if wanted else _OTHER)
        return _columns(headings, line, below if has_units else line, also=names)
    return None


def _cells(line: Line) -> list[str]:
    """None of an overlong row or heading, so that matching them stays cheap."""
    if len(line.cells) > 16 * MAX_POINTS:
        check_size(1, len(line.words) // 3)
    return [
        cell if len(cell) < 2 * MAX_NAME_BYTES else "" for cell in line.cells[: 16 * MAX_POINTS]
    ]


def _with_unit(cell: str) -> tuple[str, str]:
    found = _UNIT.fullmatch(cell)
    if not found or (unit := found[2] or found[3]).lower() in ("x", "y", "z"):
        return cell, ""
    return found[1], unit


def _columns(
    headings: list[Heading], line: Line, last: Line, *, also: Sequence[str] = ()
) -> Columns | None:
    unfinished: dict[str, dict[str, int]] = {}
    points: list[tuple[str, list[int]]] = []
    for column, (name, axis, _) in enumerate(headings):
        if axis:
            own = unfinished.setdefault(name, {})
            own[axis] = column
            if len(own) == 3:
                points.append((name, [own[axis] for axis in "xyz"]))
                del unfinished[name]
    if not points:
        return None
    places = [(name, own) for name, own in points if _is_position(name, headings[own[0]][2])]
    if len(places) < min(len(points), 5):
        other = next(name for name, own in points if (name, own) not in places)
        raise NotMotionError(
            f"its columns, such as {text.quote(other)}, are forces, angles or the like, not the "
            "positions of a body's points; export the trajectories"
        )
    check_size(1, len(places))
    for name, own in unfinished.items():
        if len(own) == 2 and _is_position(name, ""):
            lacking = ({"x", "y", "z"} - set(own)).pop()
            raise FormatError(f"point {text.quote(name)} has no {lacking} column; check the header")
    units = {headings[column][2].lower() for _, own in places for column in own} - {""}
    if len(units) > 1:
        raise FormatError(
            f"its points are in {' and '.join(sorted(units))}; convert them to one unit"
        )

    titles = [
        _with_unit(cell or (also[column] if column < len(also) else ""))
        for column, cell in enumerate(_cells(line))
    ]
    frame = next((n for n, (title, _) in enumerate(titles) if _FRAME.fullmatch(title)), None)
    time = next((n for n, (title, _) in enumerate(titles) if _TIME.fullmatch(title)), None)
    return Columns(
        tuple(name for name, _ in places),
        [own for _, own in places],
        units.pop() if units else None,
        frame,
        time,
        None if time is None else _SECONDS.get(titles[time][1].lower()),
        len(line.cells),
        line.delimiter,
        last.stop,
    )


def _is_position(name: str, unit: str) -> bool:
    if unit:
        return bool(_LENGTH.fullmatch(unit))
    words = _WORD.findall(name.rpartition(":")[2])
    if _SYMBOL.fullmatch(name) and name.upper() != "C7":
        return False
    return not any(_QUANTITY.fullmatch(word.lower()) for word in words)
