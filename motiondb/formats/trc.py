"""Track row column files, from Cortex, OpenSim, OpenCap and Pose2Sim.

Their headers' counts of frames and markers are often stale, so the rows decide.
"""

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from motiondb.errors import FormatError
from motiondb.formats import grid, markers, text
from motiondb.formats.numbers import BLANKS
from motiondb.formats.recording import Recording, check_size
from motiondb.motion import Motion

_KEYS = (
    *("DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"),
    *("OrigDataRate", "OrigDataStartFrame", "OrigNumFrames"),
)


def parse(path: Path) -> Recording:
    data = grid.load(path)
    head = list(grid.lines(data, most=30))
    keys = next((n for n, line in enumerate(head) if "datarate" in line.content.lower()), None)
    if keys is None:
        raise FormatError(
            "no DataRate line in its header, so it is cut off or no TRC file; check its suffix"
        )
    below = head[keys + 2 :]
    first = next((line for line in below[1:] if line.numeric or line.all_numbers(1)), None)
    if first is None or not below[0].words[0].lower().startswith("frame"):
        raise FormatError(
            "its header is not followed by a Frame# line and rows of numbers; the file is cut off "
            "or damaged, so copy or export it again"
        )
    stated = dict(zip(map(str.lower, _words(head[keys])), _words(head[keys + 1]), strict=False))
    spaced = re.search(r"\d +[-+.\d]", first.content)
    table = grid.Grid(
        data,
        first.start,
        None,
        BLANKS if spaced else first.delimiter,
        stated=text.number(stated.get("numframes", "")),
    )
    names = _names(below[0], table.width)
    positions = table.positions(grid.triples(2, len(names)))
    frames, first_frame = table.numbered(0) or (np.arange(table.rows), 1)
    return markers.tidy(
        Recording(
            "TRC",
            table.spread(positions, frames),
            names,
            text.number(stated.get("datarate", "")) or None,
            units=stated.get("units"),
            first_frame=first_frame,
        )
    )


def _words(line: grid.Line) -> list[str]:
    """The values of a header line, which some writers part with tabs and spaces at once."""
    if line.delimiter == "," and re.search(r"\w +\w", line.content):  # those are decimal commas
        return line.content.split()
    return [word for cell in line.cells for word in cell.split()]


def _names(line: grid.Line, width: int) -> tuple[str, ...]:
    """The names that have columns. Each stands over its X, unless blanks were squeezed out."""
    cells = line.cells[2:]
    check_size(1, len(cells) // 3)
    if any(cells[1::3] + cells[2::3]):
        names = [cell for cell in cells if cell]
        if line.delimiter == BLANKS and len(names) > (width - 2) // 3:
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
    return tuple(text.from_cell(name) or f"*{n}" for n, name in enumerate(names, 1))


def write(motion: Motion, file: BinaryIO) -> None:
    rate, count, first = repr(motion.fps), len(motion), motion.first_frame
    values = (
        rate,
        rate,
        count,
        len(motion.points),
        motion.units or "arbitrary",
        rate,
        first,
        count,
    )
    names = (text.to_cell(re.sub(r'[\s"]', " ", name).strip()) for name in motion.points)
    header = [
        "PathFileType\t4\t(X/Y/Z)\tmotion.trc",
        "\t".join(_KEYS),
        "\t".join(map(str, values)),
        "Frame#\tTime\t" + "".join(f"{name}\t\t\t" for name in names),
        "\t\t" + "".join(f"X{n}\tY{n}\tZ{n}\t" for n in range(1, len(motion.points) + 1)),
        "",
    ]
    text.save(file, header, markers.timed_rows(motion, "\t"))
