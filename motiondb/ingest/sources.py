"""What a clip comes from: a motion, a file, or a stored clip. Each becomes a `Prepared` clip."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import Body
from motiondb.catalog import Clip, Record, digest
from motiondb.errors import MotionError
from motiondb.features.angles import thinned
from motiondb.formats import SUFFIXES, dependencies, read
from motiondb.formats.cycles import gait_cycles
from motiondb.formats.files import naming
from motiondb.index.entry import Entry
from motiondb.ingest.workers import BATCH_BYTES, BATCH_CLIPS, batched, submitted
from motiondb.motion import Motion, codec
from motiondb.store import Reader

CYCLE_KEYS = {"trial", "side", "cycle", "start", "stop"}
_NOT_CONTENT = ("label", "meta", "warn")
_PATHS = ("skeleton", "mapping")


@dataclass
class Prepared:
    """A clip with its features. Making one needs no store, so any thread or process can."""

    record: Record
    encoded: bytes
    entry: Entry
    postures: Body | None
    """The few frames that its dyneme histogram counts; None if it has no body."""
    warnings: list[str] = field(default_factory=list)
    """What the reader found doubtful in its file."""


def prepare(motion: Motion, *, cycles: bool = False) -> list[Prepared]:
    """The motion as one clip, or one for each gait cycle."""
    if cycles:
        meta = {stated(key): value for key, value in motion.meta.items()}
        motion = motion.replace(meta=meta)
    clips = []
    for each in gait_cycles(motion) if cycles else [motion]:
        body, encoded = _body(each), codec.encode(each)
        content = digest(encoded)
        clip = Clip.of(each, each.name or f"clip-{content.hex()[:12]}", list(body.parts))
        clips.append(Prepared(Record(clip, content), encoded, Entry.of(body), thinned(body)))
    return clips


def several(given: Any) -> Iterable[Any]:
    """`given` if it is a collection or a generator, or else a list of it alone."""
    return (
        [given]
        if isinstance(given, str | os.PathLike | Motion) or not np.iterable(given)
        else given
    )


def stated(key: str) -> str:
    """The key that a trial's metadata has in its gait cycles, which have keys of their own."""
    return f"stated_{key}" if key in CYCLE_KEYS else key


def _body(motion: Motion) -> Body:
    if len(motion.body.joints) < 2:
        raise MotionError("the clip has only one frame with a body in it; a motion needs two")
    return motion.body


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """Of the clip that it becomes, unless `options` have one."""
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

    def fingerprint(self) -> bytes:
        """A hash of the options, and of the sizes and times of all the files that a read uses."""
        with naming(self.path):
            options = sorted((k, str(v)) for k, v in self.options.items() if k not in _NOT_CONTENT)
            path = self._reach(self.path)
            files = path, *dependencies(path, **self._paths())
            status = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, files)]
            return digest(self.real_path + ascii((*status[0], options, *status[1:])).encode())

    def prepare(self, *, cycles: bool = False) -> list[Prepared]:
        """Each clip's first source stands for this content in this file, however it is reached.

        A file that the user gives a name gets no sources, so that it can be stored under several.
        """
        named = self.options.get("name") is not None
        # A trial's cycles are many clips, so one fingerprint cannot tell whether all are stored.
        fingerprints = [] if cycles or named else [self.fingerprint()]
        warnings: list[str] = []
        options: dict[str, Any] = {**self.options, **self._paths(), "warn": warnings.append}
        options["name"] = options["name"] if named else self.name
        motion = read(self._reach(self.path), **options)
        with naming(self.path):
            clips = prepare(motion, cycles=cycles)
        clips[0].warnings = warnings
        for clip in () if named else clips:
            clip.record.sources.extend([digest(self.real_path + clip.record.digest), *fingerprints])
        return clips

    def _paths(self) -> dict[str, Path]:
        given = {key: self.options.get(key) for key in _PATHS}
        return {
            k: self._reach(Path(v)) for k, v in given.items() if isinstance(v, str | os.PathLike)
        }

    def _reach(self, path: Path) -> Path:
        """As the user gave it where that works, since messages repeat it."""
        return path if Path.cwd() == self.home else self.home / path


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

    def prepare(self, *, cycles: bool = False) -> list[Prepared]:
        """If this release finds no body in the clip, it is kept with no parts: no query sees it."""
        clip, postures, parts = self.record.clip, None, []
        try:
            body = _body(codec.decode(self.encoded))
            entry, postures, parts = Entry.of(body), thinned(body), list(body.parts)
        except MemoryError:
            raise
        except Exception:  # whatever the cause, one clip must not keep a store from opening
            entry = Entry.blank(clip.frames, clip.fps)
        record = replace(self.record, clip=replace(clip, parts=parts))
        return [Prepared(record, self.encoded, entry, postures)]


def prepare_stored(txn: Reader, rows: Iterable[int]) -> Iterator[dict[int, Prepared]]:
    """Work out stored clips' features on all cores, and yield them in batches, by row."""

    def submit(task: list[tuple[int, Stored]]) -> Future[list[tuple[int, Prepared]]]:
        return threads.submit(lambda: [(row, each.prepare()[0]) for row, each in task])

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
