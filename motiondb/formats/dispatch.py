"""`read` and `write`: choose the format by the suffix, and apply the user's options."""

import os
import stat
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats.files import PathLike, atomic_write, naming
from motiondb.formats.recording import Recording
from motiondb.formats.registry import READERS, SUFFIXES, WRITERS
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
    warn: Callable[[str], object] | None = None,
) -> Motion:
    """Read a motion file of any known format. The motion's name defaults to the file's stem.

    `fps`, `units` and `up` override what the file states or suggests. `points` (names, or a layout
    such as "smpl22") is for files that name none, `skeleton` (an ASF file) for AMC takes, and
    `person` for files whose points belong to named people. Other files ignore those three, so one
    set of options serves a mixed folder. `warn` is called with a line for each flaw that did not
    stop the reading, such as fewer frames than the header states.
    """
    recording = parse(path, points=points, skeleton=skeleton)
    options: dict[str, Any] = {"fps": fps, "units": units, "up": up, "mapping": mapping}
    motion = to_motion(recording, path, name=name, label=label, meta=meta, person=person, **options)
    if warn:
        for warning in recording.warnings:
            warn(f"{path}: {warning}")
    return motion


def parse(
    path: PathLike, *, points: str | Iterable[str] | None = None, skeleton: PathLike | None = None
) -> Recording:
    """The first half of `read`: what the file holds, with its `.format` and its `.people`."""
    options = {"points": points, "skeleton": skeleton}
    with naming(path) as file, np.errstate(all="ignore"):  # garbage may overflow on the way
        status = file.stat()
        entry = READERS.get(file.suffix.lower())
        if not stat.S_ISREG(status.st_mode):
            raise FormatError("this is a folder or a device; give one file")
        if file.suffix.lower() == ".asf":
            raise NotMotionError("this is a skeleton, not a motion; give one of its .amc takes")
        if entry is None:
            raise NotMotionError(f"unknown format; give one of {', '.join(SUFFIXES)}")
        if not status.st_size:
            raise FormatError("the file is empty; copy or export it again")
        recording = entry.module.parse(file, **{key: options[key] for key in entry.options})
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
    person: str | None = None,
    **options: Any,
) -> Motion:
    """The second half of `read`: apply its other options to what was parsed from `path`."""
    with naming(path) as file:
        recording = recording.of(person)
        from_file = {"fps": recording.fps, "units": recording.units, "up": recording.up}
        options |= {key: value for key, value in from_file.items() if options.get(key) is None}
        if options["fps"] is None:
            raise FormatError("the file states no frame rate; give it with --fps (fps=)")
        return Motion(
            recording.positions,
            points=recording.points,
            name=file.stem if name is None else name,
            events=recording.events,
            first_frame=recording.first_frame,
            skeleton=recording.skeleton,
            up_hint=recording.up_hint,
            **options,
        )


def dependencies(path: PathLike, **options: Any) -> list[Path]:
    """The other files on which `read(path, **options)` depends: a skeleton, a mapping file.

    Files that cannot be found are left out, for `read` to report.
    """
    entry, files = READERS.get(Path(path).suffix.lower()), []
    if entry and (find := getattr(entry.module, "dependencies", None)):
        files += find(Path(path), **{key: options.get(key) for key in entry.options})
    if isinstance(options.get("mapping"), str | os.PathLike):
        files.append(Path(options["mapping"]))
    return [file for file in files if os.path.isfile(file)]  # noqa: PTH113 (it never raises)


def write(motion: Motion, path: PathLike) -> None:
    """Write `motion` in the format that the suffix names. The file appears whole or not at all."""
    with naming(path) as target:
        entry = WRITERS.get(target.suffix.lower())
        if entry is None:
            raise FormatError(f"unknown format; end the name in one of {', '.join(WRITERS)}")
    with atomic_write(path) as file:
        entry.module.write(motion, file)
