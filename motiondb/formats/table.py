"""Tables in text: plain tables of positions, and the exports of Vicon, Qualisys and Motive."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import markers, text, up_mark
from motiondb.formats.cells import to_cell
from motiondb.formats.columns import Columns, bare, inline, long, numbered, stacked, triples
from motiondb.formats.files import damaged
from motiondb.formats.npy import Points, name_points, point_counts
from motiondb.formats.recording import Recording, fewer_frames
from motiondb.formats.rows import Table, scan_rows
from motiondb.formats.text import Line
from motiondb.motion import Motion

_REMEDY = "give each frame a row of positions, under headings such as Hips_x"
_RATE = re.compile(r'(?i)\b(?:fps|frame[ _]?rate|frequency)\b[\s:=,;"]*+(\d+(?:\.\d+)?)(?!\d|,\d)')
_UNITS = re.compile(r'(?i)\bunits?\b[\s:=,;"]*+([a-z]+)')
_UP = re.compile(r'frame,time \(s\),"[^",]*+",[^",]*+,(.*)')  # see `write`
_TITLE = re.compile(rb'(?m)^ *+"?([A-Za-z]++(?: [A-Za-z]++)*+)[ \t,;"\r]*+$')
_SECTIONS = b"trajectories,model outputs,devices,events,joints,segments,analog".split(b",")


def parse(path: Path, points: Points) -> Recording:
    data = text.load(path)
    head = list(islice(text.lines(data), 40))
    if not head:
        raise NotMotionError("the file is empty but for blanks; copy or export it again")
    titles = (_TITLE.match(data, line.start) for line, below in pairwise(head) if below.numeric)
    if any(title and title[1].lower() in _SECTIONS for title in titles):
        recording = _nexus(data)
    elif any(line.content.lstrip('" ').upper().startswith("NO_OF_") for line in head):
        recording = _qualisys(data)
    else:
        recording = _plain(data, head, points)
    for name in (*recording.points, *recording.by_person):
        if text.UNDECODED.search(name):
            raise text.not_unicode(f"the name {text.quote(name)}")
    return recording


def _plain(data: bytes, lines: list[Line], points: Points) -> Recording:
    # The headings come before the first long row that opens with a number.
    first = next((n for n, line in enumerate(lines) if line.numeric and line.all_numbers()), 40)
    head, body = lines[: first + 1], lines[first:]
    headed = _headed(head, long, inline, stacked)
    columns = headed or _unnamed(head, body, point_counts(points))
    preamble = data[: columns.start].rpartition(b"\n")[0].decode()
    rates, unit = _RATE.findall(preamble), _UNITS.search(preamble)
    columns = replace(columns, units=columns.units or (unit[1] if unit else None))
    table = Table(scan_rows(data, columns.start, columns.delimiter), columns)
    counted = all(re.fullmatch(r"[A-Za-z]*[ _]?\d+", name) for name in table.names)
    if counted and (points is not None or not headed or columns.point is not None):
        table.names = name_points(points, len(table.names))
    ours = _UP.fullmatch(head[0].content)
    recording = replace(
        table.recording("table", float(rates[-1]) if rates else None, first_frame=0),
        up_hint="+y" if preamble.lower().startswith("format version") else None,  # from Motive
    )
    cells = ours[1].split(",")[: up_mark.DIGITS] if ours else []
    return up_mark.applied(recording, "".join("01"[cell.startswith('"')] for cell in cells))


def _headed(
    lines: Sequence[Line], *layouts: Callable[[Sequence[Line], int], Columns | None]
) -> Columns | None:
    """The columns by the first of these layouts of headings that any of the lines has."""
    found = (layout(lines, row) for layout in layouts for row in range(len(lines)))
    return next(filter(None, found), None)


def _unnamed(head: list[Line], body: list[Line], counts: list[int]) -> Columns:
    """The columns of a table whose headings are absent or only count."""
    columns = _headed(head, numbered)
    if columns and len(columns.names) in counts:
        return columns
    # A title may stand above the rows, but no headings of another kind.
    headless = body and all(2 * len(line.words) <= len(body[0].cells) for line in head[:-1])
    if not columns and not headless:
        raise NotMotionError(f"it has no x, y and z columns for each point; {_REMEDY}")
    if not columns and (found := bare(body, counts)):
        return found
    width = 3 * len(columns.names) if columns else len(body[0].cells)
    raise NotMotionError(f"its {width} unnamed columns fit no layout of points; {_REMEDY}")


def _nexus(data: bytes) -> Recording:
    """Vicon's export has sections such as Events and Trajectories, each with a title and a rate."""
    titles = [title for title in _TITLE.finditer(data) if _opens_section(data, title)]
    stops = [*(title.start() for title in titles[1:]), None]
    sections = {t[1].lower(): slice(t.end(), stop) for t, stop in zip(titles, stops, strict=True)}
    if not (section := sections.get(b"trajectories")):
        found = ", ".join(name.decode().title() for name in _SECTIONS if name in sections)
        raise NotMotionError(
            f"this Vicon export has {found} but no Trajectories; export the markers' trajectories"
        )
    head = list(islice(text.lines(data, section.start), 12))
    if not (columns := _headed(head[1:], stacked)):
        raise damaged("no marker names and X, Y, Z headings follow Trajectories")
    rate = re.search(r"\d+(?:[.,]\d+)?", head[0].content)
    fps = text.number(rate[0]) if rate else None
    cells = scan_rows(data[: section.stop], columns.start, columns.delimiter)
    table = Table(cells, replace(columns, frame=columns.frame or 0))
    recording = table.recording("Vicon Nexus table", fps)
    # The columns of the events are subject, context, name and time.
    rows = (line.cells for line in text.lines(data[sections.get(b"events", slice(0))]))
    timed = ((text.number(row[3]), row[2], row[1], row[0]) for row in rows if len(row) >= 4)
    events = markers.timed_events(timed, fps, recording.first_frame)
    return replace(recording, stated_events=events, up_hint="+z")


def _opens_section(data: bytes, title: re.Match[bytes]) -> bool:
    """A section that we do not know has its rate below its title; a stray word has not."""
    below = next(text.lines(data, title.end()), None)
    return title[1].lower() in _SECTIONS or bool(below and below.numeric and len(below.words) <= 2)


def _qualisys(data: bytes) -> Recording:
    """Qualisys Track Manager's export has lines of keys and values, then the numbers."""
    head: list[Line] = []
    named = False
    for first in text.lines(data):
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
    count, fps = (text.number(stated.get(key, [""])[0]) for key in ("NO_OF_FRAMES", "FREQUENCY"))
    cells = scan_rows(data, first.start, first.delimiter)
    if fewer := fewer_frames(count, len(cells.widths)):
        raise damaged(*fewer)
    if not (columns := inline(head[-1:], 0)):
        spare = int(np.median(cells.widths)) - 3 * len(names)  # a row may end in a tab
        if not 0 <= spare <= 3:
            raise FormatError(
                f"its rows have {spare + 3 * len(names)} cells for {len(names)} markers; the file "
                "is cut off, or needs exporting with its column header"
            )
        counted = spare >= 2  # the rows begin with a frame number and a time
        columns = Columns(names, triples(2 * counted, len(names)), frame=0 if counted else None)
    recording = Table(cells, replace(columns, width=None)).recording("Qualisys table", fps or None)
    events = [
        (markers.event(int(number) - recording.first_frame, words[1]), "")
        for words in (line.words for line in head if line.words[0].upper() == "EVENT")
        if len(words) >= 3 and (number := text.number(words[2])) is not None
    ]
    return replace(recording, stated_events=events, up_hint="+z")


def write(motion: Motion, file: BinaryIO) -> None:
    unit = f" ({motion.units})" if motion.units else ""
    names = (re.sub(r"\s", " ", name).strip() for name in motion.points)
    headings = (to_cell(f"{name}_{axis}{unit}") for name in names for axis in "xyz")
    cells = [
        '"' + cell.replace('"', '""') + '"' if re.search('[,"]', cell) else cell
        for cell in headings
    ]
    # Quotes change no cell, so they can spell 1, 0 and the `up_mark`, unless a name needs them.
    mark = f"10{up_mark.of(motion)}"
    if (
        up_mark.is_due(motion)
        and len(cells) >= len(mark)
        and '"' not in "".join(cells[: len(mark)])
    ):
        for n, digit in enumerate(mark):
            cells[n] = f'"{cells[n]}"' if digit == "1" else cells[n]
    text.save(file, [",".join(["frame", "time (s)", *cells])], markers.timed_rows(motion, ","))
