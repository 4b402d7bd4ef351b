"""A store's folder: the files in it, what may be done to them, and how one is put in place."""

import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from motiondb.errors import StoreError
from motiondb.store.errors import damaged

DATA = "data.mdb"
READERS = "lock.mdb"  # LMDB's table of readers, made when the store is first opened
DRAFT = "draft.mdb"  # the next data.mdb, while it is being written
WRITE_LOCK, QUEUE_LOCK = "write.lock", "queue.lock"


def not_a_store(folder: Path, what: str) -> StoreError:
    return StoreError(f"{folder}: not a motiondb store, but {what}; check the path")


def holds_store(folder: Path) -> bool:
    """False where a store may be created: nothing is there, or only what a killed creation left."""
    if not folder.exists():
        return False
    if not folder.is_dir():
        raise not_a_store(folder, "a file")
    names = {entry.name for entry in folder.iterdir()}
    if (folder / DATA).is_file():
        return True
    if READERS in names:
        raise damaged(folder, f"{DATA} is missing")
    if names - {DRAFT, QUEUE_LOCK, WRITE_LOCK}:
        raise not_a_store(folder, "a folder of other files")
    return False


def require_parent(path: Path) -> None:
    if not path.parent.is_dir():
        raise StoreError(f"{path}: there is no folder {path.parent}; create it, or check the path")


def identity(path: Path) -> object:
    """The same for every name of one file or folder; None if there is none."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return (status.st_dev, status.st_ino or path)


def can_write(folder: Path, name: str) -> bool:
    path = folder / name
    return os.access(path if path.exists() else folder, os.W_OK)


def is_frozen(folder: Path) -> bool:
    """Whether nobody can write the store, so that it is safe to read without locks."""
    if sys.platform != "win32" and os.statvfs(folder).f_flag & os.ST_RDONLY:
        return True
    return not (folder / DATA).stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)


def copy_access(source: Path, target: Path, *, add: int = 0) -> None:
    """Give `target` the permissions of `source`, and its group and owner where that is allowed."""
    status = source.stat()
    if sys.platform != "win32":
        with suppress(PermissionError):
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    with suppress(PermissionError):  # FAT has no permissions
        target.chmod(stat.S_IMODE(status.st_mode) | add)


def install(source: Path, target: Path) -> None:
    """Rename, atomically and durably."""
    source.replace(target)
    sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    if sys.platform == "win32":  # where a folder cannot be opened, and renames are journalled
        return
    fd = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(fd)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some file systems have nothing to flush
            raise
    finally:
        os.close(fd)
