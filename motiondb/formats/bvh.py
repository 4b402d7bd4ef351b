"""Biovision hierarchy files."""

import re
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from motiondb.body.skeleton import Skeleton, frozen
from motiondb.errors import FormatError
from motiondb.formats import text, up_mark
from motiondb.formats.files import damaged
from motiondb.formats.kinematics import CHANNELS, forward, without_axes
from motiondb.formats.numbers import scan
from motiondb.formats.plain_rig import rigged
from motiondb.formats.recording import FEWEST_JOINTS, TIP, Recording, fewer_frames, rate_of
from motiondb.limits import check_depth, check_size
from motiondb.motion import Motion

_HIERARCHY = re.compile(rb"\bHIERARCHY\b|\bROOT\b", re.IGNORECASE)
_MOTION = re.compile(
    rb"}\s*+MOTION\s++Frames\s*+:?\s*+(\S++)\s++Frame\s*+Time\s*+:?\s*+(\S++)", re.IGNORECASE
)
_TOKEN = re.compile(
    rb"""\s*+(?:(?P<joint>(?:ROOT|JOINT)\b[^\r\n{]*+)
    | (?P<tip>End\s*+Site[^\r\n{]*+)
    | (?P<offset>OFFSET(?:\s++[^\s}]++){3})
    | (?P<channels>CHANNELS\s++\d{1,2}(?:\s++[XYZ][a-z]++)*+)
    | (?P<open>{) | (?P<close>}) | (?P<skip>HIERARCHY|(?:\#|//)[^\r\n]*+) | (?P<other>\S++))""",
    re.IGNORECASE | re.VERBOSE,
)
# BVH has no place for the up axis, and other programs reject comments. So `write` follows the last
# brace with these blanks and then those of the `up_mark`, which those programs skip.
_UP_MARK = " \t \t\t"
_UP = re.compile(rb"}%b%b" % (_UP_MARK.encode(), up_mark.BLANKS))
_SCALES = ("Xscale", "Yscale", "Zscale")


def parse(path: Path) -> Recording:
    data = text.load(path)
    opening = _HIERARCHY.search(data, 0, 4096)
    if not opening:
        raise FormatError("no HIERARCHY at its start, so this is no BVH file; check its suffix")
    header = _MOTION.search(data, opening.start())
    if not header:
        raise FormatError(
            "no MOTION section with Frames and Frame Time after the hierarchy; the file is cut "
            "off or holds only a rig, so export it again with its animation"
        )
    names, rig = _hierarchy(data[: header.start() + 1], opening.start())
    frames = text.number(header[1])
    if frames is None or frames < 0:
        line = text.line_at(data, header.start(1))
        raise damaged(f"line {line}: {text.quote(header[1])} is no number of frames")
    check_size(int(frames), len(names))
    values, warnings = _frames(data, header.end(), int(frames), sum(map(len, rig.channels)))
    check_size(len(values), len(names))
    skeleton = _without_scales(replace(rig, values=values))
    whole = Recording(
        "BVH", forward(skeleton), names, _rate(header[2]), skeleton=skeleton, warnings=warnings
    )
    if mark := _UP.match(data, header.start()):
        whole = up_mark.applied(whole, up_mark.from_blanks(mark[1]))
    return replace(whole, by_person=_people(whole, skeleton))


def _people(whole: Recording, skeleton: Skeleton) -> dict[str, Recording]:
    """Each rig of several, by its root's namespace or name, or by number where those repeat."""
    roots = [joint for joint, parent in enumerate(skeleton.parents) if parent < 0]
    rigs = [(a, b) for a, b in pairwise([*roots, len(whole.points)]) if b - a >= FEWEST_JOINTS]
    if len(rigs) < 2:
        return {}
    names = [whole.points[root].rpartition(":")[0] or whole.points[root] for root, _ in rigs]
    bounds, people = np.cumsum([0, *map(len, skeleton.channels)]), {}
    for number, (name, (a, b)) in enumerate(zip(names, rigs, strict=True), 1):
        parents = (-1, *(parent - a for parent in skeleton.parents[a + 1 : b]))
        values = skeleton.values[:, bounds[a] : bounds[b]]
        rig = Skeleton(parents, skeleton.offsets[a:b], skeleton.channels[a:b], values)
        own = replace(whole.keep(list(range(a, b))), skeleton=rig)
        people[name if len(set(names)) == len(names) else str(number)] = own
    return people


@lru_cache(maxsize=16)
def _hierarchy(data: bytes, start: int) -> tuple[tuple[str, ...], Skeleton]:
    """The points' names and the rig. Cached, because a library's clips share a few rigs."""
    names: list[str] = []
    parents: list[int] = []
    offsets: list[list[float | None]] = []
    channels: list[tuple[str, ...]] = []
    inside: list[int] = []
    named = False  # whether a joint awaits its opening brace

    def wrong(token: re.Match[bytes], cause: str) -> FormatError:
        line = text.line_at(data, token.end() - 1)
        return damaged(f"line {line}: {text.quote(token[0])} {cause}")

    for token in _TOKEN.finditer(data, start):
        kind, words = token.lastgroup, token[0].decode().split()
        if kind == "skip":
            continue
        if not named and (kind == "joint" or (kind == "tip" and inside)):
            names.append(" ".join(words[1:]) if kind == "joint" else names[inside[-1]] + TIP)
            parents.append(inside[-1] if inside else -1)
            offsets.append([0.0, 0.0, 0.0])
            channels.append(())
            check_size(1, len(names))
            named = True
        elif named and kind == "open":
            inside.append(len(names) - 1)
            check_depth(len(inside))
            named = False
        elif named or not inside or kind not in ("close", "offset", "channels"):
            raise wrong(token, "is out of place in the hierarchy")
        elif kind == "close":
            inside.pop()
        elif inside[-1] != len(names) - 1:
            raise wrong(token, "follows the joint's children")
        elif kind == "offset":
            offsets[-1] = [text.number(word) for word in words[1:]]
            if len(offsets[-1]) != 3 or None in offsets[-1]:
                raise wrong(token, "does not give three numbers")
        else:
            channels[-1] = tuple(word.capitalize() for word in words[2:])
            if len(words) - 2 != int(words[1]) or not set(channels[-1]) <= {*CHANNELS, *_SCALES}:
                raise wrong(token, f"does not name {words[1]} known channels")
    if inside:
        raise damaged(f"joint {text.quote(names[inside[-1]])} lacks its closing brace")
    if not any(channels):
        raise FormatError("no joint has CHANNELS; export the file again with its animation")
    rest = frozen(np.array(offsets, np.float64))
    return tuple(names), Skeleton(tuple(parents), rest, tuple(channels), np.empty((0, 0)))


def _frames(data: bytes, start: int, stated: int, width: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """The values as (frames, channels), and any warning. More rows than stated are kept."""
    cells = scan(data, start)
    uneven = np.flatnonzero(cells.widths != width)
    # Some exporters wrap a frame over several lines; then the total must be exact.
    if len(uneven) and (len(cells.values) != stated * width or len(uneven) < len(cells.widths) / 2):
        cells.refuse(uneven, lambda row: f"has {cells.widths[row]} values for {width} channels")
    index = np.arange(len(cells.values)).reshape(-1, width)
    if fewer := fewer_frames(stated, len(index)):
        raise damaged(*fewer)
    return cells.channels(index)


def _rate(frame_time: bytes) -> float | None:
    written = frame_time.decode().replace(",", ".")
    step = text.number(written)
    if step is None or step <= 0:
        return None
    return rate_of(step, 10.0 ** int(Decimal(written).as_tuple().exponent))


def _without_scales(skeleton: Skeleton) -> Skeleton:
    """Drop the scale channels that a few exporters fill with ones."""
    scales = np.array([name in _SCALES for joint in skeleton.channels for name in joint])
    if not scales.any():
        return skeleton
    if not np.allclose(skeleton.values[:, scales], 1, atol=1e-3):
        raise FormatError("joints are scaled by channels; apply the scale and export again")
    channels = tuple(tuple(n for n in joint if n in CHANNELS) for joint in skeleton.channels)
    values = np.ascontiguousarray(skeleton.values[:, ~scales])
    return replace(skeleton, channels=channels, values=values)


def write(motion: Motion, file: BinaryIO) -> None:
    marked, motion = up_mark.is_due(motion), rigged(motion)
    assert motion.skeleton
    skeleton = without_axes(motion.skeleton)
    bounds = np.cumsum([0, *map(len, skeleton.channels)])
    children: dict[int, list[int]] = {}
    for joint, parent in enumerate(skeleton.parents):
        children.setdefault(parent, []).append(joint)
    lines, columns = ["HIERARCHY"], list[int]()

    def add_children(parent: int, indent: str) -> None:
        for joint in children.get(parent, []):
            name, channels = re.sub(r"[\s{}]+", "_", motion.points[joint]), skeleton.channels[joint]
            tip = parent >= 0 and joint not in children and not channels and name.endswith(TIP)
            title = "End Site" if tip else f"{'ROOT' if parent < 0 else 'JOINT'} {name}"
            offset = " ".join(map(repr, skeleton.offsets[joint].tolist()))
            lines.extend([indent + title, indent + "{", f"{indent}\tOFFSET {offset}"])
            if not tip:
                lines.append(f"{indent}\tCHANNELS {len(channels)} {' '.join(channels)}")
            columns.extend(range(bounds[joint], bounds[joint + 1]))
            add_children(joint, indent + "\t")
            lines.append(indent + "}")

    add_children(-1, "")
    if marked:
        lines[-1] += _UP_MARK + up_mark.as_blanks(up_mark.of(motion))
    lines += ["MOTION", f"Frames: {len(motion)}", f"Frame Time: {1 / motion.fps:.15f}"]
    text.save(file, lines, text.rows(skeleton.values[:, columns], " "))
