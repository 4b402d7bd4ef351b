"""The TSV export of Qualisys Track Manager: lines of keys and values, then the numbers."""

from dataclasses import replace

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import grid, markers, text
from motiondb.formats.columns import inline
from motiondb.formats.files import damaged
from motiondb.formats.recording import Recording, check_size, fewer_frames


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
        numbered = spare >= 2  # the rows begin with a frame number and a time
        triples = grid.triples(2 * numbered, len(names))
        columns = grid.Columns(names, triples, frame=0 if numbered else None)
    fps = text.number(stated.get("FREQUENCY", [""])[0]) or None
    recording = table.recording("Qualisys table", columns, fps)
    events = (
        (markers.event(int(number) - recording.first_frame, words[1]), "")
        for words in (line.words for line in head if line.words[0].upper() == "EVENT")
        if len(words) >= 3 and (number := text.number(words[2])) is not None
    )
    return replace(recording.with_events(events), up_hint="+z")
