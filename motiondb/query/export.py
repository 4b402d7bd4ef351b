"""Writing hits as files. Clips' names are users' text, so no name is used as a path."""

import re
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from motiondb.errors import FormatError
from motiondb.formats import WRITERS, write
from motiondb.formats.files import PathLike, naming
from motiondb.motion import Motion
from motiondb.query.names import without_suffix

if TYPE_CHECKING:
    from motiondb.query.results import Hit

_STEM_BYTES = 160  # file systems allow 255 for the whole name
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)  # on Windows


def file_stem(name: str) -> str:
    """A clip's name, or the end of a long one, as one file name that every system allows."""
    plain = re.sub(r'[/\\:*?"<>|]', "_", without_suffix(name))
    plain = "".join(each if each.isprintable() else "_" for each in plain)
    stem = plain.encode()[-_STEM_BYTES:].decode(errors="ignore").strip(". ") or "clip"
    return f"_{stem}" if _DEVICE.match(stem) else stem


def suffix_of(kind: str) -> str:
    """The suffix of a format that can be written, such as "BVH" or ".glb"."""
    if (suffix := "." + str(kind).lower().lstrip(".")) not in WRITERS:
        known = ", ".join(each[1:] for each in WRITERS)
        raise FormatError(f"unknown format {kind!r}; choose one of {known}")
    return suffix


def export_hits(
    hits: Sequence["Hit"], get: Callable[[str], Motion], folder: PathLike, kind: str
) -> list[Path]:
    suffix, paths, digits = suffix_of(kind), [], max(len(str(len(hits))), 2)
    for rank, hit in enumerate(hits, 1):
        motion = get(hit.name)[hit.start : hit.stop]
        stem = f"{rank:0{digits}}_{file_stem(hit.name)}_{hit.start}-{hit.stop}"
        path = _new_file(folder, stem + "_mirrored" * hit.mirrored, suffix)
        try:
            write(motion.mirrored() if hit.mirrored else motion, path)
        except BaseException:
            path.unlink()
            raise
        paths.append(path)
    return paths


def _new_file(folder: PathLike, stem: str, suffix: str) -> Path:
    """Create an empty file, with a number after `stem` if that name is taken."""
    with naming(folder) as parent:
        parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            path = parent / f"{stem}{f'_{number}' if number > 1 else ''}{suffix}"
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                continue
            break
    return path
