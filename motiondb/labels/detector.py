"""Temporal action segmentation: frame-wise kernel ridge regression, then semi-Markov decoding.

The regression tells whether a step lies at the beginning, in the middle or at the end of an action
of each class. Stores hold only cut clips, so it learns on a take spliced from them, with pauses and
transitions as the background.

A step is one of a track's samples, in leg lengths and radians.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise

import numpy as np

from motiondb.body.canonical import LEVELS, Body
from motiondb.body.selection import Selection
from motiondb.embedding.model import Input, encode
from motiondb.features.descriptor import MIRROR_CHANNELS, MIRROR_SIGNS
from motiondb.features.frame import PATH, channels_of
from motiondb.features.track import CODE, RATE, Track
from motiondb.labels.dynemes import bones_of
from motiondb.labels.features import views
from motiondb.labels.folds import balanced
from motiondb.labels.regression import gaussian, nystrom_weights, spread, squared_l2
from motiondb.numeric.resample import interpolate, resample
from motiondb.progress import Progress

_REACH, _STRIDE = 4, 4
"""The embedding reads this many steps to either side, of every fourth step."""
_EDGES = np.array([-20, -10, -5, -2, 0, 1, 3, 6, 11, 21])
"""Of the spans about a step whose mean poses it is described by."""
_MOST_EXAMPLES, _STEPS_AN_EXAMPLE, _FEWEST_STEPS, _MOST_STEPS = 400, 160, 6_000, 16_000
_LANDMARKS, _WIDTH, _RIDGE, _BATCH = 512, 3.0, 0.08, 2048
_BACKGROUND = 0.45
"""Its share of the training weight. The actions share the rest equally, whatever their length."""

_USUAL, _THRESHOLD = 0.8, 0.45
"""The mean score of the training actions, and the evidence above which a step gains."""
_SHARED, _ORDERED = 0.3, 0.72
"""The weights, in a step's evidence, of all classes together and of being in the right third."""
_COST = 0.05
"""Of a segment, for each step of its class's usual length."""

_PACE = 0.18
"""The standard deviation of the logarithm of the factor by which an example is stretched."""
_PAUSE, _BLEND = 0.8 * RATE, 0.7 * RATE
"""Mean lengths, in steps."""
_BACK_TO_BACK, _MIRRORED = 0.15, 0.3
"""Shares of the actions."""


@dataclass(frozen=True)
class Detector:
    joints: Sequence[int]
    classes: np.ndarray
    lengths: np.ndarray
    """The classes that it has examples of, and the median length of each, in steps."""
    scales: np.ndarray
    """Of the features, so that the codes and the poses count alike."""
    landmarks: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, excerpts: np.ndarray, classes: np.ndarray, joints: tuple[int, ...]) -> "Detector":
        random, shown = np.random.default_rng(0), balanced(classes, _MOST_EXAMPLES)
        examples = [each / np.float32(CODE) for each in excerpts[shown]]
        known, classes = np.unique(classes[shown], return_inverse=True)
        sizes = np.array([len(each) for each in examples])
        lengths = np.array([np.median(sizes[classes == each]) for each in range(len(known))])

        take, actions = _splice(examples, classes, Selection(joints), random)
        at = np.arange(0, len(take), _STRIDE)
        targets, shares = np.zeros((len(at), len(known), 3), np.float32), np.zeros(len(at))
        for start, stop, each in actions:
            inside = slice(*at.searchsorted([start, stop]))
            third = (3 * (at[inside, None] + 0.5 - start) / (stop - start)).clip(0.5, 2.5)
            targets[inside, each] = (1 - np.abs(third - (0.5, 1.5, 2.5))).clip(0)
            shares[inside] = (1 - _BACKGROUND) * _STRIDE / len(actions) / (stop - start)
        idle = shares == 0
        shares[idle] = _BACKGROUND / idle.sum()

        blocks = _features(take, at, joints)
        scales = np.hstack([np.full(x.shape[1], (2 * spread(x)) ** -0.5, "f4") for x in blocks])
        features, odds = np.hstack(blocks) * scales, shares * np.where(idle, 0.4, 1)
        chosen = random.choice(len(at), _LANDMARKS, replace=False, p=odds / odds.sum())
        near = gaussian(squared_l2(features, features[chosen]), _WIDTH)
        roots = np.sqrt(shares[:, None] / shares.mean())
        rows = near * roots, targets.reshape(len(at), -1) * roots
        weights = nystrom_weights(near[chosen], [rows], _RIDGE)
        # Noisy or varied classes score lower. Scale each so that its own actions score alike.
        own = targets.sum(axis=2) * shares[:, None] + 1e-9
        fitted = (near @ weights.T).reshape(len(at), -1, 3).sum(axis=2)
        weights *= np.repeat(_USUAL / np.average(fitted, 0, own).clip(_USUAL / 2), 3)[:, None]
        return cls(joints, known, lengths, scales, features[chosen], weights)

    def detect(self, body: Body, progress: Progress) -> list[tuple[int, int, np.ndarray]]:
        """Each action's start and stop in the body's frames, and its score for each class."""
        steps = Track.of(body).samples / np.float32(CODE)
        scores = np.empty((len(steps), len(self.classes), 3), np.float32)
        for first in range(0, len(steps), _BATCH):
            at = np.arange(first, min(first + _BATCH, len(steps)))
            features = np.hstack(_features(steps, at, tuple(self.joints))) * self.scales
            near = gaussian(squared_l2(features, self.landmarks), _WIDTH)
            scores[at] = (near @ self.weights.T).reshape(len(at), -1, 3)
            progress(first + len(at), len(steps))
        frames = np.linspace(0, len(body.joints), len(steps) + 1).round().astype(int).tolist()
        return [
            (frames[start], frames[stop], scores[start:stop].sum(axis=2).mean(axis=0))
            for start, stop in _schedule(*self._candidates(scores))
            if frames[stop] - frames[start] > 1
        ]

    def _candidates(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 2) segments that gain something, in the order of their ends, and their gains.

        A segment's gain for a class is its steps' evidence above the threshold, less its cost. An
        action that several classes resemble splits its score, so the others' scores count a little.
        """
        scores = (1 - _SHARED) * scores + _SHARED * scores.sum(axis=1, keepdims=True)
        evidence = 0.5 * scores.sum(axis=2, keepdims=True) + _ORDERED * scores - _THRESHOLD
        sums = np.pad(evidence, ((1, 0), (0, 0), (0, 0))).cumsum(axis=0)
        lengths = np.unique(np.geomspace(3, 3 * self.lengths.max(), 30).round().astype(int))
        gains = np.zeros((len(sums), len(lengths)), np.float32)
        for i, length in enumerate(lengths):
            starts = np.arange(len(sums) - length)
            thirds = enumerate(pairwise(starts + round(n * length / 3) for n in range(4)))
            total = sum(sums[b, :, third] - sums[a, :, third] for third, (a, b) in thirds)
            gains[length:, i] = (total - _COST * self.lengths).max(axis=1)
        # A segment is of no use if a shorter one with the same end gains more.
        stops, columns = np.nonzero((gains > 0) & (gains == np.maximum.accumulate(gains, axis=1)))
        return np.c_[stops - lengths[columns], stops], gains[stops, columns]


def _schedule(segments: np.ndarray, gains: np.ndarray) -> list[list[int]]:
    """Those without overlap whose gains sum to the most: weighted interval scheduling."""
    earlier = segments[:, 1].searchsorted(segments[:, 0], side="right").tolist()
    totals = [0.0]
    for before, gain in zip(earlier, gains.tolist(), strict=True):
        totals.append(max(totals[-1], totals[before] + gain))
    chosen, left = [], len(segments)
    while left:
        if totals[left] > totals[left - 1]:
            chosen.append(left - 1)
            left = earlier[left - 1]
        else:
            left -= 1
    return segments[chosen[::-1]].tolist()


def _features(steps: np.ndarray, at: np.ndarray, joints: tuple[int, ...]) -> list[np.ndarray]:
    """For the steps `at`: the codes of the movement about each, and the poses before and after it.

    The poses are offsets from the step's own, which follows them. Roots give small movements a say.
    """
    centres = np.arange(at[0], at[-1] + _STRIDE, _STRIDE)
    tracks = steps.take(centres[:, None] + np.arange(-_REACH, _REACH + 1), axis=0, mode="clip")
    tracks[..., PATH] = tracks[..., PATH].cumsum(axis=1)
    codes = encode([Input.of(each, RATE) for each in tracks], views(joints)).astype(np.float32)

    # Of several limbs, follow the joints that every sensor sees well: neck, wrists and ankles.
    bones = bones_of(joints)
    steady = bones[bones % LEVELS == 2]
    channels = np.r_[PATH, channels_of(steady if len(steady) > 1 else bones)]
    rows = (at[:, None] + np.arange(_EDGES[0], _EDGES[-1])).clip(0, len(steps) - 1)
    spans = np.add.reduceat(steps[rows[..., None], channels], _EDGES[:-1] - _EDGES[0], axis=1)
    spans /= np.diff(_EDGES)[:, None]
    own = steps[at[:, None], channels[len(PATH) :]]
    spans[..., : len(PATH)] *= 5 * (0 in joints)
    spans[..., len(PATH) :] -= own[:, None]
    spans /= np.sqrt(spans.shape[1] * (np.abs(spans) + 0.03))
    poses = np.c_[spans.reshape(len(at), -1), 1.5 * own]
    return [interpolate(codes, (at - at[0]) / _STRIDE), poses]


def _splice(
    examples: list[np.ndarray], classes: np.ndarray, joints: Selection, random: np.random.Generator
) -> tuple[np.ndarray, list[tuple[int, int, int]]]:
    """A take of varied examples, each class in turn, and each action's start, stop and class."""
    wanted = np.clip(_STEPS_AN_EXAMPLE * len(examples), _FEWEST_STEPS, _MOST_STEPS)
    turns = [cycle(np.flatnonzero(classes == each)) for each in range(classes.max() + 1)]
    pieces, actions, length = [examples[0][:1]], [], 1
    while length < wanted:
        for each in random.permutation(len(turns)).tolist():
            action = _varied(examples[next(turns[each])], joints == joints.mirrored(), random)
            rest = examples[int(random.integers(len(examples)))][-random.integers(2)]
            pieces += [gap := _between(pieces[-1][-1], rest, action[0], random), action]
            length += len(gap) + len(action)
            actions.append((length - len(action), length, each))
    return np.concatenate(pieces, dtype=np.float32), actions


def _varied(example: np.ndarray, symmetric: bool, random: np.random.Generator) -> np.ndarray:
    """At another pace, and now and then on the other side."""
    out = resample(example, max(2, round(len(example) * random.lognormal(0, _PACE))))
    out[:, PATH] *= len(example) / len(out)
    mirrored = symmetric and random.random() < _MIRRORED
    return out[:, MIRROR_CHANNELS] * MIRROR_SIGNS if mirrored else out


def _between(
    last: np.ndarray, rest: np.ndarray, first: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """From one action's last step to the next one's first, mostly by way of a pause in `rest`."""
    if random.random() < _BACK_TO_BACK:
        return (last + first)[None] / 2
    keys = np.array([last, last, last, rest, rest, first, first, first])
    keys[1:-1, PATH] = 0
    holds = random.exponential((_PAUSE / 4, _PAUSE, _PAUSE / 4))
    blends = _BLEND * random.uniform(0.5, 1.5, 2)
    times = np.cumsum([0, 1.3, holds[0], blends[0], holds[1], blends[1], holds[2], 1.3])
    return interpolate(keys, np.interp(np.arange(1, times[-1]), times, np.arange(len(keys))))
