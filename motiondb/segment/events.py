"""Foot strikes and foot offs: those stored with a trial, and those that its movement shows."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motiondb.body.landmarks import LANDMARKS, SIDES
from motiondb.motion import Event, Motion
from motiondb.numeric.arrays import run_edges
from motiondb.segment.steps import Feet, has_legs, walks

STRIKE, OFF = "Foot Strike", "Foot Off"

# As Vicon, Qualisys, Visual3D, BTS and Cortex spell them, in lower case with only the letters kept.
_SPELLINGS = {
    label: re.compile(f"(left|right|e?[lr])?({words})(left|right|[lr])?")
    for label, words in {
        STRIKE: "(foot|heel)?strike|(foot|heel|initial)contact|footon|(heel|touch)down|[hf]s|[if]c",
        OFF: "(foot|toe|take|lift)off|terminalcontact|[tf]o",
    }.items()
}
_TWICE = 0.2  # seconds; events of one kind and foot that lie closer are one event marked twice
_LONG_GAP = 0.15  # seconds; where a foot is lost for longer, its filled path shows no true event


class Contact(NamedTuple):
    """A foot strike or foot off."""

    frame: int
    label: str
    side: str
    stored: bool = False
    walk: int | None = None
    """Which unbroken run of detected steps it is part of."""
    stride: float = math.nan
    """That walk's usual stride, in frames."""
    way: int = 1
    """1 forwards, -1 backwards."""

    @property
    def event(self) -> Event:
        return Event(self.frame, self.label, self.side)


def gait_events(motion: Motion) -> list[Event]:
    """Each "Foot Strike" and "Foot Off", with its side, as the movement alone shows it.

    Events stored with the motion play no part. The list is in order of time, and is empty if
    nobody walks or runs, or if the body lacks a leg.
    """
    return [contact.event for contact in detected(motion, feet_of(motion))]


def feet_of(motion: Motion) -> Feet | None:
    return Feet(motion.body, toes=has_toes(motion)) if has_legs(motion.body) else None


def has_toes(motion: Motion) -> bool:
    return motion.joint_points.keys() >= {"left_foot", "right_foot"}


def detected(motion: Motion, feet: Feet | None) -> list[Contact]:
    if feet is None or not (runs := walks(feet)):
        return []
    start, found = motion.body.start, []
    lost = [_lost(motion, side) for side in SIDES]
    unseen = np.cumsum(lost[0] & lost[1])
    for number, steps in enumerate(runs):
        strikes = [step.strike for step in steps if not math.isnan(step.strike)]
        spans = sorted(b - a for a, b in zip(strikes, strikes[2:], strict=False))
        stride = spans[len(spans) // 2] if spans else math.nan
        for side, off, strike, way in steps:
            for label, time in (OFF, off), (STRIKE, strike):
                if not math.isnan(time) and not lost[side][frame := start + round(time)]:
                    walk = number + int(unseen[frame])  # Steps may be missed while unseen.
                    found.append(Contact(frame, label, SIDES[side], False, walk, stride, way))
    return sorted(found, key=lambda contact: contact.frame)


def stored(motion: Motion) -> list[Contact]:
    """The motion's own events that are foot strikes or foot offs, however they are spelt."""
    found, latest = [], dict[tuple[str, str], float]()
    for frame, text, side in motion.events:
        letters = re.sub("[^a-z]", "", text.lower())
        label = next((name for name, form in _SPELLINGS.items() if form.fullmatch(letters)), None)
        if not (label and side in SIDES and 0 <= frame <= len(motion)):
            continue
        if frame - latest.get((label, side), -math.inf) >= _TWICE * motion.fps:
            latest[label, side] = frame
            found.append(Contact(frame, label, side, stored=True))
    return found


def merged(motion: Motion, feet: Feet | None) -> list[Contact]:
    """Stored and detected events in order. A stored one replaces the nearest detected like it."""
    own, found, fps, contacts = stored(motion), detected(motion, feet), motion.fps, []
    for kind in {contact[1:3] for contact in (*own, *found)}:
        others = [contact for contact in found if contact[1:3] == kind]
        frames, replaced = [other.frame for other in others], set()
        for contact in (contact for contact in own if contact[1:3] == kind):
            after = bisect_left(frames, contact.frame)
            near = _nearest(others[max(after - 1, 0) : after + 1], contact.frame)
            if near and abs(near.frame - contact.frame) < np.fmax(0.55 * near.stride, 0.3 * fps):
                replaced.add(near)
                contact = near._replace(frame=contact.frame, stored=True)
            contacts.append(contact)
        contacts += [other for other in others if other not in replaced]
    return sorted(contacts, key=lambda contact: contact[:3])


def _nearest(contacts: Iterable[Contact], frame: int) -> Contact | None:
    return min(contacts, key=lambda contact: abs(contact.frame - frame), default=None)


def _lost(motion: Motion, side: str) -> np.ndarray:
    """(frames,): whether the frame is in a long gap of every point on this ankle and foot."""
    points = [
        point
        for name, points in motion.landmark_points.items()
        if (mark := LANDMARKS[name]).side == side
        and (mark.segments[0] == f"{side}_foot" or mark.kind.startswith("ankle"))
        for point in points
    ]
    places = motion.positions[:, points]
    lost = (np.isnan(places[..., 0]) | ~places.any(axis=2)).all(axis=1) & bool(points)
    for start, stop in pairwise(run_edges(lost)) if lost.any() else ():
        lost[start:stop] &= stop - start > _LONG_GAP * motion.fps
    return lost
