"""Action detection in a long take: sliding windows, scored by kernel ridge regression.

The regression learns how well a window covers an action of each class. Stores hold only cut clips,
so it learns on a take spliced from them, with pauses and transitions as the background.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import Body
from motiondb.errors import ModelError
from motiondb.features.frame import body_frame
from motiondb.labels.features import PATH, PATH_SIGNS, followed, mirror_channels, symmetric, track
from motiondb.labels.regression import (
    Regression,
    gaussian,
    spread,
    squared_l2,
)
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import interpolate, resample, summed_span_mean

MOST_EXAMPLES = 400

_RATE = 15.0
"""Steps a second."""
_MOST_STEPS = 2_000_000
_SHORTEST, _LONGEST = 4, 150
"""Of a window, in steps. A longer example is learnt by its middle, and found in pieces."""
_LENGTHS, _SPANS = 10, 6
_WINDOWS_AN_EXAMPLE, _FEWEST_WINDOWS, _MOST_WINDOWS = 200, 2_000, 20_000
_LANDMARKS = 512
_WIDTH, _RIDGE = 0.7, 0.1
_THRESHOLD = 0.44
_BATCH = 2048

# Splicing
_PACE, _RANGE = 0.25, 0.2
"""The standard deviations of the logarithms of the factors by which an example is varied."""
_WARP, _TURN, _OFFSET, _NOISE = 0.1, 0.25, 0.02, 0.008
"""Standard deviations: in lengths of the example, in radians, and the last two in leg lengths."""
_PAUSE, _BLEND = 12.0, 11.0
"""Mean lengths, in steps."""
_BACK_TO_BACK, _MIRRORED = 0.15, 0.3
"""Shares of the actions."""


class Window(NamedTuple):
    start: int
    stop: int
    """In the body's frames."""
    scores: np.ndarray
    """(classes,): near 1 where it covers an action of that class exactly."""


@dataclass(frozen=True)
class Detector:
    lengths: np.ndarray
    landmarks: np.ndarray
    width: float
    weights: np.ndarray

    @classmethod
    def fit(
        cls, examples: Iterable[tuple[Body, int]], joints: tuple[int, ...], count: int
    ) -> "Detector":
        """From bodies, each with its class among `count`."""
        pairs = [(_middle(_steps(body, joints)), own) for body, own in examples]
        if not pairs:
            raise ModelError("the labelled clips were deleted during training; train again")
        tracks, classes = [each for each, _ in pairs], np.array([own for _, own in pairs])
        random = np.random.default_rng(0)
        wanted = min(max(_WINDOWS_AN_EXAMPLE * len(tracks), _FEWEST_WINDOWS), _MOST_WINDOWS)
        take, actions = _splice(tracks, joints, 2 * wanted, random)
        short, long = np.percentile([len(each) for each in tracks], (2, 98)).clip(_SHORTEST)
        lengths = np.unique(np.geomspace(0.9 * short, 1.1 * long, _LENGTHS).round().astype(int))

        windows = _sampled(actions, lengths, len(take), wanted // 2, random)
        nearest, overlaps = _overlaps(windows, actions)
        targets = np.zeros((len(windows), count), np.float32)
        worth = ((overlaps - 0.4) / 0.5).clip(0, 1)
        targets[np.arange(len(windows)), classes[actions[nearest, 2]]] = worth
        features = _features(_sums(take), windows)
        odds = (worth + 0.2) / (worth + 0.2).sum()
        chosen = random.choice(len(windows), _LANDMARKS, replace=False, p=odds)
        width = _WIDTH * spread(features)
        near = gaussian(squared_l2(features, features[chosen]), width)
        regression = Regression(near[chosen], _RIDGE)
        regression.add(near, targets)
        return cls(lengths, features[chosen], width, regression.solve())

    def detect(self, body: Body, joints: tuple[int, ...]) -> list[Window]:
        """The windows without overlap whose Σ √length × (score − threshold) is greatest."""
        steps = _steps(body, joints)
        sums, windows = _sums(steps), _sliding_windows(len(steps), self.lengths)
        batches = np.split(windows, range(_BATCH, len(windows), _BATCH))
        best = np.concatenate([any_action(self._scores(sums, each)) for each in batches])
        gains = (best - _THRESHOLD) * np.sqrt(windows[:, 1] - windows[:, 0])
        order = np.flatnonzero(gains > 0)
        order = order[np.argsort(windows[order, 1], kind="stable")]
        chosen = windows[order][_schedule(windows[order], gains[order])]
        frames = np.rint(chosen * len(body.joints) / len(steps)).astype(int).tolist()
        pairs = zip(frames, self._scores(sums, chosen), strict=True)
        return [Window(start, stop, each) for (start, stop), each in pairs if stop - start > 1]

    def _scores(self, sums: np.ndarray, windows: np.ndarray) -> np.ndarray:
        distances = squared_l2(_features(sums, windows), self.landmarks)
        return gaussian(distances, self.width) @ self.weights.T


def any_action(scores: np.ndarray) -> np.ndarray:
    """(n,) from (n, classes). An action that several classes resemble splits its score."""
    return 0.7 * scores.max(axis=1) + 0.3 * scores.sum(axis=1)


def _steps(body: Body, joints: tuple[int, ...]) -> np.ndarray:
    """The track at `_RATE`, with the path as a velocity."""
    count = min(max(2, round(len(body.joints) * _RATE / body.fps)), _MOST_STEPS)
    steps = resample(track(*body_frame(body), joints), count)
    steps[:, -PATH:] = np.gradient(steps[:, -PATH:], axis=0).clip(-1, 1)  # beyond that, a glitch
    return steps


def _middle(steps: np.ndarray) -> np.ndarray:
    start = max(len(steps) - _LONGEST, 0) // 2
    return steps[start : start + _LONGEST]


def _sliding_windows(steps: int, lengths: np.ndarray) -> np.ndarray:
    """(n, 2): windows of each length, a seventh of it apart, the last of them at the very end."""
    windows = []
    for length in np.unique(np.minimum(lengths, steps)):
        starts = np.append(np.arange(0, steps - length, max(1, round(length / 7))), steps - length)
        windows.append(np.stack([starts, starts + length], axis=1))
    return np.concatenate(windows)


def _sampled(
    actions: np.ndarray, lengths: np.ndarray, steps: int, half: int, random: np.random.Generator
) -> np.ndarray:
    """(2 × half, 2): half of them about an action, more or less exactly, and half anywhere."""
    near = actions[random.integers(len(actions), size=half), :2]
    slack = np.diff(near) * random.choice((0.05, 0.3), (half, 1))
    starts = random.uniform(0, steps, half)
    anywhere = np.stack([starts, starts + random.choice(lengths, half)], axis=1)
    windows = np.rint(np.r_[near + slack * random.normal(size=near.shape), anywhere]).astype(int)
    windows[:, 0] = windows[:, 0].clip(0, steps - 2)
    windows[:, 1] = windows[:, 1].clip(windows[:, 0] + 2, steps)
    return windows


def _overlaps(windows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The action nearest to each window's middle, and their intersection over union."""
    borders = (actions[:-1, 1] + actions[1:, 0]) / 2
    nearest = borders.searchsorted(windows.mean(axis=1))
    both = np.stack([windows, actions[nearest, :2]])
    low, high = both.min(axis=0), both.max(axis=0)
    return nearest, (low[:, 1] - high[:, 0]).clip(0) / (high[:, 1] - low[:, 0])


def _schedule(windows: np.ndarray, gains: np.ndarray) -> list[int]:
    """Weighted interval scheduling, of windows in the order of their ends."""
    earlier = windows[:, 1].searchsorted(windows[:, 0], side="right").tolist()
    totals = [0.0]
    for before, gain in zip(earlier, gains.tolist(), strict=True):
        totals.append(max(totals[-1], totals[before] + gain))
    chosen, left = [], len(windows)
    while left:
        if totals[left] > totals[left - 1]:
            chosen.append(left - 1)
            left = earlier[left - 1]
        else:
            left -= 1
    return chosen[::-1]


def _sums(steps: np.ndarray) -> np.ndarray:
    """Running sums of the channels, then of each joint's speed."""
    moves = np.abs(np.gradient(steps[:, :-PATH], axis=0))
    speeds = moves.reshape(len(steps), -1, 3).sum(axis=2)
    sums = np.zeros((len(steps) + 1, steps.shape[1] + speeds.shape[1]))
    np.cumsum(np.concatenate([steps, speeds], axis=1), axis=0, dtype=float, out=sums[1:])
    return sums


def _features(sums: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """(n, features): the channels in each of `_SPANS` spans, the mean pose, and the length."""
    poses = 3 * (sums.shape[1] - PATH) // 4
    out = np.empty((len(windows), _SPANS * sums.shape[1] + poses + 1), np.float32)
    _describe(sums, np.ascontiguousarray(windows, np.int64), poses, out)
    return out


@kernel
def _describe(sums: np.ndarray, windows: np.ndarray, poses: int, out: np.ndarray) -> None:
    width, each = sums.shape[1], np.float32(1 / math.sqrt(_SPANS))
    for n in range(len(windows)):
        start, stop = windows[n, 0], windows[n, 1]
        span = (stop - start) / _SPANS
        mean = out[n, _SPANS * width :]
        for c in range(poses):
            mean[c] = (sums[stop, c] - sums[start, c]) / (stop - start)
        for k in range(_SPANS):
            row = out[n, k * width :]
            for c in range(width):
                row[c] = summed_span_mean(sums, start + k * span, start + (k + 1) * span, c)
            for c in range(poses):
                row[c] -= mean[c]
            for c in range(poses, poses + PATH):
                row[c] *= np.float32(8)
            for c in range(poses + PATH):  # Roots give small movements a say.
                row[c] *= each / math.sqrt(abs(row[c]) + np.float32(0.03))
            for c in range(poses + PATH, width):
                row[c] = 2 * each * math.sqrt(abs(row[c]))
        mean[poses] = 0.8 * math.log(stop - start)


def _splice(
    examples: Sequence[np.ndarray], joints: tuple[int, ...], steps: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A track of every example and at least `steps` steps, and (n, 3): start, stop, example.

    The tracks' last PATH channels are velocities.
    """
    pieces: list[np.ndarray] = []
    ranges, length = [], 0
    while length < steps:
        for i in random.permutation(len(examples)).tolist():
            action = _varied(examples[i], joints, random)
            if pieces:
                rest = examples[int(random.integers(len(examples)))][-random.integers(2)]
                pieces.append(_between(pieces[-1][-1], rest, action[0], random))
                length += len(pieces[-1])
            pieces.append(action)
            ranges.append((length, length := length + len(action), i))
    take = np.concatenate(pieces, dtype=np.float32)
    take[:, :-PATH] += _NOISE * random.standard_normal(take[:, :-PATH].shape, np.float32)
    return take, np.array(ranges)


def _varied(
    example: np.ndarray, joints: tuple[int, ...], random: np.random.Generator
) -> np.ndarray:
    """As another performer might do it, seen by a sensor that misjudges the heading."""
    pace, size = np.exp(random.normal(0, (_PACE, _RANGE)))
    even = resample(example, max(2, round(len(example) * pace)))
    time = np.linspace(0, 1, len(even))
    time = (time + random.normal(0, _WARP) * np.sin(np.pi * time)).clip(0, 1)
    out = interpolate(even, time * (len(even) - 1))
    poses, path = out[:, :-PATH], out[:, -PATH:] * len(example) / len(out)
    if symmetric(joints) and random.random() < _MIRRORED:
        order, signs = mirror_channels(followed(joints))
        poses, path = poses[:, order] * signs, path * PATH_SIGNS
    mean, turn = poses.mean(axis=0), random.normal(0, _TURN)
    poses = mean + size * (poses - mean) + random.normal(0, _OFFSET, len(mean))
    cos, sin = np.cos(turn), np.sin(turn)
    poses = poses.reshape(-1, 3) @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    return np.concatenate([poses.reshape(len(out), -1), path], axis=1)


def _between(
    last: np.ndarray, rest: np.ndarray, first: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """From one action's last step to the next one's first, mostly by way of a pause in `rest`."""
    if random.random() < _BACK_TO_BACK:
        keys, spans = np.array([last, first]), np.array([3.0])
    else:
        keys = np.array([last, last, last, rest, rest, first, first, first])
        keys[1:-1, -PATH:] = 0
        holds = random.exponential((_PAUSE / 4, _PAUSE, _PAUSE / 4))
        blends = _BLEND * random.uniform(0.5, 1.5, 2)
        spans = np.array([2, holds[0], blends[0], holds[1], blends[1], holds[2], 2])
    times = np.append(0, spans.cumsum())
    return interpolate(keys, np.interp(np.arange(1, times[-1]), times, np.arange(len(keys))))
