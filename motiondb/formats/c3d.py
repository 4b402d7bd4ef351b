"""C3D files: a header block, a section of parameters, and an array of samples."""

import math
import re
import struct
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import BinaryIO

import numpy as np

from motiondb.body.coordinates import AXES
from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import markers, text
from motiondb.formats.files import damaged
from motiondb.formats.recording import Recording, fewer_frames, rate_of
from motiondb.limits import check_size
from motiondb.motion import Event, Motion

BLOCK = 512
KEY, INTEL, DEC, MIPS = 0x50, 84, 85, 86
WORD_MAX = 0xFFFF

_LONGEST_PREAMBLE = 1024 * BLOCK  # more than the header and the parameters can fill
_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
_POSE = "_4X4"
_SOFTWARE = "motiondb"
_MOST = 255  # entries along a parameter's dimension, and blocks of parameters
_LONGEST = 127  # bytes in a name, so that 255 of them fit one parameter

Group = dict[str, np.ndarray]


class _Header:
    def __init__(self, data: bytes) -> None:
        if len(data) < 2 or data[1] != KEY or data[0] < 2:
            raise FormatError("it does not begin as a C3D file does; check its suffix")
        self.parameters = (data[0] - 1) * BLOCK + 4  # the offset of the first record
        if len(data) < self.parameters:
            raise damaged("the file ends before its parameters")
        self.processor = data[self.parameters - 1]
        self.order = ">" if self.processor == MIPS else "<"
        words = struct.unpack_from(f"{self.order}151H", data)
        self.points, self.analog, self.first, self.last = words[1:5]
        self.start = (words[8] - 1) * BLOCK  # the offset of the samples
        # A negative scale means that samples are floats. A positive one multiplies integers.
        self.scale, _, self.rate = self.floats(data[12:24]).tolist()
        if self.start < self.parameters or not math.isfinite(self.scale) or not self.scale:
            raise damaged("its header gives no start or scale for the samples")
        times = self.floats(data[304:376])[: words[150] if words[149] == 12345 else 0].tolist()
        self.events = list(zip(times, _strings(data[396 : 396 + 4 * len(times)], 4), strict=True))

    def floats(self, data: bytes | np.ndarray) -> np.ndarray:
        """Bytes, or 32-bit words, as floats. DEC swaps their halves and adds 2 to the exponent."""
        words = np.frombuffer(data, "<u4") if isinstance(data, bytes) else data
        if self.processor == DEC:
            return ((words << 16) | (words >> 16)).view(np.float32) / 4
        return words.view(f"{self.order}f4")

    def frame_bytes(self, points: int) -> int:
        return (4 * points + self.analog) * (4 if self.scale < 0 else 2)


def _strings(data: bytes, width: int) -> list[str]:
    """Fixed-width strings, without their padding."""
    data = re.sub(rb"[\x00-\x1f]", b" ", data)
    lines = b"".join(b" %b\n" % data[at : at + width] for at in range(0, len(data), width or 1))
    return [line.strip() for line in text.decode(lines).split("\n")[:-1]] if data else []


class _Parameters:
    """Values by `GROUP:NAME`, joined with their continuations: LABELS, LABELS2 and so on."""

    def __init__(self, data: bytes, header: _Header) -> None:
        self._header = header
        groups, records = {}, []
        at, stop = header.parameters, min(header.start, len(data))
        # A record is its name's length, its group's number, its name, and the step to the next.
        # The section ends at the first record that does not fit, since some writers leave junk.
        while at + 2 <= stop and data[at]:
            length, group = struct.unpack_from("2b", data, at)
            link = at + 2 + abs(length)
            if link + 4 > stop:
                break
            name = data[at + 2 : link].decode("latin-1").strip().upper()
            step, kind, rank = struct.unpack_from(f"{header.order}HbB", data, link)
            shape, begin = data[link + 4 : link + 4 + rank], link + 4 + rank
            if group < 0:
                groups[-group] = name
            elif (end := begin + abs(kind) * math.prod(shape)) <= stop:
                records.append((group, name, (kind, shape[0] if shape else 1, slice(begin, end))))
            at = link + step if step else stop
        self._data = data
        self._records = {f"{groups.get(group)}:{name}": value for group, name, value in records}

    def _parts(self, key: str) -> Iterator[tuple[int, int, bytes]]:
        """The type, first dimension and bytes of the parameter and of each continuation."""
        name, part = key, 1
        while name in self._records:
            kind, width, span = self._records[name]
            yield kind, width, self._data[span]
            name = f"{key}{(part := part + 1)}"

    def strings(self, key: str, fewest: int = 1) -> list[str]:
        """At least `fewest` of them, blank where the file has too few."""
        parts = (_strings(data, width) for kind, width, data in self._parts(key) if kind == -1)
        strings = [string for part in parts for string in part]
        return strings + [""] * (fewest - len(strings))

    def numbers(self, key: str) -> list[float]:
        values: list[float] = []
        for kind, _, data in self._parts(key):
            if kind == 4:
                values += self._header.floats(data).tolist()
            elif kind in (1, 2):
                values += np.frombuffer(data, f"{self._header.order}u{kind}").tolist()
        return [value if math.isfinite(value) else 0 for value in values]

    def count(self, key: str) -> int:
        """A count, which may be a float, an unsigned 16-bit word, or two words, the low first."""
        low, high, *_ = *self.numbers(key), 0, 0
        return int(low) if low > WORD_MAX else (int(low) & WORD_MAX) + (int(high) << 16)


def parse(path: Path) -> Recording:
    with path.open("rb") as file:
        preamble = file.read(_LONGEST_PREAMBLE)
        header = _Header(preamble)
        size = path.stat().st_size - header.start
        if size < 0:
            raise damaged("the file ends within its parameters")
        parameters = _Parameters(preamble, header)
        first, counts = _stated_frames(header, parameters, size)
        if any(name.endswith(_POSE) for name in parameters.strings("ROTATION:LABELS")):
            positions, names = _segments(file, header, parameters, counts[0], size)
        else:
            positions, names = _markers(file, header, parameters, counts, size)

    rates = (*parameters.numbers("POINT:RATE")[:1], header.rate)
    fps = next((rate_of(1 / rate, 1e-7 / rate) for rate in rates if 0 < rate < math.inf), None)
    screen_up = parameters.strings("POINT:Y_SCREEN")[0].lower()
    ours = parameters.strings("MANUFACTURER:SOFTWARE")[0] == _SOFTWARE
    recording = Recording(
        "C3D",
        positions,
        names,
        fps,
        units=parameters.strings("POINT:UNITS")[0],
        first_frame=first,
        up=screen_up if ours and screen_up in AXES else None,
        up_hint="+y" if screen_up in ("+y", "y") else "+z",
        warnings=fewer_frames(counts[0], len(positions)),
    )
    if fps:
        recording = recording.with_events(_events(header, parameters, fps, first))
    recording = markers.clean(recording)
    markers.check_rigid(recording.positions, recording.points)
    return recording


def _stated_frames(header: _Header, parameters: _Parameters, size: int) -> tuple[int, list[int]]:
    """The first frame's number, and the frame counts that the file suggests, the surest first."""
    first, span = header.first, header.last - header.first + 1
    start, end = (parameters.count(f"TRIAL:ACTUAL_{edge}_FIELD") for edge in ("START", "END"))
    frames, long = parameters.count("POINT:FRAMES"), parameters.count("POINT:LONG_FRAMES")
    agrees = header.last in (WORD_MAX, end & WORD_MAX) or span == end - start + 1
    if end > WORD_MAX and end >= start and agrees:  # the header's 16 bits have overflowed
        first, counts = start, [end - start + 1]
    elif first + long - 1 > WORD_MAX:
        counts = [long]
    else:
        # Past 16 bits, some writers stop counting and others wrap round.
        present = size // (header.frame_bytes(header.points) or 1)
        wrapped = frames + ((present - frames) & ~WORD_MAX)
        counts = [frames, span, present if WORD_MAX in (header.last, frames) else wrapped]
    counts = [n for n in counts if n > 0] or [0]
    check_size(counts[0], 1)
    return first, counts


def _markers(
    file: BinaryIO, header: _Header, parameters: _Parameters, counts: list[int], size: int
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The positions, NaN where the residual is negative, and the names."""
    frames, points = _shape(header, parameters.count("POINT:USED"), counts, size)
    check_size(frames, points)
    labels = parameters.strings("POINT:LABELS", points)[:points]
    outputs = {name for kind in _OUTPUTS for name in parameters.strings(f"POINT:{kind}")} - {""}
    kept = [point for point, label in enumerate(labels) if label not in outputs]
    if not kept:
        raise NotMotionError("it holds no markers, only model outputs; export its trajectories")
    positions = np.empty((frames, points, 3), np.float32)
    frame_bytes = header.frame_bytes(points)
    step = max(1, (1 << 22) // frame_bytes)  # analog channels can dwarf the points: read in chunks
    file.seek(header.start)
    for chunk in np.split(positions, range(step, frames, step)):
        data = file.read(len(chunk) * frame_bytes)
        if len(data) < len(chunk) * frame_bytes:
            raise damaged("the file shrank while it was read")
        rows = np.frombuffer(data, "<u4" if header.scale < 0 else f"{header.order}i2")
        words = rows.reshape(len(chunk), -1)[:, : 4 * points].reshape(-1, points, 4)
        samples = header.floats(words) if header.scale < 0 else words * header.scale
        chunk[:] = np.where(samples[..., 3:] < 0, np.nan, samples[..., :3])
    names = _names(labels, parameters.strings("POINT:DESCRIPTIONS", points)[:points])
    return positions[:, kept] if len(kept) < points else positions, tuple(names[n] for n in kept)


def _shape(header: _Header, used: int, counts: list[int], size: int) -> tuple[int, int]:
    """The counts of frames and points. Where the file gives several, its size decides."""
    widths = [n for n in dict.fromkeys((header.points, used)) if n]
    if not widths:
        raise NotMotionError(
            "it holds no markers, only analog channels or rotations; export it with 3-D points"
        )
    for frames, points in product(counts, widths):
        if 0 <= size - frames * header.frame_bytes(points) <= BLOCK:
            return frames, points
    if widths != [header.points]:
        raise damaged(
            f"its header states {header.points} points and its parameters {used}, and neither "
            "fits its size"
        )
    present, rest = divmod(size, header.frame_bytes(header.points))
    # A capture that was stopped early keeps its planned count, but ends with a whole frame.
    if present < counts[0] and (rest or not present):
        raise damaged(
            f"the header states {counts[0]:,} frames but the file ends in frame {present + 1:,}"
        )
    if not counts[0]:
        raise damaged("its last frame comes before its first")
    return min(counts[0], present), header.points


def _segments(
    file: BinaryIO, header: _Header, parameters: _Parameters, frames: int, size: int
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Theia3D stores no markers, but a 4 × 4 pose for each segment, with its origin at the joint.

    A pose is 16 floats, column by column, and a reliability that is negative in a gap.
    """
    labels = parameters.strings("ROTATION:LABELS")
    check_size(frames, len(labels))
    start, length = (parameters.count("ROTATION:DATA_START") - 1) * BLOCK, frames * len(labels) * 68
    fits = frames > 0 and header.start <= start <= header.start + size - length
    if not fits or parameters.count("ROTATION:USED") != len(labels):
        raise damaged("its segments' poses do not fit the file")
    if parameters.count("ROTATION:RATIO") > 1:
        raise FormatError("it has several poses for each frame; export it with one")
    file.seek(start)
    poses = header.floats(file.read(length)).reshape(frames, len(labels), 17)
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


def _events(
    header: _Header, parameters: _Parameters, fps: float, first: int
) -> list[tuple[Event, str]]:
    """Each event and its person's name, from the EVENT group or else from the header."""
    times = parameters.numbers("EVENT:TIMES")  # pairs of minutes and seconds
    used = min(parameters.count("EVENT:USED"), len(times) // 2)
    texts = (parameters.strings(f"EVENT:{key}", used) for key in ("LABELS", "CONTEXTS", "SUBJECTS"))
    rows = list(
        zip((60 * times[2 * n] + times[2 * n + 1] for n in range(used)), *texts, strict=False)
    )
    return [
        (markers.event(markers.frame_at(seconds, fps, first), label, context), whose)
        for seconds, label, context, whose in rows or [(*e, "", "") for e in header.events]
        if math.isfinite(seconds)
    ]


def write(motion: Motion, file: BinaryIO) -> None:
    """In Intel byte order, with float samples and no analog channels."""
    first = min(max(motion.first_frame, 1), 2**31 - 1 - len(motion))  # C3D counts from 1
    last = first + len(motion) - 1
    blocks = len(_section(_groups(motion, first, last, start=0))) // BLOCK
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
    file.write(_section(_groups(motion, first, last, start=2 + blocks)))
    file.write(samples.data)
    file.write(bytes(-samples.nbytes % BLOCK))


def _groups(motion: Motion, first: int, last: int, *, start: int) -> dict[str, Group]:
    point = {
        "USED": np.array(len(motion.points), "<u2"),
        "FRAMES": np.array(min(len(motion), WORD_MAX), "<u2"),
        "LONG_FRAMES": np.array(len(motion), "<f4"),
        "DATA_START": np.array(start, "<u2"),
        "SCALE": np.array(-1, "<f4"),
        "RATE": np.array(motion.fps, "<f4"),
        "UNITS": _text([motion.units or ""])[0],
        **_continued("LABELS", _text(motion.points)),
        **_continued("DESCRIPTIONS", _text([""] * len(motion.points))),
    }
    if motion.up:
        across = "+Y" if motion.up[1] == "x" else "+X"
        point |= {"X_SCREEN": _text([across])[0], "Y_SCREEN": _text([motion.up.upper()])[0]}
    groups = {
        "POINT": point,
        "ANALOG": {"USED": np.array(0, "<u2"), "RATE": np.array(0, "<f4")},
        "MANUFACTURER": {"SOFTWARE": _text([_SOFTWARE])[0]},
        "FORCE_PLATFORM": {"USED": np.array(0, "<u2")},
        "TRIAL": {
            "ACTUAL_START_FIELD": np.array([first & WORD_MAX, first >> 16], "<u2"),
            "ACTUAL_END_FIELD": np.array([last & WORD_MAX, last >> 16], "<u2"),
        },
    }
    if events := motion.events:
        seconds = np.array([(first - 1 + event.frame) / motion.fps for event in events])
        groups["EVENT"] = {
            "USED": np.array(min(len(events), WORD_MAX), "<u2"),
            **_continued("TIMES", np.stack(np.divmod(seconds, 60), axis=1).astype("<f4")),
            **_continued("LABELS", _text([event.label for event in events])),
            **_continued("CONTEXTS", _text([event.side.title() or "General" for event in events])),
        }
    return groups


def _text(names: Sequence[str]) -> np.ndarray:
    """(names, longest) characters, padded with spaces."""
    encoded = [name.encode() for name in names]
    width = max(1, *map(len, encoded))
    if width > _LONGEST:
        raise FormatError(f"C3D takes names of up to {_LONGEST} bytes; write .trc or .csv")
    return np.frombuffer(b"".join(name.ljust(width) for name in encoded), "S1").reshape(-1, width)


def _continued(name: str, rows: np.ndarray) -> Group:
    """LABELS, LABELS2 and so on."""
    return {
        f"{name}{part if part > 1 else ''}": rows[start : start + _MOST]
        for part, start in enumerate(range(0, len(rows), _MOST), 1)
    }


def _section(groups: dict[str, Group]) -> bytes:
    """The parameter section, in whole blocks."""

    def record(number: int, name: str, body: bytes) -> bytes:
        opening = struct.pack("<2b", len(name), number) + name.encode()
        return opening + struct.pack("<h", len(body) + 3) + body + b"\0"  # with no description

    records = []
    for number, (group, parameters) in enumerate(groups.items(), 1):
        records.append(record(-number, group, b""))
        for name, value in parameters.items():
            kind = 0xFF if value.dtype.kind == "S" else value.itemsize
            shape = bytes([kind, value.ndim, *reversed(value.shape)])
            records.append(record(number, name, shape + value.tobytes()))
    section = b"".join(records)
    blocks = (4 + len(section)) // BLOCK + 1
    if blocks > _MOST:
        raise FormatError("the names and events are too many for C3D; write .trc or .csv")
    return (bytes([1, KEY, blocks, INTEL]) + section).ljust(blocks * BLOCK, b"\0")
