"""The page of a search: the query and its hits in step, or the hits for some words."""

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
from motiondb.view.markup import (
    MOST_ROWS,
    Markup,
    breakable,
    dotted,
    glossary,
    note,
    section,
    sentence,
    short,
    table,
    tag,
    words,
)
from motiondb.view.page import Page, page
from motiondb.view.stage import Stage, cut, gallery, panel, preview, previews_data
from motiondb.wording import counted
from motiondb.words.query import describe

MOST_FIGURES = 23
GOOD_SCORE = 0.5

_MEANINGS = {
    "Score": "From 0 to 1: about the chance that the hit is the same kind of movement.",
    "Distance": "Between the hit and the query alone; 0 for a copy.",
    "Frames": "Counted from 0 in the stored take, the last excluded, as --frames takes them.",
    "Source frames": "The first and last frame as the source file numbers them.",
}


class _Shown(NamedTuple):
    rank: int
    hit: Hit
    motion: Motion
    body: Body
    """Cut to the hit's range."""
    selection: Selection
    """The joints that match, which are the query's opposites in a mirrored hit."""


def hits_page(hits: Hits, get: Callable[[str], Motion] | None) -> Page:
    """`get` fetches a stored clip by name. Hits that cannot be fetched are only listed."""
    query, selection = hits.query, select(hits.joints)
    shown = list(_fetch(hits, get, selection)) if get else []
    doubt = tag("p", text, class_="warning") if (text := shortfall(hits)) else None
    listing = _listing(hits, shown)
    if query is None:
        data = previews_data([preview(x.motion, x.body, x.selection.joints) for x in shown])
        panels = gallery(_panel(each, number) for number, each in enumerate(shown))
        return page(title(hits), summary(hits), None, doubt, panels, listing, data=data)

    moving = len(query.body.joints) > 1
    # A pose has no time to share, so its hits play through together.
    bodies = [query.body] if moving else [query.body, *(each.body for each in shown)]
    stage = Stage(max(bodies, key=lambda body: len(body.joints)), figures=1 + len(shown))

    def through(body: Body) -> np.ndarray:
        return np.linspace(0, len(body.joints) - 1, len(stage.ticks))

    figure = stage.add(query, query.body, through(query.body), selection.joints)
    length = f"{query.duration:.2f} s" if moving else "one pose"
    asked = stage.markup([panel([figure], "Query", query.name or "", dotted(query.label, length))])
    mirror = query.mirrored() if any(each.hit.mirrored for each in shown) else query
    found = []
    for each in shown:
        lead, body = (mirror if each.hit.mirrored else query).body, each.body
        in_step = moving and len(body.joints) > 1
        frames = stage.follow(align(lead, body, each.selection)) if in_step else through(body)
        found.append(_panel(each, stage.add(each.motion, body, frames, each.selection.joints)))
    content = asked, doubt, gallery(found), listing
    return page(title(hits), summary(hits), *content, data=stage.data())


def title(hits: Hits) -> str:
    if hits.query is None:
        return f"Hits for “{hits.text}”"
    return f"What moves like {hits.query.name or 'the query'}"


def summary(hits: Hits) -> str:
    likely = sum(hit.score >= GOOD_SCORE for hit in hits)
    return dotted(
        counted(len(hits), "hit") + f", {likely:,} of them likely" * (0 < likely < len(hits)),
        hits.query is not None and f"compared on {_described(select(hits.joints))}",
        hits.lacking and f"{counted(hits.lacking, 'clip')} left out for lack of a part",
    )


def shortfall(hits: Hits) -> str | None:
    """What to tell the user if a word is unknown, or no hit is good."""
    lines = [sentence(describe(word, nearest)) for word, nearest in hits.unknown.items()]
    if not hits:
        lines.append("No clip matches. Try fewer filters or fewer parts.")
    elif (best := max(hit.score for hit in hits)) < GOOD_SCORE:
        lines.append(f"Nothing matches well: the best score is {best:.2f}.")
    return " ".join(lines) or None


def _fetch(hits: Hits, get: Callable[[str], Motion], selection: Selection) -> Iterator[_Shown]:
    motions: dict[str, Motion] = {}
    for rank, hit in enumerate(hits[:MOST_FIGURES], 1):
        try:
            if hit.name not in motions:
                motions[hit.name] = get(hit.name)
            body = cut(motions[hit.name].body, hit.start, hit.stop)
        except MotionDBError:  # The store is closed, or the clip has gone since the search.
            continue
        matched = selection.mirrored() if hit.mirrored else selection
        if len(body.joints) and (hits.query is None or set(matched.parts) <= set(body.parts)):
            yield _Shown(rank, hit, motions[hit.name], body, matched)


def _panel(shown: _Shown, figure: int) -> Markup:
    hit, motion = shown.hit, shown.motion
    facts = dotted(f"score {hit.score:.2f}", hit.mirrored and "mirrored", hit.label)
    why = tag("div", why, class_="facts") if (why := getattr(hit, "why", None)) else None
    return panel([figure], str(shown.rank), hit.name, facts, why, _place(hit, motion))


def _place(hit: Hit, motion: Motion) -> Markup | None:
    """Where a hit lies in its take, unless it is all of it."""
    if hit.stop - hit.start >= len(motion):
        return None
    share = max((hit.stop - hit.start) / len(motion), 0.02)
    left = min(hit.start / len(motion), 1 - share)
    bar = tag("svg", tag("rect", x=f"{left:.2%}", width=f"{share:.2%}", height="100%"))
    return tag("div", bar, f"{_seconds(hit, motion)} of {motion.duration:.1f} s", class_="place")


def _seconds(hit: Hit, motion: Motion) -> str:
    return f"{hit.start / motion.fps:.2f}–{hit.stop / motion.fps:.2f} s"


def _listing(hits: Hits, shown: list[_Shown]) -> Markup | None:
    if not hits:
        return None
    takes = {each.hit.name: each.motion for each in shown}
    ranged = any(hit.start for hit in hits) or any(_place(x.hit, x.motion) for x in shown)

    def cells(rank: int, hit: Hit) -> dict[str, object]:
        take = takes.get(hit.name) if ranged else None
        first = take.first_frame if take else 0
        return {
            "#": rank,
            "Name": breakable(f"{hit.name} (mirrored)" if hit.mirrored else hit.name),
            "Label": hit.label,
            "Score": f"{hit.score:.3f}",
            "Distance": hits.query and f"{hit.distance:.3f}",
            "Seconds": take and _seconds(hit, take),
            "Frames": ranged and f"{hit.start}:{hit.stop}",
            "Source frames": take and f"{first + hit.start}–{first + hit.stop - 1}",
            "Why": getattr(hit, "why", None),
            "Metadata": short(", ".join(f"{key}: {value}" for key, value in hit.meta.items()), 200),
        }

    rows = [cells(rank, hit) for rank, hit in enumerate(hits[:MOST_ROWS], 1)]
    head = [column for column in rows[0] if any(row[column] for row in rows)]
    text = [n for n, column in enumerate(head) if column in ("Name", "Label", "Why", "Metadata")]
    notes = []
    if len(shown) < min(len(hits), MOST_FIGURES):
        notes.append("Some hits cannot be played: their store is closed or has changed.")
    elif len(shown) < len(hits):
        notes.append(f"The best {len(shown)} are played above.")
    if len(hits) > MOST_ROWS:
        notes.append(f"The best {MOST_ROWS:,} of {len(hits):,} are listed.")
    return section(
        "Hits",
        *map(note, notes),
        table(head, ([row[column] for column in head] for row in rows), text=text),
        glossary({column: _MEANINGS[column] for column in head if column in _MEANINGS}),
    )


def _described(selection: Selection) -> str:
    if len(selection.joints) == len(JOINTS):
        return "the whole body"
    counts = Counter(joint // LEVELS for joint in selection.joints)
    names = (
        PARTS[joint // LEVELS] if counts[joint // LEVELS] == LEVELS else JOINTS[joint]
        for joint in selection.joints
    )
    return ", ".join(map(words, dict.fromkeys(names)))
