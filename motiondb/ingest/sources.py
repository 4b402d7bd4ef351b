"""Things to import: which files, under what names, and whether seen before; and stored clips."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from motiondb.catalog import Record
from motiondb.errors import DamagedError
from motiondb.formats import SUFFIXES, read
from motiondb.formats.files import naming
from motiondb.ingest.prepared import Prepared, digest
from motiondb.motion import codec

_NOT_CONTENT = ("label", "meta")
_PATHS = ("skeleton", "mapping")


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """Of the clip that it becomes."""
    options: Mapping[str, Any]
    """For `read`."""
    found: bool = False
    """Whether it turned up in a folder, where a file that is no motion is no error."""
    home: Path = field(default_factory=Path.cwd)
    """What relative paths start from. A worker in another process may be in another folder."""

    @property
    def size(self) -> int:
        """0 for a file that cannot be read."""
        try:
            return self.path.stat().st_size
        except OSError:
            return 0

    def stamp(self) -> bytes:
        """A hash that stays the same while the file is untouched, and costs no reading."""
        with naming(self.path):
            status = self._reach(self.path).stat()
            options = sorted((k, str(v)) for k, v in self.options.items() if k not in _NOT_CONTENT)
            facts = status.st_size, status.st_mtime_ns, status.st_ctime_ns, options
            return digest(self._place() + ascii(facts).encode())

    def prepare(self, *, cycles: bool = False) -> list[Prepared]:
        """Each clip's first source stands for this content in this file, however it is reached."""
        # A trial's cycles are many clips, so that a stamp could not tell whether all are there.
        stamps = [] if cycles else [self.stamp()]
        paths = {
            key: self._reach(Path(value))
            for key, value in self.options.items()
            if key in _PATHS and isinstance(value, str | os.PathLike)
        }
        motion = read(self._reach(self.path), name=self.name, **{**self.options, **paths})
        with naming(self.path):
            clips = Prepared.all_of(motion, cycles=cycles)
            for clip in clips:
                clip.record.sources.extend([digest(self._place() + clip.record.digest), *stamps])
                clip.from_file = True
        return clips

    def _place(self) -> bytes:
        return os.fsencode(os.path.normcase(self._reach(self.path).resolve()))

    def _reach(self, path: Path) -> Path:
        """As the user gave it where that works, since messages repeat it."""
        return path if Path.cwd() == self.home else self.home / path


@dataclass(frozen=True)
class Copy:
    """A clip of another store, with its record as it is to be in this one."""

    record: Record
    encoded: bytes

    @property
    def size(self) -> int:
        return len(self.encoded)

    def prepare(self) -> Prepared:
        clip = self.record.clip
        if digest(self.encoded) != self.record.digest:
            raise DamagedError("its motion is damaged; run `motiondb check --repair` on its store")
        motion = codec.decode(self.encoded, name=clip.name, label=clip.label, meta=clip.meta)
        anew = Prepared.of(motion)
        record = replace(self.record, clip=replace(clip, parts=anew.record.clip.parts))
        return replace(anew, record=record, encoded=self.encoded)


def walk(folder: Path) -> Iterator[tuple[Path, str | OSError | None]]:
    """Every file below `folder` that is not hidden, in order, with the name for its clip.

    That is its path from the folder's own name down, less the suffix unless two files differ in
    nothing else. It is None where the suffix is no motion's, and an error for a folder that
    cannot be listed.
    """
    top = Path(os.path.abspath(folder)).name  # noqa: PTH100 (a link keeps its own name)
    seen = set()
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append, followlinks=True):
        here = Path(parent)
        seen.add(here.resolve())
        folders[:] = [name for name in _visible(folders) if (here / name).resolve() not in seen]
        files = [here / name for name in _visible(names)]
        stems = Counter(file.stem for file in files if file.suffix.lower() in SUFFIXES)
        prefix = Path(top, here.relative_to(folder))
        for file in files:
            if file.suffix.lower() in SUFFIXES:
                yield file, (prefix / (file.name if stems[file.stem] > 1 else file.stem)).as_posix()
            else:
                yield file, None
    for error in errors:
        yield Path(error.filename), error


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
