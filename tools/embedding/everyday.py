"""Generated performances of everyday actions, from the scripts in everyday.toml."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from tools.embedding import figure

_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
ACTIONS: list[str] = list(_DATA["actions"])

_CHANNELS = {
    "pelvis": [figure.PELVIS],
    "trunk": [figure.TRUNK],
    "body": [figure.BODY],
    "head": [figure.HEAD],
    "left": [figure.LEFT_HAND],
    "right": [figure.RIGHT_HAND],
    "hands": [figure.LEFT_HAND, figure.RIGHT_HAND],
    "lfoot": [figure.LEFT_FOOT],
    "rfoot": [figure.RIGHT_FOOT],
    "feet": [figure.LEFT_FOOT, figure.RIGHT_FOOT],
}
_USUAL_SWIVEL = 10, 40
_ACROSS, _AHEAD = [0, 20, 25], [2, 22, 27]
"""Where a pose has the pelvis and each foot, sideways and ahead."""


@dataclass
class _Script:
    """Keys as (2, 1 + SIZE) arrays: both ends of the ranges of the duration and of the pose."""

    lead: list[np.ndarray] = field(default_factory=list)
    cycle: list[np.ndarray] = field(default_factory=list)
    tail: list[np.ndarray] = field(default_factory=list)
    cycles: tuple[int, int] = (0, 0)
    alternates: bool = False
    advance: np.ndarray = field(default_factory=lambda: np.zeros((2, 2)))


def perform(action: str, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    """One performance of `action` by a random performer, and the name of its variant.

    The joints are (frames, 20, 3) float32 at 30 Hz, in canonical order and in metres. +Y is up,
    and the performer starts facing +Z, with +X to the left. One-sided actions use the right side.
    """
    variants = _DATA["actions"][action]
    variant = list(variants)[rng.integers(len(variants))]
    script = _parse(_choose(variants[variant], rng))
    times, poses = _keys(script, rng)
    start, stop = times[0], times[-1]
    if not script.lead:  # Steady motion has a spare cycle, and is cut at any phase.
        period = times[len(script.cycle) * (1 + script.alternates)] - start
        phase = rng.uniform(0.2, 0.8) * period
        start, stop = start + phase, stop - 0.8 * period + phase
    joints = figure.animate(times, poses, np.arange(start, stop + 0.02, 1 / figure.FPS), rng)
    joints -= joints[0, 0] * [1, 0, 1]
    if script.advance.any():
        joints = figure.veer(joints, rng.laplace(0, 4))
    return joints.astype(np.float32), variant


def _keys(script: _Script, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The times and the (keys, SIZE) poses of one performance."""
    # One draw places all the legs' ranges, so that they fit together. Both arms share theirs.
    size = rng.random()
    share = np.full(1 + figure.SIZE, size)
    share[0] = rng.random()
    share[1:][figure.TRUNK] = 0.5 * size + 0.5 * rng.random(3)
    share[1:][figure.HEAD] = rng.random(3)
    share[1:][figure.HANDS] = np.tile(rng.random(4), 2)

    def draw(keys: list[np.ndarray]) -> np.ndarray:
        low, high = np.reshape(keys, (-1, 2, 1 + figure.SIZE)).swapaxes(0, 1)
        return low + share * (high - low)

    cycle = draw(script.cycle)
    cycles = rng.integers(script.cycles[0], script.cycles[1] + 1) + (not script.lead)
    passes = [cycle.copy() for _ in range(cycles * (1 + script.alternates))]
    if script.alternates:
        for keys in passes[1::2]:
            keys[:, 1:] = figure.mirror(keys[:, 1:])
    passes.append(draw(script.tail))
    across, ahead = (1 - size) * script.advance[0] + size * script.advance[1]
    for done, keys in enumerate(passes):
        keys[:, 1:][:, _ACROSS] += done * across * np.array([1, 1, -1])
        keys[:, 1:][:, _AHEAD] += done * ahead
    keys = np.concatenate([draw(script.lead), *passes])

    unevenness = 0.03 if across or ahead else 0.1
    durations = keys[:, 0] * rng.lognormal(rng.normal(0.02, 0.11), unevenness, len(keys))
    poses = keys[:, 1:]
    # Each performer has habits of aim, posture and stance, and aims a little differently each time.
    hands = poses[:, figure.HANDS]
    hands += (rng.normal(0, 1.2, 8) + rng.normal(0, 0.6, hands.shape)) * np.tile([1, 0.7, 1, 4], 2)
    poses[:, figure.TRUNK] += rng.normal(0, [2.5, 1, 2])
    poses[:, figure.HEAD] += rng.normal(0, [6, 2, 0])
    poses[:, _ACROSS[1:]] += rng.uniform(-2, 2 if ahead else 7)
    if not ahead:
        poses[:, _AHEAD[1:]] += rng.normal(0, 2, 2)
    poses[:, 1] -= rng.exponential(0.4)
    return np.cumsum(durations), poses


def _choose(text: str, rng: np.random.Generator) -> str:
    """Replaces each {a|b|c} with one of its choices, at the same place in every list."""
    place = rng.random()

    def pick(match: re.Match[str]) -> str:
        choices = match[1].split("|")
        return choices[int(place * len(choices))]

    return re.sub(r"\{(.*?)\}", pick, text)


@cache
def _parse(text: str) -> _Script:
    script = _Script()
    keys, pose = script.lead, np.zeros((2, figure.SIZE))
    _apply("rest", pose)
    for line in text.strip().splitlines():
        word, _, others = line.strip().partition(" ")
        if word in ("repeat", "alternate"):
            fewest, most = map(int, others.split())
            keys, script.cycles = script.cycle, (fewest, most)
            script.alternates = word == "alternate"
        elif word == "advance":
            script.advance = _ranges(others.split())
        elif word == "end":
            keys = script.tail
        else:
            if others == "start":
                pose = script.lead[0][:, 1:].copy()
            else:
                _apply(others, pose)
            keys.append(np.hstack([_ranges([word]), pose]))
    return script


def _apply(settings: str, pose: np.ndarray) -> None:
    """Changes the (2, SIZE) `pose` by a comma-separated list of channels and named poses."""
    for name, *numbers in filter(None, map(str.split, settings.split(","))):
        if not numbers:
            _apply(_DATA["poses"][name], pose)
            continue
        for channel in _CHANNELS[name]:
            pose[:, channel] = 0
            if channel in _CHANNELS["hands"]:
                pose[:, channel][:, 3] = _USUAL_SWIVEL
            pose[:, channel][:, : len(numbers)] = _ranges(numbers)


def _ranges(numbers: list[str]) -> np.ndarray:
    """(2, numbers) ends of ranges, each written "a~b" or as one number."""
    return np.array([[float(number.split("~")[end]) for number in numbers] for end in (0, -1)])
