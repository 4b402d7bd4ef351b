"""How a motion becomes clips with their features. Any thread or process can do it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from motiondb.body.canonical import Body
from motiondb.body.fit import why_suspect
from motiondb.catalog import Clip, Record, digest
from motiondb.errors import MotionError, QueryError
from motiondb.index.entry import Entry
from motiondb.ingest.report import Problem
from motiondb.motion import Motion, codec
from motiondb.segment import Cut, cut, trial_of


class Prepared(NamedTuple):
    record: Record
    encoded: bytes
    entry: Entry
    problem: str = ""
    """What speaks against a stored clip's body."""

    @classmethod
    def of(cls, motion: Motion) -> "Prepared":
        body, encoded = _body(motion), codec.encode(motion)
        content = digest(encoded)
        clip = Clip.of(motion, motion.name or f"clip-{content.hex()[:12]}", list(body.parts))
        return cls(Record(clip, content), encoded, Entry.of(motion))


@dataclass
class Take:
    """The clips of one motion: itself, or its cycles or repetitions, which go in together."""

    clips: list[Prepared]
    unmatched: bool = False
    """Whether there is a pattern that does not fit it."""
    trial: str | None = None
    """The name of the motion, if it has been cut."""
    origin: str | None = None
    """The name of its file, which the names of the file's takes and cycles start with."""
    warnings: list[str] = field(default_factory=list)
    """What was doubtful in its file."""

    @classmethod
    def of(cls, motion: Motion, kind: Cut | None, values: Mapping[str, str] | None) -> "Take":
        """`values` are the label and metadata that a pattern gives; None if it does not fit."""
        if meta := {key: value for key, value in (values or {}).items() if value}:
            motion = relabelled(motion, {"label": meta.pop("label", None), "meta": meta})
        pieces = cut(motion, kind) if kind else [motion]
        return cls([*map(Prepared.of, pieces)], values is None, kind and trial_of(pieces[0].meta))


@dataclass
class Contents:
    """What came of one source."""

    takes: list[Take] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)

    @property
    def clips(self) -> list[Prepared]:
        return [clip for take in self.takes for clip in take.clips]

    def size(self) -> int:
        return sum(len(clip.encoded) for clip in self.clips)


class Stored(NamedTuple):
    """A clip that a store holds, whose features are to be worked out again."""

    record: Record
    encoded: bytes

    def prepare(self) -> Prepared:
        """If this release finds no body in the clip, it is kept with no parts: no query sees it."""
        clip, parts, problem = self.record.clip, [], ""
        try:
            motion = codec.decode(self.encoded)
            parts, entry = list(_body(motion).parts), Entry.of(motion)
            problem = why_suspect(motion._source, motion._fit())
        except MemoryError:
            raise
        except Exception:  # whatever the cause, one clip must not keep a store from opening
            entry = Entry.blank(clip.frames, clip.fps)
        record = replace(self.record, clip=replace(clip, parts=parts))
        return Prepared(record, self.encoded, entry, problem)


def relabelled(motion: Motion, options: Mapping[str, Any]) -> Motion:
    """`motion` with the name, label and metadata among `options`."""
    given = {key: value for key, value in options.items() if value is not None}
    if unusable := given.keys() - {"name", "label", "meta"}:
        raise QueryError(f"{min(unusable)} is for files; give it to Motion(...) or read(...)")
    if "meta" in given:
        given["meta"] = {**motion.meta, **given["meta"]}
    return motion.replace(**given) if given else motion


def several(given: Any) -> Iterable[Any]:
    """`given` if it is a collection or a generator, or else a list of it alone."""
    one = isinstance(given, str | os.PathLike | Motion) or not np.iterable(given)
    return [given] if one else given


def _body(motion: Motion) -> Body:
    if len(motion.body.joints) < 2:
        raise MotionError("the clip has only one frame with a body in it; a motion needs two")
    return motion.body
