"""A `Motion` becomes a file."""

import os
import uuid
from collections.abc import Callable
from pathlib import Path

from motiondb.errors import FormatError
from motiondb.formats import bvh, c3d_writer, npy, table, trc
from motiondb.formats.files import PathLike, naming
from motiondb.motion import Motion

WRITERS: dict[str, Callable[[Motion, Path], None]] = {
    ".bvh": bvh.write,
    ".c3d": c3d_writer.write,
    ".trc": trc.write,
    ".csv": table.write,
    ".npy": npy.write,
}


def write(motion: Motion, path: PathLike) -> None:
    """Write `motion` in the format that the suffix names. The file appears whole or not at all."""
    with naming(path) as file:
        writer = WRITERS.get(file.suffix.lower())
        if writer is None:
            raise FormatError(f"unknown format; end the name in one of {', '.join(WRITERS)}")
        file = file.resolve()  # through a link, not over it
        draft = file.with_name(f".{uuid.uuid4().hex}.part")
        try:
            writer(motion, draft)
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            if file.exists():
                draft.chmod(file.stat().st_mode)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
