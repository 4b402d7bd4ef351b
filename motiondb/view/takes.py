"""The pages of one motion: with its events, or with a timeline of what happens in it."""

from collections import Counter
from collections.abc import Iterable

from motiondb.labels.results import Range
from motiondb.motion import Motion
from motiondb.view import stage
from motiondb.view.page import Page, page, short

_MOST_LANES, _MOST_BARS = 30, 20_000
_MOST_SPEEDS, _SPEED_RATE = 1000, 15


def motion_page(motion: Motion) -> Page:
    """A motion with its events, or the reason why it has no body to draw."""
    events = [
        Range(f"{event.side} {event.label}".strip(), event.frame, event.frame, 1.0)
        for event in sorted(motion.events, key=lambda event: event.frame)
        if 0 <= event.frame < len(motion)
    ]
    return _take("motion.html", motion, events, 0)


def timeline_page(motion: Motion, ranges: Iterable[Range], *, skipped: int = 0) -> Page:
    """A take, and what happens when. `motion` may be a cut that leaves out `skipped` frames."""
    return _take("timeline.html", motion, list(ranges), skipped)


def _take(template: str, motion: Motion, bars: list[Range], skipped: int) -> Page:
    """The timeline has the body's speed, and a lane for each of the commonest labels."""
    commonest = dict(Counter(bar.label for bar in bars).most_common(_MOST_LANES))
    drawn = [bar for bar in bars if bar.label in commonest][:_MOST_BARS]
    lanes: dict[str, list[list[float]]] = {}
    for bar in drawn:
        numbers = bar.start / motion.fps, bar.stop / motion.fps, bar.confidence
        lanes.setdefault(bar.label, []).append([round(float(each), 4) for each in numbers])
    data = None
    if motion.parts:
        body = motion.body
        stride = max(round(motion.fps / _SPEED_RATE), 1 + len(motion) // _MOST_SPEEDS)
        timeline = {
            "lanes": [{"label": short(label, 80), "bars": lanes[label]} for label in sorted(lanes)],
            "speeds": stage.speeds(body, stride).astype(float).round(3).tolist(),
        }
        data = stage.in_step(body, [stage.figure(motion, body, stage.ticks(body))])
        data |= {"timeline": timeline, "skipped": skipped}
    name = motion.name or "Motion"
    return page(template, name, data, motion=motion, bars=bars, drawn=drawn, skipped=skipped)
