"""Files that are dropped on the page. They are read and deleted; their motions stay in memory."""

import os
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from werkzeug.datastructures import FileStorage
from werkzeug.security import safe_join

from motiondb import Motion, MotionDBError, read
from motiondb.errors import FormatError, NotFoundError

MAX_UPLOAD_BYTES = 200_000_000
_KEPT = 8
_OPTIONS = ("fps", "units", "up", "points", "person", "take")
"""Those of `read` that are no path."""
_COMPANIONS = (".asf", ".bin", ".toml")
"""An AMC take's skeleton, a glTF file's buffer, and a mapping."""


class Uploads:
    def __init__(self) -> None:
        self._motions: dict[str, Motion] = {}

    def __getitem__(self, key: str) -> Motion:
        try:
            return self._motions[key]
        except KeyError:
            raise NotFoundError("the app no longer holds that file; drop it again") from None

    def add(self, files: Sequence[FileStorage], given: Mapping[str, str]) -> str:
        """Read one motion file, which may come with its companions. Returns the motion's key."""
        with tempfile.TemporaryDirectory(prefix="motiondb-upload-") as scratch:
            # A reader may look in the folder above for a skeleton, so that one is ours too.
            (folder := Path(scratch, "files")).mkdir()
            try:
                motion = _read([_save(file, folder) for file in files if file.filename], given)
            except MotionDBError as error:
                raise type(error)(str(error).replace(f"{folder}{os.sep}", "")) from None
        self._motions[key := secrets.token_hex(6)] = motion
        for old in list(self._motions)[:-_KEPT]:
            self._motions.pop(old, None)
        return key


def _save(file: FileStorage, folder: Path) -> Path:
    name = (file.filename or "").replace("\\", "/").rpartition("/")[2]
    with suppress(OSError, ValueError):
        if path := safe_join(str(folder), name):
            file.save(path)
            return Path(path)
    raise FormatError(f"{name!r:.80} could not be saved; rename it, and check the disk")


def _read(paths: Sequence[Path], given: Mapping[str, str]) -> Motion:
    motions = [path for path in paths if path.suffix.lower() not in _COMPANIONS] or paths
    if len(motions) != 1:
        raise FormatError("give one motion file, with its .asf, .bin or mapping if it has one")
    options: dict[str, Any] = {
        key: text for key in _OPTIONS if (text := given.get(key, "").strip())
    }
    for key in options.keys() & {"fps", "units"}:
        with suppress(ValueError):
            options[key] = float(options[key].replace(",", "."))
    if "," in options.get("points", ""):
        options["points"] = [name.strip() for name in options["points"].split(",")]
    mapping = next((path for path in paths if path.suffix.lower() == ".toml"), None)
    motion = read(motions[0], mapping=mapping, **options)
    if not motion.parts:
        raise FormatError(f"{motions[0]}: {motion.rig.problem}")
    return motion
