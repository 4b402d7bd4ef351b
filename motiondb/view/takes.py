"""The pages of one motion: alone, or with a timeline of what happens in it."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from motiondb.body.canonical import JOINTS
from motiondb.labels.results import Range
from motiondb.motion import Motion
from motiondb.view.markup import (
    MOST_ROWS,
    Markup,
    dotted,
    join,
    note,
    section,
    short,
    table,
    tag,
    words,
)
from motiondb.view.page import page
from motiondb.view.stage import Stage, panel
from motiondb.wording import counted

_MOST_LANES, _MOST_BARS = 30, 20_000


def motion_page(motion: Motion) -> str:
    """A motion with its events, or the reason why it has no body to draw."""
    bars = [
        Range(f"{event.side} {event.label}".strip(), event.frame, event.frame + 1, 1.0)
        for event in motion.events
        if 0 <= event.frame < len(motion)
    ]
    return _take(motion, "Events", bars, _facts(motion))


def timeline_page(motion: Motion, ranges: Iterable[Range], *, skipped: int = 0) -> str:
    """A take, and what happens when. `motion` may be a cut that leaves out `skipped` frames."""
    bars = list(ranges)
    if not bars:
        return _take(motion, "Timeline", bars, section("Ranges", note("Nothing was recognised.")))
    rows = (
        (
            bar.label,
            tag("button", f"{bar.start / motion.fps:.2f}", data_seek=bar.start / motion.fps),
            f"{bar.stop / motion.fps:.2f}",
            skipped + bar.start,
            skipped + bar.stop,
            f"{bar.confidence:.2f}",
        )
        for bar in bars[:MOST_ROWS]
    )
    head = "Label", "From, s", "To, s", "Start", "Stop", "Confidence"
    cut = f"The first {MOST_ROWS:,} of {len(bars):,} are listed."
    listing = note(cut) if len(bars) > MOST_ROWS else None, table(head, rows, text=(0,))
    origin = note(f"Seconds count from frame {skipped} of the take.") if skipped else None
    return _take(motion, "Timeline", bars, section("Ranges", origin, *listing))


def _take(motion: Motion, heading: str, bars: list[Range], details: Markup) -> str:
    name = motion.name or "Motion"
    subtitle = dotted(
        motion.label,
        f"{motion.duration:.2f} s",
        f"{counted(len(motion), 'frame')} at {motion.fps:g} Hz",
        counted(len(motion.points), "point"),
    )
    if not motion.parts:
        problem = section("No body to draw", tag("p", motion.rig.problem))
        return page(name, subtitle, problem, details, data=None)
    stage = Stage(motion.body, figures=1)
    figure = stage.add(motion, motion.body, stage.ticks, range(len(JOINTS)))
    shown = stage.markup([panel([figure], None, name, ", ".join(map(words, motion.parts)))])
    timeline, lanes = _timeline(heading, bars, motion.fps)
    return page(name, subtitle, shown, timeline, details, data=stage.data(lanes=lanes))


def _timeline(heading: str, bars: list[Range], fps: float) -> tuple[Markup | None, list[Any]]:
    """One lane for each label, in order of appearance."""
    if not bars:
        return None, []
    commonest = dict(Counter(bar.label for bar in bars).most_common(_MOST_LANES))
    drawn = [bar for bar in bars if bar.label in commonest][:_MOST_BARS]
    lanes: dict[str, list[list[float]]] = {}
    for bar in drawn:
        numbers = bar.start / fps, bar.stop / fps, bar.confidence
        lanes.setdefault(bar.label, []).append([round(float(each), 3) for each in numbers])
    canvas = tag("canvas", id="timeline", role="img", aria_label=f"{heading}, one lane a label")
    cut = note(f"{len(drawn):,} of {len(bars):,} are drawn.") if len(drawn) < len(bars) else None
    markup = section(heading, tag("div", canvas, class_="card"), cut)
    return markup, [{"label": short(label, 80), "bars": each} for label, each in lanes.items()]


def _facts(motion: Motion) -> Markup:
    rig = motion.rig
    facts = {
        "Units": rig.units or "not known",
        "Up": rig.up,
        "Estimated joints": ", ".join(map(words, rig.estimated)),
        "Points with gaps": len(rig.gaps),
    }
    rows = [*(fact for fact in facts.items() if fact[1]), *motion.meta.items()][:MOST_ROWS]
    items = (join([tag("dt", key), tag("dd", value)]) for key, value in rows)
    return section("Recording", tag("dl", *items, class_="card"), *map(note, rig.notes))
