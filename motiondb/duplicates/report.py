"""`duplicates`: choose the clips, link them, and describe the groups in frames and names."""

import math
from typing import Any

import numpy as np

from motiondb import catalog
from motiondb.catalog import Clip
from motiondb.duplicates.linking import extent
from motiondb.duplicates.pipeline import link
from motiondb.duplicates.results import Group, Groups, Member
from motiondb.duplicates.verdict import Pair
from motiondb.errors import QueryError
from motiondb.index import fields, tracks
from motiondb.index.snapshot import Snapshot
from motiondb.motion.metadata import as_id
from motiondb.progress import Progress
from motiondb.query.filters import Where, matching
from motiondb.segment import own_keys

_TOUCHING = 1.5
"""Frames that two cuts may seem to share when one merely ends where the other starts."""


def duplicates(snapshot: Snapshot, across: str | None, where: Where, progress: Progress) -> Groups:
    if across is not None:
        fields.require(snapshot.txn, across)
    rows = np.flatnonzero(matching(snapshot, where) & snapshot.having(()))
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        done += share
        progress(int(done * len(rows)), len(rows))

    advance(0)
    # A trial's left and right cycles overlap, and are no copies. Across a split they still leak.
    headings = catalog.headings(snapshot.txn, rows) if across is None else []
    pieces = {int(rows[n]) for n, (_, _, meta, _) in enumerate(headings) if own_keys(meta)}
    try:
        layouts = link(snapshot, rows, pieces, advance) if len(rows) > 1 else []
    except MemoryError:
        raise QueryError(
            f"there is not enough memory to compare {len(rows):,} clips; "
            "free some, or look at fewer clips at a time with `where`"
        ) from None

    extents = tracks.as_extents(snapshot.column(tracks.EXTENTS))
    clips = {p.one: catalog.record(snapshot.txn, p.one).clip for each in layouts for p in each}
    groups = Groups()
    for layout in sorted(layouts, key=lambda layout: clips[layout[0].one].name):
        spans = {pair.one: extent(pair, int(extents["frames"][pair.one])) for pair in layout}
        values = [] if across is None else _leaking(across, layout, spans, clips)
        if across is None or values:
            layout[1:] = sorted(
                layout[1:], key=lambda p: (round(spans[p.one][0]), clips[p.one].name)
            )
            groups.append(Group([_member(len(groups), p, clips, extents) for p in layout], values))
    progress(len(rows), len(rows))
    return groups


def _member(group: int, pair: Pair, clips: dict[int, Clip], extents: np.ndarray) -> Member:
    clip, first = clips[pair.one], clips[pair.other]
    own = _shared(pair, extents)
    theirs = _shared(pair.reversed(), extents)
    ranges: tuple[Any, Any, Any, Any] = (
        (*own, *theirs) if own and theirs else (None, None, None, None)
    )
    speed = round(pair.timing.scale * clip.fps / first.fps, 2)
    return Member(
        group, clip.name, first.name, pair.mirrored, *ranges, speed, clip.label, clip.meta
    )


def _shared(pair: Pair, extents: np.ndarray) -> tuple[int, int] | None:
    """The frames of the pair's one clip that the other has too, counted as its motion does."""
    body_start, frames = int(extents["start"][pair.one]), int(extents["frames"][pair.one])
    begins, ends = extent(pair.reversed(), int(extents["frames"][pair.other]))
    start, stop = max(round(begins), 0), min(round(ends), frames)
    return (body_start + start, body_start + stop) if start < stop else None


def _leaking(
    key: str, layout: list[Pair], spans: dict[int, tuple[float, float]], clips: dict[int, Clip]
) -> list[Any]:
    """The key's values that share frames with another. Cuts that lie apart in a take share none."""
    values: dict[str, Any] = {}
    ends: dict[str, float] = {}
    leaking: set[str] = set()
    for pair in sorted(layout, key=lambda pair: spans[pair.one]):
        if (value := clips[pair.one].fields.get(key)) is None:
            continue
        text, (start, stop) = fields.as_text(as_id(value)), spans[pair.one]
        values.setdefault(text, value)
        limit = start + min(_TOUCHING * max(1, pair.timing.scale), (stop - start) / 2)
        ends = {each: end for each, end in ends.items() if end > start}
        if met := {each for each, end in ends.items() if end > limit} - {text}:
            leaking |= met | {text}
        ends[text] = max(stop, ends.get(text, -math.inf))
    return [values[text] for text in sorted(leaking)]
