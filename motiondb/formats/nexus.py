"""Vicon's text export: sections such as Devices, Events, Model Outputs and Trajectories."""

import re

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import grid, markers, text
from motiondb.formats.columns import stacked
from motiondb.formats.recording import Recording
from motiondb.motion import Event

_TITLE = re.compile(rb'(?m)^ *+"?([A-Za-z]++(?: [A-Za-z]++)*+)[ \t,;"\r]*+$')
_SECTIONS = (
    b"trajectories",
    b"model outputs",
    b"devices",
    b"events",
    b"joints",
    b"segments",
    b"analog",
)


def recognises(data: bytes, head: list[grid.Line]) -> bool:
    """Whether a section's title, with its rate below, comes among the first lines."""
    titles = [_TITLE.match(data, line.start) for line in head]
    return any(
        title and title[1].lower() in _SECTIONS and below.numeric
        for title, below in zip(titles, head[1:], strict=False)
    )


def parse(data: bytes) -> Recording:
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
    columns = stacked(head[1:])
    if columns is None:
        raise FormatError(
            "no marker names and X, Y, Z headings follow Trajectories; the file is cut off or "
            "damaged, so copy or export it again"
        )
    table = grid.Grid(data, columns.stop, stop, columns.delimiter)
    table.check_no_wider(columns.width)
    frames, first_frame = table.numbered(columns.frame or 0) or (np.arange(table.rows), 1)
    positions = table.spread(table.positions(columns.triples), frames)
    rate = re.search(r"\d+(?:[.,]\d+)?", head[0].content)
    fps = text.number(rate[0]) if rate else None
    events = (
        _events(data, *sections[b"events"], fps, first_frame)
        if fps and b"events" in sections
        else []
    )
    events = [(event, whose) for event, whose in events if 0 <= event.frame < len(positions)]
    return markers.tidy(
        Recording(
            "Vicon Nexus table",
            positions,
            columns.names,
            fps,
            units=columns.units,
            events=tuple(event for event, _ in events),
            event_people=tuple(whose for _, whose in events),
            first_frame=first_frame,
        )
    )


def _opens_section(data: bytes, title: re.Match[bytes]) -> bool:
    """A section that we do not know has its rate below its title; a stray word has not."""
    below = next(grid.lines(data, title.end()), None)
    return title[1].lower() in _SECTIONS or bool(below and below.numeric and len(below.words) <= 2)


def _events(
    data: bytes, start: int, stop: int | None, fps: float, first_frame: int
) -> list[tuple[Event, str]]:
    """From rows of subject, context, name and time."""
    events = []
    for line in grid.lines(data[start:stop]):
        if len(line.cells) >= 4 and (seconds := text.number(line.cells[3])) is not None:
            whose, context, label = line.cells[:3]
            frame = markers.frame_at(seconds, fps, first_frame)
            events.append((markers.event(frame, label, context), whose))
    return events
