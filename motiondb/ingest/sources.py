"""What a clip comes from: a motion, a file, or a stored clip. Each becomes a `Prepared` clip."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import Body
from motiondb.catalog import Clip, Record, digest
from motiondb.errors import MotionDBError, MotionError, NotMotionError
from motiondb.formats import SUFFIXES, dependencies, read, read_takes, split_name
from motiondb.formats.files import naming
from motiondb.formats.registry import READERS
from motiondb.index.entry import Entry, encode
from motiondb.ingest.patterns import Pattern
from motiondb.ingest.workers import BATCH_BYTES, BATCH_CLIPS, batched, submitted
from motiondb.motion import Motion, codec
from motiondb.motion.metadata import clean_label, clean_meta
from motiondb.store import Reader

if TYPE_CHECKING:
    from motiondb.segment import Cut

_NOT_CONTENT = ("label", "meta", "warn")
_PATHS = ("skeleton", "mapping")


@dataclass
class Prepared:
    """A clip with its features. Making one needs no store, so any thread or process can."""

    record: Record
    encoded: bytes
    entry: Entry
    warnings: list[str] = field(default_factory=list)
    """What the reader found doubtful in its file."""
    origin: str | None = None
    """The name of its file, which the names of the file's takes and cycles start with."""
    trial: str | None = None
    """The name of the motion that it has just been cut from."""
    follows: bool = False
    """Whether it is a later piece of the same cut as the clip before it."""
    unmatched: bool = False
    """Whether there is a pattern that does not fit it."""

    def describe(self, values: Mapping[str, str] | None) -> None:
        """Give it the label and metadata that a pattern has found."""
        from motiondb.segment import stated

        self.unmatched, clip = values is None, self.record.clip
        meta = {stated(key, clip.meta): value for key, value in (values or {}).items() if value}
        label = clean_label(meta.pop("label", clip.label))
        clip = replace(clip, label=label, meta=clean_meta(clip.meta | meta))
        self.record = replace(self.record, clip=clip)


class Problem(NamedTuple):
    name: str
    """A clip's name, or the path of a file that gave no clip."""
    reason: str


@dataclass
class Contents:
    """What came of one source."""

    clips: list[Prepared] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)


def prepare(motion: Motion, kind: "Cut | None" = None) -> list[Prepared]:
    """The motion as one clip, or one for each gait cycle or repetition."""
    if kind:
        from motiondb.segment import cut, trial_of

        pieces = [clip for piece in cut(motion, kind) for clip in prepare(piece)]
        trial = trial_of(pieces[0].record.clip.meta)
        return [replace(clip, trial=trial, follows=n > 0) for n, clip in enumerate(pieces)]
    body, encoded = _body(motion), codec.encode(motion)
    content = digest(encoded)
    clip = Clip.of(motion, motion.name or f"clip-{content.hex()[:12]}", list(body.parts))
    return [Prepared(Record(clip, content), encoded, Entry.of(body))]


def has_takes(path: Path) -> bool:
    """Whether its format is FBX or glTF."""
    entry = READERS.get(split_name(path)[1])
    return entry is not None and hasattr(entry.module, "takes")


def is_take(record: Record) -> bool:
    """Whether a clip came from a take of a file, and so was named `file/take`."""
    return any(_take_mark(first) in record.sources for first in record.sources[:1])


def _take_mark(source: bytes) -> bytes:
    return digest(b"take" + source)


def _place_mark(fingerprint: bytes, place: int, *, last: bool) -> bytes:
    """Stands for one of a file's clips. A file's only clip has the fingerprint itself."""
    return fingerprint if last and not place else digest(fingerprint + f"{place} {last}".encode())


def several(given: Any) -> Iterable[Any]:
    """`given` if it is a collection or a generator, or else a list of it alone."""
    return (
        [given]
        if isinstance(given, str | os.PathLike | Motion) or not np.iterable(given)
        else given
    )


def _body(motion: Motion) -> Body:
    if len(motion.body.joints) < 2:
        raise MotionError("the clip has only one frame with a body in it; a motion needs two")
    return motion.body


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

    @property
    def size(self) -> int:
        """0 for a file that cannot be read."""
        try:
            return self.path.stat().st_size
        except OSError:
            return 0

    @property
    def real_path(self) -> bytes:
        return os.fsencode(os.path.normcase(os.path.realpath(self._reach(self.path))))

    def stored_as(self, txn: Reader, kind: "Cut | None") -> list[str]:
        """The names of its clips, if all of them are stored and it is untouched since."""
        fingerprint, rows = self._fingerprint(kind), list[int]()
        while (
            last := catalog.row_from(txn, _place_mark(fingerprint, len(rows), last=True))
        ) is None:
            row = catalog.row_from(txn, _place_mark(fingerprint, len(rows), last=False))
            if row is None:
                return []
            rows.append(row)
        return [catalog.record(txn, row).clip.name for row in (*rows, last)]

    def only_clip(self) -> Prepared:
        """A file that the user gives a name gets no sources, so it can be stored under several."""
        fingerprint, motion = self._fingerprint(None), read(self.path, **self.options)
        with naming(self.path):
            (clip,) = prepare(motion)
        if self.options.get("name") is None:
            take = str(motion.name).partition("/")[2] or None
            clip.record.sources.extend([*_sources(self.real_path, take, clip), fingerprint])
        return clip

    def contents(self, kind: "Cut | None", pattern: Pattern | None) -> Contents:
        """The clips of every take. A take that fails does so alone."""
        found, takes, warnings = Contents(), dict[str | None, list[Prepared]](), list[str]()
        fingerprint, real_path = self._fingerprint(kind), self.real_path
        options = {**self.options, **self._paths(), "name": self.name, "warn": warnings.append}
        for take, motion in read_takes(self._reach(self.path), **options):
            where = f"{self.path}/{take}" if take else str(self.path)
            if isinstance(motion, NotMotionError):
                found.ignored.append(where)
            elif isinstance(motion, MotionDBError):
                found.failed.append(Problem(where, str(motion)))
            else:
                try:
                    with naming(f"{self.path}: take {take!r}" if take else self.path):
                        takes[take] = prepare(motion, kind)
                    takes[take][0].warnings = warnings.copy()
                except MotionDBError as error:
                    found.failed.append(Problem(where, str(error)))
            warnings.clear()
        for take, clips in takes.items():
            for clip in clips:
                clip.origin = self.name
                clip.record.sources.extend(_sources(real_path, take, clip))
            found.clips += clips
        # A file with a failure is read again by the next import, which reports it again.
        for place, clip in enumerate(() if found.failed else found.clips):
            clip.record.sources.append(
                _place_mark(fingerprint, place, last=clip is found.clips[-1])
            )
        if pattern:
            path = Path(os.path.normpath(self.home / self.path))
            several = len(takes) + len(found.failed) > 1 or self.options.get("take") is not None
            for take, values in zip(
                takes, pattern.of_file(path, [*takes], several=several), strict=True
            ):
                for clip in takes[take]:
                    clip.describe(values)
        return found

    def _fingerprint(self, kind: "Cut | None") -> bytes:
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


def _sources(real_path: bytes, take: str | None, clip: Prepared) -> list[bytes]:
    """The first stands for this content in this take of this file, however that is reached."""
    source = digest(real_path + (take or "").encode() + clip.record.digest)
    return [source] if take is None else [source, _take_mark(source)]


@dataclass(frozen=True)
class Stored:
    """A clip that a store holds, whose features are to be worked out again."""

    record: Record
    encoded: bytes

    @property
    def name(self) -> str:
        return self.record.clip.name

    @property
    def size(self) -> int:
        return len(self.encoded)

    def prepare(self) -> Prepared:
        """If this release finds no body in the clip, it is kept with no parts: no query sees it."""
        clip, parts = self.record.clip, []
        try:
            body = _body(codec.decode(self.encoded))
            entry, parts = Entry.of(body), list(body.parts)
        except MemoryError:
            raise
        except Exception:  # whatever the cause, one clip must not keep a store from opening
            entry = Entry.blank(clip.frames, clip.fps)
        record = replace(self.record, clip=replace(clip, parts=parts))
        return Prepared(record, self.encoded, entry)


def prepare_stored(txn: Reader, rows: Iterable[int]) -> Iterator[dict[int, Prepared]]:
    """Work out stored clips' features on all cores, and yield them in batches, by row."""

    def work(task: list[tuple[int, Stored]]) -> list[tuple[int, Prepared]]:
        made = [(row, each.prepare()) for row, each in task]
        encode([clip.entry for _, clip in made])
        return made

    def submit(task: list[tuple[int, Stored]]) -> Future[list[tuple[int, Prepared]]]:
        return threads.submit(work, task)

    stored = ((row, Stored(catalog.record(txn, row), catalog.encoded(txn, row))) for row in rows)
    with (
        ThreadPoolExecutor(os.cpu_count()) as threads,
        closing(submitted(submit, stored, lambda x: x[1].size)) as tasks,
    ):
        done = (pair for _, future in tasks for pair in future.result())
        yield from map(dict, batched(done, lambda x: len(x[1].encoded), BATCH_BYTES, BATCH_CLIPS))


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
