"""The free recordings and generated motion, drawn as pairs of clips of one movement.

Clips are as in `augment`. Nothing here reads a test set.
"""

import tomllib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from motiondb import Motion
from motiondb.body.canonical import PARTS, Body
from motiondb.features.frame import body_frame
from motiondb.numeric.resample import interpolate
from tools import datasets
from tools.embedding import augment, everyday, gestures
from tools.embedding.augment import FPS, LEFT_ARM, LEFT_LEG, RIGHT_ARM, TURNING, extent, mirrored

Pair = tuple[np.ndarray, np.ndarray, Hashable]
"""Two clips, and their class. A made-up movement is a class of its own."""

FREE_SETS = "cmu", "hdm05", "ui-prmd"
_PERFORMANCES = 120
"""Of each generated action."""
_SHARES = np.cumsum([0.46, 0.15, 0.07, 0.32])
"""Of the draws: actions, windows of takes, altered windows and gestures."""
_ACTION_OF = {
    "depositFloorR": "pick up",
    "hopBothLegs1hops": "jump",
    "jogLeftCircle4StepsRstart": "run",
    "kickLFront1Reps": "kick",
    "lieDownFloor": "lie down",
    "rotateArmsBothBackward1Reps": "arm circles",
    "squat1Reps": "squat",
    "throwBasketball": "shoot basketball",
    "m01": "squat",
    "m03": "lunge",
    "slow walk": "walk",
    "run/jog": "run",
    "Run": "run",
    "high jump": "jump",
    "forward jump": "jump",
}
"""The free sets' classes that are everyday actions. Model-labelled, from the classes' names."""
_CMU_CLASSES = "walk", "run", "jump", "cartwheel"
_TRAVELLING = "walk", "run"
_OVERLAPS = {
    "boxing": "punch",
    "touch toes": "pick up",
    "reach up": "raise hand",
    "stretch": "raise both hands",
}
"""Actions too alike to be pushed apart."""
_ARM_BONES = [5, 6, 7, 9, 10, 11]


class Example(NamedTuple):
    clip: np.ndarray
    variant: str
    """A generated clip's way of doing the action, or a real clip's set."""


def as_clip(body: Body) -> np.ndarray:
    joints = interpolate(body.joints, np.arange(0, len(body.joints) - 0.99, body.fps / FPS))
    return augment.from_body_frame(*body_frame(Body(joints, PARTS, FPS)))


def _right_sided(clip: np.ndarray) -> np.ndarray:
    """The clip, mirrored if its left limbs clearly do more than its right."""
    extents = augment.part_extents(clip)
    return mirrored(clip) if extents[1::2].sum() > 1.25 * extents[2::2].sum() else clip


def _stretched(clip: np.ndarray, frames: int) -> np.ndarray:
    return interpolate(clip, np.linspace(0, len(clip) - 1, frames))


def _cut(clip: np.ndarray, seconds: float, random: Generator) -> np.ndarray:
    length = min(len(clip), int(FPS * seconds))
    start = random.integers(len(clip) - length + 1)
    return clip[start : start + length]


class Corpus:
    def __init__(self, seed: int, load: Callable[[str], list[Motion]] = datasets.load) -> None:
        self.real: dict[str, list[Example]] = defaultdict(list)
        self.generated: dict[str, list[Example]] = defaultdict(list)
        self._takes: list[tuple[np.ndarray, str | None]] = []
        """CMU's takes, each with its way of travelling if it is a walk or a run."""
        self._read(load)
        random = np.random.default_rng(seed)
        for action in everyday.ACTIONS:
            for _ in range(_PERFORMANCES):
                joints, variant = everyday.perform(action, random)
                self.generated[action].append(Example(as_clip(Body(joints, PARTS, FPS)), variant))
        self.actions = sorted({*self.real, *self.generated})
        self._collect_poses(random)
        weights = [len(clip) ** 0.5 * (0.25 if travel else 1) for clip, travel in self._takes]
        self._take_shares = np.cumsum(weights) / sum(weights)

    def _read(self, load: Callable[[str], list[Motion]]) -> None:
        takes = {}
        for name in FREE_SETS:
            for motion in load(name):
                clip, action = as_clip(motion.body), _ACTION_OF.get(motion.label, motion.label)
                if name == "cmu":
                    takes[motion.name] = clip
                    travel = [each for each in _TRAVELLING if action.lower().startswith(each)]
                    self._takes.append((clip, travel[0] if travel else None))
                if name != "cmu" or action in _CMU_CLASSES:
                    sided = clip if action in _TRAVELLING else _right_sided(clip)
                    self.real[action].append(Example(sided, name))
        labelled = tomllib.loads(Path(__file__).with_name("cmu.toml").read_text("utf-8"))
        for action, ranges in labelled.items():
            for take, start, stop, *left in ranges:
                clip = takes[take][start:stop]
                self.real[action].append(Example(mirrored(clip) if left else clip, "cmu"))

    def _collect_poses(self, random: Generator) -> None:
        """Pools of key poses for gestures, and of moments in which someone stands at ease."""
        clips = [clip for clip, _ in self._takes]
        clips += [each.clip for some in self.real.values() for each in some[:40]]
        clips += [each.clip for some in self.generated.values() for each in some[:10]]
        frames = np.concatenate([clip[::3] for clip in clips])
        frames = np.concatenate([frames, mirrored(frames)])
        upright = frames[:, 2, 1] > 0.8
        # How nearly a limb hangs straight down, from -1 to 1.
        arm, leg, other = (-frames[:, j + 1 : j + 3, 1].mean(axis=1) for j in (8, 16, 12))
        lift = np.where(arm < 0.7, np.minimum(1.0, 1.1 - arm), 0) * upright
        arms = frames[random.choice(len(frames), 30_000, p=lift / lift.sum())]
        self._poses = dict.fromkeys(gestures.KINDS, arms) | {
            gestures.ONE_LEG: frames[(leg < 0.75) & (other > 0.85)],
            gestures.WHOLE_BODY: frames[(leg < 0.7) | ~upright | ((arm < 0) & (other < 0.9))],
        }
        moments = (clip[at : at + 6] for clip in clips for at in range(0, len(clip) - 6, 20))
        self._rests = [
            moment
            for moment in moments
            if moment[0, (5, 9), 1].max() < -0.8
            and moment[0, (13, 14, 17, 18), 1].max() < -0.92
            and moment[0, 2, 1] > 0.9
            and extent(moment, 0, 20) < 0.1
        ]

    def rest(self, random: Generator) -> np.ndarray:
        return self._rests[random.integers(len(self._rests))]

    def example(self, action: str, random: Generator, like: str | None = None) -> Example:
        """A real or generated clip of an action; if generated, most often of the variant `like`."""
        real, generated = self.real.get(action), self.generated.get(action)
        use_real = real and (not generated or random.random() < min(0.5, len(real) / 20))
        for _ in range(3):
            pool = real if use_real else generated
            clip, variant = pool[random.integers(len(pool))]
            if use_real or like in (None, variant):
                break
        if action in _TRAVELLING:
            clip = _cut(clip, random.uniform(0.9, 4), random)
        return Example(clip, variant)

    def pairs(self, random: Generator) -> Iterator[Pair]:
        draws = self._actions, self._windows, self._altered, self._gestures
        while True:
            flip = random.random() < 0.5
            for a, b, kind in draws[_SHARES.searchsorted(random.random() * _SHARES[-1])](random):
                yield (mirrored(a), mirrored(b), kind) if flip else (a, b, kind)

    def _actions(self, random: Generator) -> Iterator[Pair]:
        choices = _TRAVELLING if random.random() < 0.1 else self.actions
        action = choices[random.integers(len(choices))]
        a, variant = self.example(action, random)
        clips = [a.copy(), self.example(action, random, variant).clip.copy()]
        if action in _TRAVELLING:
            if random.random() < 0.4:
                side, action = random.choice([-1, 1]), f"{action}, turning"
                for clip in clips:
                    turning = clip[:, TURNING, 0]
                    turning += side * random.uniform(0.4, 1.2) - turning.mean()
        elif min(extent(clip, LEFT_LEG, 20) for clip in clips) > 0.9:
            for clip in clips:  # What the arms do in a squat or a kick is the performer's choice.
                if random.random() < 0.3:
                    clip[:, _ARM_BONES] = _stretched(self._any_arms(random), len(clip))
        yield *clips, _OVERLAPS.get(action, action)

    def _any_arms(self, random: Generator) -> np.ndarray:
        kind = gestures.ONE_ARM if random.random() < 0.33 else gestures.BOTH_ARMS
        keys = gestures.key_poses(kind, self._poses[kind])[:1]
        arms = gestures.perform(kind, keys, False, 1.0, 0.3, self.rest(random))[:, _ARM_BONES]
        return arms if random.random() < 0.7 else arms[len(arms) // 2, None]

    def _windows(self, random: Generator) -> Iterator[Pair]:
        """A few seconds of a take, in which something moves."""
        while True:
            take, travel = self._takes[self._take_shares.searchsorted(0.99999 * random.random())]
            if extent(clip := _cut(take, random.uniform(1, 3.5), random), 0, 20) > 0.6:
                yield clip, clip, travel or object()
                return

    def _altered(self, random: Generator) -> Iterator[Pair]:
        """A window backwards, or with the arms of some action."""
        window, _, kind = next(self._windows(random))
        if random.random() < 0.3:
            clip = window[::-1].copy()
            clip[:, (0, TURNING)] *= -1
            yield clip, clip, "walk backwards" if kind in _TRAVELLING else object()
            return
        action, clips = self.actions[random.integers(len(self.actions))], []
        for _ in range(2):
            arms = self.example(action, random).clip
            clips.append(_stretched(window[: len(arms)], len(arms)))
            for arm in LEFT_ARM, RIGHT_ARM:
                if extent(arms, arm, arm + 4) > 0.7:
                    clips[-1][:, arm + 1 : arm + 4] = arms[:, arm + 1 : arm + 4]
        yield *clips, object()

    def _gestures(self, random: Generator) -> Iterator[Pair]:
        """A gesture, and as hard negatives the same one held still, backwards or with one arm."""
        kind = int(np.searchsorted([0.48, 0.7, 0.76, 0.84], random.random()))
        keys = gestures.key_poses(kind, self._poses[kind])
        cyclic = len(keys) > 1 and random.random() < 0.4
        relatives = [(kind, keys, cyclic)]
        if cyclic and random.random() < 0.5:
            relatives.append((kind, keys[:1], False))
        if len(keys) > 1 + cyclic and random.random() < 0.4:
            relatives.append((kind, keys[::-1].copy(), cyclic))
        if kind == gestures.BOTH_ARMS and random.random() < 0.4:
            relatives.append((gestures.ONE_ARM, keys, cyclic))
        manner = np.exp(random.normal(0, 0.25)), random.uniform(0, 0.6)
        for relative in relatives:
            a, b = (gestures.perform(*relative, *manner, self.rest(random)) for _ in range(2))
            yield a, b, object()
