"""Action detection in a long take: sliding windows, scored by kernel ridge regression.

The regression learns how well a window covers an action of each class. Stores hold only cut clips,
so it learns on a take spliced from them, with pauses and transitions as the background.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, Body
from motiondb.body.selection import Selection
from motiondb.embedding import model
from motiondb.features.angles import bones_of
from motiondb.features.descriptor import CHANNELS, MIRROR_CHANNELS, MIRROR_SIGNS, TURN
from motiondb.features.track import RATE, Track, decode
from motiondb.labels.regression import Regression, gaussian, spread, squared_l2
from motiondb.numeric.resample import interpolate, resample
from motiondb.progress import Progress

MOST_EXAMPLES = 400

_RATE = 15
"""Steps a second."""
_PATH = [0, 1, 2, TURN]
"""The channels of the pelvis's path. In steps, unlike tracks, they hold its velocity."""
_SHORTEST, _LONGEST = 4, 10 * _RATE
"""Of a window, in steps. A longer example is learnt by its middle, and found in pieces."""
_LENGTHS, _STRIDES, _SPANS = 8, 5, 6
_WINDOWS_AN_EXAMPLE, _FEWEST_WINDOWS, _MOST_WINDOWS = 30, 1_500, 5_000
_LANDMARKS = 512
_WIDTH, _RIDGE = 0.7, 0.1
_THRESHOLD, _TEMPERATURE = 0.4, 0.07
_BATCH = 2048

_PACE, _RANGE = 0.25, 0.2
"""The standard deviations of the logarithms of the factors by which an example is varied."""
_TURN, _OFFSET, _NOISE = 0.25, 0.02, 0.008
"""Standard deviations: in radians, and the last two in leg lengths."""
_PAUSE, _BLEND = 0.8 * _RATE, 0.7 * _RATE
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
    scales: np.ndarray
    """Of the features, so that the codes and the rest count alike."""
    landmarks: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(
        cls, samples: Sequence[np.ndarray], classes: np.ndarray, joints: tuple[int, ...], count: int
    ) -> "Detector":
        """From each example's `Track.samples`, and its class among `count`."""
        examples = [_middle(_steps(each)) for each in samples]
        random = np.random.default_rng(0)
        wanted = min(max(_WINDOWS_AN_EXAMPLE * len(examples), _FEWEST_WINDOWS), _MOST_WINDOWS)
        symmetric = Selection(joints) == Selection(joints).mirrored()
        take, actions = _splice(examples, 6 * wanted, symmetric, random)
        short, long = np.percentile([len(each) for each in examples], (2, 98)).clip(_SHORTEST)
        lengths = np.unique(np.geomspace(0.9 * short, 1.1 * long, _LENGTHS).round().astype(int))

        windows = _sampled(actions, lengths, len(take), wanted // 2, random)
        borders = (actions[:-1, 1] + actions[1:, 0]) / 2
        nearest = actions[borders.searchsorted(windows.mean(axis=1))]
        targets = np.zeros((len(windows), count), np.float32)
        worth = ((_overlap(windows, nearest[:, :2]) - 0.4) / 0.5).clip(0, 1)
        targets[np.arange(len(windows)), classes[nearest[:, 2]]] = worth
        blocks = _features(take, windows, joints)
        scales = np.hstack([np.full(x.shape[1], (2 * spread(x)) ** -0.5, "f4") for x in blocks])
        features = np.hstack(blocks) * scales
        odds = (worth + 0.2) / (worth + 0.2).sum()
        chosen = random.choice(len(windows), _LANDMARKS, replace=False, p=odds)
        near = gaussian(squared_l2(features, features[chosen]), _WIDTH)
        regression = Regression(near[chosen], _RIDGE)
        regression.add(near, targets)
        return cls(lengths, scales, features[chosen], regression.solve())

    def detect(self, body: Body, joints: tuple[int, ...], progress: Progress) -> list[Window]:
        """The windows without overlap whose Σ √length × (score − threshold) is greatest."""
        steps = _steps(Track.of(body).samples)
        windows = _sliding_windows(len(steps), self.lengths)
        best = np.empty(len(windows))
        for first in range(0, len(windows), _BATCH):
            batch = slice(first, min(first + _BATCH, len(windows)))
            best[batch] = any_action(self._scores(steps, windows[batch], joints))
            progress(batch.stop, len(windows))
        good = windows[best > _THRESHOLD]
        gains = (best[best > _THRESHOLD] - _THRESHOLD) * np.sqrt(good[:, 1] - good[:, 0])
        chosen = _averaged(good[_schedule(good, gains)], windows, best)
        frames = np.rint(chosen * len(body.joints) / len(steps)).astype(int)
        if not (kept := np.minimum(np.diff(chosen), np.diff(frames))[:, 0] > 1).any():
            return []
        pairs = zip(frames[kept].tolist(), self._scores(steps, chosen[kept], joints), strict=True)
        return [Window(start, stop, scores) for (start, stop), scores in pairs]

    def _scores(
        self, steps: np.ndarray, windows: np.ndarray, joints: tuple[int, ...]
    ) -> np.ndarray:
        features = np.hstack(_features(steps, windows, joints)) * self.scales
        return gaussian(squared_l2(features, self.landmarks), _WIDTH) @ self.weights.T


def any_action(scores: np.ndarray) -> np.ndarray:
    """(n,) from (n, classes). An action that several classes resemble splits its score."""
    return 0.7 * scores.max(axis=1) + 0.3 * scores.sum(axis=1)


def _steps(samples: np.ndarray) -> np.ndarray:
    steps = resample(decode(samples), max(2, round(len(samples) * _RATE / RATE)))
    steps[:, _PATH] = np.gradient(steps[:, _PATH], axis=0)
    return steps


def _middle(steps: np.ndarray) -> np.ndarray:
    start = max(len(steps) - _LONGEST, 0) // 2
    return steps[start : start + _LONGEST].copy()


def _sliding_windows(steps: int, lengths: np.ndarray) -> np.ndarray:
    """(n, 2), in the order of their ends. The last of each length is at the very end."""
    each = []
    for length in np.unique(np.minimum(lengths, steps)):
        starts = np.r_[0 : steps - length : max(1, round(length / _STRIDES)), steps - length]
        each.append(np.c_[starts, starts + length])
    windows = np.concatenate(each)
    return windows[np.argsort(windows[:, 1], kind="stable")]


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


def _overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The intersection over union of ranges, (..., 2)."""
    low, high = np.minimum(a, b), np.maximum(a, b)
    return (low[..., 1] - high[..., 0]).clip(0) / (high[..., 1] - low[..., 0])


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


def _averaged(chosen: np.ndarray, windows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each chosen window as the mean of those like it, weighted by a softmax of their scores."""
    means = np.empty(chosen.shape)
    for mean, own in zip(means, chosen, strict=True):
        near = slice(*windows[:, 1].searchsorted([own[0], 3 * own[1] - 2 * own[0]]))
        weights = np.exp(scores[near] / _TEMPERATURE) * (_overlap(windows[near], own) > 0.3)
        mean[:] = weights @ windows[near] / weights.sum()
    ends = means.ravel()  # Where two now overlap, they meet half way.
    ends = (np.maximum.accumulate(ends) + np.minimum.accumulate(ends[::-1])[::-1]) / 2
    return np.rint(ends).astype(int).reshape(-1, 2)


def _features(steps: np.ndarray, windows: np.ndarray, joints: tuple[int, ...]) -> list[np.ndarray]:
    """Each window's codes, which say what happens in it, and features that say when.

    The codes ignore idle ends, so they cannot place an action's start and stop. The others are
    the mean pose, the length and, in each of `_SPANS` spans, the offset from that pose, the
    joints' speeds and the pelvis's velocity. Roots give small movements a say.
    """
    steps, windows = steps[windows.min() : windows.max()], windows - windows.min()
    starts, stops = windows.T
    track, views = steps.copy(), model.views_of(Selection(joints))
    track[:, _PATH] = steps[:, _PATH].cumsum(axis=0)
    codes = [np.concatenate(model.codes(track[a:b], _RATE, views)) for a, b in windows.tolist()]

    # Of many joints, keep those that every sensor sees well: the middle two of each part.
    bones = bones_of(joints)
    main = bones[np.isin(bones % LEVELS, (1, 2))]
    followed = main if len(main) > LEVELS else bones
    poses = steps[:, :TURN].reshape(-1, len(JOINTS), 3)[:, followed]
    speeds = np.abs(np.gradient(poses, axis=0)).sum(axis=2)
    channels = np.c_[poses.reshape(len(steps), -1), 8 * steps[:, _PATH] * (0 in joints), 4 * speeds]
    sums = np.pad(channels, ((1, 0), (0, 0))).cumsum(axis=0, dtype=float)
    edges, lengths = np.linspace(starts, stops, _SPANS + 1, axis=1), np.diff(windows)
    totals = interpolate(sums, edges.ravel()).reshape(*edges.shape, -1)
    spans = (np.diff(totals, axis=1) * (_SPANS / lengths[..., None])).astype(np.float32)
    mean = spans[..., : poses[0].size].mean(axis=1)
    spans[..., : poses[0].size] -= mean[:, None]
    spans /= np.sqrt(_SPANS * (np.abs(spans) + 0.03))
    timing = spans.reshape(len(spans), -1), mean, 0.8 * np.log(lengths)
    return [np.array(codes, np.float32), np.hstack(timing, dtype=np.float32)]


def _splice(
    examples: Sequence[np.ndarray], steps: int, symmetric: bool, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A take of every example and at least `steps` steps, and (n, 3): start, stop, example."""
    pieces: list[np.ndarray] = []
    ranges, length = [], 0
    while length < steps:
        for i in random.permutation(len(examples)).tolist():
            action = _varied(examples[i], symmetric, random)
            if pieces:
                rest = examples[int(random.integers(len(examples)))][-random.integers(2)]
                pieces.append(_between(pieces[-1][-1], rest, action[0], random))
                length += len(pieces[-1])
            pieces.append(action)
            ranges.append((length, length := length + len(action), i))
    take = np.concatenate(pieces, dtype=np.float32)
    take[:, 3:TURN] += _NOISE * random.standard_normal(take[:, 3:TURN].shape, np.float32)
    return take, np.array(ranges)


def _varied(example: np.ndarray, symmetric: bool, random: np.random.Generator) -> np.ndarray:
    """As another performer might do it, seen by a sensor that misjudges the heading."""
    pace, size = np.exp(random.normal(0, (_PACE, _RANGE)))
    out = resample(example, max(2, round(len(example) * pace)))
    out[:, _PATH] *= len(example) / len(out)
    if symmetric and random.random() < _MIRRORED:
        out[:, :CHANNELS] = out[:, MIRROR_CHANNELS] * MIRROR_SIGNS
    mean, turn = out[:, 3:TURN].mean(axis=0), random.normal(0, _TURN)
    poses = mean + size * (out[:, 3:TURN] - mean) + random.normal(0, _OFFSET, len(mean))
    cos, sin = np.cos(turn), np.sin(turn)
    turned = poses.reshape(-1, 3) @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    out[:, 3:TURN] = turned.reshape(len(out), -1)
    return out


def _between(
    last: np.ndarray, rest: np.ndarray, first: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """From one action's last step to the next one's first, mostly by way of a pause in `rest`."""
    if random.random() < _BACK_TO_BACK:
        keys, spans = np.array([last, first]), np.array([3.0])
    else:
        keys = np.array([last, last, last, rest, rest, first, first, first])
        keys[1:-1, _PATH] = 0
        holds = random.exponential((_PAUSE / 4, _PAUSE, _PAUSE / 4))
        blends = _BLEND * random.uniform(0.5, 1.5, 2)
        spans = np.array([2, holds[0], blends[0], holds[1], blends[1], holds[2], 2])
    times = np.append(0, spans.cumsum())
    return interpolate(keys, np.interp(np.arange(1, times[-1]), times, np.arange(len(keys))))
