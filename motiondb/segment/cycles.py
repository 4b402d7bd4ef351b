"""Gait cycles: a trial cut at its foot strikes, with each cycle's measures."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motiondb.body.landmarks import SIDES
from motiondb.errors import MotionError
from motiondb.motion import Motion
from motiondb.segment import events
from motiondb.segment.events import OFF, STRIKE, Contact
from motiondb.segment.pieces import CYCLE_ANGLES, CYCLE_KEYS, Ranges, excerpt, named
from motiondb.segment.steps import Feet

_LONGEST = 5.0  # seconds; strikes that lie further apart are of two passes along the walkway
_ANGLES = [f"{side}_{angle}" for side in SIDES for angle in CYCLE_ANGLES]


class Stride(NamedTuple):
    """The events from one foot strike to the same foot's next."""

    first: Contact
    last: Contact
    within: list[Contact]

    def only(self, label: str, *, own: bool) -> Contact | None:
        """This foot's or the other's event of that kind, if there is exactly one."""
        found = [c for c in self.within if c.label == label and (c.side == self.first.side) == own]
        return found[0] if len(found) == 1 else None

    def share(self, contact: Contact) -> float:
        return (contact.frame - self.first.frame) / (self.last.frame - self.first.frame)


def gait_cycles(motion: Motion) -> list[Motion]:
    """One clip from each foot strike up to the same foot's next, in order of time.

    Stored events are used where the trial has them, and the rest are detected. A cycle is named
    like `walk01_left_2`. It keeps the trial's label, metadata and frame numbers, and gains `trial`,
    `side`, `cycle` (from 1 on each side), `start` and `stop`, which index the trial's frames,
    `events` ("stored", "detected" or "mixed") and its measures. The trial's own metadata under
    those keys becomes `stated_side` and so on. Raises MotionError if there is no cycle.
    """
    body, feet = motion.body, events.feet_of(motion)
    contacts = events.merged(motion, feet)
    cycles: list[Motion] = []
    if found := list(strides(contacts, motion.fps)):
        ranges = Ranges(motion, _ANGLES)
        marked = [*motion.events, *(each.event for each in contacts if not each.stored)]
        marked.sort(key=lambda event: event.frame)
        frames, bare = [event.frame for event in marked], motion.replace(events=())
        counts, sized = dict.fromkeys(SIDES, 0), feet is not None and motion.units is not None
        for stride in found:
            start, stop, side = stride.first.frame, stride.last.frame, stride.first.side
            if not (clip := excerpt(bare, start, stop)):
                continue
            counts[side] += 1
            meta = {"side": side, "cycle": counts[side], "start": start, "stop": stop}
            meta |= _timing(stride, motion.fps)
            if feet and sized:
                metres = _length(stride, feet, body.start)
                meta |= {
                    "speed": round(metres / clip.duration, 3),
                    "stride_length": round(metres, 3),
                }
            for key, degrees in ranges.over(start, stop).items():
                if key.startswith(side):
                    meta[key.removeprefix(f"{side}_")] = degrees
            inside = marked[bisect_left(frames, start) : bisect_left(frames, stop)]
            clip = clip.replace(events=[each._replace(frame=each.frame - start) for each in inside])
            cycles.append(named(clip, f"{side}_{counts[side]}", meta, CYCLE_KEYS))
    if not cycles:
        raise MotionError(_why_none(contacts, feet))
    return cycles


def strides(contacts: list[Contact], fps: float) -> Iterator[Stride]:
    """In order of time, but for spans that hold a strike that is not known, or a halt."""
    frames = [contact.frame for contact in contacts]
    pairs = [
        pair
        for side in SIDES
        for pair in pairwise(c for c in contacts if c.label == STRIKE and c.side == side)
    ]
    for first, last in sorted(pairs, key=lambda pair: pair[0].frame):
        within = contacts[bisect_right(frames, first.frame) : bisect_left(frames, last.frame)]
        steps = sum(contact.label == STRIKE for contact in within)
        length, usual = last.frame - first.frame, np.fmax(first.stride, last.stride)
        if first.stored and last.stored:
            whole = steps < 2
        elif first.stored or last.stored:  # The two kinds must agree on where a stride begins.
            whole = steps == 1 and not (length < 0.65 * usual or length > 1.35 * usual)
        else:
            whole = first.walk == last.walk and (
                steps == 1 or (not steps and length < 1.35 * usual)
            )
        if whole and 0 < length <= _LONGEST * fps:
            yield Stride(first, last, within)


def _timing(stride: Stride, fps: float) -> dict[str, float | str]:
    off, step = stride.only(OFF, own=True), stride.only(STRIKE, own=False)
    used = {contact.stored for contact in (stride.first, stride.last, off, step) if contact}
    meta: dict[str, float | str] = {
        "events": "mixed" if len(used) > 1 else "stored" if True in used else "detected",
        "cadence": round(120 * fps / (stride.last.frame - stride.first.frame), 1),
    }
    if off:
        meta["stance_share"] = round(stride.share(off), 3)
    if step:
        shorter, longer = sorted((stride.share(step), 1 - stride.share(step)))
        meta["step_time_symmetry"] = round(shorter / longer, 3)
    return meta


def _length(stride: Stride, feet: Feet, offset: int) -> float:
    """Metres over the ground, or over a treadmill's belt, from one strike to the next."""
    start, stop = (min(max(c.frame - offset, 0), len(feet.places) - 1) for c in stride[:2])
    ankle = SIDES.index(stride.first.side)
    moved = feet.places[stop, ankle, ::2] - feet.places[start, ankle, ::2]
    metres = feet.leg * float(np.hypot(*moved))
    # While a foot is down, the point that moves backwards fastest is the one on the belt.
    velocities = stride.first.way * feet.forward[:4, start:stop]
    off, step = stride.only(OFF, own=True), stride.only(STRIKE, own=False)
    planted = -velocities.min(axis=0)
    if off and step and off.frame < step.frame:  # a run
        down = off.frame - offset - start
        planted = planted[down // 4 : down - down // 4]
    # A foot that rolls lags the belt, so the upper middle of the speeds is taken.
    speed = float(np.sort(planted)[len(planted) * 6 // 10]) if len(planted) else 0.0
    belt = feet.leg * speed * (stop - start) / feet.fps
    if belt > 0.5 * metres:
        heading = stride.first.way * feet.ahead[(start + stop) // 2]
        metres = belt + feet.leg * float(moved @ (heading.real, heading.imag))
    return metres * (stride.last.frame - stride.first.frame) / max(stop - start, 1)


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
