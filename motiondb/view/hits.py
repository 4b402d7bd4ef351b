"""The page of a search: the query and its hits in step, or the hits for some words."""

from collections import defaultdict
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARTS, Body
from motiondb.body.selection import Selection, select
from motiondb.features.alignment import align
from motiondb.motion import Motion
from motiondb.query.results import LIKELY, Hit, Hits
from motiondb.view import stage
from motiondb.view.page import MOST_ROWS, Json, Page, dotted, page, short
from motiondb.wording import counted, spaced
from motiondb.words.query import describe

_MOST_PLAYED = 23


class _Played(NamedTuple):
    rank: int
    hit: Hit
    motion: Motion
    body: Body
    """Cut to the hit's range."""
    selection: Selection
    """The joints that match, which are the query's opposites in a mirrored hit."""


def hits_page(hits: Hits, get: stage.Get) -> Page:
    """`get` fetches a stored clip by name. Hits that cannot be fetched are only listed."""
    selection, fetch, played = select(hits.joints), cache(partial(stage.fetched, get)), []
    for rank, hit in enumerate(hits[:_MOST_PLAYED], 1):
        if motion := fetch(hit.name):
            body = stage.cut(motion.body, hit.start, hit.stop)
            matched = selection.mirrored() if hit.mirrored else selection
            if len(body.joints) and (hits.query is None or set(matched.parts) <= set(body.parts)):
                played.append(_Played(rank, hit, motion, body, matched))
    if hits.query is None:
        data = stage.looping([stage.preview(x.motion, x.body, x.selection.joints) for x in played])
    else:
        data = _in_step(hits.query, selection, played)
    gone = len(played) < len(hits[:_MOST_PLAYED])
    values: Json = heading(hits) | {"columns": _columns(hits, played), "gone": gone}
    return page("hits.html", data=data, hits=hits, played=played, **values)


def heading(hits: Hits) -> Json:
    """A title, a subtitle, and a warning if a word is unknown or no hit is good."""
    likely = sum(hit.score >= LIKELY for hit in hits)
    unknown = (describe(word, nearest) for word, nearest in hits.unknown.items())
    warnings = [f"{text[0].upper()}{text[1:]}." for text in unknown]
    if not hits:
        warnings.append("No clip matches. Try fewer filters or fewer parts.")
    elif hits.doubt:
        warnings.append(hits.doubt)
    query = hits.query and f"What moves like {hits.query.name or 'the query'}"
    subtitle = dotted(
        counted(len(hits), "hit") + f", {likely:,} of them likely" * (0 < likely < len(hits)),
        query and f"compared on {_described(hits.joints)}",
        hits.lacking and f"{counted(hits.lacking, 'clip')} left out for lack of a part",
    )
    title = query or f"Hits for “{hits.text}”"
    return {"title": title, "subtitle": subtitle, "warning": " ".join(warnings)}


def _in_step(query: Motion, selection: Selection, played: list[_Played]) -> Json:
    moving = len(query.body.joints) > 1
    # A pose has no time to share, so its hits play through together.
    bodies = [query.body] if moving else [query.body, *(each.body for each in played)]
    lead = max(bodies, key=lambda body: len(body.joints))
    ticks = stage.ticks(lead, 1 + len(played))
    mirror = query.mirrored() if any(each.hit.mirrored for each in played) else query
    figures = [stage.figure(query, query.body, ticks * moving, selection.joints)]
    for _, hit, motion, body, matched in played:
        frames = np.linspace(0, len(body.joints) - 1, len(ticks))
        if moving and len(body.joints) > 1:
            path = align((mirror if hit.mirrored else query).body, body, matched)
            frames = np.interp(ticks, *path.T)
        figures.append(stage.figure(motion, body, frames, matched.joints))
    return stage.in_step(lead, figures)


def _columns(hits: Hits, played: list[_Played]) -> dict[str, list]:
    """Those of the table that are not empty. Only a hit that is played has its seconds known."""
    takes = {each.hit.name: each.motion for each in played}
    ranged = any(hit.start or hit.stop < len(takes.get(hit.name, ())) for hit in hits)
    columns = defaultdict(list)
    for hit in hits[:MOST_ROWS]:
        take, start, stop = ranged and takes.get(hit.name), hit.start, hit.stop
        cells = {
            "Label": hit.label,
            "Score": f"{hit.score:.3f}",
            "Distance": hits.query and f"{hit.distance:.3f}",
            "Seconds": take and f"{start / take.fps:.2f}–{stop / take.fps:.2f} s",
            "Frames": ranged and f"{start}:{stop}",
            "Source frames": take and f"{take.first_frame + start}–{take.first_frame + stop - 1}",
            "Why": getattr(hit, "why", None),
            "Metadata": short(", ".join(f"{key}: {value}" for key, value in hit.meta.items()), 200),
        }
        for name, cell in cells.items():
            columns[name].append(cell or "")
    return {name: cells for name, cells in columns.items() if any(cells)}


def _described(joints: tuple[str, ...]) -> str:
    """By the names of whole parts, where it can."""
    if len(joints) == len(JOINTS):
        return "the whole body"
    parts = [PARTS[JOINTS.index(joint) // LEVELS] for joint in joints]
    names = (p if parts.count(p) == LEVELS else j for p, j in zip(parts, joints, strict=True))
    return spaced(", ".join(dict.fromkeys(names)))
