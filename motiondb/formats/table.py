"""CSV and TSV files: plain tables of positions, and the exports of Vicon, Qualisys and Motive."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import grid, markers, text
from motiondb.formats.cells import to_cell
from motiondb.formats.columns import inline, numbered, stacked
from motiondb.formats.files import damaged
from motiondb.formats.npy import layout_sizes, name_points
from motiondb.formats.recording import Recording, fewer_frames
from motiondb.limits import check_size
from motiondb.motion import Event, Motion

_REMEDY = "give each frame a row of positions, under headings such as Hips_x"
_RATE = re.compile(r'(?i)\b(?:fps|frame[ _]?rate|frequency)\b[\s:=,;"]*+(\d+(?:\.\d+)?)(?!\d|,\d)')
_UNITS = re.compile(r'(?i)\bunits?\b[\s:=,;"]*+([a-z]+)')
_UP = re.compile(rb"frame \(up ([+-][xyz])\)")  # as `write` states it
_TITLE = re.compile(rb'(?m)^ *+"?([A-Za-z]++(?: [A-Za-z]++)*+)[ \t,;"\r]*+$')
_SECTIONS = b"trajectories,model outputs,devices,events,joints,segments,analog".split(b",")


def parse(path: Path, points: str | Iterable[str] | None) -> Recording:
    data = text.load(path.read_bytes())
    head = list(grid.lines(data, most=40))
    if not head:
        raise FormatError("the file is empty but for blanks; copy or export it again")
    for line, below in pairwise(head):
        title = _TITLE.match(data, line.start)
        if title and title[1].lower() in _SECTIONS and below.numeric:
            return _nexus(data)
    if any(line.content.lstrip('" ').upper().startswith("NO_OF_") for line in head):
        return _qualisys(data)
    # The headings come before the first long row that opens with a number.
    rows = (n for n, line in enumerate(head) if line.numeric and line.all_numbers())
    head = head[: next(rows, len(head)) + 1]
    if found := inline(head) or stacked(head):
        columns, start = found[0], found[1].stop
        if points is not None and all(re.fullmatch(r"[A-Za-z]*[ _]?\d+", n) for n in columns.names):
            columns = replace(columns, names=name_points(points, len(columns.names)))
    else:
        columns, start = _unnamed(head, points)
    preamble = data[:start].rpartition(b"\n")[0].decode()
    rates, unit = _RATE.findall(preamble), _UNITS.search(preamble)
    columns = replace(columns, units=columns.units or (unit[1] if unit else None))
    table = grid.Grid(data, start, None, columns.delimiter)
    recording = table.recording("table", columns, float(rates[-1]) if rates else None, 0)
    up = _UP.search(data, 0, start)
    motive = preamble.lower().startswith("format version")
    return replace(recording, up=up[1].decode() if up else None, up_hint="+y" if motive else None)


def _unnamed(head: list[grid.Line], points: str | Iterable[str] | None) -> tuple[grid.Columns, int]:
    """The columns of a table whose headings are absent or only count, and where its rows start."""
    if found := next(filter(None, map(numbered, head)), None):
        columns, start = found[0], found[1].stop
    elif len(head) == 1 and head[0].all_numbers() and not (width := len(head[0].cells)) % 3:
        triples, start = grid.triples(0, width // 3), 0
        columns = grid.Columns((), triples, width=width, delimiter=head[0].delimiter)
    else:
        raise NotMotionError(f"it has no x, y and z columns for each point; {_REMEDY}")
    count = len(columns.triples)
    if count not in layout_sizes() and (points is None or isinstance(points, str)):
        raise NotMotionError(f"its {3 * count} unnamed columns fit no layout of points; {_REMEDY}")
    return replace(columns, names=name_points(points, count)), start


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
    frame = f"frame (up {motion.up})" if motion.up else "frame"
    header = io.StringIO()
    csv.writer(header, lineterminator="").writerow([frame, "time (s)", *headings])
    text.save(file, [header.getvalue()], markers.timed_rows(motion, ","))
