"""Users' files: errors that name them, reading compressed ones, and atomic writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from motiondb.errors import FormatError, MotionDBError
from motiondb.limits import check_expansion

if TYPE_CHECKING:
    from zipfile import ZipFile

PathLike = str | os.PathLike[str]


def damaged(cause: str) -> FormatError:
    """The error for a file that only a new copy or export can mend."""
    return FormatError(f"{cause}; the file is cut off or damaged, so copy or export it again")


@contextmanager
def naming(path: PathLike, take: str | None = None) -> Iterator[Path]:
    """Put the file's name before any error raised within, and make the system's errors ours."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise FormatError(f"{path!r:.60} is no path; give a file's path, or Motion(array, ...)")
    place = path if take is None else f"{path}: take {take!r}"
    try:
        yield Path(path)
    except FileNotFoundError as error:
        raise FormatError(f"{place}: no such file or folder; check the path") from error
    except OSError as error:
        raise FormatError(f"{place}: {error.strerror or error}; check the path and disk") from error
    except MemoryError as error:
        raise FormatError(f"{place}: there is not enough memory for it; split it") from error
    except MotionDBError as error:
        raise type(error)(f"{place}: {error}") from None


def contents(path: Path) -> bytes:
    """The file's bytes, expanded if its name ends in .gz."""
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    import gzip
    import zlib

    pieces, size, compressed = [], 0, path.stat().st_size
    try:
        with gzip.open(path) as file:
            while piece := file.read(1 << 22):
                pieces.append(piece)
                check_expansion(size := size + len(piece), compressed)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise damaged("it is not valid gzip") from error
    return b"".join(pieces)


@contextmanager
def unzipping(path: Path) -> Iterator["ZipFile"]:
    """An .npz or .xlsx file as the archive that it is. Errors in reading it become ours."""
    from zipfile import ZipFile

    with path.open("rb") as file:
        try:
            with ZipFile(file) as archive:
                check_expansion(sum(i.file_size for i in archive.infolist()), path.stat().st_size)
                yield archive
        except (MotionDBError, MemoryError):
            raise
        except Exception as error:  # zipfile and XML parsers raise a dozen kinds
            raise damaged(f"it is not a valid {path.suffix.lower()} file") from error


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` once the block ends without error. Errors name `path`."""
    with naming(path) as target:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            with target.open("wb") as file:
                yield file
            return
        target = target.resolve()  # write through a symbolic link, not over it
        draft = target.with_name(f".{os.urandom(16).hex()}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
