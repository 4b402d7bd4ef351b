"""A path becomes a `Motion`: choose the reader, apply the options, name the file in errors."""

import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import SUFFIXES, amc, bvh, c3d, npy, table, trc
from motiondb.formats.files import PathLike, naming
from motiondb.formats.recording import Recording
from motiondb.motion import Motion


def read(
    path: PathLike,
    *,
    name: str | None = None,
    label: str | None = None,
    meta: Mapping[str, Any] | None = None,
    fps: float | None = None,
    units: str | float | None = None,
    up: str | None = None,
    points: str | Iterable[str] | None = None,
    person: str | None = None,
    skeleton: PathLike | None = None,
    mapping: Mapping[str, Any] | PathLike | None = None,
) -> Motion:
    """Read a BVH, AMC, C3D, TRC, CSV, TSV or .npy file. The motion's name defaults to its stem.

    `fps`, `units` and `up` override what the file states or suggests. `points` (names, or a layout
    such as "smpl22") is for files that name none, `skeleton` (an ASF file) for AMC takes, and
    `person` for files whose points belong to named people. Other files ignore those three, so one
    set of options serves a mixed folder.
    """
    return to_motion(
        parse(path, points=points, skeleton=skeleton),
        path,
        name=name,
        label=label,
        meta=meta,
        fps=fps,
        units=units,
        up=up,
        person=person,
        mapping=mapping,
    )


def parse(
    path: PathLike, *, points: str | Iterable[str] | None = None, skeleton: PathLike | None = None
) -> Recording:
    """The first half of `read`: what the file holds, with its `.format` and its `.people`."""
    # Absurd numbers may overflow on the way; what comes of them is refused below or by Motion.
    with naming(path) as file, np.errstate(all="ignore"):
        status = file.stat()
        suffix = file.suffix.lower()
        if not stat.S_ISREG(status.st_mode):
            raise FormatError("this is a folder or a device; give one file")
        if suffix == ".asf":
            raise NotMotionError("this is a skeleton, not a motion; give one of its .amc takes")
        if suffix not in SUFFIXES:
            raise NotMotionError(f"unknown format; give one of {', '.join(SUFFIXES)}")
        if not status.st_size:
            raise FormatError("the file is empty; copy or export it again")
        match suffix:
            case ".bvh":
                recording = bvh.parse(file)
            case ".amc":
                recording = amc.parse(file, None if skeleton is None else Path(skeleton))
            case ".c3d":
                recording = c3d.parse(file)
            case ".trc":
                recording = trc.parse(file)
            case ".npy":
                recording = npy.parse(file, points)
            case _:
                recording = table.parse(file, points)
        if not len(recording.positions):
            raise FormatError("the file holds no frames; export it again with its motion")
        if recording.skeleton and not np.isfinite(recording.positions).all():
            raise FormatError("an offset or channel is absurdly large; export the file again")
        return recording


def to_motion(
    recording: Recording,
    path: PathLike,
    *,
    name: str | None = None,
    label: str | None = None,
    meta: Mapping[str, Any] | None = None,
    fps: float | None = None,
    units: str | float | None = None,
    up: str | None = None,
    person: str | None = None,
    mapping: Mapping[str, Any] | PathLike | None = None,
) -> Motion:
    """The second half of `read`: apply its options to what was parsed from `path`."""
    with naming(path) as file:
        rate = recording.fps if fps is None else fps
        if rate is None:
            raise FormatError("the file states no frame rate; give it with --fps (fps=)")
        recording = recording.of(person)
        return Motion(
            recording.positions,
            points=recording.points,
            fps=rate,
            name=file.stem if name is None else name,
            label=label,
            meta=meta,
            units=recording.units if units is None else units,
            up=up,
            mapping=mapping,
            events=recording.events,
            first_frame=recording.first_frame,
            skeleton=recording.skeleton,
        )
