"""Foot strikes and foot offs: those stored with a trial, and those that its movement shows."""

import math
import re
from bisect import bisect_left
from itertools import pairwise

import numpy as np

from motiondb.body.canonical import Body
from motiondb.body.landmarks import LANDMARKS, SIDES
from motiondb.motion import Event, Motion
from motiondb.numeric.arrays import run_edges
from motiondb.segment.steps import OFF, STRIKE, Contact, Feet, contacts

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


def gait_events(motion: Motion) -> list[Event]:
    """Each "Foot Strike" and "Foot Off", with its side, as the movement alone shows it.

    Events stored with the motion play no part. The list is in order of time, and is empty if
    nobody walks or runs, or if the body lacks a leg.
    """
    return [Event(*contact[:3]) for contact in detected(motion, feet_of(motion))]


def feet_of(motion: Motion, body: Body | None = None) -> Feet | None:
    """Of the motion's own body, or of one that is made from it. None without both legs."""
    body = body or motion.body
    if not {"left_leg", "right_leg"} <= set(body.parts) or len(body.joints) < 3:
        return None
    return Feet(body, toes=motion.joint_points.keys() >= {"left_foot", "right_foot"})


def detected(motion: Motion, feet: Feet | None) -> list[Contact]:
    if not (found := sorted(contacts(feet), key=lambda contact: contact.frame) if feet else []):
        return []
    lost = {side: _lost(motion, side) for side in SIDES}
    unseen = np.cumsum(lost["left"] & lost["right"])  # Steps may be missed then, so the walk ends.
    return [
        contact._replace(walk=contact.walk + int(unseen[contact.frame]))
        for contact in found
        if not lost[contact.side][contact.frame]
    ]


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
    found, own, replaced = detected(motion, feet), [], set()
    frames = [contact.frame for contact in found]
    for contact in stored(motion):
        at = bisect_left(frames, contact.frame)  # A stride has four events.
        alike = [other for other in found[max(at - 4, 0) : at + 4] if other[1:3] == contact[1:3]]
        gap, near = min(((abs(x.frame - contact.frame), x) for x in alike), default=(0, None))
        if near and gap < np.fmax(0.55 * near.stride, 0.3 * motion.fps):
            replaced.add(near)
            contact = near._replace(frame=contact.frame, stored=True)
        own.append(contact)
    return sorted([*own, *(x for x in found if x not in replaced)], key=lambda x: x[:3])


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
