"""Acclaim files: an ASF skeleton, and AMC takes with a line of angles for each bone and frame."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from motiondb.body.skeleton import Skeleton, frozen, rotation
from motiondb.errors import FormatError
from motiondb.formats import text
from motiondb.formats.files import PathLike, damaged, naming
from motiondb.formats.kinematics import CHANNELS, POSITION, forward
from motiondb.formats.numbers import NUMBER, Cells, scan
from motiondb.formats.recording import TIP, Recording
from motiondb.limits import check_depth, check_size
from motiondb.wording import some

_USUAL_RATE = 120.0
_MTIME_RESOLUTION = 2_000_000_000  # nanoseconds, on the coarsest file systems
_TALLEST = 120  # inches; a larger figure comes from an exporter that means another unit
_FIRST_FRAME = re.compile(rb"(?:\A|[\r\n])[ \t]*+\d++[ \t]*+[\r\n]")
_RATE = re.compile(rb":SAMPLES-PER-SECOND[ \t]++(\S++)", re.IGNORECASE)
_UNIT = re.compile(rb"(?:\A|[\r\n])[ \t]*+:(DEGREES|RADIANS)", re.IGNORECASE)
_NAMED = re.compile(rb"#!OML:ASF[ \t]++([^\r\n]++)", re.IGNORECASE)
_COMMENT = re.compile(rb"(?<!\d\.)#[^\r\n]*+")  # but not the # of 1.#IND, which is Windows's NaN
_DOFS = dict(zip(("tx", "ty", "tz", "rx", "ry", "rz"), CHANNELS, strict=True))


@dataclass(frozen=True, eq=False)
class Rig:
    """A point at the start of each bone and at each tip. The skeleton has no frames yet."""

    points: tuple[str, ...]
    skeleton: Skeleton
    dofs: tuple[tuple[str, ...], ...]
    """For each point, its channels in the order of an AMC line."""
    scale: float | None
    """What the file's lengths, in inches, were multiplied by, if it says."""
    radians: bool
    joints: dict[float, int]
    """Each point's index, by what `scan` makes of its name."""


class _Block(dict[str, list[str]]):
    """The keywords and values of one bone, or of a section such as :root."""

    def __init__(self, line: int) -> None:
        self.place = f"the block at line {line}"

    def numbers(self, key: str, count: int, default: Sequence[str] = ()) -> np.ndarray:
        values = [text.number(word) for word in self.get(key, default)[:count]]
        if len(values) < count or None in values:
            raise damaged(f"{self.place} lacks {count} number(s) for `{key}`")
        return np.array(values)

    def dofs(self, key: str) -> tuple[str, ...]:
        words = [word.lower() for word in self.get(key, [])]
        if len(set(words)) < len(words) or not set(words) <= set(_DOFS):
            raise FormatError(
                f"{self.place} has {key} {text.quote(' '.join(words))}; export with only "
                f"{' '.join(_DOFS)}, each at most once"
            )
        return tuple(_DOFS[word] for word in words)

    def axes(self, key: str, radians: bool) -> np.ndarray:
        angles = self.numbers(key, 3, ["0"] * 3) * (180 / np.pi if radians else 1)
        order = "".join(self.get("axis", [])[3 if key == "axis" else 0 :]).upper() or "XYZ"
        if sorted(order) != ["X", "Y", "Z"]:
            raise damaged(f"{self.place} has axis order {text.quote(order)}")
        first, second, third = (rotation(axis, angles[axis]) for axis in map("XYZ".index, order))
        return third @ (second @ first)


def parse(path: Path, skeleton: PathLike | None) -> Recording:
    data = text.load(path)
    opening = _FIRST_FRAME.search(data)
    if not opening:
        raise damaged("no frame number is on a line of its own, so it may be no AMC file")
    header = data[: opening.start()]
    with naming(skeleton or _find_skeleton(path)) as skeleton:
        rig = _parse_asf(skeleton.read_bytes())
    if data.find(b"#", len(header)) >= 0:
        data = header + _COMMENT.sub(b"", data[len(header) :])

    cells = scan(data, len(header))
    rows, first_frame = _frames(cells)
    check_size(len(rows), len(rig.points))
    values, warnings = cells.channels(_channel_cells(cells, rows, rig, skeleton.name))
    unit, rate = _UNIT.search(header), _RATE.search(header)
    moving = _moving(rig, values, radians=unit[1].upper() == b"RADIANS" if unit else rig.radians)
    positions = forward(moving)
    inches = rig.scale and np.ptp(positions[0], axis=0).max() < _TALLEST
    return Recording(
        "ASF/AMC",
        positions,
        rig.points,
        text.number(rate[1]) if rate else _USUAL_RATE,
        units="in" if inches else None,
        first_frame=first_frame,
        skeleton=moving,
        warnings=warnings,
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
    ends = [word.end() for word in re.finditer(r"\d+|[^\W\d_]+|.", take)]
    wanted = [f"{take[:end]}.asf" for end in reversed(ends)]
    nearest: dict[str, Path] = {}
    for place in (folder, folder.parent):
        found = _skeletons_in(place)
        names = [name for name in wanted if name in found]
        if found and not names and (named := _NAMED.search(text.load(path))):
            names = [re.split(r"[\\/]", named[1].decode().strip().lower())[-1]]
        if names and names[0] in found:
            return found[names[0]]
        nearest = nearest or found
    if len(nearest) == 1:
        return next(iter(nearest.values()))
    cause = "no .asf skeleton lies in its folder or the one above"
    if shown := some([file.name for file in nearest.values()], 5):
        cause = f"none of the skeletons {shown} matches its name"
    raise FormatError(f"{cause}; name one with --skeleton (skeleton=)")


def _skeletons_in(folder: Path) -> dict[str, Path]:
    """Cached by the folder's mtime, unless that is so recent that a change might not move it."""
    status, now = folder.stat(), time.time_ns()
    settled = now - status.st_mtime_ns > _MTIME_RESOLUTION
    return _listing(folder, (status.st_mtime_ns, status.st_ctime_ns, 0 if settled else now))


@lru_cache(maxsize=64)
def _listing(folder: Path, stamp: tuple[int, ...]) -> dict[str, Path]:
    return {file.name.lower(): file for file in sorted(folder.glob("[!.]*.[aA][sS][fF]"))}


def _frames(cells: Cells) -> tuple[np.ndarray, int]:
    """The row of each bone in each frame, (frames, bones), and the first frame's number."""
    heads = np.flatnonzero(cells.kinds[cells.firsts] == NUMBER)
    if not len(heads):
        cells.garbage(0, fatal=True)
    sizes = np.diff(heads, append=len(cells.firsts)) - 1
    cells.refuse(
        heads[(sizes != sizes[0]) | (sizes == 0) | (cells.widths[heads] != 1)],
        lambda row: f"opens a frame of {sizes[heads == row][0]} bones, not {sizes[0]}",
    )
    numbers = cells.values[cells.firsts[heads]]
    cells.refuse(
        heads[1:][np.diff(numbers) != 1],
        lambda row: f"has frame {cells.cell_text(row, 0)[:20]} out of sequence",
        "export the take again with every frame",
    )
    rows = heads[:, None] + np.arange(1, sizes[0] + 1)
    names = cells.values[cells.firsts[rows]]
    if (names != names[0]).any():
        order = np.argsort(names, axis=1)
        rows, names = np.take_along_axis(rows, order, 1), np.take_along_axis(names, order, 1)
        others = heads[(names != names[0]).any(axis=1)]
        cells.refuse(others, lambda _: "opens a frame with other bones than the first")
    return rows, int(numbers[0])


def _channel_cells(cells: Cells, rows: np.ndarray, rig: Rig, skeleton: str) -> np.ndarray:
    """The cell of each frame and each channel, in the skeleton's order."""
    names = cells.firsts[rows]
    joints = [rig.joints.get(name, -1) for name in cells.values[names[0]].tolist()]
    lines = {joint: line for line, joint in enumerate(joints) if joint >= 0}
    remedy = "the file is cut off, or needs another skeleton (--skeleton, skeleton=)"
    cells.refuse(
        rows[0, [lines.get(joint) != line for line, joint in enumerate(joints)]],
        lambda row: f"has bone {text.quote(cells.cell_text(row, 0))} twice, or not in {skeleton}",
        remedy,
    )
    counts = np.array([len(rig.dofs[joint]) for joint in joints])
    wrong = cells.widths[rows] != counts + 1
    stated = counts[wrong.argmax() % len(counts)]
    cells.refuse(
        rows[wrong],
        lambda row: f"has {cells.widths[row] - 1} values where {skeleton} has {stated}",
        remedy,
    )
    # For each channel: the bone's line within a frame, and its place on it. A channel that the take
    # lacks gets place 0, which is a bone's name and is made to hold 0.
    cells.kinds[names[:, 0]], cells.values[names[:, 0]] = NUMBER, 0
    sources = [
        (lines[joint], 1 + dofs.index(name)) if joint in lines and name in dofs else (0, 0)
        for joint, dofs in enumerate(rig.dofs)
        for name in rig.skeleton.channels[joint]
    ]
    line, place = np.array(sources, np.int64).reshape(-1, 2).T
    return names.take(line, axis=1) + place


def _moving(rig: Rig, values: np.ndarray, *, radians: bool) -> Skeleton:
    """The skeleton with the take's values, in degrees and with offsets added to translations."""
    skeleton, column = replace(rig.skeleton, values=values), 0
    assert skeleton.axes is not None
    if radians:
        values[:, [name not in POSITION for own in skeleton.channels for name in own]] *= (
            180 / np.pi
        )
    for joint, channels in enumerate(skeleton.channels):
        if channels[:3] == POSITION:
            shift = values[:, column : column + 3] / (rig.scale or 1)
            # The root moves along the world's axes, and any other bone along its own.
            shift = shift @ skeleton.axes[joint].T if joint else shift
            values[:, column : column + 3] = skeleton.offsets[joint] + shift
        column += len(channels)
    return skeleton


@lru_cache(maxsize=32)
def _parse_asf(data: bytes) -> Rig:
    """Cached by the file's content, so an edited skeleton is parsed again."""
    units, root, bones, children = _sections(text.decode(data))
    radians = "".join(units.get("angle", [])).lower().startswith("rad")
    scale = float(units.numbers("length", 1)[0]) if "length" in units else None
    if scale is not None and scale <= 0:
        raise damaged("the unit of length is not positive")

    joints: list[tuple[str, int, np.ndarray, tuple[str, ...], np.ndarray]] = []

    def add_children(key: str, reach: np.ndarray, depth: int) -> None:
        """Those of the last joint, or else its tip. They lie `reach` away from it."""
        check_depth(depth)
        parent = len(joints) - 1
        if key not in children:
            joints.append((joints[parent][0] + TIP, parent, reach, (), np.eye(3)))
        for child in children.get(key, []):
            if (bone := bones.pop(child, None)) is None:
                raise damaged(
                    f"the hierarchy has bone {text.quote(child)} twice, or lacks its data"
                )
            joints.append(
                (bone["name"][0], parent, reach, bone.dofs("dof"), bone.axes("axis", radians))
            )
            direction = bone.numbers("direction", 3)
            own = direction * bone.numbers("length", 1) / (np.linalg.norm(direction) or 1)
            add_children(child, own, depth + 1)

    place = root.numbers("position", 3, ["0"] * 3)
    joints.append(("root", -1, place, root.dofs("order"), root.axes("orientation", radians)))
    add_children("root", np.zeros(3), 1)
    if bones:
        raise damaged(f"bone {text.quote(next(iter(bones)))} is not in the hierarchy")

    points, parents, offsets, dofs, axes = zip(*joints, strict=True)
    rest, frames = frozen(np.array(offsets) / (scale or 1)), frozen(np.array(axes))
    skeleton = Skeleton(parents, rest, tuple(map(_channels, dofs)), np.empty((0, 0)), frames)
    index = {name: joint for joint, name in enumerate(scan(" ".join(points).encode()).values)}
    return Rig(points, skeleton, dofs, scale, radians, index)


def _channels(dofs: tuple[str, ...]) -> tuple[str, ...]:
    """ASF lists first the rotation that is applied first; BVH lists it last."""
    turns = tuple(name for name in reversed(dofs) if name.endswith("rotation"))
    return turns if len(turns) == len(dofs) else POSITION + turns


def _sections(content: str) -> tuple[_Block, _Block, dict[str, _Block], dict[str, list[str]]]:
    """The units, the root, the bones by name in lower case, and each bone's children."""
    blocks = {":units": _Block(1), ":root": _Block(1)}
    bones: list[_Block] = []
    children: dict[str, list[str]] = {}
    section = ""
    for number, line in enumerate(re.split(r"\r\n?|\n", content), 1):
        words = re.sub(r"#.*", "", line).split()
        if not words:
            continue
        key = words[0].lower()
        if key.startswith(":"):
            section = key
            blocks[section] = _Block(number)
        elif section == ":bonedata" and key == "begin":
            bones.append(_Block(number))
            check_size(1, len(bones))
        elif section == ":bonedata" and bones:
            bones[-1][key] = words[1:]
        elif section == ":hierarchy" and len(words) > 1:
            children.setdefault(key, []).extend(word.lower() for word in words[1:])
        elif section in blocks:
            blocks[section][key] = words[1:]
    if "root" not in children:
        raise damaged("it has no :hierarchy from the root, so it may be no ASF file")
    if nameless := [bone.place for bone in bones if not bone.get("name")]:
        raise damaged(f"{nameless[0]} has no name")
    named = {bone["name"][0].lower(): bone for bone in bones}
    return blocks[":units"], blocks[":root"], named, children
