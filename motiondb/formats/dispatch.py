"""`read` and `write`: choose the format by the suffix, and apply the user's options."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from motiondb.errors import FormatError, MotionDBError, NotMotionError
from motiondb.formats.files import PathLike, atomic_write, naming
from motiondb.formats.recording import ONE_POSE, Recording, Takes
from motiondb.formats.registry import READERS, WRITERS, split_name, without_armature
from motiondb.motion import Motion
from motiondb.wording import some

_MOST_LISTED = 200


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
    take: str | None = None,
    mapping: Mapping[str, Any] | PathLike | None = None,
    warn: Callable[[str], object] | None = None,
) -> Motion:
    """Read a motion file of any known format. The motion's name defaults to the file's stem.

    `fps`, `units` and `up` override what the file states or suggests. `points` (names, or a layout
    such as "smpl22") is for files that name none, `skeleton` (an ASF file) for AMC takes,
    `person` for files whose points belong to named people, and `take` for FBX and glTF files,
    whose motions are named `stem/take`. Other files ignore those four, so one set of options serves
    a mixed folder. `warn` is called with a line for each flaw that did not stop the reading, such
    as fewer frames than the header states.
    """
    recording = parse(path, points=points, skeleton=skeleton, take=take)
    options: dict[str, Any] = {"fps": fps, "units": units, "up": up, "mapping": mapping}
    return to_motion(
        recording, path, name=name, label=label, meta=meta, person=person, warn=warn, **options
    )


class Take(NamedTuple):
    name: str | None
    """None in a format that has no takes."""
    motion: Motion | MotionDBError
    """Or why there is none. NotMotionError stands for a take that is one pose."""


def read_takes(
    path: PathLike,
    *,
    name: str | None = None,
    points: str | Iterable[str] | None = None,
    skeleton: PathLike | None = None,
    take: str | None = None,
    **options: Any,
) -> Iterator[Take]:
    """Every take of a file, which is parsed once, or only `take`. The options are those of `read`.

    The motions are named `name/take`, where `name` defaults to the file's stem. A file of a format
    without takes gives one motion, named `name`. An error of the whole file is raised.
    """
    for own, load in _takes(path, take, points, skeleton).items():
        try:
            recording = _load(path, own, load)
            found: Motion | MotionDBError = to_motion(
                recording, path, name=_name(path, own, name), **options
            )
        except MotionDBError as error:
            if own is None:
                raise
            found = error
        yield Take(own, found)


def parse(
    path: PathLike,
    *,
    points: str | Iterable[str] | None = None,
    skeleton: PathLike | None = None,
    take: str | None = None,
) -> Recording:
    """The first half of `read`: what the file holds, with its `.format` and its `.people`."""
    takes, found, reasons = _takes(path, take, points, skeleton), None, []
    for name, load in takes.items():
        try:
            recording = _load(path, name, load, pose=len(takes) == 1)
        except NotMotionError as error:  # Mixamo, for one, adds an empty take
            reasons.append(error)
            continue
        if found:
            raise FormatError(f"{path}: it holds {len(takes)} takes; {_choice(takes)}")
        found = recording
    if not found:
        raise reasons[-1]
    return found


def _takes(
    path: PathLike, take: str | None, points: str | Iterable[str] | None, skeleton: PathLike | None
) -> Mapping[Any, Callable[[], Recording]]:
    """The file's takes, or the one asked for. In a format without takes, its name is None."""
    with naming(path) as file, np.errstate(all="ignore"):
        status, (_, suffix) = file.stat(), split_name(file)
        if not stat.S_ISREG(status.st_mode):
            raise FormatError("this is a folder or a device; give one file")
        if suffix == ".asf":
            raise NotMotionError("this is a skeleton, not a motion; give one of its .amc takes")
        if not (entry := READERS.get(suffix)):
            raise NotMotionError(f"unknown format; give one of {', '.join(sorted(READERS))}")
        if file.suffix.lower() == ".gz" and not entry.gzip:
            raise FormatError(f"a {suffix} file is not read from gzip; expand it first")
        if not status.st_size:
            error = NotMotionError if suffix == ".txt" else FormatError  # it may be any note or log
            raise error("the file is empty; copy or export it again")
        if not hasattr(entry.module, "takes"):
            if isinstance(points, Iterable) and not isinstance(points, str):
                points = tuple(points)
            given = {"points": points, "skeleton": skeleton}
            return {None: partial(entry.module.parse, file, *map(given.get, entry.options))}
        takes: Takes = entry.module.takes(file)
        if take is None:
            return takes
        for spelt in (str, str.casefold, lambda name: without_armature(name).casefold()):
            if len(fitting := {n: takes[n] for n in takes if spelt(n) == spelt(str(take))}) == 1:
                return fitting
        raise FormatError(f"no take {take!r}; {_choice(takes)}")


def _choice(takes: Iterable[str]) -> str:
    listed = some([repr(name) for name in takes], _MOST_LISTED)
    return f"choose one of {listed} with --take (take=)"


def _load(
    path: PathLike, take: str | None, load: Callable[[], Recording], *, pose: bool = False
) -> Recording:
    """`pose` allows a take of one frame."""
    with naming(path, take), np.errstate(all="ignore"):  # garbage may overflow on the way
        recording = load()
        if not len(recording.positions):
            raise FormatError("the file holds no frames; export it again with its motion")
        if take is not None and len(recording.positions) == 1 and not pose:
            raise NotMotionError(ONE_POSE)
        if recording.skeleton and not np.isfinite(recording.positions).all():
            raise FormatError("an offset or channel is absurdly large; export the file again")
    return replace(recording, take=take)


def _name(path: PathLike, take: str | None, stem: str | None = None) -> str:
    stem = split_name(Path(path))[0] if stem is None else stem
    return stem if take is None else f"{stem}/{take}"


def to_motion(
    recording: Recording,
    path: PathLike,
    *,
    name: str | None = None,
    person: str | None = None,
    warn: Callable[[str], object] | None = None,
    **options: Any,
) -> Motion:
    """The second half of `read`: apply its other options to what was parsed from `path`."""
    with naming(path, recording.take):
        warnings, recording = recording.warnings, recording.of(person)
        from_file = {"fps": recording.fps, "units": recording.units, "up": recording.up}
        options |= {key: value for key, value in from_file.items() if options.get(key) is None}
        if options["fps"] is None:
            raise FormatError("the file states no frame rate; give it with --fps (fps=)")
        motion = Motion(
            recording.positions,
            points=recording.points,
            name=_name(path, recording.take) if name is None else name,
            events=recording.events,
            first_frame=recording.first_frame,
            skeleton=recording.skeleton,
            up_hint=recording.up_hint,
            floor_normal=recording.floor_normal,
            **options,
        )
    if warn:
        for warning in warnings:
            warn(f"{path}: {warning}")
    return motion


def dependencies(path: PathLike, **options: Any) -> list[Path]:
    """The other files on which `read(path, **options)` depends: a skeleton, a mapping file.

    Files that cannot be found are left out, for `read` to report.
    """
    entry, files = READERS.get(split_name(Path(path))[1]), []
    if entry and (find := getattr(entry.module, "dependencies", None)):
        files += find(Path(path), *map(options.get, entry.options))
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
