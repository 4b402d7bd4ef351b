"""Writing C3D files: Intel byte order, float samples, no analog channels."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from motiondb.errors import FormatError
from motiondb.formats import markers
from motiondb.formats.c3d import BLOCK, INTEL, KEY, WORD_MAX
from motiondb.motion import Motion

_MOST = 255  # entries along a parameter's dimension, and blocks of parameters
_LONGEST = 127  # bytes in a name, so that 255 of them fit one parameter

Group = dict[str, np.ndarray]


def write(motion: Motion, path: Path) -> None:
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
    with path.open("wb") as file:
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
