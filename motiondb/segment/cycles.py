"""Gait cycles: a trial cut at its foot strikes, with each cycle's measures."""

from bisect import bisect_left

import numpy as np

from motiondb.body.landmarks import SIDES, other_side
from motiondb.errors import MotionError
from motiondb.motion import Event, Motion
from motiondb.segment import events
from motiondb.segment.phases import Cycle, cycles_among
from motiondb.segment.pieces import CYCLE_ANGLES, CYCLE_KEYS, Ranges, excerpt, named
from motiondb.segment.steps import OFF, STRIKE, Contact, Feet


def gait_cycles(motion: Motion) -> list[Motion]:
    """One clip from each foot strike up to the same foot's next, in order of time.

    Stored events are used where the trial has them, and the rest are detected. A cycle is named
    like `walk01_left_2`. It keeps the trial's label, metadata and frame numbers, and gains `trial`,
    `side`, `cycle` (from 1 on each side), `start` and `stop`, which index the trial's frames,
    `events` ("stored", "detected" or "mixed") and its measures. The trial's own metadata under
    those keys becomes `stated_side` and so on. Raises MotionError if there is no cycle.
    """
    feet, units = events.feet_of(motion), motion.units
    contacts = events.merged(motion, feet)
    marked = [*motion.events, *(Event(*each[:3]) for each in contacts if not each.stored)]
    marked.sort(key=lambda event: event.frame)
    frames, bare = [event.frame for event in marked], motion.replace(events=())
    ranges, counts, clips = Ranges(motion, CYCLE_ANGLES), dict.fromkeys(SIDES, 0), []
    for cycle in cycles_among(contacts, motion.fps):
        start, stop, side = cycle.first.frame, cycle.last.frame, cycle.side
        if not (clip := excerpt(bare, start, stop)):
            continue
        counts[side] += 1
        meta = {"side": side, "cycle": counts[side], "start": start, "stop": stop}
        meta["events"] = _source(cycle)
        measures = cycle.timing(motion.fps)
        if feet and units:
            metres = _length(cycle, feet)
            measures |= {"speed": metres / clip.duration, "stride_length": metres}
        for key, value in (measures | ranges.over(start, stop)).items():
            if (key := key.removeprefix(f"{side}_")) in CYCLE_KEYS:
                meta[key] = round(value, 1 if key == "cadence" else 3)
        inside = marked[bisect_left(frames, start) : bisect_left(frames, stop)]
        clip = clip.replace(events=[each._replace(frame=each.frame - start) for each in inside])
        clips.append(named(clip, f"{side}_{counts[side]}", meta, CYCLE_KEYS))
    if not clips:
        raise MotionError(_why_none(contacts, feet))
    return clips


def _source(cycle: Cycle) -> str:
    """Of the events that its measures use, which are all but the other foot's foot off."""
    unused = OFF, other_side(cycle.side)
    stored = {
        each.stored for each in (cycle.first, cycle.last, *cycle.within) if each[1:3] != unused
    }
    return "mixed" if len(stored) > 1 else "stored" if True in stored else "detected"


def _length(cycle: Cycle, feet: Feet) -> float:
    """Metres over the ground, or over a treadmill's belt, from one strike to the next."""
    start, stop = (min(max(c.frame - feet.start, 0), len(feet.places) - 1) for c in cycle[:2])
    ankle = SIDES.index(cycle.side)
    moved = feet.places[stop, ankle, ::2] - feet.places[start, ankle, ::2]
    length = float(np.hypot(*moved))
    # While a foot is down, the point that moves backwards fastest is the one on the belt.
    planted = -(cycle.first.way * feet.forward[:4, start:stop]).min(axis=0)
    if (off := cycle.phase(OFF, cycle.side)) < cycle.phase(STRIKE, other_side(cycle.side)):  # a run
        down = round(off * cycle.frames)
        planted = planted[down // 4 : down - down // 4]
    # A foot that rolls lags the belt, so the upper middle of the speeds is taken.
    speed = float(np.sort(planted)[len(planted) * 6 // 10]) if len(planted) else 0.0
    if (belt := speed * (stop - start) / feet.fps) > 0.5 * length:
        heading = cycle.first.way * feet.ahead[(start + stop) // 2]
        length = belt + float(moved @ (heading.real, heading.imag))
    return feet.leg * length * cycle.frames / max(stop - start, 1)


def _why_none(contacts: list[Contact], feet: Feet | None) -> str:
    strikes = [contact.side for contact in contacts if contact.label == STRIKE]
    if strikes:
        counts = " and ".join(f"{strikes.count(side)} {side}" for side in SIDES)
        cause = f"its {counts} foot strikes make no cycle"
    elif feet is None:
        cause = "it has no foot strikes, and detecting them takes both legs"
    else:
        cause = "it has no foot strikes, and no walking or running is seen in it"
    return (
        f"{cause}; mark two successive strikes of one foot while the person is in view, or add "
        "the trial whole"
    )
