"""The TSV export of Qualisys Track Manager: lines of keys and values, then the numbers."""

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import grid, markers, text
from motiondb.formats.columns import inline
from motiondb.formats.recording import Recording, check_size


def recognises(head: list[grid.Line]) -> bool:
    return any(line.content.lstrip('" ').upper().startswith("NO_OF_") for line in head)


def parse(data: bytes) -> Recording:
    head: list[grid.Line] = []
    named = False
    for first in grid.lines(data):
        if first.all_numbers(0 if first.numeric else 1) or (named and first.numeric):
            break
        head.append(first)
        named |= first.words[0].upper() == "MARKER_NAMES"
    else:
        raise FormatError(
            "no rows of numbers follow the header; the file is cut off, so copy it again"
        )
    stated = {line.words[0].upper(): line.words[1:] or [""] for line in head}
    if not named or "3D" not in stated.get("DATA_INCLUDED", ["3D"])[0].upper():
        raise NotMotionError("this Qualisys export holds no 3-D markers; export its 3D data")
    names = tuple(stated["MARKER_NAMES"])
    count = text.number(stated.get("NO_OF_FRAMES", [""])[0])
    check_size(int(count or 0), len(names))
    table = grid.Grid(data, first.start, None, first.delimiter)

    if table.rows < (count or 0):
        raise FormatError(
            f"the header states {count:,.0f} frames but {table.rows:,} follow; the file is cut "
            "off, so copy or export it again"
        )
    if columns := inline(head[-1:]):
        names, triples, frame = columns.names, columns.triples, columns.frame
    else:
        spare = int(np.median(table.cells.widths)) - 3 * len(names)  # a row may end in a tab
        if not 0 <= spare <= 3:
            raise FormatError(
                f"its rows have {spare + 3 * len(names)} cells for {len(names)} markers; the file "
                "is cut off, or needs exporting with its column header"
            )
        triples, frame = grid.triples(spare // 2 * 2, len(names)), 0 if spare >= 2 else None
    numbered = None if frame is None else table.numbered(frame)
    frames, first_frame = numbered or (np.arange(table.rows), 1)
    positions = table.spread(table.positions(triples), frames)

    events = []
    for line in head:
        if line.words[0].upper() == "EVENT" and len(line.words) >= 3:
            number = text.number(line.words[2])
            if number is not None and 0 <= number - first_frame < len(positions):
                events.append(markers.event(int(number) - first_frame, line.words[1]))
    fps = text.number(stated.get("FREQUENCY", [""])[0]) or None
    return markers.tidy(
        Recording(
            "Qualisys table", positions, names, fps, events=tuple(events), first_frame=first_frame
        )
    )
