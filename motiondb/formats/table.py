"""Tables in text: plain tables of positions, and the exports of Vicon, Qualisys and Motive."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from motiondb.body.coordinates import AXES
from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import grid, markers, text
from motiondb.formats.cells import to_cell
from motiondb.formats.columns import bare, inline, long, numbered, stacked
from motiondb.formats.files import damaged
from motiondb.formats.npy import name_points, point_counts
from motiondb.formats.recording import Recording, fewer_frames
from motiondb.limits import check_size
from motiondb.motion import Event, Motion

_REMEDY = "give each frame a row of positions, under headings such as Hips_x"
_RATE = re.compile(r'(?i)\b(?:fps|frame[ _]?rate|frequency)\b[\s:=,;"]*+(\d+(?:\.\d+)?)(?!\d|,\d)')
_UNITS = re.compile(r'(?i)\bunits?\b[\s:=,;"]*+([a-z]+)')
_UP = re.compile(r'frame,time \(s\),((?:[^",]*+,){0,5})"[^",]*+",[^"].*')  # see `write`
_NO_LAYOUT = "unnamed columns fit no layout of points"
_TITLE = re.compile(rb'(?m)^ *+"?([A-Za-z]++(?: [A-Za-z]++)*+)[ \t,;"\r]*+$')
_SECTIONS = b"trajectories,model outputs,devices,events,joints,segments,analog".split(b",")


def parse(path: Path, points: str | Iterable[str] | None) -> Recording:
    recording = _parse(text.load(path), points if isinstance(points, str | None) else tuple(points))
    for name in (*recording.points, *recording.by_person):
        if text.UNDECODED in name:
            raise text.not_unicode(f"the name {text.quote(name)}")
    return recording


def _parse(data: bytes, points: str | tuple[str, ...] | None) -> Recording:
    head = list(grid.lines(data, most=40))
    if not head:
        raise NotMotionError("the file is empty but for blanks; copy or export it again")
    for line, below in pairwise(head):
        title = _TITLE.match(data, line.start)
        if title and title[1].lower() in _SECTIONS and below.numeric:
            return _nexus(data)
    if any(line.content.lstrip('" ').upper().startswith("NO_OF_") for line in head):
        return _qualisys(data)
    # The headings come before the first long row that opens with a number.
    rows = (n for n, line in enumerate(head) if line.numeric and line.all_numbers())
    first = next(rows, len(head))
    head, body = head[: first + 1], head[first:]
    table = None
    if tall := long(head):
        start = tall[1].stop
        table = grid.Grid(data, start, None, tall[0].delimiter)
        columns = table.pivot(tall[0], tall[2])
    elif found := inline(head) or stacked(head):
        columns, start = found[0], found[1].stop
    elif points is not None and (narrow := _point_a_row(head, body, point_counts(points)[0])):
        start = body[0].start
        table = grid.Grid(data, start, None, narrow.delimiter)
        columns = table.pivot(narrow, None)
    else:
        columns, start = _unnamed(head, body, points)
        columns = replace(columns, names=name_points(points, len(columns.names)))
    counted = all(re.fullmatch(r"[A-Za-z]*[ _]?\d+", name) for name in columns.names)
    if counted and (points is not None or tall):
        columns = replace(columns, names=name_points(points, len(columns.names)))
    preamble = data[:start].rpartition(b"\n")[0].decode()
    rates, unit = _RATE.findall(preamble), _UNITS.search(preamble)
    columns = replace(columns, units=columns.units or (unit[1] if unit else None))
    table = table or grid.Grid(data, start, None, columns.delimiter)
    recording = table.recording("table", columns, float(rates[-1]) if rates else None, 0)
    motive = preamble.lower().startswith("format version")
    return replace(recording, up=_up(head[0]), up_hint="+y" if motive else None)


def _point_a_row(head: list[grid.Line], body: list[grid.Line], count: int) -> grid.Columns | None:
    """Rows of x, y and z with no headings, perhaps with an index before or a confidence after."""
    if count < 2 or len(head) > 1 or not body or (width := len(body[0].words)) not in (3, 4):
        return None
    rows = [[*map(text.number, line.words)] for line in body if len(line.words) == width]
    cells = np.array(rows, np.float64)
    indexed = width == 4 and (np.diff(cells[:count, 0]) == 1).all()
    scored = width == 4 and not indexed
    if scored and (np.abs(cells[:, 3] - 1) > 1).any():
        return None
    return grid.Columns(
        tuple(map(str, range(count))),
        grid.triples(int(indexed), 1),
        confidences=[(0, 3, markers.CONFIDENT)] if scored else (),
        width=width,
        delimiter=body[0].delimiter,
    )


def _unnamed(
    head: list[grid.Line], body: list[grid.Line], points: str | tuple[str, ...] | None
) -> tuple[grid.Columns, int]:
    """The columns of a table whose headings are absent or only count, and where its rows start."""
    counts = point_counts(points)
    if found := next(filter(None, map(numbered, head)), None):
        if len(found[0].triples) in counts:
            return found[0], found[1].stop
        raise NotMotionError(f"its {3 * len(found[0].triples)} {_NO_LAYOUT}; {_REMEDY}")
    # A title may stand above the rows, but no headings of another kind.
    if not body or any(2 * len(line.words) > len(body[0].cells) for line in head[:-1]):
        raise NotMotionError(f"it has no x, y and z columns for each point; {_REMEDY}")
    if columns := bare(body, counts):
        return columns, body[0].start
    raise NotMotionError(f"its {len(body[0].cells)} {_NO_LAYOUT}; {_REMEDY}")


def _up(header: grid.Line) -> str | None:
    """The up axis, if `write` stated it."""
    found = _UP.fullmatch(header.content)
    return AXES[found[1].count(",")] if found else None


def _nexus(data: bytes) -> Recording:
    """Vicon's export has sections such as Events and Trajectories, each with a title and a rate."""
    titles = [title for title in _TITLE.finditer(data) if _opens_section(data, title)]
    stops = [*(title.start() for title in titles[1:]), None]
    sections = {t[1].lower(): (t.end(), stop) for t, stop in zip(titles, stops, strict=True)}
    if b"trajectories" not in sections:
        found = ", ".join(name.decode().title() for name in _SECTIONS if name in sections)
        raise NotMotionError(
            f"this Vicon export has {found} but no Trajectories; export the markers' trajectories"
        )
    start, stop = sections[b"trajectories"]
    head = list(grid.lines(data, start, most=12))
    if not (headed := stacked(head[1:])):
        raise damaged("no marker names and X, Y, Z headings follow Trajectories")
    columns, last = headed
    rate = re.search(r"\d+(?:[.,]\d+)?", head[0].content)
    fps = text.number(rate[0]) if rate else None
    table = grid.Grid(data, last.stop, stop, columns.delimiter)
    recording = table.recording(
        "Vicon Nexus table", replace(columns, frame=columns.frame or 0), fps
    )
    if fps and b"events" in sections:
        events = data[slice(*sections[b"events"])]
        recording = recording.with_events(_nexus_events(events, fps, recording.first_frame))
    return replace(recording, up_hint="+z")


def _opens_section(data: bytes, title: re.Match[bytes]) -> bool:
    """A section that we do not know has its rate below its title; a stray word has not."""
    below = next(grid.lines(data, title.end()), None)
    return title[1].lower() in _SECTIONS or bool(below and below.numeric and len(below.words) <= 2)


def _nexus_events(section: bytes, fps: float, first_frame: int) -> Iterator[tuple[Event, str]]:
    """Each event and its person's name, from rows of subject, context, name and time."""
    for line in grid.lines(section):
        if len(line.cells) >= 4 and (seconds := text.number(line.cells[3])) is not None:
            whose, context, label = line.cells[:3]
            yield markers.event(markers.frame_at(seconds, fps, first_frame), label, context), whose


def _qualisys(data: bytes) -> Recording:
    """Qualisys Track Manager's export has lines of keys and values, then the numbers."""
    head: list[grid.Line] = []
    named = False
    for first in grid.lines(data):
        if first.all_numbers(0 if first.numeric else 1) or (named and first.numeric):
            break
        head.append(first)
        named |= first.words[0].upper() == "MARKER_NAMES"
    else:
        raise damaged("no rows of numbers follow the header")
    stated = {line.words[0].upper(): line.words[1:] or [""] for line in head}
    if not named or "3D" not in stated.get("DATA_INCLUDED", ["3D"])[0].upper():
        raise NotMotionError("this Qualisys export holds no 3-D markers; export its 3D data")
    names = tuple(stated["MARKER_NAMES"])
    count = text.number(stated.get("NO_OF_FRAMES", [""])[0])
    check_size(int(count or 0), len(names))
    table = grid.Grid(data, first.start, None, first.delimiter)
    if fewer := fewer_frames(count, table.rows):
        raise damaged(*fewer)
    if found := inline(head[-1:]):
        columns = replace(found[0], width=None)
    else:
        spare = int(np.median(table.cells.widths)) - 3 * len(names)  # a row may end in a tab
        if not 0 <= spare <= 3:
            raise FormatError(
                f"its rows have {spare + 3 * len(names)} cells for {len(names)} markers; the file "
                "is cut off, or needs exporting with its column header"
            )
        counted = spare >= 2  # the rows begin with a frame number and a time
        triples = grid.triples(2 * counted, len(names))
        columns = grid.Columns(names, triples, frame=0 if counted else None)
    fps = text.number(stated.get("FREQUENCY", [""])[0]) or None
    recording = table.recording("Qualisys table", columns, fps)
    events = (
        (markers.event(int(number) - recording.first_frame, words[1]), "")
        for words in (line.words for line in head if line.words[0].upper() == "EVENT")
        if len(words) >= 3 and (number := text.number(words[2])) is not None
    )
    return replace(recording.with_events(events), up_hint="+z")


def write(motion: Motion, file: BinaryIO) -> None:
    unit = f" ({motion.units})" if motion.units else ""
    names = (re.sub(r"\s", " ", name).strip() for name in motion.points)
    headings = (to_cell(f"{name}_{axis}{unit}") for name in names for axis in "xyz")
    cells = [
        '"' + cell.replace('"', '""') + '"' if re.search('[,"]', cell) else cell
        for cell in headings
    ]
    # Quotes change no cell, so they can state the up axis: they enclose the heading at its place in
    # AXES. A name that needs quotes has them on three headings in a row, and states nothing.
    if motion.up and len(cells) > 6 and not any(cell.startswith('"') for cell in cells[:7]):
        cells[AXES.index(motion.up)] = f'"{cells[AXES.index(motion.up)]}"'
    text.save(file, [",".join(["frame", "time (s)", *cells])], markers.timed_rows(motion, ","))
