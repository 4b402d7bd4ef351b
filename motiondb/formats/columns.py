"""Which columns of a table are which point's x, y and z, from its headings."""

import re
from collections.abc import Sequence
from itertools import chain, product, zip_longest

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import text
from motiondb.formats.cells import from_cell
from motiondb.formats.grid import Columns, Line, triples
from motiondb.formats.markers import CONFIDENT, VISIBLE
from motiondb.limits import MAX_NAME_BYTES, MAX_POINTS, check_size

_UNIT = re.compile(
    r"(.*?)[ _]?(?:[(\[]([^()\[\]]{1,12})[)\]]|(?<=[ _])"
    r"([mc]?m|[muµμn]?s(?:ec)?|(?:milli|micro|nano)?seconds))",
    re.I | re.S,
)
_LENGTH = re.compile(r"[mcd]?m|in(ch(es)?)?|ft|(milli|centi|deci)?met(er|re)s?", re.I)
_CONFIDENCE = r"visibility|visible|presence|conf(?:idence)?|score|likelihood|prob(?:ability)?"
_CONFIDENCE += r"|tracked|tracking_?state"
_AXIS_LAST = re.compile(
    rf"""(?P<name>.+?) (?:[ _.:/-]pos(?:ition)?|(?-i:Pos(?:ition)?))?
    [ _.:/(\[-]? (?P<axis>[wxyz]|{_CONFIDENCE}) (?:[)\]]|pos(?:ition)?|[ _]?level)?""",
    re.I | re.S | re.VERBOSE,
)
_AXIS_FIRST = re.compile(
    rf"(?P<axis>[xyz]|{_CONFIDENCE}|[cv](?=_?\d+$))[ _.:/-]?(?P<name>.+)", re.I | re.S
)
_AXIS = re.compile(rf"[xyz]|{_CONFIDENCE}", re.I)
_NUMBERED = re.compile(r"(?:[vx]|col(?:umn)?[ _]?)?(\d{1,5})", re.I)
_WHO = "body|person|subject|skeleton|track(ing)?|player|user|actor"
_PERSON = re.compile(rf"({_WHO})[ _.]?(id|idx|index|#|no|name)?|id", re.I)
_FRAME = re.compile(r"(frames?|field)[ _.]?(#|no\.?|nr|num(ber)?|id|idx|index)?", re.I)
_TIME = re.compile(r"t|time[ _]?(stamp)?|sec(ond)?s", re.I)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Other things that come in threes, and the symbols of force plates and inertial sensors.
_QUANTITY = re.compile(
    r"force|moment|torque|power|grf|cop|angles|rot|rotation|ori|orientation|quat|quaternion|euler"
    r"|vel|velocity|acc|accel|acceleration|accelerometer|gyr|gyro|gyroscope|mag|scale"
)
_SYMBOL = re.compile(r"[fmcagq]|f\d", re.I)
_PREFIXES = {1.0: ("",), 1e-3: ("m", "milli"), 1e-6: ("u", "µ", "μ", "micro"), 1e-9: ("n", "nano")}
_SECONDS = {
    prefix + word: seconds
    for seconds, prefixes in _PREFIXES.items()
    for prefix in prefixes
    for word in ("s", "sec", "seconds")
}
_POINT = re.compile(
    r"(joint|marker|landmark|key[ _]?point|point|bone|node|(body[ _]?)?part)"
    r"[ _.]?(name|type|label|id|idx|index|#|no)?|name",
    re.I,
)
_COORDINATE = re.compile(
    rf"(?:(?:pos(?:ition)?|world|p)[ _.]?)?([xyz]|{_CONFIDENCE})(?:[ _.]?(?:pos(?:ition)?|level))?",
    re.I,
)
# OptiTrack's Motive exports a person as measured markers, model markers and bones; best first.
_MOTIVE_KINDS = ("marker", "bone marker", "bone")

Heading = tuple[str, str]
"""A column's point, and its axis or word for confidence in lower case. Else both are empty."""
_OTHER: Heading = ("", "")
Found = tuple[Columns, Line]
"""A table's columns, and the last line of its header."""


def inline(lines: Sequence[Line]) -> Found | None:
    """From a row of headings such as `Hips_x`, `Hips.X (mm)` or `x_Hips`, with any units below."""
    for row, line in enumerate(lines):
        titles = [_with_unit(from_cell(cell))[0] for cell in _cells(line)]
        units, last = _units(lines, row)
        for pattern in (_AXIS_LAST, _AXIS_FIRST):
            headings = [
                (found["name"], found["axis"].lower()) if found else _OTHER
                for found in map(pattern.fullmatch, titles)
            ]
            if columns := _columns(headings, line, units):
                return columns, last
    return None


def long(lines: Sequence[Line]) -> tuple[Columns, Line, int] | None:
    """From headings such as `frame,joint,x,y,z`: one point's columns, and that of its name."""
    for row, line in enumerate(lines):
        titles = [_with_unit(cell)[0] for cell in _cells(line)]
        axes = [found[1].lower() if found else "" for found in map(_COORDINATE.fullmatch, titles)]
        naming = [n for n, title in enumerate(titles) if _POINT.fullmatch(title)]
        if naming and all(axes.count(axis) == 1 for axis in "xyz"):
            units, last = _units(lines, row)
            columns = _columns([("point", axis) if axis else _OTHER for axis in axes], line, units)
            # A name is better than a number, but a bare `name` may be the person's.
            ranks = [
                (title == "name") + 2 * title.endswith(("id", "idx", "index", "#", "no"))
                for title in (titles[n].lower() for n in naming)
            ]
            return (columns, last, naming[ranks.index(min(ranks))]) if columns else None
    return None


def bare(lines: Sequence[Line], counts: Sequence[int]) -> Columns | None:
    """From rows with no headings. `counts` are the likely numbers of points, the likeliest first.

    A row has up to two clocks, and then for each point x, y and z, perhaps with its index before
    them or its confidence after.
    """
    words = [_cells(line)[: len(_cells(line)) - (not line.cells[-1])] for line in lines]
    width = len(words[0])
    rows = np.array([list(map(text.number, row)) for row in words if len(row) == width], np.float64)
    steps = np.diff(rows[:, :2], axis=0)
    rising = [(step >= 0).all() and step.any() for step in steps.T]
    readings = []
    for stride, clocks in product((3, 4), (0, 1, 2)):
        count, spare = divmod(width - clocks, stride)
        if spare or count < 2 or not all(rising[:clocks]):
            continue
        first, last = rows[:, clocks::stride], rows[:, clocks + stride - 1 :: stride]
        indexed = stride == 4 and (np.diff(first) == 1).all()
        if indexed or (count in counts and (stride == 3 or ((last >= 0) & (last <= 2)).all())):
            readings.append((not indexed, count != counts[0], stride, clocks, count))
    if not readings:
        return None
    plain, _, stride, clocks, count = min(readings)
    # Whole numbers that rise by less than 4 count frames.
    counting = [bool(np.median(steps[:, n]) < 4 and not any(rows[:, n] % 1)) for n in range(clocks)]
    scores = range(clocks + 3, width, 4) if plain and stride == 4 else ()
    return Columns(
        tuple(map(str, range(count))),
        triples(clocks + (not plain), count, stride),
        frame=counting.index(True) if True in counting else None,
        time=counting.index(False) if False in counting else None,
        confidences=[(point, column, CONFIDENT) for point, column in enumerate(scores)],
        width=width,
        delimiter=lines[0].delimiter,
    )


def numbered(line: Line) -> Found | None:
    """From headings that count the columns, as pandas (0, 1, 2) and R (V1, V2, V3) write them."""
    found = [_NUMBERED.fullmatch(cell) for cell in _cells(line)]
    numbers = [int(match[1]) for match in found if match]
    if len(numbers) % 3 or numbers not in (list(range(n, n + len(numbers))) for n in (0, 1)):
        return None
    points = ((str(n // 3), "xyz"[n % 3]) for n in range(len(numbers)))
    headings = [next(points) if match else _OTHER for match in found]
    columns = _columns(headings, line, [_with_unit(cell)[1] for cell in _cells(line)])
    return (columns, line) if columns else None


def stacked(lines: Sequence[Line]) -> Found | None:
    """From a row of X, Y and Z with the points' names above it, and perhaps their units below.

    OptiTrack's Motive puts more rows between: the names' row opens with `Name`, and the last says
    `Position` or `Rotation`.
    """
    for row, line in enumerate(lines[1:], 1):
        titles = (_with_unit(cell)[0].lower() for cell in _cells(line))
        axes = [title if _AXIS.fullmatch(title) else "" for title in titles]
        if not {"x", "y", "z"} <= set(axes):
            continue
        above = [_over(axes, other) for other in reversed(lines[:row])]
        full = [n for n in range(row) if 2 * sum(map(bool, above[n][1:])) >= axes.count("x")]
        titled = (n for n in full if lines[row - 1 - n].words[0].lower() == "name")
        names = above[next(chain(titled, full), 0)]
        units, last = _units(lines, row)
        repeats = _redundant(lines[:row], names)
        headings, name, opening = [], "", next(filter(None, axes))
        for column, (axis, given, kind) in enumerate(zip(axes, names, above[0], strict=True)):
            name = given or (name if axis != opening else "")
            wanted = axis and name and kind.lower() != "rotation" and column not in repeats
            headings.append((name, axis) if wanted else _OTHER)
        columns = _columns(headings, line, units, above=names)
        return (columns, last) if columns else None
    return None


def _redundant(header: Sequence[Line], names: Sequence[str]) -> set[int]:
    """In a Motive export, the columns of a person who is also there in a better kind.

    Bones share names with markers that are elsewhere, such as LThigh, so the two must not mix.
    """
    types = next((line.cells for line in header if line.words[0].lower() == "type"), [])
    columns = [
        (column, name.rpartition(":")[0], _MOTIVE_KINDS.index(kind.lower()))
        for column, (name, kind) in enumerate(zip(names, types, strict=False))
        if kind.lower() in _MOTIVE_KINDS and not name.lower().startswith("unlabeled")
    ]
    best: dict[str, int] = {}
    for _, person, rank in columns:
        best[person] = min(rank, best.get(person, rank))
    local = any(re.search(r"(?i)coordinate space\W+local", line.content) for line in header)
    if local and _MOTIVE_KINDS.index("bone") in best.values():
        raise FormatError(
            "its bones are placed relative to their parents; export it with global coordinates"
        )
    return {column for column, person, rank in columns if rank > best[person]}


def _over(axes: list[str], line: Line) -> list[str]:
    """The cell of `line` above each column. Where blanks separate cells, each name is over an X."""
    cells = _cells(line)
    if not line.delimiter and 0 <= (spare := len(cells) - axes.count("x")) <= 2:
        names = iter(cells[spare:])
        return [next(names) if axis == "x" else "" for axis in axes]
    return (cells + [""] * len(axes))[: len(axes)]


def _units(lines: Sequence[Line], row: int) -> tuple[list[str], Line]:
    """Each column's unit, from its heading or from a row below, and the header's last line."""
    units = [_with_unit(cell)[1] for cell in _cells(lines[row])]
    for below in lines[row + 1 : row + 2]:
        cells = [cell.strip("()[]") for cell in _cells(below)]
        if not below.numeric and sum(bool(_LENGTH.fullmatch(cell)) for cell in cells) >= 3:
            return [a or b for a, b in zip_longest(cells[: len(units)], units, fillvalue="")], below
    return units, lines[row]


def _cells(line: Line) -> list[str]:
    """The cells, without those past the limits of count and length, so that matching stays fast."""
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
    headings: list[Heading], line: Line, units: list[str], *, above: Sequence[str] = ()
) -> Columns | None:
    unfinished: dict[str, dict[str, int]] = {}
    points: list[tuple[str, list[int]]] = []
    for column, (name, axis) in enumerate(headings):
        if axis in ("x", "y", "z"):
            begun = unfinished.setdefault(name, {})
            begun[axis] = column
            if len(begun) == 3:
                points.append((name, [begun[axis] for axis in "xyz"]))
                del unfinished[name]
    if not points:
        return None
    for name, own in points:
        odd = [units[column] for column in own if not _LENGTH.fullmatch(units[column])]
        if any(odd) and len(odd) < 3:
            raise FormatError(
                f"a unit of point {text.quote(name)} is {text.quote(max(odd))}, which is no "
                "length; correct the header"
            )
    places = [(name, own) for name, own in points if _is_position(name, units[own[0]])]
    if len(places) < min(len(points), 5):
        other = next(name for name, own in points if not _is_position(name, units[own[0]]))
        raise NotMotionError(
            f"its columns, such as {text.quote(other)}, are forces, angles or the like, not the "
            "positions of a body's points; export the trajectories"
        )
    quaternions = {name for name, axis in headings if axis == "w"}
    places = [place for place in places if place[0] not in quaternions] or places
    check_size(1, len(places))
    for name, begun in unfinished.items():
        if len(begun) == 2 and _is_position(name, ""):
            lacking = ({"x", "y", "z"} - set(begun)).pop()
            raise FormatError(f"point {text.quote(name)} has no {lacking} column; check the header")
    lengths = {units[column].lower() for _, own in places for column in own}
    lengths = set(filter(_LENGTH.fullmatch, lengths))
    if len(lengths) > 1:
        raise FormatError(f"its points are in {' and '.join(sorted(lengths)[:2])}; use one unit")

    titles = [
        _with_unit(cell or over)[0] for cell, over in zip_longest(_cells(line), above, fillvalue="")
    ]
    frame, time, person = (
        next((n for n, title in enumerate(titles) if pattern.fullmatch(title)), None)
        for pattern in (_FRAME, _TIME, _PERSON)
    )
    index = {name: point for point, (name, _) in enumerate(places)}
    confidences = [
        (index[name], column, VISIBLE if axis.startswith(("v", "pres")) else CONFIDENT)
        for column, (name, axis) in enumerate(headings)
        if name in index and axis not in ("w", "x", "y", "z")
    ]
    return Columns(
        tuple(name for name, _ in places),
        [own for _, own in places],
        lengths.pop() if lengths else None,
        frame,
        time,
        None if time is None else _SECONDS.get(units[time].lower()),
        person,
        confidences,
        len(line.cells),
        line.delimiter,
    )


def _is_position(name: str, unit: str) -> bool:
    if unit and not _LENGTH.fullmatch(unit):
        return False
    words = _WORD.findall(name.rpartition(":")[2])
    return not (_SYMBOL.fullmatch(name) and not unit) and not any(
        _QUANTITY.fullmatch(word.lower()) for word in words
    )
