"""Files that are dropped on the page, and those that it downloads. None stays on the disk."""

import csv
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from werkzeug.datastructures import FileStorage
from werkzeug.security import safe_join

from motiondb import Motion, MotionDBError, read
from motiondb.body.layouts import typed_points
from motiondb.errors import FormatError, QueryError
from motiondb.formats.cells import to_cell
from motiondb.query.export import file_stem, suffix_of, usual_format, write_new
from motiondb.ui.state import Source

MAX_UPLOAD_BYTES = 200_000_000
_MOST_EXPORTED = 5000
_OPTIONS = ("fps", "units", "up", "points", "person", "take")
"""Those of `read` that are no path."""
_COMPANIONS = (".asf", ".bin", ".toml")
"""An AMC take's skeleton, a glTF file's buffer, and a mapping."""


def read_upload(files: Sequence[FileStorage], given: Mapping[str, str]) -> Motion:
    """One motion file, which may come with its companions, and with options as they were typed."""
    options: dict[str, Any] = {
        key: text for key in _OPTIONS if (text := given.get(key, "").strip())
    }
    for key in options.keys() & {"fps", "units"}:
        options[key] = options[key].replace(",", ".")
    if "points" in options:
        options["points"] = typed_points(options["points"])
    with _scratch() as folder:
        paths = [_save(file, folder) for file in files if file.filename]
        motions = [path for path in paths if path.suffix.lower() not in _COMPANIONS] or paths
        if len(motions) != 1:
            raise FormatError("give one motion file, with its .asf, .bin or mapping if it has one")
        mapping = next((path for path in paths if path.suffix.lower() == ".toml"), None)
        motion = read(motions[0], mapping=mapping, **options)
        if not motion.parts:
            raise FormatError(f"{motions[0]}: {motion.rig.problem}")
    return motion


def export(
    sources: Sequence[Source], get: Callable[[Source], Motion], kind: str | None
) -> tuple[str, IO[bytes]]:
    """A name and an open file: one clip, or a ZIP of several with a sheet that `add` reads."""
    if not 0 < len(sources) <= _MOST_EXPORTED:
        raise QueryError(f"the app exports 1 to {_MOST_EXPORTED:,} clips at a time; select fewer")
    rows, taken = [], Counter(["labels"])
    with _scratch() as folder:
        for source in sources:
            motion = get(source)
            stem = file_stem(motion.name or "")
            stem += "_{}-{}".format(*source.frames) if source.frames else ""
            stem += "_mirrored" * source.mirrored
            taken[key := stem.casefold()] += 1  # The ZIP may be unpacked where case is ignored.
            stem += f"_{taken[key]}" if taken[key] > 1 else ""
            suffix = suffix_of(kind or usual_format(motion))
            path = write_new(motion, folder, stem, suffix)
            meta = {"stated_file" if k.lower() == "file" else k: v for k, v in motion.meta.items()}
            rows.append(meta | {"file": path.name, "label": motion.label})
        if len(rows) > 1:
            _write_sheet(rows, folder / "labels.csv")
            path = Path(shutil.make_archive(str(folder.with_name("clips")), "zip", folder))
        with path.open("rb") as written:
            shutil.copyfileobj(written, copy := tempfile.TemporaryFile())  # noqa: SIM115
    copy.seek(0)
    return path.name, copy


@contextmanager
def _scratch() -> Iterator[Path]:
    """A temporary folder, which no error names. The one above it is ours too, as a reader may look
    there for a skeleton."""
    with tempfile.TemporaryDirectory(prefix="motiondb-app-") as scratch:
        (folder := Path(scratch, "files")).mkdir()
        try:
            yield folder
        except MotionDBError as error:
            raise type(error)(str(error).replace(f"{folder}{os.sep}", "")) from None


def _save(file: FileStorage, folder: Path) -> Path:
    name = (file.filename or "").replace("\\", "/").rpartition("/")[2]
    with suppress(OSError, ValueError):
        if path := safe_join(str(folder), name):
            file.save(path)
            return Path(path)
    raise FormatError(f"{name!r:.80} could not be saved; rename it, and check the disk")


def _write_sheet(rows: list[dict[str, Any]], path: Path) -> None:
    keys = list(dict.fromkeys(["file", "label", *(key for row in rows for key in row)]))
    lines: list[list[Any]] = [keys, *([row.get(key) for key in keys] for row in rows)]
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # The mark is for Excel.
        csv.writer(file).writerows(map(to_cell, line) for line in lines)
