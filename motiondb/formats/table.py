"""CSV and TSV files: plain tables of positions, and the way to the makers' own kinds."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import grid, markers, nexus, qualisys, text
from motiondb.formats.columns import Columns, inline, stacked
from motiondb.formats.npy import layout_sizes, name_points
from motiondb.formats.rates import rate_of
from motiondb.formats.recording import Recording
from motiondb.motion import Motion

_FORMAT = "table"
_RATE = re.compile(r'(?i)\b(?:fps|frame[ _]?rate|frequency)\b[\s:=,;"]*+(\d+(?:\.\d+)?)(?!\d|,\d)')
_UNITS = re.compile(r'(?i)\bunits?\b[\s:=,;"]*+([a-z]+)')


def parse(path: Path, points: str | Iterable[str] | None) -> Recording:
    data = grid.load(path)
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
    columns = inline(head) or stacked(head)
    if columns:
        return _headed(data, columns, points)
    if len(head) == 1 and head[0].all_numbers():
        return _bare(data, head[0], points)
    cause = "it has no x, y and z columns for each point, so it is no table of positions"
    raise NotMotionError(f"{cause}; give each frame a row, under headings such as Hips_x")


def _headed(data: bytes, columns: Columns, points: str | Iterable[str] | None) -> Recording:
    table = grid.Grid(data, columns.stop, None, columns.delimiter)
    table.check_no_wider(columns.width)
    positions = table.positions(columns.triples)
    names = columns.names
    if points is not None and all(re.fullmatch(r"[A-Za-z]*[ _]?\d+", name) for name in names):
        names = name_points(points, len(names))  # numbers are no names

    numbered = None if columns.frame is None else table.numbered(columns.frame)
    frames, first_frame = numbered or (np.arange(table.rows), 0)
    times = None if columns.time is None else table.column(columns.time)
    preamble = text.decode(data[: columns.stop].rpartition(b"\n")[0])
    stated, unit = _RATE.findall(preamble), _UNITS.search(preamble)
    fps = float(stated[-1]) if stated else None
    if times is not None and len(times) > 1 and np.abs(times).max() < 1e30:
        if not numbered:
            frames = _frames_at(times)
        fps = fps or _rate(times, frames, columns.seconds)
    recording = Recording(
        _FORMAT,
        table.spread(positions, frames),
        names,
        fps,
        units=columns.units or (unit[1] if unit else None),
        first_frame=first_frame,
    )
    return markers.tidy(recording)


def _bare(data: bytes, first: grid.Line, points: str | Iterable[str] | None) -> Recording:
    """Numbers alone, three for each point."""
    count, rest = divmod(len(first.cells), 3)
    if rest or (count not in layout_sizes() and (points is None or isinstance(points, str))):
        raise NotMotionError(
            f"its {len(first.cells)} columns have no headings and fit no layout of points; add "
            "headings such as Hips_x"
        )
    names = name_points(points, count)
    table = grid.Grid(data, 0, None, first.delimiter)
    table.check_no_wider(3 * count)
    positions = table.positions(grid.triples(0, count))
    return markers.tidy(Recording(_FORMAT, positions, names, None))


def _resolution(times: np.ndarray) -> float:
    """The last decimal place that the times use."""
    return next((10.0**-n for n in range(9) if (times.round(n) == times).all()), 1e-9)


def _frames_at(times: np.ndarray) -> np.ndarray:
    """Each row's frame. A step too long for rounding or jitter to explain has skipped some."""
    steps = np.diff(times)
    usual = np.median(steps)
    if usual <= 0:  # a clock too coarse to tell the frames apart
        return np.arange(len(times))
    single = steps <= 1.5 * usual + _resolution(times)
    counts = np.where(single, 1, np.rint(steps / steps[single].mean()))
    return np.concatenate([[0], np.cumsum(np.where(steps < 0, 0, np.nan_to_num(counts)))])


def _rate(times: np.ndarray, frames: np.ndarray, seconds: float | None) -> float | None:
    """None where the times have no unit and are too far apart to be seconds."""
    span = float(frames[-1])
    step = float(times[-1] - times[0]) / span if span > 0 else 0
    if step <= 1e-30 or (seconds is None and step >= 1):
        return None
    jitter = float(np.abs(times - times[0] - frames * step).max())
    # In a long column, the scatter shows how much rounding there was; in a short one it may not.
    slack = max(3 * jitter, _resolution(times) if len(times) < 10 else 1e-9) / span
    return rate_of(step * (seconds or 1), slack * (seconds or 1))


def write(motion: Motion, file: BinaryIO) -> None:
    unit = f" ({motion.units})" if motion.units else ""
    names = (text.to_cell(re.sub(r"\s", " ", name)) for name in motion.points)
    header = io.StringIO()
    csv.writer(header, lineterminator="").writerow(
        ["frame", "time (s)", *(f"{name}_{axis}{unit}" for name in names for axis in "xyz")]
    )
    text.save(file, [header.getvalue()], markers.timed_rows(motion, ","))
