"""Writing hits as files. Clips' names are users' text, so no name is used as a path."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from motiondb.errors import FormatError
from motiondb.formats import WRITERS, write
from motiondb.formats.files import PathLike, naming
from motiondb.motion import Motion
from motiondb.query.names import without_suffix

_STEM_BYTES = 160  # file systems allow 255 for the whole name
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)  # on Windows


def file_stem(name: str) -> str:
    """A clip's name, or the end of a long one, as one file name that every system allows."""
    plain = re.sub(r'[/\\:*?"<>|]', "_", without_suffix(name))
    plain = "".join(each if each.isprintable() else "_" for each in plain)
    stem = plain.encode()[-_STEM_BYTES:].decode(errors="ignore").strip(". ") or "clip"
    return f"_{stem}" if _DEVICE.match(stem) else stem


def usual_format(motion: Motion) -> str:
    return "bvh" if motion.skeleton else "c3d"


def suffix_of(kind: str) -> str:
    """The suffix of a format that can be written, such as "BVH" or ".glb"."""
    if (suffix := "." + str(kind).lower().lstrip(".")) not in WRITERS:
        known = ", ".join(each[1:] for each in WRITERS)
        raise FormatError(f"unknown format {kind!r}; choose one of {known}")
    return suffix


def write_new(motion: Motion, folder: PathLike, stem: str, suffix: str) -> Path:
    """Write a new file in `folder`, with a number after `stem` if that name is taken."""
    with naming(folder) as parent:
        parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            path = parent / f"{stem}{f'_{number}' if number > 1 else ''}{suffix}"
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                break
    try:
        write(motion, path)
    except BaseException:
        path.unlink()
        raise
    return path
