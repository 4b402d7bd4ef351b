"""The pages of one motion: alone, or with a timeline of what happens in it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from motiondb.labels.results import Range
from motiondb.motion import Motion
from motiondb.view.markup import (
    MOST_ROWS,
    Markup,
    dotted,
    glossary,
    join,
    note,
    section,
    short,
    table,
    tag,
    words,
)
from motiondb.view.page import Page, page
from motiondb.view.stage import EVERY_JOINT, Stage, panel, speeds
from motiondb.wording import counted, spelt

_MOST_LANES, _MOST_BARS = 30, 20_000
_MOST_SPEEDS, _SPEED_RATE = 1000, 15


def motion_page(motion: Motion) -> Page:
    """A motion with its events, or the reason why it has no body to draw."""
    events = [
        Range(f"{event.side} {event.label}".strip(), event.frame, event.frame, 1.0)
        for event in sorted(motion.events, key=lambda event: event.frame)
        if 0 <= event.frame < len(motion)
    ]
    if not events:
        return _take(motion, events, _facts(motion))
    rows = (
        (
            tag("button", event.label, data_seek=event.start / motion.fps),
            f"{event.start / motion.fps:.3f}",
            event.start,
            motion.first_frame + event.start,
        )
        for event in events[:MOST_ROWS]
    )
    listing = table(("Event", "Seconds", "Frame", "Source frame"), rows, text=(0,))
    meanings = {"Frame": "Counted from 0.", "Source frame": "As the source file numbers it."}
    listed = section("Events", _left_out(events), listing, glossary(meanings))
    return _take(motion, events, listed, _facts(motion))


def timeline_page(motion: Motion, ranges: Iterable[Range], *, skipped: int = 0) -> Page:
    """A take, and what happens when. `motion` may be a cut that leaves out `skipped` frames."""
    bars, fps = list(ranges), motion.fps
    if not bars:
        return _take(motion, bars, section("Ranges", note("Nothing was recognised.")))
    rows = (
        (
            tag("button", bar.label, data_seek=bar.start / fps, data_until=bar.stop / fps),
            f"{bar.start / fps:.2f}–{bar.stop / fps:.2f}",
            f"{skipped + bar.start}:{skipped + bar.stop}",
            f"{bar.confidence:.2f}",
        )
        for bar in bars[:MOST_ROWS]
    )
    listed = section(
        "Ranges",
        note(f"Seconds count from frame {skipped} of the take.") if skipped else None,
        _left_out(bars),
        table(("Label", "Seconds", "Frames", "Confidence"), rows, text=(0,)),
        glossary({"Frames": "Counted from 0, the last excluded, as --frames takes them."}),
    )
    return _take(motion, bars, listed, skipped=skipped)


def _left_out(bars: Sequence[Range]) -> Markup | None:
    if len(bars) <= MOST_ROWS:
        return None
    return note(f"The first {MOST_ROWS:,} of {len(bars):,} are listed.")


def _take(motion: Motion, bars: list[Range], *details: Markup, skipped: int = 0) -> Page:
    name = motion.name or "Motion"
    subtitle = dotted(
        motion.label,
        f"{motion.duration:.2f} s",
        f"{counted(len(motion), 'frame')} at {motion.fps:g} Hz",
        counted(len(motion.points), "point"),
    )
    if not motion.parts:
        problem = section("No body to draw", tag("p", motion.rig.problem))
        return page(name, subtitle, problem, *details, data=None)
    stage = Stage(motion.body, figures=1)
    figure = stage.add(motion, motion.body, stage.ticks, EVERY_JOINT)
    shown = stage.markup([panel([figure], None, name, ", ".join(map(words, motion.parts)))])
    markup, timeline = _timeline(motion, bars)
    data = stage.data(timeline=timeline, skipped=skipped)
    return page(name, subtitle, shown, markup, *details, data=data)


def _timeline(motion: Motion, bars: list[Range]) -> tuple[Markup, dict[str, Any]]:
    """The body's speed, and one lane for each label."""
    commonest = dict(Counter(bar.label for bar in bars).most_common(_MOST_LANES))
    drawn = [bar for bar in bars if bar.label in commonest][:_MOST_BARS]
    lanes: dict[str, list[list[float]]] = {}
    for bar in drawn:
        numbers = bar.start / motion.fps, bar.stop / motion.fps, bar.confidence
        lanes.setdefault(bar.label, []).append([round(float(each), 4) for each in numbers])
    stride = max(round(motion.fps / _SPEED_RATE), 1 + len(motion) // _MOST_SPEEDS)
    timeline = {
        "lanes": [
            {"label": short(label, 80), "bars": each} for label, each in sorted(lanes.items())
        ],
        "speeds": speeds(motion.body, stride).astype(float).round(3).tolist(),
    }

    def button(text: str, action: str, key: str, **more: str) -> Markup:
        hint = f"{text} ({key})"
        return tag("button", text, data_do=action, aria_keyshortcuts=key, title=hint, **more)

    jumps = button("Previous", "previous", "P"), button("Next", "next", "N")
    marks = button("Start here", "in", "I"), button("End here", "out", "O")
    tools = tag(
        "div",
        tag("span", *jumps, class_="group", role="group", aria_label="Events") if bars else None,
        tag("span", *marks, class_="group", role="group", aria_label="Range"),
        tag("output", id="range"),
        tag("span", "Drag along the speed curve to pick a range.", class_="hint"),
        button("Clear range", "whole", "Escape", hidden=""),
        class_="tools",
    )
    canvas = tag("canvas", id="timeline", tabindex=0, role="img", aria_label="Timeline")
    cut = note(f"{len(drawn):,} of {len(bars):,} are drawn.") if len(drawn) < len(bars) else None
    return tag("section", tag("div", canvas, tools, class_="card"), cut), timeline


def _facts(motion: Motion) -> Markup:
    rig = motion.rig
    facts = {
        "Units": rig.units or "not known",
        "Up": rig.up,
        "Estimated joints": ", ".join(map(words, rig.estimated)),
        "Points with gaps": len(rig.gaps),
    }
    rows = [*(fact for fact in facts.items() if fact[1]), *motion.meta.items()][:MOST_ROWS]
    items = (join([tag("dt", key), tag("dd", spelt(value))]) for key, value in rows)
    return section("Recording", tag("dl", *items, class_="card"), *map(note, rig.notes))
