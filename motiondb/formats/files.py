"""Paths from users, and errors that name them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from motiondb.errors import FormatError, MotionDBError

PathLike = str | os.PathLike[str]


@contextmanager
def naming(path: PathLike) -> Iterator[Path]:
    """Put the file's name before any error raised within, and make the system's errors ours."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise FormatError(f"{path!r:.60} is no path; give a file's path, or Motion(array, ...)")
    try:
        yield Path(path)
    except FileNotFoundError as error:
        raise FormatError(f"{path}: no such file or folder; check the path") from error
    except OSError as error:
        raise FormatError(f"{path}: {error.strerror or error}; check the path and disk") from error
    except MemoryError as error:
        raise FormatError(f"{path}: there is not enough memory for it; split it") from error
    except MotionDBError as error:
        raise type(error)(f"{path}: {error}") from None
