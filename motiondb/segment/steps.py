"""The steps of a walk or a run, and when each foot leaves and meets the ground.

A step is a stretch in which one foot gains on the other, along the way that the pelvis faces.
That is so overground, in a turn and on a treadmill, and for a foot that only ever draws level.
Lengths here are in leg lengths, so a child counts as an adult does.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, Body
from motiondb.body.landmarks import SIDES
from motiondb.features.smoothing import despiked, gaussian, noise
from motiondb.numeric.arrays import run_edges
from motiondb.numeric.jit import kernel

_HIPS, _KNEES, _ANKLES, _TOES = (
    [JOINTS.index(f"{side}_{joint}") for side in SIDES]
    for joint in ("hip", "knee", "ankle", "foot")
)
_PELVIS = 4
"""The tracked points are the left and right ankle, the left and right toe, and the pelvis."""

_OFF, _OFF_WITHOUT_TOES = 0.25, 0.42
"""Foot off is when the toe reaches this share of its top speed over the ground. A toe that no
point shows moves with the ankle, which sets off sooner."""
_BRAKING, _STRIKE, _LANDED = (0.7, 0.4), 0.03, 0.13
"""Foot strike is when the ankle would be down to _STRIKE, if it went on braking as it does between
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


class Step(NamedTuple):
    side: int
    """The foot that swings, as an index into SIDES."""
    off: float
    strike: float
    """Frames of the body, with fractions; NaN if that lies outside the recording."""
    way: int
    """1 forwards, -1 backwards."""


class _Swing(NamedTuple):
    start: int
    middle: int
    stop: int
    side: int
    way: int
    """1 forwards, -1 backwards."""
    valid: bool
    """Whether it looks like a step of a gait."""
    gain: float
    """How far the foot gains on the other."""
    travel: float
    """How far the two move in world coordinates, on average."""
    lift: float


class _Shape(NamedTuple):
    """What `_measure` finds in one swing. Where it takes sides, the left is positive."""

    middle: float
    gain: float
    travel: float
    aside: float
    """The pelvis's travel to the side."""
    lift: float
    """How much higher one ankle is than the other, in the middle half of the swing."""
    height: float
    """The least height of the pelvis over the lower ankle."""
    share: float
    """The left foot's share of the gain, as seen from the pelvis, in that middle half."""


class Feet:
    """The feet and pelvis of a body with both legs, filtered, in the pelvis's heading."""

    def __init__(self, body: Body, *, toes: bool) -> None:
        self.toes = toes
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
            x, z = gaussian(moves[:, [_PELVIS]].copy().view(np.float64), 0.3 * fps).T
            along = (x + 1j * z) * np.tanh(5 * (ahead.real * x + ahead.imag * z))
            ahead += min(self.noise / _CLEAN - 1, 1) * 4 * along
            ahead /= np.maximum(np.abs(ahead), 1e-9)
        self.ahead = ahead
        """(frames,): the heading, as x + iz."""
        moves *= ahead.conj()[:, None]
        self.forward = np.ascontiguousarray(moves.real.T)
        """(5, frames): velocities along the heading."""
        self.sideways = moves[:, _PELVIS].imag.copy()


def has_legs(body: Body) -> bool:
    return {"left_leg", "right_leg"} <= set(body.parts) and len(body.joints) > 2


def walks(feet: Feet) -> list[list[Step]]:
    """Each unbroken run of steps by alternate feet."""
    swings = _swings(feet)
    runs: list[list[_Swing]] = []
    for n, swing in enumerate(swings):
        if n and _follows(swings[n - 1], swing, feet.fps):
            runs[-1].append(swing)
        elif swing.valid:
            runs.append([swing])
    return [_timed(feet, _with_ends(feet, run, swings)) for run in _gaits(feet, runs, swings)]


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
    table, shapes = np.array(spans, np.int64).reshape(-1, 2), np.empty((len(spans), 7))
    _measure(table, feet.places, feet.forward, feet.sideways, gained, feet.fps, shapes)
    return [
        _judged(feet, start, stop, _Shape(*row))
        for (start, stop), row in zip(spans, shapes.tolist(), strict=True)
    ]


@kernel
def _measure(
    spans: np.ndarray,
    places: np.ndarray,
    forward: np.ndarray,
    sideways: np.ndarray,
    gained: np.ndarray,
    fps: float,
    shapes: np.ndarray,
) -> None:
    """Fill a row of `shapes` with each span's `_Shape`."""
    for n in range(len(spans)):
        start, stop = spans[n, 0], spans[n, 1]
        gain = gained[stop] - gained[start]
        middle, count, height = start, 0, np.inf
        travel = aside = lift = left = right = 0.0
        for t in range(start, stop):
            done = (gained[t + 1] - gained[start]) / gain
            middle = t + 1 if done < 0.5 and t + 1 < stop else middle
            travel += 0.5 * (forward[0, t] + forward[1, t]) / fps
            aside += sideways[t] / fps
            height = min(height, places[t, _PELVIS, 1] - min(places[t, 0, 1], places[t, 1, 1]))
            if done > 0.25 and (done < 0.75 or not count):
                count += 1
                lift += places[t, 0, 1] - places[t, 1, 1]
                left += forward[0, t] - forward[_PELVIS, t]
                right += forward[1, t] - forward[_PELVIS, t]
        shapes[n, 0], shapes[n, 1], shapes[n, 2], shapes[n, 3] = middle, gain, travel, aside
        shapes[n, 4], shapes[n, 5], shapes[n, 6] = lift / count, height, left / (left - right)


def _judged(feet: Feet, start: int, stop: int, shape: _Shape) -> _Swing:
    gain, seconds, slack = abs(shape.gain), (stop - start) / feet.fps, 15 * feet.noise
    # On a treadmill, where the walker may drift back, the foot that swings is the lifted one.
    gainers_lift = math.copysign(1, shape.gain) * shape.lift
    if abs(shape.travel) > (0.45 if gainers_lift > _LIFTED else _IN_PLACE) * gain:
        forwards = shape.travel > 0
    else:
        forwards = gainers_lift > -0.02 - slack / 3
    side = int((shape.gain > 0) != forwards)
    lift, carried = (-shape.lift, shape.share) if side else (shape.lift, 1 - shape.share)
    valid = (
        _STEP_SECONDS[0] <= seconds <= _STEP_SECONDS[1]
        and gain > _SHORTEST
        # The pelvis passes over the standing foot, as it does not in a kick or on the spot.
        and 0.1 - slack < carried < 0.7 + slack
        # Only a runner's foot rises high, and not for long.
        and -0.03 - slack / 2 < lift < (0.8 if seconds < 0.6 else 0.4)
        and shape.height > 0.55
        and abs(shape.aside) < 0.1 + 0.6 * gain + slack
        and (feet.ahead[stop - 1] * feet.ahead[start].conjugate()).real > -0.3  # no pirouette
    )
    way = 1 if forwards else -1
    return _Swing(start, int(shape.middle), stop, side, way, valid, gain, way * shape.travel, lift)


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
        # Steps that are long and lifted are a treadmill's, and no twist or skip on the spot.
        travels |= sum(swing.gain > 0.9 and swing.lift > _LIFTED for swing in run) >= 4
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


def _timed(feet: Feet, run: list[_Swing]) -> list[Step]:
    table = np.array([swing[:5] for swing in run], np.int64)
    times = np.empty((len(run), 2))
    off_share = _OFF if feet.toes else _OFF_WITHOUT_TOES
    _time_swings(table, feet.forward, off_share, round(0.3 * feet.fps), times)
    times += np.array([0.6, -0.9]) * feet.blur  # Smoothing makes a swing look longer.
    np.clip(times, 0, len(feet.places) - 1, out=times)
    return [
        Step(swing.side, off, strike, swing.way)
        for swing, (off, strike) in zip(run, times.tolist(), strict=True)
    ]


@kernel
def _time_swings(
    swings: np.ndarray, forward: np.ndarray, off_share: float, radius: int, times: np.ndarray
) -> None:
    """`swings` has rows of start, middle, stop, side and way; `times` takes off and strike."""
    frames, count = forward.shape[1], len(swings)
    for n in range(count):
        for end in range(2):
            side, way, toward = swings[n, 3], swings[n, 4], 2 * end - 1
            # The ground moves as this foot does in the middle of its stance or, failing that,
            # as the other does now. A swing that an end cuts off borrows from its neighbour.
            near = n + toward
            if 0 <= near < count and swings[near, 0] > 0 and swings[near, 2] < frames:
                ground, limit = _ground(swings, near, forward), swings[near, 1]
            else:
                whole = n - toward if swings[n, 0] == 0 or swings[n, 2] == frames else n
                ground = _ground(swings, min(max(whole, 0), count - 1), forward)
                limit = min(max(swings[n, 2 * end] + toward * radius, 0), frames - 1)
            like = n
            if swings[n, 0] == 0 or swings[n, 2] == frames:
                like = n + 1 if n == 0 else n - 1
            point = side + 2 * (1 - end)
            top = max(
                _top_speed(swings, n, point, forward),
                _top_speed(swings, like, swings[like, 3] + 2 * (1 - end), forward),
            )
            speeds, middle = forward[point], swings[n, 1]
            if like != n and end == (n == 0):  # of a cut swing, only the inner end is recorded
                middle = 0 if end else frames - 1
            search = way, way * ground, top, middle, swings[n, 2 * end] - end, limit
            time = _crossing(speeds, _LANDED if end else off_share, toward, search)
            if end:
                fast = _crossing(speeds, _BRAKING[0], toward, search)
                slow = _crossing(speeds, _BRAKING[1], toward, search)
                rest = (slow - fast) * (_BRAKING[1] - _STRIKE) / (_BRAKING[0] - _BRAKING[1])
                if slow + rest <= limit and not slow + rest > time + (slow - fast):
                    time = slow + rest
            times[n, end] = time


@kernel
def _crossing(
    speeds: np.ndarray, share: float, toward: int, search: tuple[int, float, float, int, int, int]
) -> float:
    """When the speed falls to `share` of the way from `ground` to `top`, going from a swing's
    `middle` past its `edge` up to `limit`. If it never does, when it is least; NaN at an end."""
    way, ground, top, middle, edge, limit = search
    level = ground + share * (top - ground)
    t = middle
    for u in range(middle, edge + toward, toward):  # past any hitch in the swing
        t = u if way * speeds[u] > max(level, 0.5 * (top + ground)) else t
    slowest = t
    while (limit - t) * toward > 0 and way * speeds[t] > level:
        t += toward
        slowest = t if way * speeds[t] < way * speeds[slowest] else slowest
    here = way * speeds[t]
    if here > level:
        return slowest if 0 < t < len(speeds) - 1 else np.nan
    if 0 <= t - toward < len(speeds) and way * speeds[t - toward] > level:
        return t - toward * (level - here) / (way * speeds[t - toward] - here)
    return np.nan


@kernel
def _ground(swings: np.ndarray, n: int, forward: np.ndarray) -> float:
    """The velocity of the standing foot in the middle of swing n: 0, or a treadmill's."""
    radius = (swings[n, 2] - swings[n, 0]) // 10
    start, stop = max(swings[n, 1] - radius, 0), min(swings[n, 1] + radius + 1, forward.shape[1])
    total = 0.0
    for t in range(start, stop):
        total += forward[3 - swings[n, 3], t]
    return total / (stop - start)


@kernel
def _top_speed(swings: np.ndarray, n: int, point: int, forward: np.ndarray) -> float:
    top = -np.inf
    for t in range(swings[n, 0], swings[n, 2]):
        top = max(top, swings[n, 4] * forward[point, t])
    return top
