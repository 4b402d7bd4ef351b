"""Files as sources of clips: finding them, reading their takes, and knowing them again."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from motiondb import catalog
from motiondb.catalog import Record, digest
from motiondb.errors import MotionDBError, NotMotionError
from motiondb.formats import SUFFIXES, dependencies, read, read_takes, split_name
from motiondb.formats.files import naming
from motiondb.formats.registry import READERS
from motiondb.ingest.patterns import Pattern
from motiondb.ingest.report import Problem
from motiondb.ingest.sources import Contents, Prepared, Take
from motiondb.segment import Cut
from motiondb.store import Reader

_NOT_CONTENT = ("label", "meta", "warn")
_PATHS = ("skeleton", "mapping")


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """Of the clip that it becomes, unless `options` have one. Takes are named `name/take`."""
    options: Mapping[str, Any]
    """For `read`."""
    in_folder: bool = False
    """Whether it was found in a folder, where a file that holds no motion is no error."""
    home: Path = field(default_factory=Path.cwd)
    """What relative paths start from. A worker in another process may be in another folder."""

    @cached_property
    def real_path(self) -> bytes:
        return os.fsencode(os.path.normcase(os.path.realpath(self._reach(self.path))))

    def stored_as(self, txn: Reader, kind: Cut | None) -> list[str]:
        """The names of its clips, if all of them are stored and it is untouched since."""
        fingerprint, rows = self._fingerprint(kind), list[int]()
        for place in count():
            if (row := catalog.row_from(txn, _place_mark(fingerprint, place, True))) is not None:
                return [catalog.record(txn, each).clip.name for each in (*rows, row)]
            if (row := catalog.row_from(txn, _place_mark(fingerprint, place, False))) is None:
                break
            rows.append(row)
        return []

    def only_take(self) -> Take:
        """A file that the user gives a name gets no sources, so it can be stored under several."""
        fingerprint, warnings = self._fingerprint(None), list[str]()
        motion = read(self.path, **{**self.options, "warn": warnings.append})
        with naming(self.path):
            clip = Prepared.of(motion)
        if self.options.get("name") is None:
            self._mark(clip, str(motion.name).partition("/")[2] or None)
            clip.record.sources.append(fingerprint)
        return Take([clip], warnings=warnings)

    def contents(self, kind: Cut | None, pattern: Pattern | None) -> Contents:
        """The clips of every take. A take that fails does so alone."""
        found, motions, warnings = Contents(), {}, list[str]()
        options = {**self.options, **self._paths(), "name": self.name, "warn": warnings.append}
        try:
            fingerprint = self._fingerprint(kind)
            for name, motion in read_takes(self._reach(self.path), **options):
                if isinstance(motion, NotMotionError):
                    found.ignored.append(self._title(name))
                elif isinstance(motion, MotionDBError):
                    found.failed.append(Problem(self._title(name), str(motion)))
                else:
                    motions[name] = motion, warnings.copy()
                warnings.clear()
        except NotMotionError:
            # A character's FBX or glTF file often has no animation, so that is no error anywhere.
            if not (self.in_folder or has_takes(self.path)):
                raise
            return Contents(ignored=[str(self.path)])

        path = Path(os.path.normpath(self.home / self.path))
        several = len(motions) + len(found.failed) > 1 or self.options.get("take") is not None
        values = pattern.of_file(path, [*motions], several=several) if pattern else None
        for at, name in enumerate([*motions]):
            motion, doubts = motions.pop(name)
            try:
                with naming(self.path, name):
                    take = Take.of(motion, kind, values[at] if values else {})
            except MotionDBError as error:
                found.failed.append(Problem(self._title(name), str(error)))
                continue
            take.origin, take.warnings = self.name, doubts
            found.takes.append(take)
            for clip in take.clips:
                self._mark(clip, name)
        # A file with a failure is read again by the next import, which reports it again.
        clips = [] if found.failed else found.clips
        for place, clip in enumerate(clips):
            clip.record.sources.append(_place_mark(fingerprint, place, clip is clips[-1]))
        return found

    def _title(self, take: str | None) -> str:
        return f"{self.path}/{take}" if take else str(self.path)

    def _mark(self, clip: Prepared, take: str | None) -> None:
        """Its first source stands for this content in this take of this file, by whatever path."""
        source = digest(self.real_path + (take or "").encode() + clip.record.digest)
        clip.record.sources.extend([source] if take is None else [source, _take_mark(source)])

    def _fingerprint(self, kind: Cut | None) -> bytes:
        """A hash of the options, and of the sizes and times of all the files that a read uses."""
        with naming(self.path):
            options = sorted((k, str(v)) for k, v in self.options.items() if k not in _NOT_CONTENT)
            options += [("cut", kind)] if kind else []
            path = self._reach(self.path)
            files = path, *dependencies(path, **self._paths())
            status = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, files)]
            return digest(self.real_path + ascii((*status[0], options, *status[1:])).encode())

    def _paths(self) -> dict[str, Path]:
        given = {key: self.options.get(key) for key in _PATHS}
        return {
            k: self._reach(Path(v)) for k, v in given.items() if isinstance(v, str | os.PathLike)
        }

    def _reach(self, path: Path) -> Path:
        """As the user gave it where that works, since messages repeat it."""
        return path if Path.cwd() == self.home else self.home / path


def has_takes(path: Path) -> bool:
    """Whether its format is FBX or glTF."""
    entry = READERS.get(split_name(path)[1])
    return entry is not None and hasattr(entry.module, "takes")


def is_take(record: Record) -> bool:
    """Whether a clip came from a take of a file, and so was named `file/take`."""
    return any(_take_mark(first) in record.sources for first in record.sources[:1])


def _take_mark(source: bytes) -> bytes:
    return digest(b"take" + source)


def _place_mark(fingerprint: bytes, place: int, last: bool) -> bytes:
    """Stands for one of a file's clips. A file's only clip has the fingerprint itself."""
    return fingerprint if last and not place else digest(fingerprint + f"{place} {last}".encode())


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
        stems = {file: split_name(file)[0] for file in files if split_name(file)[1] in SUFFIXES}
        counts, prefix = Counter(stems.values()), Path(top, here.relative_to(folder))
        notes = Counter(stem for file, stem in stems.items() if file.suffix.lower() == ".txt")
        for file in files:
            if (stem := stems.get(file)) is None:
                yield file, None
            else:
                # A .txt file beside a recording mostly holds notes, and does not change its name.
                namesakes = counts[stem] - notes[stem] * (file.suffix.lower() != ".txt")
                yield file, (prefix / (file.name if namesakes > 1 else stem)).as_posix()
    for error in errors:
        yield Path(error.filename), error


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
