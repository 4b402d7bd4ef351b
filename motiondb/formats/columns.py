"""Which columns of a table are which point's x, y and z, from its headings or its first rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, product, zip_longest

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import text
from motiondb.formats.cells import from_cell
from motiondb.formats.markers import CONFIDENT, VISIBLE
from motiondb.formats.text import Line
from motiondb.limits import check_size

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
    r"|vel|velocity|acc|accel|acceleration|accelerometer|gyr|gyro|gyroscope|mag|scale",
    re.I,
)
_SYMBOL = re.compile(r"[fmcagq]|f\d", re.I)
_SECONDS = {1: "", 1e-3: "m|milli", 1e-6: "[uµμ]|micro", 1e-9: "n|nano"}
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


@dataclass(frozen=True)
class Columns:
    """What the columns of a table hold. A long table has a row for each point, and one triple."""

    names: tuple[str, ...]
    triples: Sequence[Sequence[int]]
    """Each point's x, y and z columns."""
    units: str | None = None
    frame: int | None = None
    time: int | None = None
    seconds: float | None = None
    """In one unit of the time column, where its heading says."""
    person: int | None = None
    point: int | None = None
    """The column that names a row's point in a long table. Without it, `names` take turns."""
    confidences: Sequence[tuple[int, int, float]] = ()
    """A point, the column of its confidence, and the value below which the point is a gap."""
    width: int | None = None
    """How many columns have a heading."""
    start: int = 0
    """Where in the file the rows start."""
    delimiter: str = text.BLANKS


def triples(start: int, count: int, stride: int = 3) -> list[range]:
    """The columns of `count` points, which start every `stride` columns from column `start`."""
    return [range(column, column + 3) for column in range(start, start + stride * count, stride)]


def long(lines: Sequence[Line], row: int) -> Columns | None:
    """From headings such as `frame,joint,x,y,z`."""
    titles = [] if lines[row].numeric else [title.lower() for title in _titles(lines[row])]
    axes = [found[1] if found else "" for found in map(_COORDINATE.fullmatch, titles)]
    # A name is better than a number, but a bare `name` may be the person's.
    naming = [
        (title.endswith(("id", "idx", "index", "#", "no")), title == "name", column)
        for column, title in enumerate(titles)
        if _POINT.fullmatch(title)
    ]
    if not naming or any(axes.count(axis) != 1 for axis in "xyz"):
        return None
    columns = _columns(lines, row, [("point", axis) if axis else _OTHER for axis in axes])
    return columns and replace(columns, names=(), point=min(naming)[2])


def inline(lines: Sequence[Line], row: int) -> Columns | None:
    """From headings such as `Hips_x`, `Hips.X (mm)` or `x_Hips`."""
    titles = _titles(lines[row])
    for pattern in (_AXIS_LAST, _AXIS_FIRST):
        found = map(pattern.fullmatch, titles)
        headings = [(each["name"], each["axis"].lower()) if each else _OTHER for each in found]
        if columns := _columns(lines, row, headings):
            return columns
    return None


def stacked(lines: Sequence[Line], row: int) -> Columns | None:
    """From a row of X, Y and Z with the points' names above it.

    OptiTrack's Motive puts more rows between: the names' row opens with `Name`, and the last says
    `Position` or `Rotation`.
    """
    axes = [title.lower() if _AXIS.fullmatch(title) else "" for title in _titles(lines[row])]
    if not row or not {"x", "y", "z"} <= set(axes):
        return None
    above = [_over(axes, other) for other in reversed(lines[:row])]
    full = [n for n in range(row) if 2 * sum(map(bool, above[n][1:])) >= axes.count("x")]
    titled = (n for n in full if lines[row - 1 - n].words[0].lower() == "name")
    names = above[next(chain(titled, full), 0)]
    repeats = _redundant(lines[:row], names)
    headings, name, opening = [], "", next(filter(None, axes))
    for column, (axis, given, kind) in enumerate(zip(axes, names, above[0], strict=True)):
        name = given or (name if axis != opening else "")
        wanted = axis and name and kind.lower() != "rotation" and column not in repeats
        headings.append((name, axis) if wanted else _OTHER)
    return _columns(lines, row, headings, above=names)


def numbered(lines: Sequence[Line], row: int) -> Columns | None:
    """From headings that count the columns, as pandas (0, 1, 2) and R (V1, V2, V3) write them."""
    found = [_NUMBERED.fullmatch(cell) for cell in lines[row].cells]
    numbers = [int(match[1]) for match in found if match]
    if len(numbers) % 3 or numbers not in (list(range(n, n + len(numbers))) for n in (0, 1)):
        return None
    points = ((str(n // 3), "xyz"[n % 3]) for n in range(len(numbers)))
    return _columns(lines, row, [next(points) if match else _OTHER for match in found])


def bare(lines: Sequence[Line], counts: Sequence[int]) -> Columns | None:
    """From rows with no headings. `counts` are the likely numbers of points, the user's first.

    A point is x, y and z, perhaps with its index before or its confidence after. A row holds one
    point, or else up to two clocks and all the points.
    """
    cells = [line.cells[: len(line.cells) - (not line.cells[-1])] for line in lines]
    width = len(cells[0])
    rows = np.array([list(map(text.number, row)) for row in cells if len(row) == width], np.float64)
    steps = np.diff(rows[:, :2], axis=0)
    rising = [(step >= 0).all() and step.any() for step in steps.T]
    readings = []
    for stride, clocks in product((3, 4), (0, 1, 2)):
        across, spare = divmod(width - clocks, stride)
        count = counts[0] if width == stride else across
        if spare or count < 2 or not all(rising[:clocks]):
            continue
        first, last = rows[:, clocks::stride], rows[:, clocks + stride - 1 :: stride]
        indexed = stride == 4 and (np.diff(first if across > 1 else first[:count, 0]) == 1).all()
        if indexed or (count in counts and (stride == 3 or ((last >= 0) & (last <= 2)).all())):
            readings.append((not indexed, count != counts[0], stride, clocks, across, count))
    if not readings:
        return None
    plain, _, stride, clocks, across, count = min(readings)
    # Whole numbers that rise by less than 4 count frames.
    counting = [bool(np.median(steps[:, n]) < 4 and not any(rows[:, n] % 1)) for n in range(clocks)]
    scores = range(clocks + 3, width, 4) if plain and stride == 4 else ()
    return Columns(
        tuple(map(str, range(count))),
        triples(clocks + (not plain), across, stride),
        frame=counting.index(True) if True in counting else None,
        time=counting.index(False) if False in counting else None,
        confidences=[(point, column, CONFIDENT) for point, column in enumerate(scores)],
        width=width,
        start=lines[0].start,
        delimiter=lines[0].delimiter,
    )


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
    cells = line.cells
    if not line.delimiter and 0 <= (spare := len(cells) - axes.count("x")) <= 2:
        names = iter(cells[spare:])
        return [next(names) if axis == "x" else "" for axis in axes]
    return (cells + [""] * len(axes))[: len(axes)]


def _titles(line: Line) -> list[str]:
    return [_with_unit(from_cell(cell))[0] for cell in line.cells]


def _with_unit(cell: str) -> tuple[str, str]:
    found = _UNIT.fullmatch(cell)
    if not found or (unit := found[2] or found[3]).lower() in ("x", "y", "z"):
        return cell, ""
    return found[1], unit


def _columns(
    lines: Sequence[Line], row: int, headings: list[Heading], above: Sequence[str] = ()
) -> Columns | None:
    """Given the headings in `lines[row]`. Their units may be in the row below."""
    line, below = lines[row], lines[min(row + 1, len(lines) - 1)]
    if not {"x", "y", "z"} <= {axis for _, axis in headings}:
        return None
    units, start = [_with_unit(cell)[1] for cell in line.cells], line.stop
    stated = [] if below.numeric else [cell.strip("()[]") for cell in below.cells]
    if sum(bool(_LENGTH.fullmatch(cell)) for cell in stated) >= 3:
        units, start = [a or b for a, b in zip_longest(stated, units, fillvalue="")], below.stop
    if not (points := _points(headings, units)):
        return None
    lengths = sorted({units[column].lower() for _, own in points for column in own} - {""})
    if len(lengths) > 1:
        raise FormatError(f"its points are in {lengths[0]} and {lengths[1]}; use one unit")
    titles = [_with_unit(a or b)[0] for a, b in zip_longest(line.cells, above, fillvalue="")]
    frame, time, person = (
        next((n for n, title in enumerate(titles) if pattern.fullmatch(title)), None)
        for pattern in (_FRAME, _TIME, _PERSON)
    )
    clock = "" if time is None else units[time].lower()
    seconds = (s for s, word in _SECONDS.items() if re.fullmatch(f"({word})s(ec(onds)?)?", clock))
    index = {name: point for point, (name, _) in enumerate(points)}
    return Columns(
        tuple(name for name, _ in points),
        [own for _, own in points],
        units=lengths[0] if lengths else None,
        frame=frame,
        time=time,
        seconds=next(seconds, None),
        person=person,
        confidences=[
            (index[name], column, VISIBLE if axis.startswith(("v", "pres")) else CONFIDENT)
            for column, (name, axis) in enumerate(headings)
            if name in index and axis not in ("w", "x", "y", "z")
        ],
        width=len(line.cells),
        start=start,
        delimiter=line.delimiter,
    )


def _points(headings: list[Heading], units: list[str]) -> list[tuple[str, list[int]]]:
    """Each point's name and columns, without the forces, angles and quaternions among them."""
    unfinished: dict[str, dict[str, int]] = {}
    points, others = [], []
    for column, (name, axis) in enumerate(headings):
        if axis in ("x", "y", "z"):
            unfinished.setdefault(name, {})[axis] = column
        if len(unfinished.get(name, ())) == 3:
            own = [column for _, column in sorted(unfinished.pop(name).items())]
            odd = [units[column] for column in own if not _LENGTH.fullmatch(units[column])]
            if any(odd) and len(odd) < 3:
                raise FormatError(
                    f"a unit of point {text.quote(name)} is {text.quote(max(odd))}, which is no "
                    "length; correct the header"
                )
            if any(odd) or _is_other_quantity(name, units[own[0]]):
                others.append(name)
            else:
                points.append((name, own))
    if others and len(points) < 5:
        raise NotMotionError(
            f"its columns, such as {text.quote(others[0])}, are forces, angles or the like, not "
            "the positions of a body's points; export the trajectories"
        )
    for name, begun in unfinished.items():
        if points and len(begun) == 2 and not _is_other_quantity(name, ""):
            (lacking,) = {"x", "y", "z"} - set(begun)
            raise FormatError(f"point {text.quote(name)} has no {lacking} column; check the header")
    quaternions = {name for name, axis in headings if axis == "w"}
    check_size(1, len(points := [p for p in points if p[0] not in quaternions] or points))
    return points


def _is_other_quantity(name: str, unit: str) -> bool:
    words = _WORD.findall(name.rpartition(":")[2])
    return bool(_SYMBOL.fullmatch(name) and not unit) or any(map(_QUANTITY.fullmatch, words))
