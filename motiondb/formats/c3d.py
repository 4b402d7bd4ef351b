"""Reading C3D files.

ezc3d parses the parameters and events. The samples are a plain array, which is read where the
header places it and checked against the file's size: ezc3d scrambles them without a word where
header and parameters disagree, and needs over ten times their size in memory.
"""

import math
import re
import struct
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import markers
from motiondb.formats.c3d_worker import worker
from motiondb.formats.rates import rate_of
from motiondb.formats.recording import Recording, check_size
from motiondb.motion import Event, Motion

BLOCK = 512
KEY, INTEL, _DEC, _MIPS = 0x50, 84, 85, 86
WORD_MAX = 0xFFFF

_OPENING = 1024 * BLOCK  # more than the header and the parameters can fill
_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
_POSE = "_4X4"
_AGAIN = "copy it again, or export it anew as C3D or TRC"


@dataclass(frozen=True)
class _Header:
    points: int
    analog: int
    """Analog samples after each frame's points."""
    first: int
    last: int
    scale: float
    """Negative where samples are floats; else what a 16-bit sample is multiplied by."""
    start: int
    rate: float
    events: int
    dec: bool

    def frame_bytes(self, points: int) -> int:
        return (4 * points + self.analog) * (4 if self.scale < 0 else 2)


class _Parameters:
    """Lists of values, joined with their continuations: LABELS, LABELS2, LABELS3 and so on."""

    def __init__(self, values: dict[str, list[Any]]) -> None:
        self._values = values

    def _joined(self, key: str) -> list[Any]:
        joined, part = list(self._values.get(key, [])), 2
        while f"{key}{part}" in self._values:
            joined += self._values[f"{key}{part}"]
            part += 1
        return joined

    def words(self, key: str, count: int = 0) -> list[str]:
        """At least `count` of them, blank where the file has too few."""
        words = [_printable(value) for value in self._joined(key) if isinstance(value, str)]
        return words + [""] * (count - len(words))

    def numbers(self, key: str) -> list[float]:
        values = (value for value in self._joined(key) if not isinstance(value, str))
        return [value if math.isfinite(value) else 0 for value in values]

    def whole(self, key: str) -> int:
        """A count, which may be a float or an unsigned 16-bit word, or two words, low first."""
        low, high, *_ = *self.numbers(key), 0, 0
        return int(low) if low > WORD_MAX else (int(low) & WORD_MAX) + (int(high) << 16)


def parse(path: Path) -> Recording:
    with path.open("rb") as file:
        opening = file.read(_OPENING)
        header = _header(opening)
        held = path.stat().st_size - header.start
        if held < 0:
            raise FormatError(f"the file ends within its parameters, so it is cut off; {_AGAIN}")
        answer = _ask(opening, header)
        parameters = _Parameters(answer["parameters"])
        posed = any(name.endswith(_POSE) for name in parameters.words("MATRICES:LABELS"))
        first, positions, names = (_segments if posed else _markers)(file, header, parameters, held)

    stated = (*parameters.numbers("POINT:RATE")[:1], header.rate)
    fps = next((rate_of(1 / rate, 1e-7 / rate) for rate in stated if 0 < rate < math.inf), None)
    events = _events(parameters, answer["events"][: header.events], fps or 0, first)
    events = [
        (event, whose) for event, whose in events if fps and 0 <= event.frame < len(positions)
    ]
    recording = Recording(
        "C3D",
        positions,
        names,
        fps,
        units=parameters.words("POINT:UNITS", 1)[0],
        events=tuple(event for event, _ in events),
        event_people=tuple(whose for _, whose in events),
        first_frame=first,
    )
    recording = markers.tidy(recording)
    markers.check_rigid(recording.positions, recording.points)
    return recording


_Points = tuple[int, np.ndarray, tuple[str, ...]]
"""The first frame's number, the positions, and the points' names."""


def _markers(file: BinaryIO, header: _Header, parameters: _Parameters, held: int) -> _Points:
    first, frames, points = _extent(header, parameters, held)
    file.seek(header.start)
    positions = _samples(file, header, frames, points)
    names = _names(parameters, points)
    outputs = {name for kind in _OUTPUTS for name in parameters.words(f"POINT:{kind}")}
    labels = parameters.words("POINT:LABELS", points)
    kept = [point for point in range(points) if not labels[point] or labels[point] not in outputs]
    if not kept:
        raise NotMotionError("it holds no markers, only model outputs; export its trajectories")
    if len(kept) < points:
        positions = positions[:, kept]
    return first, positions, tuple(names[point] for point in kept)


def _segments(file: BinaryIO, header: _Header, parameters: _Parameters, held: int) -> _Points:
    """Theia3D stores no markers, but a 4 × 4 pose for each segment, with its origin at the joint.

    A pose is 16 floats, column by column, and a reliability that is negative in a gap.
    """
    labels = parameters.words("MATRICES:LABELS")
    first, frames = _span(header, parameters, held)
    check_size(frames, len(labels))
    start, size = (parameters.whole("MATRICES:DATA_START") - 1) * BLOCK, frames * len(labels) * 68
    fits = frames > 0 and header.start <= start <= header.start + held - size
    if not fits or parameters.whole("MATRICES:USED") != len(labels):
        raise FormatError(f"its segments' poses do not fit the file, so it is cut off; {_AGAIN}")
    if parameters.whole("MATRICES:RATIO") > 1:
        raise FormatError("it has several poses for each frame; export it with one")
    file.seek(start)
    words = np.frombuffer(file.read(size), "<u4").reshape(frames, len(labels), 17)
    poses = _floats(words, header.dec)
    positions = np.where(poses[..., 16:] < 0, np.nan, poses[..., 12:15])
    return first, positions, tuple(label.removesuffix(_POSE) for label in labels)


def _header(data: bytes) -> _Header:
    if len(data) < 2 or data[1] != KEY or data[0] < 2:
        raise FormatError("it does not begin as a C3D file does; check its suffix")
    at = (data[0] - 1) * BLOCK + 3
    if len(data) <= at:
        raise FormatError(f"the file ends before its parameters, so it is cut off; {_AGAIN}")
    if data[at] == _MIPS:
        raise FormatError(
            "its numbers are in SGI/MIPS order, which ezc3d cannot read; save it as an Intel C3D"
        )
    points, analog, first, last, _, _, block = struct.unpack_from("<5HIH", data, 2)
    dec = data[at] == _DEC
    scale, _, rate = _floats(np.frombuffer(data, "<u4", 3, 12), dec).tolist()
    if block <= data[0] or not math.isfinite(scale) or not scale:
        raise FormatError(f"its header gives no start or scale for the samples; {_AGAIN}")
    key, events = struct.unpack_from("<2H", data, 298)
    start = (block - 1) * BLOCK
    return _Header(points, analog, first, last, scale, start, rate, events * (key == 12345), dec)


def _floats(words: np.ndarray, dec: bool) -> np.ndarray:
    """32-bit words as floats. DEC's have their halves swapped, and an exponent larger by 2."""
    if not dec:
        return words.view("<f4")
    return ((words << 16) | (words >> 16)).view(np.float32) / 4


def _ask(opening: bytes, header: _Header) -> dict[str, Any]:
    """Have ezc3d read a copy of the header and the parameters."""
    # With no frames it invents labels and units, and it crashes on rotations that are not there.
    stub = re.sub(rb"([\x08\xf8][\x80-\xff])ROTATION", rb"\1MATRICES", opening[: header.start])
    stub += b"\1" * (2 * header.frame_bytes(header.points) + 8 * BLOCK)
    with tempfile.TemporaryDirectory(prefix="motiondb-") as folder:
        path = Path(folder, "parameters.c3d")
        path.write_bytes(stub)
        answer = worker().ask(str(path))
    if "error" in answer:
        cause = _printable(re.split(r"[.:\n]", answer["error"])[0])[:80]
        raise FormatError(f"ezc3d cannot read its parameters ({cause}); {_AGAIN}")
    return answer


def _span(header: _Header, parameters: _Parameters, held: int) -> tuple[int, int]:
    """The first frame's number and the stated count of frames, given `held` bytes of data."""
    first, frames = header.first, header.last - header.first + 1
    start, end = (parameters.whole(f"TRIAL:ACTUAL_{edge}_FIELD") for edge in ("START", "END"))
    long = parameters.whole("POINT:LONG_FRAMES")
    agrees = header.last in (WORD_MAX, end & WORD_MAX) or frames == end - start + 1
    if end > WORD_MAX and end >= start and agrees:
        first, frames = start, end - start + 1  # the header's 16 bits have overflowed
    elif first + long - 1 > WORD_MAX:
        frames = long
    elif header.last == WORD_MAX and header.points:
        frames = max(frames, held // header.frame_bytes(header.points))
    return first, frames


def _extent(header: _Header, parameters: _Parameters, held: int) -> tuple[int, int, int]:
    """The first frame's number, and the counts of frames and points that are really there."""
    first, frames = _span(header, parameters, held)
    points, used = header.points, parameters.whole("POINT:USED")
    if not points and not used:
        raise NotMotionError(
            "it holds no markers, only analog channels or rotations; export it with 3-D points"
        )
    if used and used != points:
        fitting = [n for n in (points, used) if 0 <= held - frames * header.frame_bytes(n) <= BLOCK]
        if not any(fitting):
            raise FormatError(
                f"its header states {points} points and its parameters {used}, and neither fits "
                f"its size, so the markers would be scrambled; {_AGAIN}"
            )
        points = next(filter(None, fitting))
    check_size(frames, points)
    present, rest = divmod(held, header.frame_bytes(points))
    # A capture that was stopped early keeps its planned length, but ends with a whole frame.
    if present < frames and (rest or not present):
        raise FormatError(
            f"the header states {frames:,} frames but the file ends in frame {present + 1:,}, so "
            f"it is cut off; {_AGAIN}"
        )
    if frames <= 0:
        raise FormatError(f"its last frame comes before its first; {_AGAIN}")
    return first, min(frames, present), points


def _samples(file: BinaryIO, header: _Header, frames: int, points: int) -> np.ndarray:
    """(frames, points, 3) float32, NaN where the residual is negative."""
    positions = np.empty((frames, points, 3), np.float32)
    size = header.frame_bytes(points)
    step = max(1, (1 << 22) // size)
    for start in range(0, frames, step):
        count = min(step, frames - start)
        data = file.read(count * size)
        if len(data) < count * size:
            raise FormatError(f"the file shrank while it was read; {_AGAIN}")
        rows = np.frombuffer(data, "<u4" if header.scale < 0 else "<i2").reshape(count, -1)
        words = rows[:, : 4 * points].reshape(count, points, 4)
        samples = _floats(words, header.dec) if header.scale < 0 else words * header.scale
        positions[start : start + count] = np.where(samples[..., 3:] < 0, np.nan, samples[..., :3])
    return positions


def _names(parameters: _Parameters, points: int) -> tuple[str, ...]:
    """The labels, or the descriptions where the labels are those cut to four characters."""
    labels = parameters.words("POINT:LABELS", points)[:points]
    descriptions = parameters.words("POINT:DESCRIPTIONS", points)[:points]

    def letters(name: str) -> str:
        return re.sub(r"[\W_]", "", name).upper()

    cut = [
        0 < len(label) <= 4 and letters(description).startswith(letters(label))
        for label, description in zip(labels, descriptions, strict=True)
    ]
    if sum(cut) >= 0.8 * points:
        labels = [full or label for label, full in zip(labels, descriptions, strict=True)]
    return tuple(label or f"*{point + 1}" for point, label in enumerate(labels))


def _events(
    parameters: _Parameters, in_header: list[tuple[float, str]], fps: float, first: int
) -> list[tuple[Event, str]]:
    """Each event, and whose it is."""
    times = parameters.numbers("EVENT:TIMES")
    count = min(parameters.whole("EVENT:USED"), len(times) // 2)
    if not count:
        return [
            (markers.event(markers.frame_at(time, fps, first), _printable(label)), "")
            for time, label in in_header
            if math.isfinite(time)
        ]
    labels, contexts, people = (
        parameters.words(f"EVENT:{key}", count) for key in ("LABELS", "CONTEXTS", "SUBJECTS")
    )
    frames = [
        markers.frame_at(60 * times[2 * n] + times[2 * n + 1], fps, first) for n in range(count)
    ]
    return [(markers.event(frames[n], labels[n], contexts[n]), people[n]) for n in range(count)]


def _printable(text: str) -> str:
    """Without padding, control characters, or the surrogates that stand for stray bytes."""
    return re.sub(r"[\ud800-\udfff]", "\ufffd", re.sub(r"[\x00-\x1f]", " ", text)).strip()


_MOST = 255  # entries along a parameter's dimension, and blocks of parameters
_LONGEST = 127  # bytes in a name, so that 255 of them fit one parameter

Group = dict[str, np.ndarray]


def write(motion: Motion, file: BinaryIO) -> None:
    first = min(max(motion.first_frame, 1), 2**31 - 1 - len(motion))  # C3D counts from 1
    last = first + len(motion) - 1
    blocks = len(_parameters(_groups(motion, first, last, start=0))) // BLOCK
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
    file.write(_parameters(_groups(motion, first, last, start=2 + blocks)))
    file.write(samples.data)
    file.write(bytes(-samples.nbytes % BLOCK))


def _groups(motion: Motion, first: int, last: int, *, start: int) -> dict[str, Group]:
    point = {
        "USED": _words(len(motion.points)),
        "FRAMES": _words(min(len(motion), WORD_MAX)),
        "LONG_FRAMES": np.array(len(motion), "<f4"),
        "DATA_START": _words(start),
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
        "ANALOG": {"USED": _words(0), "RATE": np.array(0, "<f4")},
        "FORCE_PLATFORM": {"USED": _words(0)},
        "TRIAL": {
            "ACTUAL_START_FIELD": _words([first & WORD_MAX, first >> 16]),
            "ACTUAL_END_FIELD": _words([last & WORD_MAX, last >> 16]),
        },
    }
    if events := motion.events:
        seconds = np.array([(first - 1 + event.frame) / motion.fps for event in events])
        groups["EVENT"] = {
            "USED": _words(min(len(events), WORD_MAX)),
            **_continued("TIMES", np.stack(np.divmod(seconds, 60), axis=1).astype("<f4")),
            **_continued("LABELS", _text([event.label for event in events])),
            **_continued("CONTEXTS", _text([event.side.title() or "General" for event in events])),
        }
    return groups


def _words(values: int | list[int]) -> np.ndarray:
    return np.array(values, "<u2")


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


def _parameters(groups: dict[str, Group]) -> bytes:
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
