"""Walks and exercises whose events and measures are known exactly."""

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.motion import Event, Motion

LEG = 0.86


def walker(
    *,
    seconds=6.0,
    fps=100,
    period=1.1,
    stride=1.2,
    stance=0.6,
    lag=0.5,
    lift=0.12,
    treadmill=False,
    turn=0.0,
    size=1.0,
    lean=0.0,
    first=0.3,
    marked=False,
    **given,
):
    """A walk in metres. The left foot strikes at `first` s and the right `lag` of a cycle later.

    Each foot is still for `stance` of the cycle and flies `stride` m in the rest. `turn` is in
    radians a second, and `lean` is the trunk's, in degrees. With `marked`, it has its true events.
    """
    clock = np.arange(round(seconds * fps)) / fps
    speed = stride / period

    def place(ahead, left, up):
        """On a circle, if the walk turns."""
        ahead = ahead - speed * clock * treadmill
        bend = turn / speed or 1e-9
        level = (1 - (1 - bend * left) * np.exp(1j * bend * ahead)) / bend
        return np.stack([level.real, up + 0 * clock, -level.imag], axis=1)

    along, height = speed * clock, 0.08 + np.sqrt(LEG**2 - (0.52 * stance * stride) ** 2) - 0.02
    bow = np.sin(np.radians(lean)), np.cos(np.radians(lean))
    at = {
        name: place(along + rise * bow[0], 0, height + rise * bow[1])
        for name, rise in {"pelvis": 0, "spine": 0.25, "neck": 0.5, "head": 0.72}.items()
    }
    events = []
    for side, out, delay in ("left", 1, 0), ("right", -1, lag):
        count, phase = np.divmod((clock - first) / period - delay, 1)
        swing = np.clip((phase - stance) / (1 - stance), 0, 1)
        # The foot speeds up and brakes over a fifth of its swing each, at an even rate.
        flown = (swing**2 - (swing - 0.2).clip(0) ** 2 - (swing - 0.8).clip(0) ** 2) / 0.32
        ahead = speed * first + stride * (count + delay + stance / 2 + flown)
        up = 0.08 + lift * np.sin(np.pi * swing) ** 2
        hip, ankle = place(along, 0.09 * out, height), place(ahead, 0.09 * out, up)
        reach = np.hypot(ahead - along, height - up)
        bulge = np.sqrt((LEG**2 - reach**2).clip(0)) / 2 / reach
        knee = place(
            (ahead + along) / 2 + bulge * (height - up),
            0.09 * out,
            (height + up) / 2 + bulge * (ahead - along),
        )
        toe = place(ahead + 0.14, 0.09 * out, up - 0.05)
        at |= {
            f"{side}_hip": hip,
            f"{side}_knee": knee,
            f"{side}_ankle": ankle,
            f"{side}_foot": toe,
        }
        for name, drop, fore in (
            ("shoulder", 0, 0),
            ("elbow", 0.3, 0),
            ("wrist", 0.55, 0.06),
            ("hand", 0.63, 0.09),
        ):
            at[f"{side}_{name}"] = place(
                along + 0.5 * bow[0] + fore, 0.19 * out, height + 0.5 * bow[1] - drop
            )
        for cycle in range(-2, int(seconds / period) + 1):
            for label, share in ("Foot Strike", 0), ("Foot Off", stance):
                frame = round(fps * (first + period * (cycle + delay + share)))
                events += [Event(frame, label, side)] * (0 <= frame < len(clock))
    joints = size * np.stack([at[name] for name in JOINTS], axis=1)
    given = {"units": "m", "up": "y", "events": sorted(events) if marked else ()} | given
    return Motion(joints, points=JOINTS, fps=fps, **given)


def again(motion, positions, **given):
    """`motion` with other positions."""
    given = {"points": motion.points, "fps": motion.fps, "units": "m", "up": "y"} | given
    return Motion(positions, **given)
