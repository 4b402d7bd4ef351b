"""CSV and TSV files: plain tables of positions. Vicon's and Qualisys's go to their own modules."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import grid, markers, nexus, qualisys, text
from motiondb.formats.cells import to_cell
from motiondb.formats.columns import inline, numbered, stacked
from motiondb.formats.npy import layout_sizes, name_points
from motiondb.formats.recording import Recording
from motiondb.motion import Motion

_RATE = re.compile(r'(?i)\b(?:fps|frame[ _]?rate|frequency)\b[\s:=,;"]*+(\d+(?:\.\d+)?)(?!\d|,\d)')
_UNITS = re.compile(r'(?i)\bunits?\b[\s:=,;"]*+([a-z]+)')
_UP = re.compile(rb"frame \(up ([+-][xyz])\)")  # as `write` states it


def parse(path: Path, points: str | Iterable[str] | None) -> Recording:
    data = text.load(path.read_bytes())
    head = list(grid.lines(data, most=40))
    if not head:
        raise FormatError("the file is empty but for blanks; copy or export it again")
    if nexus.recognises(data, head):
        return nexus.parse(data)
    if qualisys.recognises(head):
        return qualisys.parse(data)
    # The headings come before the first long row that opens with a number.
    rows = (n for n, line in enumerate(head) if line.numeric and line.all_numbers())
    head = head[: next(rows, len(head)) + 1]
    found = inline(head) or stacked(head) or next(filter(None, map(numbered, head)), None)
    columns, start = (found[0], found[1].stop) if found else (_unheaded(head, points), 0)
    numbers = all(re.fullmatch(r"[A-Za-z]*[ _]?\d+", name) for name in columns.names)
    if numbers and (points is not None or all(map(str.isdigit, columns.names))):
        columns = replace(columns, names=name_points(points, len(columns.names)))
    preamble = data[:start].rpartition(b"\n")[0].decode()
    rates, unit = _RATE.findall(preamble), _UNITS.search(preamble)
    columns = replace(columns, units=columns.units or (unit[1] if unit else None))
    table = grid.Grid(data, start, None, columns.delimiter)
    recording = table.recording("table", columns, float(rates[-1]) if rates else None, 0)
    up = _UP.search(data, 0, start)
    motive = preamble.lower().startswith("format version")
    return replace(recording, up=up[1].decode() if up else None, up_hint="+y" if motive else None)


def _unheaded(head: list[grid.Line], points: str | Iterable[str] | None) -> grid.Columns:
    """The columns of a table of numbers alone, three for each point."""
    if len(head) > 1 or not head[0].all_numbers():
        raise NotMotionError(
            "it has no x, y and z columns for each point, so it is no table of positions; give "
            "each frame a row, under headings such as Hips_x"
        )
    width = len(head[0].cells)
    count, rest = divmod(width, 3)
    if rest or (count not in layout_sizes() and (points is None or isinstance(points, str))):
        raise NotMotionError(
            f"its {width} columns have no headings and fit no layout of points; add headings such "
            "as Hips_x"
        )
    names = tuple(map(str, range(count)))
    return grid.Columns(names, grid.triples(0, count), width=width, delimiter=head[0].delimiter)


def write(motion: Motion, file: BinaryIO) -> None:
    unit = f" ({motion.units})" if motion.units else ""
    names = (re.sub(r"\s", " ", name).strip() for name in motion.points)
    headings = (to_cell(f"{name}_{axis}{unit}") for name in names for axis in "xyz")
    frame = f"frame (up {motion.up})" if motion.up else "frame"
    header = io.StringIO()
    csv.writer(header, lineterminator="").writerow([frame, "time (s)", *headings])
    text.save(file, [header.getvalue()], markers.timed_rows(motion, ","))
