"""The steps of a walk or a run, and when each foot leaves and meets the ground.

A step is a stretch in which one foot gains on the other, along the way that the pelvis faces.
That is so overground, in a turn and on a treadmill, and for a foot that only ever draws level.
Lengths here are in leg lengths, so a child counts as an adult does.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, Body
from motiondb.body.landmarks import SIDES
from motiondb.features.smoothing import despiked, gaussian, noise
from motiondb.numeric.arrays import run_edges
from motiondb.numeric.jit import kernel

STRIKE, OFF = "Foot Strike", "Foot Off"

_HIPS, _KNEES, _ANKLES, _TOES = (
    [JOINTS.index(f"{side}_{joint}") for side in SIDES]
    for joint in ("hip", "knee", "ankle", "foot")
)
_PELVIS = 4
"""The tracked points are the left and right ankle, the left and right toe, and the pelvis."""

_OFF, _OFF_WITHOUT_TOES = 0.25, 0.42
"""Foot off is when the toe reaches this share of its top speed over the ground. A toe that no
point shows moves with the ankle, which sets off sooner."""
_BRAKING, _STOPPED, _LANDED = (0.7, 0.4), 0.03, 0.13
"""Foot strike is when the ankle would be down to _STOPPED, if it went on braking as it does between
these two shares. In truth it rolls on over the heel, by an amount that differs between marker sets.
Where the recording misses the braking, the strike is when the ankle is down to _LANDED."""
_MOVING, _SHORTEST = 0.12, 0.09
"""The least speed of one foot past the other, and the least that it gains in a step."""
_HITCH, _PAUSE = 0.2, 1.5
"""Seconds: the longest halt within one swing, and between two steps of one walk."""
_STEP_SECONDS = 0.12, 2.5
_CONTEXT = 4.0  # seconds
_IN_PLACE = 0.25
"""Travel over gain is 0.5 or more overground, and 0 on a treadmill."""
_SMOOTHING = 0.015  # seconds: the Gaussian's sigma for data without noise
_LIFTED = 0.07
"""An ordinary step lifts the ankle by more than this."""
_CLEAN = 0.002
"""The most noise in markers and rigs."""


class Contact(NamedTuple):
    """A foot strike or foot off."""

    frame: int
    label: str
    side: str
    stored: bool = False
    walk: int = -1
    """Which unbroken run of detected steps it is part of."""
    stride: float = math.nan
    """That walk's usual stride, in frames."""
    way: int = 1
    """1 forwards, -1 backwards."""


class _Swing(NamedTuple):
    start: int
    middle: int
    stop: int
    side: int
    """The foot that swings, as an index into SIDES."""
    way: int
    valid: bool
    """Whether it looks like a step of a gait."""
    gain: float
    """How far the foot gains on the other."""
    travel: float
    """How far the two move in world coordinates, on average."""
    ground: float
    """The velocity of the standing foot in the middle of the swing: 0, or a treadmill's."""


class Feet:
    """The feet and pelvis of a body with both legs, filtered, in the pelvis's heading."""

    def __init__(self, body: Body, *, toes: bool) -> None:
        self.toes, self.start = toes, body.start
        self.fps = fps = body.fps
        joints = body.joints
        some = joints[:: len(joints) // 16 + 1]
        bones = some[:, _KNEES * 2] - some[:, _HIPS + _ANKLES]
        self.leg = max(float(np.sqrt(np.square(bones).sum(axis=2)).mean()) * 2, 1e-6)
        """Metres."""
        raw = joints[:, [*_ANKLES, *_TOES, 0]].reshape(len(joints), -1) / self.leg
        self.noise = float(noise(raw[:, :6], fps).mean())
        # Markers and rigs are cut off near 9 Hz, and a depth camera's joints down to 2 Hz.
        seconds = min(_SMOOTHING + 3 * self.noise, 0.06)
        self.blur = (seconds - _SMOOTHING) * fps
        """Frames: how much wider the filter is than for clean data."""
        smooth = gaussian(despiked(raw, math.ceil(0.03 * fps), 0.05), seconds * fps)
        self.places = smooth.reshape(len(joints), -1, 3)
        """(frames, 5, 3)."""
        hips = joints[:, _HIPS[0], ::2] - joints[:, _HIPS[1], ::2]
        x, z = gaussian(hips, 0.15 * fps).T
        ahead = (1j * x - z) / np.maximum(np.hypot(x, z), 1e-9)
        moves = fps * np.gradient(self.places[..., 0] + 1j * self.places[..., 2], axis=0)
        if self.noise > _CLEAN:  # A depth camera sees the way travelled better than the hips.
            travel = gaussian(moves[:, _PELVIS], 0.3 * fps)
            along = travel * np.tanh(5 * (travel * ahead.conj()).real)
            ahead += min(self.noise / _CLEAN - 1, 1) * 4 * along
        self.ahead = ahead / np.maximum(np.abs(ahead), 1e-9)
        """(frames,): the heading, as x + iz."""
        self.forward = np.ascontiguousarray((moves.T * self.ahead.conj()).real)
        """(5, frames): velocities along the heading."""


def contacts(feet: Feet) -> Iterator[Contact]:
    """Those of each walk, which is an unbroken run of steps by alternate feet."""
    swings = _swings(feet)
    runs: list[list[_Swing]] = []
    for n, swing in enumerate(swings):
        if n and _follows(swings[n - 1], swing, feet.fps):
            runs[-1].append(swing)
        elif swing.valid:
            runs.append([swing])
    for walk, run in enumerate(_gaits(feet, runs, swings)):
        run = _with_ends(feet, run, swings)
        times = np.array([_timed(feet, run, n) for n in range(len(run))])
        # Smoothing makes a swing look longer.
        times = np.clip(times + np.array([0.6, -0.9]) * feet.blur, 0, len(feet.places) - 1)
        spans = sorted(filter(math.isfinite, times[2:, 1] - times[:-2, 1]))
        stride = spans[len(spans) // 2] if spans else math.nan
        for swing, both in zip(run, times.tolist(), strict=True):
            for label, time in zip((OFF, STRIKE), both, strict=True):
                if math.isfinite(time):
                    frame, side = feet.start + round(time), SIDES[swing.side]
                    yield Contact(frame, label, side, False, walk, stride, swing.way)


def _swings(feet: Feet) -> list[_Swing]:
    """Every stretch in which one foot gains enough on the other, or is cut off by an end."""
    passing = feet.forward[0] - feet.forward[1]
    gained = np.concatenate([[0], passing.cumsum()]) / feet.fps
    sign = np.sign(passing) * (np.abs(passing) > _MOVING)
    edges = run_edges(sign)
    starts, stops = edges[:-1], edges[1:]
    large = np.abs(gained[stops] - gained[starts]) > _SHORTEST + 6 * feet.noise
    large[[0, -1]] = True
    spans: list[list[int]] = []
    for start, stop in np.column_stack([starts, stops])[large & (sign[starts] != 0)].tolist():
        if spans and sign[start] == sign[spans[-1][0]] and start - spans[-1][1] < _HITCH * feet.fps:
            spans[-1][1] = stop
        else:
            spans.append([start, stop])
    return [_swing(feet, start, stop, gained) for start, stop in spans]


def _swing(feet: Feet, start: int, stop: int, gained: np.ndarray) -> _Swing:
    """`gained` is how far the left foot has gained on the right, up to each frame."""
    signed = float(gained[stop] - gained[start])
    done = ((gained[start + 1 : stop] - gained[start]) / signed).tolist()
    early, middle, late = (start + bisect(done, share) for share in (0.25, 0.5, 0.75))
    half = slice(early, max(late, early + 1))  # the middle half of the gain
    travel = float(feet.forward[:2, start:stop].sum()) / 2 / feet.fps
    lift = fmean((feet.places[half, 0, 1] - feet.places[half, 1, 1]).tolist())
    left, right = (feet.forward[:2, half] - feet.forward[_PELVIS, half]).sum(axis=1)
    gain, seconds, slack = abs(signed), (stop - start) / feet.fps, 15 * feet.noise
    # On a treadmill, where the walker may drift back, the foot that swings is the lifted one.
    gainers_lift = math.copysign(1, signed) * lift
    if abs(travel) > (0.45 if gainers_lift > _LIFTED else _IN_PLACE) * gain:
        forwards = travel > 0
    else:
        forwards = gainers_lift > -0.02 - slack / 3
    side = int((signed > 0) != forwards)
    lift, carried = (-lift, left / (left - right)) if side else (lift, right / (right - left))
    heights = feet.places[start:stop, _PELVIS, 1] - feet.places[start:stop, :2, 1].min(axis=1)
    valid = (
        _STEP_SECONDS[0] <= seconds <= _STEP_SECONDS[1]
        and gain > _SHORTEST
        # The pelvis passes over the standing foot, as it does not in a kick or on the spot.
        and 0.1 - slack < carried < 0.7 + slack
        # Only a runner's foot rises high, and not for long.
        and -0.03 - slack / 2 < lift < (0.8 if seconds < 0.6 else 0.4)
        and heights.min() > 0.55
    )
    radius, way = (stop - start) // 10, 1 if forwards else -1
    ground = fmean(feet.forward[3 - side, max(middle - radius, 0) : middle + radius + 1].tolist())
    return _Swing(start, middle, stop, side, way, valid, gain, way * travel, ground)


def _follows(before: _Swing, swing: _Swing, fps: float) -> bool:
    alternates = swing.side != before.side and swing.way == before.way
    return before.valid and swing.valid and alternates and swing.start - before.stop < _PAUSE * fps


def _gaits(feet: Feet, runs: list[list[_Swing]], swings: list[_Swing]) -> Iterator[list[_Swing]]:
    """The runs that are gait. Dances and throws hold a few steps too, so a short run counts only
    if the feet do little else in the seconds about it."""
    stepping = {swing.start for run in runs if len(run) > 1 for swing in run}
    middles = [swing.middle for swing in swings]
    frames, radius = len(feet.places), _CONTEXT * feet.fps
    for run in runs:
        gain = sum(swing.gain for swing in run)
        travels = sum(swing.travel for swing in run) > _IN_PLACE * gain
        if len(run) >= (6 if travels else 10):
            yield run
            continue
        first, last = bisect(middles, run[0].start - radius), bisect(middles, run[-1].stop + radius)
        near = [swing for swing in swings[first:last] if swing.start > 0 and swing.stop < frames]
        others = sum(swing.gain for swing in near if swing.start not in stepping)
        if len(run) >= 4:
            enough = travels or run[-1].stop - run[0].start > 0.7 * frames
        elif sum(swing.stop - swing.start for swing in run) > 0.6 * frames:
            enough = len(run) >= 2 and gain > 0.6 * len(run)
        else:
            cut_off = min(run[0].start, frames - run[-1].stop) < 0.5 * feet.fps
            enough = len(run) == 3 and travels and cut_off and gain > len(run)
        if enough and others < (0.5 + 100 * feet.noise) * gain:
            yield run


def _with_ends(feet: Feet, run: list[_Swing], swings: list[_Swing]) -> list[_Swing]:
    """`run`, with the swings next to it that the recording holds too little of to judge."""
    first, last, near = swings[0], swings[-1], _HITCH * feet.fps
    if first.start == 0 and swings[1] is run[0] and run[0].start - first.stop < near:
        run = [first._replace(side=1 - run[0].side, way=run[0].way), *run]
    if last.stop == len(feet.places) and swings[-2] is run[-1] and last.start - run[-1].stop < near:
        run = [*run, last._replace(side=1 - run[-1].side, way=run[-1].way)]
    return run


def _timed(feet: Feet, run: list[_Swing], n: int) -> tuple[float, float]:
    """The foot off and the foot strike of `run[n]`, in frames of the body; NaN if unseen."""
    swing, frames, reach = run[n], len(feet.places), round(0.3 * feet.fps)
    # A swing that an end cuts off takes its top speed, and the ground's, from its neighbour.
    like = run[1] if swing.start == 0 else run[-2] if swing.stop == frames else swing

    def speeds(point: int, start: int, stop: int) -> np.ndarray:
        """Of the ankle (0) or toe (2), as shares of the way from the ground's speed to its top."""
        swung = (feet.forward[point + x.side, x.start : x.stop] for x in {swing, like})
        top = max((swing.way * each).max() for each in swung)
        own = feet.forward[point + swing.side, start:stop]
        return (own - like.ground) / (swing.way * top - like.ground)

    # The search goes outwards from the middle of the swing, as far as the middle of the next.
    last = frames - 1 if swing.stop == frames else swing.middle
    toe = speeds(2, run[n - 1].middle if n else max(swing.start - reach, 0), last + 1)[::-1].copy()
    off = _crossing(toe, _OFF if feet.toes else _OFF_WITHOUT_TOES, last + 1 - swing.start)
    first = 0 if swing.start == 0 else swing.middle
    ankle = speeds(0, first, 1 + (swing.stop + reach if swing is run[-1] else run[n + 1].middle))
    fast, slow, landed = (_crossing(ankle, x, swing.stop - first) for x in (*_BRAKING, _LANDED))
    strike = slow + (slow - fast) * (_BRAKING[1] - _STOPPED) / (_BRAKING[0] - _BRAKING[1])
    if not strike <= len(ankle) - 1 or strike > landed + slow - fast:
        strike = landed
    return last - off, first + strike


@kernel
def _crossing(speeds: np.ndarray, level: float, swinging: int) -> float:
    """Where they fall to `level`, past any hitch within the first `swinging`; NaN if nowhere."""
    start = min(swinging, len(speeds)) - 1
    while start > 0 and speeds[start] <= max(level, 0.5):
        start -= 1
    for t in range(start + 1, len(speeds)):
        if speeds[t] <= level < speeds[t - 1]:
            return t - (level - speeds[t]) / (speeds[t - 1] - speeds[t])
    return math.nan
