"""The page of a search: the query and its hits, in step."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARTS, Body
from motiondb.body.selection import Selection, select
from motiondb.errors import MotionDBError
from motiondb.features.alignment import align
from motiondb.motion import Motion
from motiondb.query.results import Hit, Hits
from motiondb.view.markup import MOST_ROWS, Markup, dotted, note, section, short, table, words
from motiondb.view.page import page
from motiondb.view.stage import Stage, panel
from motiondb.wording import counted

MOST_FIGURES = 23


class _Shown(NamedTuple):
    rank: int
    hit: Hit
    motion: Motion
    body: Body
    """Cut to the hit's range."""
    selection: Selection
    """The joints that match, which are the query's opposites in a mirrored hit."""


def hits_page(hits: Hits, get: Callable[[str], Motion] | None) -> str:
    """`get` fetches a stored clip by name. Hits that cannot be fetched are only listed."""
    query, selection = hits.query, select(hits.joints)
    shown = list(_fetch(hits, get, selection)) if get else []
    moving = len(query.body.joints) > 1
    # A pose has no time to share, so its hits play through together.
    bodies = [query.body] if moving else [query.body, *(each.body for each in shown)]
    stage = Stage(max(bodies, key=lambda body: len(body.joints)), figures=1 + len(shown))

    def through(body: Body) -> np.ndarray:
        return np.linspace(0, len(body.joints) - 1, len(stage.ticks))

    name = query.name or "the query"
    figure = stage.add(query, query.body, through(query.body), selection.joints)
    length = f"{query.duration:.2f} s" if moving else "one pose"
    panels = [panel([figure], "Query", query.name or "", dotted(query.label, length))]
    mirror = query.mirrored() if any(each.hit.mirrored for each in shown) else query
    for rank, hit, motion, body, matched in shown:
        lead = (mirror if hit.mirrored else query).body
        in_step = moving and len(body.joints) > 1
        frames = stage.follow(align(lead, body, matched)) if in_step else through(body)
        stretch = f"{hit.start / motion.fps:.2f}–{hit.stop / motion.fps:.2f} s"
        facts = dotted(
            f"score {hit.score:.2f}",
            hit.mirrored and "mirrored",
            hit.label,
            hit.stop - hit.start < len(motion) and stretch,
        )
        figure = stage.add(motion, body, frames, matched.joints)
        panels.append(panel([figure], str(rank), hit.name, facts))

    subtitle = dotted(
        counted(len(hits), "hit"),
        f"compared on {_described(selection)}",
        hits.lacking and f"{counted(hits.lacking, 'clip')} left out for lack of a part",
    )
    content = stage.markup(panels), _listing(hits, len(shown))
    return page(f"What moves like {name}", subtitle, *content, data=stage.data())


def _fetch(hits: Hits, get: Callable[[str], Motion], selection: Selection) -> Iterator[_Shown]:
    motions: dict[str, Motion] = {}
    for rank, hit in enumerate(hits[:MOST_FIGURES], 1):
        try:
            if hit.name not in motions:
                motions[hit.name] = get(hit.name)
            motion = motions[hit.name]
            body = motion.body
        except MotionDBError:  # The store is closed, or the clip has gone since the search.
            continue
        matched = selection.mirrored() if hit.mirrored else selection
        start = max(hit.start - body.start, 0)
        joints = body.joints[start : max(hit.stop - body.start, 0)]
        if len(joints) and set(matched.parts) <= set(body.parts):
            cut = dataclasses.replace(body, joints=joints, start=body.start + start)
            yield _Shown(rank, hit, motion, cut, matched)


def _listing(hits: Hits, playing: int) -> Markup:
    if not hits:
        return section("Hits", note("No clip matches. Try fewer filters or fewer parts."))
    rows = (
        (
            rank,
            f"{hit.name} (mirrored)" if hit.mirrored else hit.name,
            hit.label,
            f"{hit.score:.3f}",
            f"{hit.distance:.3f}",
            hit.start,
            hit.stop,
            short(", ".join(f"{key}: {value}" for key, value in hit.meta.items()), 200),
        )
        for rank, hit in enumerate(hits[:MOST_ROWS], 1)
    )
    metadata = "Metadata" if any(hit.meta for hit in hits[:MOST_ROWS]) else ""
    head = "#", "Name", "Label", "Score", "Distance", "Start", "Stop", metadata
    notes = []
    if playing < min(len(hits), MOST_FIGURES):
        notes.append("Some hits cannot be played: their store is closed or has changed.")
    elif playing < len(hits):
        notes.append(f"The best {playing} are played above.")
    if len(hits) > MOST_ROWS:
        notes.append(f"The best {MOST_ROWS:,} of {len(hits):,} are listed.")
    return section("Hits", *map(note, notes), table(head, rows, text=(1, 2, 7)))


def _described(selection: Selection) -> str:
    if len(selection.joints) == len(JOINTS):
        return "the whole body"
    counts = Counter(joint // LEVELS for joint in selection.joints)
    names = (
        PARTS[joint // LEVELS] if counts[joint // LEVELS] == LEVELS else JOINTS[joint]
        for joint in selection.joints
    )
    return ", ".join(map(words, dict.fromkeys(names)))
