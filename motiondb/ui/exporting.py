"""A selection as one file to download."""

import csv
import io
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any

from motiondb import Motion, MotionDBError
from motiondb.errors import QueryError
from motiondb.formats import write
from motiondb.formats.cells import to_cell
from motiondb.query.export import file_stem, suffix_of
from motiondb.ui.state import Source

MOST_EXPORTED = 5000
_SHEET = "labels.csv"


def export(
    sources: Sequence[Source], get: Callable[[Source], Motion], kind: str | None, target: IO[bytes]
) -> str:
    """Write one clip, or a ZIP of several with a sheet that `add` reads. Returns a file name."""
    if not 0 < len(sources) <= MOST_EXPORTED:
        raise QueryError(f"the app exports 1 to {MOST_EXPORTED:,} clips at a time; select fewer")
    taken = {_SHEET}

    def named(source: Source) -> tuple[Motion, str]:
        motion = get(source)
        stem = file_stem(motion.name or "")
        if source.frames:
            stem += "_{}-{}".format(*source.frames)
        suffix = suffix_of(kind or ("bvh" if motion.skeleton else "c3d"))
        names = (f"{stem}{f'_{number}' * (number > 1)}{suffix}" for number in count(1))
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        return motion, name

    if len(sources) == 1:
        motion, name = named(sources[0])
        with _written(motion, name) as path, path.open("rb") as file:
            shutil.copyfileobj(file, target)
        return name
    rows = []
    with zipfile.ZipFile(target, "w") as archive:
        for motion, name in map(named, sources):
            with _written(motion, name) as path:
                archive.write(path, name)
            rows.append(motion.meta | {"file": name, "label": motion.label})
        archive.writestr(_SHEET, _sheet(rows))
    return "clips.zip"


@contextmanager
def _written(motion: Motion, name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="motiondb-export-") as folder:
        try:
            write(motion, path := Path(folder, name))
        except MotionDBError as error:
            raise type(error)(str(error).replace(str(path), motion.name or name)) from None
        yield path


def _sheet(rows: list[dict[str, Any]]) -> bytes:
    keys = list(dict.fromkeys(["file", "label", *(key for row in rows for key in row)]))
    lines: list[list[Any]] = [keys, *([row.get(key) for key in keys] for row in rows)]
    csv.writer(text := io.StringIO()).writerows(map(to_cell, line) for line in lines)
    return text.getvalue().encode("utf-8-sig")  # the mark makes Excel read it as UTF-8
