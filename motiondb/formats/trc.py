"""Track row column files, from Cortex, OpenSim, OpenCap and Pose2Sim.

Their headers' counts of frames and markers are often stale, so the rows decide.
"""

import re
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from motiondb.errors import FormatError
from motiondb.formats import markers, text, up_mark
from motiondb.formats.cells import from_cell, to_cell
from motiondb.formats.columns import Columns, triples
from motiondb.formats.files import damaged
from motiondb.formats.recording import Recording
from motiondb.formats.rows import Table, scan_rows
from motiondb.motion import Motion

_UP = re.compile(r"motiondb_up([01]+)\.trc")  # `write` states it in the header's file name


def parse(path: Path) -> Recording:
    data = text.load(path)
    lines = islice(text.lines(data), 30)
    keys = next((line for line in lines if "datarate" in line.content.lower()), None)
    if keys is None:
        raise damaged("its header has no DataRate line, so it may be no TRC file")
    values, titles = next(lines, keys), next(lines, keys)
    first = next((line for line in lines if line.numeric or line.all_numbers(1)), None)
    if first is None or not titles.words[0].lower().startswith("frame"):
        raise damaged("its header is not followed by a Frame# line and rows of numbers")
    stated = dict(zip(map(str.lower, _words(keys)), _words(values), strict=False))
    frames, fps = (text.number(stated.get(key, "")) for key in ("numframes", "datarate"))
    delimiter = text.BLANKS if re.search(r"\d +[-+.\d]", first.content) else first.delimiter
    cells = scan_rows(data, first.start, delimiter)
    names = _names(titles, cells.widths.max())
    columns = Columns(names, triples(2, len(names)), stated.get("units"), frame=0, time=1)
    recording = Table(cells, columns, frames or 0).recording("TRC", fps or None)
    up = _UP.search(data[: keys.start].decode())
    return up_mark.applied(recording, up[1] if up else "")


def _words(line: text.Line) -> list[str]:
    """The values of a header line, which some writers separate with tabs and spaces at once."""
    if line.delimiter == "," and re.search(r"\w +\w", line.content):  # those are decimal commas
        return line.content.split()
    return [word for cell in line.cells for word in cell.split()]


def _names(line: text.Line, width: int) -> tuple[str, ...]:
    """The names that have columns. Each stands over its X, unless blanks were squeezed out."""
    cells = line.cells[2:]
    if any(cells[1::3] + cells[2::3]):
        names = [cell for cell in cells if cell]
        if line.delimiter == text.BLANKS and len(names) > (width - 2) // 3:
            raise FormatError(
                f"it has {len(names)} names for {(width - 2) // 3} markers, and spaces between "
                "them; export it with tabs"
            )
    else:
        names = cells[::3]
        while names and not names[-1]:
            names.pop()
    names = names[: width // 3]
    if not names:
        raise FormatError("it names no markers, or has no columns for them; export it again")
    return tuple(from_cell(name) or f"*{n}" for n, name in enumerate(names, 1))


def write(motion: Motion, file: BinaryIO) -> None:
    rate, count, first = repr(motion.fps), len(motion), motion.first_frame
    units = motion.units or "arbitrary"
    names = (to_cell(re.sub(r'[\s"]', " ", name).strip()) for name in motion.points)
    header = [
        f"PathFileType\t4\t(X/Y/Z)\tmotiondb_up{up_mark.of(motion)}.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\t"
        "OrigDataRate\tOrigDataStartFrame\tOrigNumFrames",
        f"{rate}\t{rate}\t{count}\t{len(motion.points)}\t{units}\t{rate}\t{first}\t{count}",
        "Frame#\tTime\t" + "".join(f"{name}\t\t\t" for name in names),
        "\t\t" + "".join(f"X{n}\tY{n}\tZ{n}\t" for n in range(1, len(motion.points) + 1)),
        "",
    ]
    text.save(file, header, markers.timed_rows(motion, "\t"))
