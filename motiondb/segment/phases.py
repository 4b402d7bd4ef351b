"""Whether a clip is one gait cycle, and how its time is shared between stance and swing."""

from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, Body
from motiondb.body.landmarks import SIDES, other_side
from motiondb.features import goniometry
from motiondb.motion import Motion
from motiondb.segment import events
from motiondb.segment.cycles import strides
from motiondb.segment.events import OFF, STRIKE
from motiondb.segment.pieces import own_keys
from motiondb.segment.steps import Feet, has_legs, walks

_KNEES_AND_ANKLES = [JOINTS.index(f"{s}_{joint}") for s in SIDES for joint in ("knee", "ankle")]
_SECONDS = 0.4, 5.0
_CLOSED = 0.25
"""Leg lengths: how far a knee or ankle may end from where it began, seen from the pelvis."""
_ROUGH = 0.08
"""The share of a cycle by which a clip's start may miss the foot strike."""


class Cycle(NamedTuple):
    """A clip that runs from one foot strike to the same foot's next."""

    side: str
    start: int
    frames: int
    strikes: dict[str, float]
    offs: dict[str, float]
    """For each foot for which it is known, the share of the cycle at which it happens."""

    @property
    def stance(self) -> dict[str, float]:
        known = (side for side in SIDES if side in self.strikes and side in self.offs)
        return {side: (self.offs[side] - self.strikes[side]) % 1 for side in known}

    def mirrored(self) -> "Cycle":
        strikes, offs = (
            {other_side(s): at for s, at in each.items()} for each in (self.strikes, self.offs)
        )
        return Cycle(other_side(self.side), self.start, self.frames, strikes, offs)

    def frames_at(self, shares: np.ndarray, side: str) -> np.ndarray:
        """The clip's frames at these shares of a cycle of the `side` foot.

        For the other foot than its own, that begins about halfway, and wraps round.
        """
        if side != self.side:
            shares = (shares + self.strikes.get(side, 0.5)) % 1
        return self.start + np.minimum(shares * self.frames, self.frames - 1)


def as_cycle(motion: Motion) -> Cycle | None:
    """The motion as a cycle, if `gait_cycles` cut it or if it looks as though it had.

    Its own events count first. The rest are found by detection on the clip played in a loop.
    """
    meta, body = motion.meta, motion.body
    was_cut = "cycle" in own_keys(meta) and meta["side"] in SIDES
    if was_cut and isinstance(stop := meta["stop"], int):
        was_cut = meta["start"] == stop - len(motion)  # and not cut again since
    start, frames = (0, len(motion)) if was_cut else (body.start, len(body.joints))
    if not was_cut and not _SECONDS[0] <= frames / motion.fps <= _SECONDS[1]:
        return None
    own = [c for c in events.stored(motion) if 0 <= c.frame - start < frames - 1]
    shares = {(c.label, c.side): (c.frame - start) / frames for c in own}
    if len(shares) < len(own):
        return None
    if len(shares) < 4 or not was_cut:
        looped = _looped(motion, closed_only=not was_cut)
        if not looped and not was_cut:
            return None
        shares = {k: ((body.start + t - start) / frames) % 1 for k, t in looped.items()} | shares
    strikes, offs = ({s: shares[k, s] for s in SIDES if (k, s) in shares} for k in (STRIKE, OFF))
    leading = [side for side, at in strikes.items() if min(at, 1 - at) < _ROUGH]
    if not leading and not was_cut:
        return None
    side = leading[0] if leading else str(meta["side"])
    return Cycle(side, start, frames, strikes | {side: 0.0}, offs)


def stance_shares(motion: Motion) -> dict[str, float]:
    """For each foot, its mean share of stance over the cycles in a recording."""
    shares: dict[str, list[float]] = {}
    for stride in strides(events.merged(motion, events.feet_of(motion)), motion.fps):
        if off := stride.only(OFF, own=True):
            shares.setdefault(off.side, []).append(stride.share(off))
    return {side: float(np.mean(shares[side])) for side in SIDES if side in shares}


def _looped(motion: Motion, *, closed_only: bool) -> dict[tuple[str, str], float]:
    """The body's frame for each event of each foot, if a loop of it is a walk of two steps."""
    body = motion.body
    if not has_legs(body):
        return {}
    level = body.joints - body.joints[:, :1] * np.array([1, 0, 1], np.float32)
    poses = goniometry.turned(level, -goniometry.headings(body))
    if closed_only:
        legs = poses[:, _KNEES_AND_ANKLES] - poses[:, :1]
        gap = np.linalg.norm(2 * legs[-1] - legs[-2] - legs[0], axis=1).max()
        if gap > _CLOSED * np.linalg.norm(legs[:, 1], axis=1).max():
            return {}
    frames, loop = len(poses), Body(np.tile(poses, (3, 1, 1)), body.parts, body.fps)
    found = [
        ((label, SIDES[step.side]), time - frames)
        for steps in walks(Feet(loop, toes=events.has_toes(motion)))
        for step in steps
        for label, time in ((STRIKE, step.strike), (OFF, step.off))
        if frames <= time < 2 * frames
    ]
    return dict(found) if len(found) == len(dict(found)) == 4 else {}
