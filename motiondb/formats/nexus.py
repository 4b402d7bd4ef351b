"""Vicon's text export: sections such as Devices, Events, Model Outputs and Trajectories."""

import re
from collections.abc import Iterator
from dataclasses import replace

from motiondb.errors import NotMotionError
from motiondb.formats import grid, markers, text
from motiondb.formats.columns import stacked
from motiondb.formats.files import damaged
from motiondb.formats.recording import Recording
from motiondb.motion import Event

_TITLE = re.compile(rb'(?m)^ *+"?([A-Za-z]++(?: [A-Za-z]++)*+)[ \t,;"\r]*+$')
_SECTIONS = b"trajectories,model outputs,devices,events,joints,segments,analog".split(b",")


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
        recording = recording.with_events(_events(events, fps, recording.first_frame))
    return replace(recording, up_hint="+z")


def _opens_section(data: bytes, title: re.Match[bytes]) -> bool:
    """A section that we do not know has its rate below its title; a stray word has not."""
    below = next(grid.lines(data, title.end()), None)
    return title[1].lower() in _SECTIONS or bool(below and below.numeric and len(below.words) <= 2)


def _events(section: bytes, fps: float, first_frame: int) -> Iterator[tuple[Event, str]]:
    """Each event and its person's name, from rows of subject, context, name and time."""
    for line in grid.lines(section):
        if len(line.cells) >= 4 and (seconds := text.number(line.cells[3])) is not None:
            whose, context, label = line.cells[:3]
            yield markers.event(markers.frame_at(seconds, fps, first_frame), label, context), whose
