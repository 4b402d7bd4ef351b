"""Acclaim motion files: a line of angles for each bone of an ASF skeleton, frame after frame."""

import os
import re
import time
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from motiondb.errors import FormatError
from motiondb.formats import asf, text
from motiondb.formats.files import PathLike
from motiondb.formats.kinematics import CHANNELS, forward
from motiondb.formats.numbers import NUMBER, Cells, scan
from motiondb.formats.recording import Recording, check_size

USUAL_RATE = 120.0

_STAMP_GRAIN = 2_000_000_000  # nanoseconds, on the coarsest file systems
_TALLEST = 120  # inches; a larger figure comes from an exporter that means another unit
_FIRST_FRAME = re.compile(rb"(?:\A|[\r\n])[ \t]*+\d++[ \t]*+[\r\n]")
_RATE = re.compile(rb":SAMPLES-PER-SECOND[ \t]++(\S++)", re.IGNORECASE)
_UNIT = re.compile(rb"(?:\A|[\r\n])[ \t]*+:(DEGREES|RADIANS)", re.IGNORECASE)
_NAMED = re.compile(rb"#!OML:ASF[ \t]++([^\r\n]++)", re.IGNORECASE)
_COMMENT = re.compile(rb"#[^\r\n]*+")


def parse(path: Path, skeleton: PathLike | None) -> Recording:
    data = text.load(path)
    opening = _FIRST_FRAME.search(data)
    if not opening:
        raise FormatError(
            "no frame number on a line of its own, so it is cut off or no AMC file; check its "
            "suffix, or copy it again"
        )
    header = data[: opening.start()]
    skeleton = Path(skeleton) if skeleton else _find_skeleton(path)
    try:
        rig = asf.parse(text.load(skeleton))
    except OSError as error:
        raise FormatError(f"skeleton {skeleton}: {error.strerror}; check its path") from error
    except FormatError as error:
        raise FormatError(f"skeleton {skeleton}: {error}") from error
    if data.find(b"#", len(header)) >= 0:
        data = header + _COMMENT.sub(b"", data[len(header) :])

    cells = scan(data, len(header))
    rows, first_frame = _frames(cells)
    check_size(len(rows), len(rig.points))
    unit, rate = _UNIT.search(header), _RATE.search(header)
    radians = unit[1].upper() == b"RADIANS" if unit else rig.radians
    moving = replace(rig.skeleton, values=_values(cells, rows, rig, radians, skeleton.name))
    positions = forward(moving)
    inches = rig.scale and np.ptp(positions[0], axis=0).max() < _TALLEST
    return Recording(
        "ASF/AMC",
        positions,
        rig.points,
        text.number(text.decode(rate[1])) if rate else USUAL_RATE,
        units="in" if inches else None,
        first_frame=first_frame,
        skeleton=moving,
    )


def dependencies(path: Path, skeleton: PathLike | None) -> list[Path]:
    try:
        return [Path(skeleton) if skeleton else _find_skeleton(path)]
    except (FormatError, OSError):
        return []


def _find_skeleton(path: Path) -> Path:
    """The ASF file, here or one folder up, that fits the take's name or header, or the only one.

    `02.asf` serves `02_01.amc`, but `2.asf` does not serve `21_01.amc`.
    """
    folder = Path(os.path.abspath(path)).parent  # noqa: PTH100 (resolving would follow links)
    take = path.stem.lower()
    nearest: tuple[str, ...] = ()
    home = folder
    for place in (folder, folder.parent):
        try:
            names = _skeletons_in(place)
        except PermissionError:
            continue
        matches = [name for name in names if _begins_with(take, name[:-4].lower())]
        if names and not matches and (named := _NAMED.search(text.load(path), 0, 4096)):
            stated = re.split(r"[\\/]", text.decode(named[1]).strip().lower())[-1]
            matches = [name for name in names if name.lower() == stated]
        if matches:
            return place / max(matches, key=len)
        if names and not nearest:
            nearest, home = names, place
    if len(nearest) == 1:
        return home / nearest[0]
    if nearest:
        shown = ", ".join(nearest[:5]) + (", …" if len(nearest) > 5 else "")
        cause = f"none of the skeletons {shown} matches its name"
    else:
        cause = "no .asf skeleton lies in its folder or the one above"
    raise FormatError(f"{cause}; name one with --skeleton (skeleton=)")


def _skeletons_in(folder: Path) -> tuple[str, ...]:
    """Listed once for all of a folder's takes, unless its stamp is too fresh to show a change."""
    status, now = folder.stat(), time.time_ns()
    settled = now - status.st_mtime_ns > _STAMP_GRAIN
    return _listing(folder, (status.st_mtime_ns, status.st_ctime_ns, 0 if settled else now))


@lru_cache(maxsize=64)
def _listing(folder: Path, stamp: tuple[int, ...]) -> tuple[str, ...]:
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.name[-4:].lower() == ".asf"]
    return tuple(sorted(name for name in names if not name.startswith(".")))


def _begins_with(take: str, skeleton: str) -> bool:
    if not take.startswith(skeleton):
        return False
    seam = take[len(skeleton) - 1 : len(skeleton) + 1]
    return take == skeleton or not (seam.isdigit() or seam.isalpha())


def _frames(cells: Cells) -> tuple[np.ndarray, int]:
    """The row of each bone in each frame, (frames, bones), and the first frame's number."""
    heads = np.flatnonzero(cells.kinds[cells.firsts] == NUMBER)
    if not len(heads):
        raise cells.not_a_number(0)
    sizes = np.diff(heads, append=len(cells.firsts)) - 1
    uneven = np.flatnonzero((sizes != sizes[0]) | (sizes == 0) | (cells.widths[heads] != 1))
    if len(uneven):
        frame = int(uneven[0])
        cause = "cut off" if frame == len(heads) - 1 else "damaged or no AMC file"
        raise FormatError(
            f"line {cells.line(int(heads[frame]))}: the frame has {sizes[frame]} bones where the "
            f"first has {sizes[0]}; the file is {cause}, so copy or export it again"
        )
    numbers = cells.values[cells.firsts[heads]]
    jumps = np.flatnonzero(np.diff(numbers) != 1)
    if len(jumps):
        frame = int(jumps[0]) + 1
        raise FormatError(
            f"line {cells.line(int(heads[frame]))}: frame {numbers[frame]:.0f} follows frame "
            f"{numbers[frame - 1]:.0f}; export the take again with every frame"
        )
    rows = heads[:, None] + np.arange(1, sizes[0] + 1)
    names = cells.values[cells.firsts[rows]]
    if (names != names[0]).any():
        order = np.argsort(names, axis=1)
        rows, names = np.take_along_axis(rows, order, 1), np.take_along_axis(names, order, 1)
        others = np.flatnonzero((names != names[0]).any(axis=1))
        if len(others):
            raise FormatError(
                f"line {cells.line(int(heads[others[0]]))}: the frame names other bones than the "
                "first; the file is damaged, so copy or export it again"
            )
    return rows, int(numbers[0])


def _values(
    cells: Cells, rows: np.ndarray, rig: asf.Rig, radians: bool, skeleton: str
) -> np.ndarray:
    """(frames, channels), in the skeleton's order and units."""
    joints = {name.lower(): joint for joint, name in enumerate(rig.points)}
    lines: dict[int, int] = {}
    for index, row in enumerate(rows[0].tolist()):
        name = text.decode(cells.row_text(row).split()[0])
        joint = joints.get(name.lower())
        if joint is None or joint in lines:
            raise FormatError(
                f"line {cells.line(row)}: bone {text.quote(name)} is repeated, or not in "
                f"{skeleton}; name the right skeleton with --skeleton (skeleton=)"
            )
        lines[joint] = index
    counts = np.array([len(rig.dofs[joint]) for joint in lines])
    wrong = cells.widths[rows] != counts + 1
    if wrong.any():
        frame, index = np.argwhere(wrong)[0]
        row = int(rows[frame, index])
        raise FormatError(
            f"line {cells.line(row)} has {cells.widths[row] - 1} values where {skeleton} has "
            f"{counts[index]}; the file is cut off or belongs to another skeleton (--skeleton, "
            "skeleton=)"
        )
    if np.count_nonzero(cells.kinds) != rows.size:
        raise cells.not_a_number(
            int(np.setdiff1d(np.flatnonzero(cells.kinds), cells.firsts[rows])[0])
        )

    # For each channel: the bone's line within a frame, and its place on it; 0 if there is none.
    sources = [
        (lines[joint], 1 + dofs.index(name)) if joint in lines and name in dofs else (0, 0)
        for joint, dofs in enumerate(rig.dofs)
        for name in rig.skeleton.channels[joint]
    ]
    line, place = np.array(sources, np.int64).reshape(-1, 2).T
    values = cells.values.take(cells.firsts[rows].take(line, axis=1) + place)
    values[:, place == 0] = 0
    column = 0
    assert rig.skeleton.axes is not None
    for joint, channels in enumerate(rig.skeleton.channels):
        moves = 3 if channels[:3] == CHANNELS[:3] else 0
        if moves:
            shift = values[:, column : column + 3] / (rig.scale or 1)
            # The root moves along the room's axes, and any other bone along its own.
            shift = shift @ rig.skeleton.axes[joint].T if joint else shift
            values[:, column : column + 3] = rig.skeleton.offsets[joint] + shift
        if radians:
            values[:, column + moves : column + len(channels)] *= 180 / np.pi
        column += len(channels)
    return values
