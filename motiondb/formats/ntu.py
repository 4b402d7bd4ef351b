"""The .skeleton files of NTU RGB+D, from a Kinect 2 at 30 Hz.

The first line counts the frames. Each frame has a line that counts its bodies, and each body a line
that opens with its id, a line that counts its joints, and a line for each joint: x, y, z and more.
"""

from pathlib import Path

import numpy as np

from motiondb.body.layouts import layouts
from motiondb.errors import NotMotionError
from motiondb.formats import text
from motiondb.formats.files import damaged
from motiondb.formats.numbers import NUMBER, scan
from motiondb.formats.recording import Recording, together
from motiondb.limits import check_size
from motiondb.motion import Motion

_JOINTS, _BODIES = 25, 6  # as many as a Kinect 2 tracks
_BRIEF = 15  # frames


def parse(path: Path) -> Recording:
    cells = scan(text.load(path))
    counts = np.where(cells.kinds == NUMBER, cells.values, -1)[cells.firsts]
    counts[(cells.widths != 1) | (counts % 1 != 0)] = -1
    if not len(counts) or counts[0] < 0:
        raise NotMotionError("it does not open with a number of frames, as NTU RGB+D's files do")

    def count(row: int, what: str, allowed: range) -> int:
        if row >= len(counts):
            raise damaged(f"it ends before its {frames:,} frames do")
        if int(counts[row]) not in allowed:
            raise damaged(f"line {cells.line(row)} is no number of {what}")
        return int(counts[row])

    check_size(frames := int(counts[0]), _JOINTS)
    row, seen = 1, dict[str, dict[int, int]]()  # by id and frame, the row of the first joint
    for frame in range(frames):
        bodies, row = count(row, "bodies", range(_BODIES + 1)), row + 1
        for _ in range(bodies):
            count(row + 1, "joints", range(_JOINTS, _JOINTS + 1))
            seen.setdefault(cells.cell_text(row, 0), {})[frame] = row + 2
            row += 2 + _JOINTS
    if row > len(counts):
        raise damaged(f"it ends before its {frames:,} frames do")
    if not seen:
        raise NotMotionError("no body was tracked in it; leave it out")

    tracks: list[dict[int, int]] = []  # a person who was lost comes back under another id
    for own in seen.values():
        earlier = next((track for track in tracks if track.keys().isdisjoint(own)), None)
        if earlier is not None:
            earlier.update(own)
        elif len(tracks) < _BODIES:
            tracks.append(own)
    people = []
    for track in tracks:
        rows = np.array(list(track.values()))[:, None] + np.arange(_JOINTS)
        cells.refuse(rows[cells.widths[rows] < 3], lambda _: "lacks a joint's x, y and z")
        kinds, values = cells.take(rows, np.arange(3))
        positions = np.full((frames, _JOINTS, 3), np.nan, np.float32)
        positions[list(track)] = np.where(kinds == NUMBER, values, np.nan)
        people.append(
            Recording("NTU RGB+D", positions, layouts()["kinect2"], 30, "m", up_hint="+y")
        )
    if len(people) > 1:  # the camera takes chairs and reflections for people, mostly briefly
        least = min(_BRIEF, max(map(len, tracks)) // 2)
        lasting = [p for p, track in zip(people, tracks, strict=True) if len(track) > least]
        real = [p for p in lasting if Motion(p.positions, points=p.points, fps=30, up="y").parts]
        people = sorted(real or lasting, key=lambda person: -_activity(person.positions))
    return together({str(number): person for number, person in enumerate(people, 1)})


def _activity(positions: np.ndarray) -> float:
    return float(np.ma.masked_invalid(positions).var(axis=0).filled(0).sum())
