"""Gait cycles: a trial cut at its stored foot strikes."""

import re
from bisect import bisect_left, bisect_right
from itertools import pairwise

from motiondb.errors import MotionError
from motiondb.motion import Motion

# As Vicon, Qualisys, Visual3D, BTS and Cortex spell it, in lower case with only the letters kept.
_STRIKE = re.compile(
    r"(left|right|e?[lr])?"
    r"((foot|heel)?strike|(foot|heel|initial)contact|footon|heeldown|touchdown|hs|fs|ic)"
    r"(left|right|[lr])?"
)
_SHORTEST = 0.2  # seconds; strikes of one foot that lie closer are one strike marked twice


def gait_cycles(motion: Motion) -> list[Motion]:
    """One clip from each foot strike up to the same foot's next, in order of time.

    A cycle is named like `walk01_left_2`. It keeps the trial's label, metadata and frame numbers,
    and gains `trial`, `side`, `cycle` (from 1 on each side), and `start` and `stop`, which index
    the trial's frames, `stop` excluded. A span in which the other foot strikes twice has an
    unmarked strike within it, and is left out.
    """
    trial = motion.name or "trial"
    strikes = {side: _strikes(motion, side) for side in ("left", "right")}
    cycles = []
    for side, other in (("left", "right"), ("right", "left")):
        spans = [
            (start, stop)
            for start, stop in pairwise(strikes[side])
            if bisect_left(strikes[other], stop) - bisect_right(strikes[other], start) < 2
        ]
        for number, (start, stop) in enumerate(spans, 1):
            meta = {"trial": trial, "side": side, "cycle": number, "start": start, "stop": stop}
            name = f"{trial}_{side}_{number}"
            cycles.append(motion[start:stop].replace(name=name, meta=motion.meta | meta))
    if not cycles:
        counts = " and ".join(f"{len(frames)} {side}" for side, frames in strikes.items())
        cause = f"its {counts} foot strikes make no cycle" if motion.events else "it has no events"
        raise MotionError(
            f"{trial}: {cause}; mark two successive strikes of one foot, or add the trial whole"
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
