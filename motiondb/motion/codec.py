"""A motion's stored bytes.

    4 bytes     the header's length, little-endian
    header      a msgpack map; a key whose value is the default is left out
    positions   (frames, points, 3), little-endian, of the header's `dtype`
    offsets     (points, 3)             } little-endian float64,
    values      (frames, channels)      } only with a skeleton,
    axes        (points, 3, 3)          } the last only where the header says so

The bytes hold what the source and the user gave, never what was worked out from it, so equal
content gives equal bytes in every release. There are two exceptions: the coordinate system that a
slice inherits (the key `room`), and an up axis that only the file's hint settled.
"""

import math
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from motiondb.body.coordinates import CoordinateSystem
from motiondb.body.skeleton import Skeleton
from motiondb.body.source import Source
from motiondb.motion.checks import Event
from motiondb.motion.value import Motion, assemble


def encode(motion: Motion) -> bytes:
    """Everything but the name, label and metadata."""
    source = motion._source
    dtype = f"<f{source.positions.itemsize}"
    header: dict[str, Any] = {
        "frames": len(source.positions),
        "points": source.points,
        "dtype": dtype,
        "fps": source.fps,
    }
    hinted = (source.up_hint or source.floor_normal) and motion._fit().up_from_hint
    optional = {
        "first_frame": motion.first_frame,
        "events": motion.events,
        "scale": source.scale,
        "up": motion.up if hinted else source.up,
        "mapping": source.mapping,
        "room": source.coordinates,
        "suspect": source.suspect,
    }
    header |= {key: value for key, value in optional.items() if value}
    arrays = [source.positions.astype(dtype, copy=False)]
    if skeleton := source.skeleton:
        header |= {"parents": skeleton.parents, "channels": skeleton.channels}
        arrays += [skeleton.offsets.astype("<f8"), skeleton.values.astype("<f8", copy=False)]
        if skeleton.axes is not None:
            header["axes"] = True
            arrays.append(skeleton.axes.astype("<f8"))
    packed = msgpack.packb(header)
    return b"".join([len(packed).to_bytes(4, "little"), packed, *(array.data for array in arrays)])


def same_motion(one: bytes | memoryview, other: bytes | memoryview) -> bool:
    """Whether two encodings differ at most in whether they state the up axis that both have."""
    (ours, start), (theirs, other_start) = _header(one), _header(other)
    if ours | {"up": None} != theirs | {"up": None} or one[start:] != other[other_start:]:
        return False
    return decode(one).up == decode(other).up


def _header(data: bytes | memoryview) -> tuple[dict[str, Any], int]:
    """And where the arrays start."""
    offset = 4 + int.from_bytes(data[:4], "little")
    return msgpack.unpackb(data[4:offset], use_list=False), offset


def decode(
    data: bytes | memoryview,
    *,
    copy: bool = True,
    name: str | None = None,
    label: str | None = None,
    meta: Mapping[str, Any] | None = None,
) -> Motion:
    """The motion that `encode` turned into `data`. Without `copy`, its arrays lie in `data`."""
    header, offset = _header(data)
    frames, points = header["frames"], header["points"]

    def take(dtype: str, *shape: int) -> np.ndarray:
        nonlocal offset
        stored = np.frombuffer(data, dtype, math.prod(shape), offset)
        offset += stored.nbytes
        array = stored.reshape(shape).astype(dtype[1:], copy=copy)  # A copy is aligned.
        array.flags.writeable = False
        return array

    positions = take(header["dtype"], frames, len(points), 3)
    skeleton = None
    if "parents" in header:
        skeleton = Skeleton(
            header["parents"],
            take("<f8", len(points), 3),
            header["channels"],
            take("<f8", frames, sum(map(len, header["channels"]))),
            take("<f8", len(points), 3, 3) if header.get("axes") else None,
        )
    source = Source(
        positions,
        points,
        header["fps"],
        skeleton,
        header.get("mapping"),
        header.get("scale"),
        header.get("up"),
        CoordinateSystem(*header["room"]) if "room" in header else None,
        accepted=True,
        suspect=header.get("suspect", ""),
    )
    events = tuple(Event(*event) for event in header.get("events", ()))
    bare = assemble(source, events, header.get("first_frame", 0), None, None, {}, [])
    return bare.replace(name=name, label=label, meta=meta)
