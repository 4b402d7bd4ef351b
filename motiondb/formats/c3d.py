"""C3D files: a header block, a section of parameters, and an array of samples."""

import math
import os
import re
import struct
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import markers, text, up_mark
from motiondb.formats.files import damaged
from motiondb.formats.recording import Recording, fewer_frames, rate_of
from motiondb.limits import check_size
from motiondb.motion import Motion

BLOCK = 512
KEY, INTEL, DEC, MIPS = 0x50, 84, 85, 86
WORD_MAX = 0xFFFF

_LONGEST_PREAMBLE = 1024 * BLOCK  # more than the header and the parameters can fill
_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
_POSE = "_4X4"
_SOFTWARE = "motiondb"
_MOST = 255  # entries along a parameter's dimension, and blocks of parameters
_LONGEST = 127  # bytes in a name, so that 255 of them fit one parameter


class _File:
    """An open file's header, and its parameters by `GROUP:NAME`."""

    def __init__(self, file: BinaryIO) -> None:
        data, self.stream = file.read(_LONGEST_PREAMBLE), file
        if len(data) < 2 or data[1] != KEY or data[0] < 2:
            raise FormatError("it does not begin as a C3D file does; check its suffix")
        if len(data) < (records := (data[0] - 1) * BLOCK + 4):
            raise damaged("the file ends before its parameters")
        self.processor = data[records - 1]
        self.order = ">" if self.processor == MIPS else "<"
        words = struct.unpack_from(f"{self.order}151H", data)
        self.points, self.analog, self.first, self.last = words[1:5]
        self.start = (words[8] - 1) * BLOCK  # the offset of the samples
        self.size = file.seek(0, os.SEEK_END) - self.start  # from there on
        # A negative scale means that samples are floats. A positive one multiplies integers.
        self.scale, _, self.rate = self.floats(data[12:24]).tolist()
        if self.start < records or not math.isfinite(self.scale) or not self.scale:
            raise damaged("its header gives no start or scale for the samples")
        if self.size < 0:
            raise damaged("the file ends within its parameters")
        times = self.floats(data[304:376])[: words[150] if words[149] == 12345 else 0].tolist()
        self.events = list(zip(times, _strings(data[396 : 396 + 4 * len(times)], 4), strict=True))
        self._parameters = _parameters(memoryview(data)[records : self.start], self.order)

    def floats(self, data: bytes | np.ndarray) -> np.ndarray:
        """Bytes, or 32-bit words, as floats. DEC swaps their halves and adds 2 to the exponent."""
        words = np.frombuffer(data, "<u4") if isinstance(data, bytes) else data
        if self.processor == DEC:
            return ((words << 16) | (words >> 16)).view(np.float32) / 4
        return words.view(f"{self.order}f4")

    def frame_bytes(self, points: int) -> int:
        return (4 * points + self.analog) * (4 if self.scale < 0 else 2)

    def read(self, start: int, size: int) -> bytes:
        self.stream.seek(start)
        if len(data := self.stream.read(min(size, self.size))) < size:
            raise damaged("its samples do not fit the file")
        return data

    def _parts(self, key: str) -> Iterator[tuple[int, int, memoryview]]:
        """A parameter and its continuations: LABELS, LABELS2 and so on."""
        name, part = key, 1
        while name in self._parameters:
            yield self._parameters[name]
            name = f"{key}{(part := part + 1)}"

    def strings(self, key: str, fewest: int = 1) -> list[str]:
        """At least `fewest` of them, blank where the file has too few."""
        parts = (
            _strings(bytes(data), width) for kind, width, data in self._parts(key) if kind == -1
        )
        strings = [string for part in parts for string in part]
        return strings + [""] * (fewest - len(strings))

    def numbers(self, key: str) -> list[float]:
        values: list[float] = []
        for kind, _, data in self._parts(key):
            if kind == 4:
                values += self.floats(bytes(data)).tolist()
            elif kind in (1, 2):
                values += np.frombuffer(data, f"{self.order}u{kind}").tolist()
        return [value if math.isfinite(value) else 0 for value in values]

    def count(self, key: str) -> int:
        """A count, which may be a float, an unsigned 16-bit word, or two words, the low first."""
        low, high, *_ = *self.numbers(key), 0, 0
        return int(low) if low > WORD_MAX else (int(low) & WORD_MAX) + (int(high) << 16)


def _parameters(data: memoryview, order: str) -> dict[str, Any]:
    """Each one's type, first dimension and bytes.

    A record is its name's length, its group's number, its name, and the step to the next. The
    section ends at the first record that does not fit, since some writers leave junk.
    """
    groups, records, at = {}, [], 0
    while at + 2 <= len(data) and data[at]:
        length, group = struct.unpack_from("2b", data, at)
        if (link := at + 2 + abs(length)) + 4 > len(data):
            break
        name = str(data[at + 2 : link], "latin-1").strip().upper()
        step, kind, rank = struct.unpack_from(f"{order}HbB", data, link)
        shape, begin = data[link + 4 : link + 4 + rank], link + 4 + rank
        if group < 0:
            groups[-group] = name
        elif (end := begin + abs(kind) * math.prod(shape)) <= len(data):
            records.append((group, name, (kind, shape[0] if shape else 1, data[begin:end])))
        at = link + step if step else len(data)
    return {f"{groups.get(group)}:{name}": value for group, name, value in records}


def _strings(data: bytes, width: int) -> list[str]:
    """Fixed-width strings, without their padding."""
    data = re.sub(rb"[\x00-\x1f]", b" ", data)
    lines = b"".join(b" %b\n" % data[at : at + width] for at in range(0, len(data), width or 1))
    return [line.strip() for line in text.decode(lines).split("\n")[:-1]] if data else []


def parse(path: Path) -> Recording:
    with path.open("rb") as stream:
        file = _File(stream)
        first, counts = _stated_frames(file)
        if any(name.endswith(_POSE) for name in file.strings("ROTATION:LABELS")):
            positions, names = _segments(file, counts[0])
        else:
            positions, names = _markers(file, *_shape(file, counts))

    rates = (*file.numbers("POINT:RATE")[:1], file.rate)
    fps = next((rate_of(1 / rate, 1e-7 / rate) for rate in rates if 0 < rate < math.inf), None)
    screen_up, normal = file.strings("POINT:Y_SCREEN")[0].lower(), _floor_normal(file)
    recording = Recording(
        "C3D",
        positions,
        names,
        fps,
        units=file.strings("POINT:UNITS")[0],
        first_frame=first,
        up_hint=normal or ("+y" if screen_up in ("+y", "y") else "+z"),
        floor_normal=normal,
        warnings=fewer_frames(counts[0], len(positions)),
        stated_events=markers.timed_events(_events(file), fps, first),
    )
    recording = up_mark.applied(recording, file.strings("MOTIONDB:UP")[0])
    recording = markers.clean(recording)
    markers.check_rigid(recording.positions, recording.points)
    return recording


def _floor_normal(file: _File) -> str | None:
    """+Y or +Z, if the first force plate is level with that axis as up."""
    corners = file.numbers("FORCE_PLATFORM:CORNERS")[:12]
    if len(corners) < 12 or not file.count("FORCE_PLATFORM:USED"):
        return None
    sides = np.ptp(np.reshape(corners, (4, 3)), axis=0)
    flat = (sides < 0.05 * sides.max()).tolist()
    return {(False, True, False): "+y", (False, False, True): "+z"}.get(tuple(flat))


def _stated_frames(file: _File) -> tuple[int, list[int]]:
    """The first frame's number, and the frame counts that the file suggests, the surest first."""
    first, span = file.first, file.last - file.first + 1
    start, end = (file.count(f"TRIAL:ACTUAL_{edge}_FIELD") for edge in ("START", "END"))
    frames, long = file.count("POINT:FRAMES"), file.count("POINT:LONG_FRAMES")
    agrees = file.last in (WORD_MAX, end & WORD_MAX) or span == end - start + 1
    if end > WORD_MAX and end >= start and agrees:  # the header's 16 bits have overflowed
        first, counts = start, [end - start + 1]
    elif first + long - 1 > WORD_MAX:
        counts = [long]
    else:
        # Past 16 bits, some writers stop counting and others wrap round.
        present = file.size // (file.frame_bytes(file.points) or 1)
        wrapped = frames + ((present - frames) & ~WORD_MAX)
        counts = [frames, span, present if WORD_MAX in (file.last, frames) else wrapped]
    counts = [n for n in counts if n > 0] or [0]
    check_size(counts[0], 1)
    return first, counts


def _markers(file: _File, frames: int, points: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """The positions, NaN where the residual is negative, and the names."""
    check_size(frames, points)
    labels = file.strings("POINT:LABELS", points)[:points]
    outputs = {name for kind in _OUTPUTS for name in file.strings(f"POINT:{kind}")} - {""}
    kept = [point for point, label in enumerate(labels) if label not in outputs]
    if not kept:
        raise NotMotionError(markers.ONLY_OUTPUTS)
    positions = np.empty((frames, points, 3), np.float32)
    frame_bytes = file.frame_bytes(points)
    step = max(1, (1 << 22) // frame_bytes)  # analog channels can dwarf the points: read in chunks
    for first in range(0, frames, step):
        chunk = positions[first : first + step]
        data = file.read(file.start + first * frame_bytes, len(chunk) * frame_bytes)
        rows = np.frombuffer(data, "<u4" if file.scale < 0 else f"{file.order}i2")
        words = rows.reshape(len(chunk), -1)[:, : 4 * points].reshape(-1, points, 4)
        samples = file.floats(words) if file.scale < 0 else words * file.scale
        chunk[:] = np.where(samples[..., 3:] < 0, np.nan, samples[..., :3])
    names = _names(labels, file.strings("POINT:DESCRIPTIONS", points)[:points])
    return positions[:, kept] if len(kept) < points else positions, tuple(names[n] for n in kept)


def _shape(file: _File, counts: list[int]) -> tuple[int, int]:
    """The counts of frames and points. Where the file gives several, its size decides."""
    used, size = file.count("POINT:USED"), file.size
    widths = [n for n in dict.fromkeys((file.points, used)) if n]
    if not widths:
        raise NotMotionError(
            "it holds no markers, only analog channels or rotations; export it with 3-D points"
        )
    for frames, points in product(counts, widths):
        if 0 <= size - frames * file.frame_bytes(points) <= BLOCK:
            return frames, points
    if widths != [file.points]:
        raise damaged(
            f"its header states {file.points} points and its parameters {used}, and neither "
            "fits its size"
        )
    present, rest = divmod(size, file.frame_bytes(file.points))
    # A capture that was stopped early keeps its planned count, but ends with a whole frame.
    if present < counts[0] and (rest or not present):
        raise damaged(
            f"the header states {counts[0]:,} frames but the file ends in frame {present + 1:,}"
        )
    if not counts[0]:
        raise damaged("its last frame comes before its first")
    return min(counts[0], present), file.points


def _segments(file: _File, frames: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Theia3D stores no markers, but a 4 × 4 pose for each segment, with its origin at the joint.

    A pose is 16 floats, column by column, and a reliability that is negative in a gap.
    """
    labels = file.strings("ROTATION:LABELS")
    check_size(frames, len(labels))
    start = (file.count("ROTATION:DATA_START") - 1) * BLOCK
    if not frames or start < file.start or file.count("ROTATION:USED") != len(labels):
        raise damaged("its segments' poses do not fit the file")
    if file.count("ROTATION:RATIO") > 1:
        raise FormatError("it has several poses for each frame; export it with one")
    poses = file.floats(file.read(start, frames * len(labels) * 68)).reshape(
        frames, len(labels), 17
    )
    positions = np.where(poses[..., 16:] < 0, np.nan, poses[..., 12:15])
    return positions, tuple(label.removesuffix(_POSE) for label in labels)


def _names(labels: list[str], descriptions: list[str]) -> tuple[str, ...]:
    """The labels, or the descriptions where the labels are those cut to four characters."""
    bare = ([re.sub(r"[\W_]", "", name).upper() for name in row] for row in (labels, descriptions))
    rows = zip(labels, *bare, strict=True)
    cut = [0 < len(label) <= 4 and full.startswith(short) for label, short, full in rows]
    if sum(cut) >= 0.8 * len(labels):
        labels = [full or label for label, full in zip(labels, descriptions, strict=True)]
    return tuple(label or f"*{point + 1}" for point, label in enumerate(labels))


def _events(file: _File) -> list[tuple[float, str, str, str]]:
    """Each one's seconds, label, context and person, from the EVENT group or else the header."""
    times = file.numbers("EVENT:TIMES")[: 2 * file.count("EVENT:USED")]
    seconds = [60 * minutes + rest for minutes, rest in zip(times[::2], times[1::2], strict=False)]
    texts = (file.strings(f"EVENT:{k}", len(seconds)) for k in ("LABELS", "CONTEXTS", "SUBJECTS"))
    return list(zip(seconds, *texts, strict=False)) or [(*event, "", "") for event in file.events]


def write(motion: Motion, file: BinaryIO) -> None:
    """In Intel byte order, with float samples and no analog channels."""
    first = min(max(motion.first_frame, 1), 2**31 - 1 - len(motion))  # C3D counts from 1
    last = first + len(motion) - 1
    blocks = len(_section(motion, first, last, start=0)) // BLOCK
    # Where the numbers pass 16 bits, the TRIAL group has them and the header only their count.
    span = (first, last) if last <= WORD_MAX else (1, min(len(motion), WORD_MAX))
    header = struct.pack(
        "<2B5Hf2Hf", 2, KEY, len(motion.points), 0, *span, 0, -1.0, 2 + blocks, 0, motion.fps
    )
    positions = markers.writable(motion)
    samples = np.zeros((*positions.shape[:2], 4), "<f4")
    samples[..., :3] = positions
    samples[np.isnan(positions).any(axis=2)] = (0, 0, 0, -1)
    file.write(header.ljust(BLOCK, b"\0"))
    file.write(_section(motion, first, last, start=2 + blocks))
    file.write(samples.data)
    file.write(bytes(-samples.nbytes % BLOCK))


def _section(motion: Motion, first: int, last: int, *, start: int) -> bytes:
    """The parameter section, in whole blocks. `start` is the block of the first sample."""
    point: dict[str, Any] = {
        "USED": len(motion.points),
        "FRAMES": min(len(motion), WORD_MAX),
        "LONG_FRAMES": float(len(motion)),
        "DATA_START": start,
        "SCALE": -1.0,
        "RATE": float(motion.fps),
        "UNITS": motion.units or "",
        "LABELS": motion.points,
        "DESCRIPTIONS": [""] * len(motion.points),
    }
    groups: dict[str, dict[str, Any]] = {
        "POINT": point,
        "ANALOG": {"USED": 0, "RATE": 0.0},
        "MANUFACTURER": {"SOFTWARE": _SOFTWARE},
        "FORCE_PLATFORM": {"USED": 0},
        "TRIAL": {
            "ACTUAL_START_FIELD": [first & WORD_MAX, first >> 16],
            "ACTUAL_END_FIELD": [last & WORD_MAX, last >> 16],
        },
    }
    if up := motion.up:
        point |= {"X_SCREEN": "+Y" if up[1] == "x" else "+X", "Y_SCREEN": up.upper()}
        groups["MOTIONDB"] = {"UP": up_mark.of(motion)}
    if events := motion.events:
        groups["EVENT"] = {
            "USED": min(len(events), WORD_MAX),
            "TIMES": [divmod((first - 1 + event.frame) / motion.fps, 60) for event in events],
            "LABELS": [event.label for event in events],
            "CONTEXTS": [event.side.title() or "General" for event in events],
        }

    def record(number: int, name: str, body: bytes) -> bytes:
        opening = struct.pack("<2b", len(name), number) + name.encode()
        return opening + struct.pack("<h", len(body) + 3) + body + b"\0"  # with no description

    section = b""
    for number, (group, parameters) in enumerate(groups.items(), 1):
        section += record(-number, group, b"")
        for name, value in parameters.items():
            for part, body in enumerate(_encoded(np.array(value)), 1):
                section += record(number, f"{name}{part if part > 1 else ''}", body)
    if (blocks := (4 + len(section)) // BLOCK + 1) > _MOST:
        raise FormatError("the names and events are too many for C3D; write .trc or .csv")
    return (bytes([1, KEY, blocks, INTEL]) + section).ljust(blocks * BLOCK, b"\0")


def _encoded(value: np.ndarray) -> Iterator[bytes]:
    """The type, shape and data of a parameter, and of each continuation that it needs."""
    if value.dtype.kind == "U":
        value = np.char.encode(value, "utf-8")
        if value.itemsize > _LONGEST:
            raise FormatError(f"C3D takes names of up to {_LONGEST} bytes; write .trc or .csv")
        kind, value = 0xFF, np.char.ljust(value[..., None], value.itemsize).view("S1")
    else:
        value = value.astype("<f4" if value.dtype.kind == "f" else "<u2")
        kind = value.itemsize
    for part in np.split(value, range(_MOST, len(value), _MOST)) if value.ndim else [value]:
        yield bytes([kind, part.ndim, *reversed(part.shape)]) + part.tobytes()
