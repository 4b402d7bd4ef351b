"""LMDB's and the operating system's errors, as StoreErrors that give the cause and the remedy."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import lmdb

from motiondb.errors import BusyError, DamagedError, StoreError

_DAMAGE = (
    lmdb.BadTxnError,
    lmdb.CorruptedError,
    lmdb.CursorFullError,
    lmdb.IncompatibleError,
    lmdb.InvalidError,
    lmdb.NotFoundError,
    lmdb.PageFullError,
    lmdb.PageNotFoundError,
    lmdb.VersionMismatchError,
)
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENODEV, errno.ESTALE)
_NO_RIGHT = (errno.EACCES, errno.EPERM, errno.EROFS)


class Damage(NamedTuple):
    table: str | None  # None where the file as a whole is concerned
    key: bytes | None  # None where no single value is to blame
    reason: str

    def __str__(self) -> str:
        key = "" if self.key is None else f", key {self.key[:80]!r}"
        return self.reason if self.table is None else f"table {self.table}{key}: {self.reason}"


def damaged(folder: Path, reason: Damage | str) -> DamagedError:
    return DamagedError(
        f"{folder}: the store is damaged: {reason}; "
        "restore a backup, or run `motiondb check --repair`"
    )


def in_use(folder: Path) -> BusyError:
    return BusyError(f"{folder}: another process has the store open; close it there and try again")


def disk_full(folder: Path) -> StoreError:
    return StoreError(f"{folder}: the disk is full, or a quota is used up; free some space")


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < 1 << 18


def explain(folder: Path, error: Exception) -> StoreError:
    """The StoreError for an lmdb.Error or an OSError."""
    code = error.errno if isinstance(error, OSError) else getattr(error, "code", 0)
    # LMDB reports a write that stopped half-way as an input/output error.
    if code in _NO_SPACE or (code == errno.EIO and is_full(folder)):
        return disk_full(folder)
    if code in _NO_LOCKS:
        return StoreError(
            f"{folder}: files here cannot be locked or mapped, as on a network file system; "
            "keep the store on a local disk"
        )
    if code in _NO_RIGHT:
        return StoreError(f"{folder}: no permission ({error}); ask for access, or work on a copy")
    if code == errno.ENOMEM:
        return StoreError(f"{folder}: out of memory or address space; raise the process's limit")
    if isinstance(error, _DAMAGE):
        return damaged(folder, str(error))
    if isinstance(error, lmdb.ReadersFullError):
        return BusyError(f"{folder}: too many reads at once; use fewer threads or processes")
    if not code:
        return StoreError(f"{folder}: {error} Use a transaction only inside its block")
    return StoreError(f"{folder}: {error}; check the disk and its free space")


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except (lmdb.Error, OSError) as error:
        raise explain(folder, error) from error
