"""Deciding which clips go in: those that are new, and those that are to replace others."""

import dataclasses
from collections.abc import Container, Iterable

import numpy as np

from motiondb import catalog, layout
from motiondb.body.canonical import PARTS
from motiondb.catalog import Clip, Record
from motiondb.ingest.changes import Changes, described
from motiondb.ingest.report import ALREADY_STORED, NO_FIT, Problem, Report
from motiondb.ingest.sources import Prepared, Take
from motiondb.motion.codec import same_motion
from motiondb.segment import own_keys, stated, trial_of
from motiondb.store import Reader


def insert(
    changes: Changes, takes: Iterable[Take], replace: bool, protected: Container[str] = ()
) -> Report:
    """Store the clips that are new. None replaces another of them, or a `protected` name."""
    txn, report, names, added = changes.txn, Report(), set[str](), dict[int, Prepared]()
    for take in takes:
        own = {clip.record.clip.name: clip.record.digest for clip in take.clips}
        cut = _stored_cut(txn, take.trial) if take.trial else {}
        stale = {x.clip.name: row for row, x in cut.items() if own.get(x.clip.name) != x.digest}
        claims = filter(None, (take.trial, take.origin, *own, *stale))
        taken = any(name in names or name in protected for name in claims)
        if stale:  # the trial's whole new cut replaces the old one, or none of it goes in
            if taken or not replace:
                report.failed.append(
                    _refusal(str(take.trial), "the store has another cut of", taken)
                )
                continue
            changes.delete(stale.values())
            report.removed += [name for name in stale if name not in own]
        before = _forerunners([x.record.clip for x in take.clips], [x.clip for x in cut.values()])
        for at, clip in enumerate(take.clips):
            new, name = clip.record, clip.record.clip.name
            row = catalog.find(txn, name)
            old = None if row is None else catalog.record(txn, row)
            if before:
                new = _with_values(new, before[at])
            elif old and replace:
                new = _with_values(new, old.clip)
            clip = clip._replace(record=new)
            twin = catalog.row_from(txn, new.sources[0]) if new.sources else None
            if twin is not None and twin != row:
                name = catalog.record(txn, twin).clip.name
                report.skipped.append(Problem(name, f"{ALREADY_STORED} as {name!r}"))
            elif row is not None and old and _has_already(txn, row, old, clip, replace):
                report.skipped.append(Problem(name, ALREADY_STORED))
            elif old and (taken or not replace):
                report.failed.append(_refusal(name, "another clip is named", taken))
                continue
            else:
                if row is not None:
                    changes.delete([row])
                added[catalog.add(txn, new)] = clip
                _tell(report, new.clip, take.warnings if at == 0 else [], take.unmatched)
            names.add(name)
    changes.add(added)
    return report


def _has_already(txn: Reader, row: int, old: Record, new: Prepared, replace: bool) -> bool:
    same = old.digest == new.record.digest
    if replace:
        return same and old.clip == new.record.clip
    return same or same_motion(catalog.encoded(txn, row), new.encoded)


def _tell(report: Report, added: Clip, warnings: list[str], unmatched: bool) -> None:
    report.added.append(added.name)
    report.warnings += [Problem(added.name, line) for line in warnings]
    if unmatched:
        report.unmatched.append(f"{added.name}: {NO_FIT}")
    if len(added.parts) < len(PARTS):
        report.lacking[added.name] = [part for part in PARTS if part not in added.parts]


def _refusal(name: str, cause: str, taken: bool) -> Problem:
    if taken:
        remedy = "rename one, or add their folder, which tells them apart by their paths"
        return Problem(name, f"two clips are named {name!r}; {remedy}")
    remedy = "choose another name, or replace it with --replace (replace=True)"
    return Problem(name, f"{cause} {name!r}; {remedy}")


def _stored_cut(txn: Reader, trial: str) -> dict[int, Record]:
    """The trial's stored cycles or repetitions, by row."""
    rows = (int.from_bytes(row) for _, row in txn.items(layout.NAMES, f"{trial}_".encode()))
    records = {row: catalog.record(txn, row) for row in rows}
    return {row: each for row, each in records.items() if trial_of(each.clip.meta) == trial}


def _with_values(new: Record, old: Clip) -> Record:
    """A clip that replaces another keeps its label and metadata, unless it brings its own.

    What an earlier cut measured in a cycle or repetition is not kept.
    """
    measured = own_keys(old.meta) if own_keys(new.clip.meta) else frozenset()
    kept = {stated(k, new.clip.meta): v for k, v in old.meta.items() if k not in measured}
    clip = described(new.clip, new.clip.label or old.label, kept | new.clip.meta)
    return dataclasses.replace(new, clip=clip)


def _forerunners(new: list[Clip], old: list[Clip]) -> list[Clip]:
    """For each piece of a trial's new cut, the piece of its old cut whose values it takes.

    That is the one with most of its frames, since a cut may be numbered anew; or else the one of
    its name. A piece with neither gets what all the old ones share, such as the subject.
    """
    if not old:
        return []
    first, measured = old[0], own_keys(old[0].meta)
    shared = dataclasses.replace(
        first,
        label=first.label if all(each.label == first.label for each in old) else None,
        meta={
            key: value
            for key, value in first.meta.items()
            if key in measured or all(each.meta.get(key) == value for each in old)
        },
    )
    starts, frames = np.array([(each.first_frame, each.frames) for each in old]).T
    sides = np.array([each.meta.get("side") if "cycle" in measured else None for each in old])

    def over_same_frames(clip: Clip) -> Clip | None:
        start, stop = clip.first_frame, clip.first_frame + clip.frames
        common = np.minimum(starts + frames, stop) - np.maximum(starts, start)
        same = 2 * common > np.maximum(frames, clip.frames)
        same &= sides == (clip.meta.get("side") if "cycle" in own_keys(clip.meta) else None)
        return old[same.argmax()] if same.any() else None

    found = [*map(over_same_frames, new)]
    claimed = {each.name for each in found if each}
    named = {each.name: each for each in old if each.name not in claimed}
    return [x or named.get(clip.name, shared) for clip, x in zip(new, found, strict=True)]
