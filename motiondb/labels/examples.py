"""The stored clips that a model learns from, and how they are read while the store changes."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import JOINTS, LEVELS, PARTS
from motiondb.body.selection import Selection, part_bits
from motiondb.errors import ModelError
from motiondb.labels import folds
from motiondb.labels.dynemes import bones_of
from motiondb.labels.features import Features, of_rows
from motiondb.labels.options import Options
from motiondb.motion.metadata import as_id
from motiondb.progress import Progress, reporter
from motiondb.store import Reader, Store, pack

LANDMARKS, _MOST_EXAMPLES = 2048, 30_000
"""The most examples that a model keeps, and so the most classes; and that it learns from."""
EVERY_PART = part_bits(PARTS)
_BATCH = 256


class UnfitError(ModelError):
    """The labelled clips are too few, or share no part with the query."""


class Stored(NamedTuple):
    """One clip. Rows are used again, so only the digest says that it is still the same."""

    row: int
    digest: bytes
    name: str
    label: str
    """Empty for none."""
    subject: str
    parts: int


def listed(txn: Reader, by: str) -> list[Stored]:
    return [
        Stored(
            row,
            record.digest,
            (clip := record.clip).name,
            clip.label or "",
            as_id(clip.meta.get(by, "")),
            part_bits(tuple(clip.parts)),
        )
        for row, record in catalog.records(txn)
    ]


def fingerprint(clips: Iterable[Stored]) -> bytes:
    """Changes whenever a labelled clip comes, goes or is relabelled."""
    labelled = [(each.row, each.digest, each.label) for each in clips if each.label]
    return hashlib.sha256(pack(labelled)).digest()


def unchanged(txn: Reader, row: int, digest: bytes) -> catalog.Record | None:
    """The row's record, if it still holds that content."""
    record = catalog.record_if_any(txn, row)
    return record if record is not None and record.digest == digest else None


def parts_of(joints: tuple[int, ...]) -> int:
    return part_bits(Selection(joints).parts)


class Meter:
    """Progress through work of several kinds, counted in clips or their worth."""

    def __init__(self, progress: Progress | None, total: int) -> None:
        self._progress, self._done, self._total = reporter(progress), 0, total

    def add(self, count: int = 1) -> None:
        self._done = min(self._done + count, self._total)
        self._progress(self._done, self._total)

    def finish(self) -> None:
        self.add(self._total)


@dataclass(frozen=True)
class Examples:
    store: Store
    options: Options
    joints: tuple[int, ...]
    clips: list[Stored]
    lacking: list[Stored]
    """Labelled clips without one of those joints."""
    fingerprint: bytes

    @classmethod
    def of(
        cls, store: Store, options: Options, *, within: int = EVERY_PART, most: int = _MOST_EXAMPLES
    ) -> "Examples":
        """Up to `most` labelled clips, and the joints to learn, all in the parts `within`."""
        with store.read() as txn:
            labelled = [each for each in listed(txn, options.by) if each.label]
        if not labelled:
            raise UnfitError(
                "no clip has a label; give some with `motiondb update`, "
                "or add clips with --label, --sheet or --folder-labels"
            )
        parts = within if options.joints else _shared_parts(labelled, within)
        wanted = options.joints or range(len(JOINTS))
        joints = tuple(joint for joint in wanted if parts >> joint // LEVELS & 1)
        if not len(bones_of(joints)):
            learnt = " or ".join(Selection(tuple(wanted)).parts)
            raise UnfitError(f"the query has no {learnt}; train on a part that it has")
        needed = parts_of(joints)
        usable = [each for each in labelled if not needed & ~each.parts]
        lacking = [each for each in labelled if needed & ~each.parts]
        having = f" with a {' and a '.join(Selection(joints).parts)}"
        _require_two(usable, having if lacking else "")
        names, classes = folds.numbered([each.label for each in usable])
        if len(names) > LANDMARKS:
            raise ModelError(
                f"there are {len(names):,} labels, and a model learns at most {LANDMARKS:,}; "
                "label clips by their class, not one by one"
            )
        clips = [usable[i] for i in folds.balanced(classes, most)]
        return cls(store, options, joints, clips, lacking, fingerprint(labelled))

    @property
    def repeated(self) -> bool:
        """Whether some class has two clips, so that one can be held out."""
        return len({each.label for each in self.clips}) < len(self.clips)

    def folds(self, most: int | None) -> tuple[dict[Stored, int], bool]:
        """Each clip's fold, and whether subjects are kept whole."""
        classes = folds.numbered([each.label for each in self.clips])[1]
        assigned, grouped = folds.assign(classes, [each.subject for each in self.clips], most)
        return dict(zip(self.clips, assigned.tolist(), strict=True)), grouped

    def read(self, meter: Meter) -> tuple[list[Stored], Features]:
        """The clips that are still there, and their features."""
        batches = list(read(self.store, self.clips, self.joints, meter))
        _require_two(kept := [each for clips, _ in batches for each in clips], "")
        return kept, {key: np.concatenate([x[key] for _, x in batches]) for key in batches[0][1]}


def read(
    store: Store, clips: Sequence[Stored], joints: tuple[int, ...], meter: Meter
) -> Iterator[tuple[list[Stored], Features]]:
    """Batches of the clips that are still there, with their features.

    No transaction stays open between batches, so no writer is held up.
    """
    for start in range(0, len(clips), _BATCH):
        with store.read() as txn:
            batch = [x for x in clips[start : start + _BATCH] if unchanged(txn, x.row, x.digest)]
            found = of_rows(txn, [each.row for each in batch], joints) if batch else None
        if found:
            yield batch, found
        meter.add(len(batch))


def _shared_parts(labelled: Sequence[Stored], within: int) -> int:
    """Many parts that most of every class has: a few partial bodies do not cost all a limb."""
    sizes = Counter(each.label for each in labelled)
    shares = np.zeros(EVERY_PART + 1)
    for (label, parts), count in Counter((each.label, each.parts) for each in labelled).items():
        shares[parts] += count / sizes[label]

    def worth(parts: int) -> float:
        return parts.bit_count() * shares[np.arange(len(shares)) & parts == parts].sum() ** 4

    choices = (parts for parts in range(1, len(shares)) if parts & within == parts)
    return max(choices, key=worth, default=0)


def _require_two(clips: Sequence[Stored], having: str) -> None:
    labels = {each.label for each in clips}
    if not labels:
        raise UnfitError(f"there is no labelled clip{having}; add some, or choose other parts")
    if len(labels) == 1:
        raise UnfitError(
            f"every labelled clip{having} is {labels.pop()!r}; add clips of a second class"
        )
