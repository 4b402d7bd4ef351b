"""Gait cycles: a trial cut at its stored foot strikes."""

import re
from bisect import bisect_left, bisect_right
from itertools import pairwise

from motiondb.errors import MotionError
from motiondb.motion import Motion

# As Vicon, Qualisys, Visual3D, BTS and Cortex spell it, in lower case with only the letters kept.
_STRIKE = re.compile(
    r"(left|right|e?[lr])?"
    r"((foot|heel)?strike|(foot|heel|initial)contact|footon|heeldown|touchdown|hs|fs|ic|fc)"
    r"(left|right|[lr])?"
)
_SHORTEST = 0.2  # seconds; strikes of one foot that lie closer are one strike marked twice
_LONGEST = 5.0  # seconds; strikes that lie further apart are of two passes along the walkway
_IN_VIEW = 0.9  # the share of a cycle that must show the person


def gait_cycles(motion: Motion) -> list[Motion]:
    """One clip from each foot strike up to the same foot's next, in order of time.

    A cycle is named like `walk01_left_2`. It keeps the trial's label, metadata and frame numbers,
    and gains `trial`, `side`, `cycle` (from 1 on each side), and `start` and `stop`, which index
    the trial's frames, `stop` excluded. The trial's own metadata under those keys becomes
    `stated_side` and so on. A span is left out if it holds an unmarked strike, because the other
    foot strikes twice or it lasts over 5 s, or if the person is not in view throughout.
    """
    _ = motion.body  # its lack is the first thing to mend
    trial = motion.name or "trial"
    strikes = {side: _strikes(motion, side) for side in ("left", "right")}
    cycles = []
    for side, other in (("left", "right"), ("right", "left")):
        spans = [
            (start, stop)
            for start, stop in pairwise(strikes[side])
            if bisect_left(strikes[other], stop) - bisect_right(strikes[other], start) < 2
            and stop - start <= _LONGEST * motion.fps
        ]
        for number, (start, stop) in enumerate(spans, 1):
            meta = {"trial": trial, "side": side, "cycle": number, "start": start, "stop": stop}
            kept = {f"stated_{k}" if k in meta else k: value for k, value in motion.meta.items()}
            cycle = motion[start:stop].replace(name=f"{trial}_{side}_{number}", meta=kept | meta)
            if cycle.parts and len(cycle.body.joints) >= _IN_VIEW * len(cycle):
                cycles.append(cycle)
    if not cycles:
        counts = " and ".join(f"{len(frames)} {side}" for side, frames in strikes.items())
        cause = f"its {counts} foot strikes make no cycle" if motion.events else "it has no events"
        raise MotionError(
            f"{cause}; mark two successive strikes of one foot while the person is in view, or "
            "add the trial whole"
        )
    return sorted(cycles, key=lambda cycle: cycle.first_frame)


def _strikes(motion: Motion, side: str) -> list[int]:
    frames: list[int] = []
    for event in motion.events:
        if (
            event.side == side
            and 0 <= event.frame <= len(motion)
            and _STRIKE.fullmatch(re.sub("[^a-z]", "", event.label.lower()))
            and not (frames and event.frame - frames[-1] < _SHORTEST * motion.fps)
        ):
            frames.append(event.frame)
    return frames
