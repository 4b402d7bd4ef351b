"""Gait cycles by their events: those within a trial, and whether a clip is one."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, Body
from motiondb.body.landmarks import SIDES, other_side
from motiondb.features import goniometry
from motiondb.features.frame import headings
from motiondb.motion import Motion
from motiondb.segment import events
from motiondb.segment.pieces import own_keys
from motiondb.segment.steps import OFF, STRIKE, Contact, contacts

_KNEES_AND_ANKLES = [JOINTS.index(f"{s}_{joint}") for s in SIDES for joint in ("knee", "ankle")]
_SHORTEST, _LONGEST = 0.4, 5.0
"""Seconds. Strikes that lie further apart are of two passes along the walkway."""
_CLOSED = 0.25
"""Leg lengths: how far a knee or ankle may end from where it began, seen from the pelvis."""
_ROUGH = 0.08
"""The share of a cycle by which a clip's start may miss the foot strike."""


class Cycle(NamedTuple):
    """The events from one foot strike to the same foot's next."""

    first: Contact
    last: Contact
    within: list[Contact]

    @property
    def side(self) -> str:
        return self.first.side

    @property
    def frames(self) -> int:
        return self.last.frame - self.first.frame

    def phase(self, label: str, side: str) -> float:
        """The share of the cycle at which that event happens; NaN unless it does exactly once."""
        if (label, side) == (STRIKE, self.side):
            return 0
        found = [contact.frame for contact in self.within if contact[1:3] == (label, side)]
        return (found[0] - self.first.frame) / self.frames if len(found) == 1 else math.nan

    def foot_off(self, side: str, since: str) -> float:
        """The share of the cycle from the strike of the `since` foot to this one's foot off."""
        return (self.phase(OFF, side) - self.phase(STRIKE, since)) % 1

    def timing(self, fps: float) -> dict[str, float]:
        """Each foot's stance share, the cadence and the step-time symmetry, as far as known."""
        step = self.phase(STRIKE, other_side(self.side))
        found = {f"{side}_stance_share": self.foot_off(side, side) for side in SIDES}
        found["cadence"] = 120 * fps / self.frames
        found["step_time_symmetry"] = min(step, 1 - step) / max(step, 1 - step)
        return {name: value for name, value in found.items() if not math.isnan(value)}

    def frames_at(self, shares: np.ndarray, side: str, body: Body) -> np.ndarray:
        """The frames of `body.joints` at these shares of a cycle of the `side` foot.

        For the other foot than its own, that begins about halfway, and wraps round.
        """
        if side != self.side:
            shares = (shares + np.nan_to_num(self.phase(STRIKE, side), nan=0.5)) % 1
        frames = self.first.frame + shares * self.frames - body.start
        return np.clip(frames, 0, len(body.joints) - 1)


def cycles_among(known: list[Contact], fps: float) -> Iterator[Cycle]:
    """In order of time, but for spans that hold a strike that is not known, or a halt."""
    frames = [contact.frame for contact in known]
    pairs = [p for side in SIDES for p in pairwise(c for c in known if c[1:3] == (STRIKE, side))]
    for first, last in sorted(pairs, key=lambda pair: pair[0].frame):
        within = known[bisect_right(frames, first.frame) : bisect_left(frames, last.frame)]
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
            yield Cycle(first, last, within)


def stance_shares(motion: Motion) -> dict[str, float]:
    """Each foot's mean stance share over the cycles in a recording, named as in `timing`."""
    shares: dict[str, list[float]] = {}
    for cycle in cycles_among(events.merged(motion, events.feet_of(motion)), motion.fps):
        if not math.isnan(share := cycle.phase(OFF, cycle.side)):
            shares.setdefault(f"{cycle.side}_stance_share", []).append(share)
    return {name: float(np.mean(shares[name])) for name in sorted(shares)}


def as_cycle(motion: Motion) -> Cycle | None:
    """The motion as a cycle, if `gait_cycles` cut it or if it looks as though it had.

    Its own events count first. The rest are found by detection on the clip played in a loop.
    """
    meta, body = motion.meta, motion.body
    stop = meta["stop"] if "cycle" in own_keys(meta) else None
    was_cut = isinstance(stop, int) and meta["start"] == stop - len(motion)  # and not cut again
    start, frames = (0, len(motion)) if was_cut else (body.start, len(body.joints))
    own = [each for each in events.stored(motion) if 0 <= each.frame - start < frames - 1]
    known = {each[1:3]: each for each in own}
    if len(known) < len(own) or not (was_cut or _SHORTEST <= frames / motion.fps <= _LONGEST):
        return None
    if len(known) < 4 or not was_cut:
        looped = _looped(motion, closed_only=not was_cut)
        known = looped | known if looped or was_cut else {}
    for each in known.values():
        early = (each.frame - start) / frames
        if each.label == STRIKE and min(early, 1 - early) < _ROUGH:
            first, last = (each._replace(frame=frame) for frame in (start, start + frames))
            return Cycle(first, last, list(known.values()))
    return None


def _looped(motion: Motion, *, closed_only: bool) -> dict[tuple, Contact]:
    """The events by their label and side, if a loop of the motion is a walk of two steps."""
    body, frames = motion.body, len(motion.body.joints)
    level = body.joints - body.joints[:, :1] * np.array([1, 0, 1], np.float32)
    poses = goniometry.turned(level, -headings(body))
    # The middle of three rounds has the motion's frame numbers.
    loop = Body(np.tile(poses, (3, 1, 1)), body.parts, body.fps, body.start - frames)
    if frames < 3 or not (feet := events.feet_of(motion, loop)):
        return {}
    legs = poses[:, _KNEES_AND_ANKLES] - poses[:, :1]
    gap = np.linalg.norm(2 * legs[-1] - legs[-2] - legs[0], axis=1).max()
    if closed_only and gap > _CLOSED * np.linalg.norm(legs[:, 1], axis=1).max():
        return {}
    found = [each for each in contacts(feet) if 0 <= each.frame - body.start < frames]
    kinds = {each[1:3]: each for each in found}
    return kinds if len(kinds) == len(found) == 4 else {}
