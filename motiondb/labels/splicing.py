"""A long take spliced from short examples, with pauses and transitions between them.

Stores hold cut clips, so this is the only place where a detector can see what is no action.
"""

from collections.abc import Sequence

import numpy as np

from motiondb.labels.tracks import PATH, PATH_SIGNS, followed, mirror_channels, resampled, symmetric

_PACE, _RANGE = 0.25, 0.2
"""The standard deviations of the logarithms of the factors by which an example is varied."""
_WARP, _TURN, _OFFSET, _NOISE = 0.1, 0.25, 0.02, 0.008
"""Standard deviations: in lengths of the example, in radians, and the last two in leg lengths."""
_PAUSE, _BLEND = 12.0, 11.0
"""Mean lengths, in steps."""
_BACK_TO_BACK, _MIRRORED = 0.15, 0.3
"""Shares of the actions."""


def splice(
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
    even = resampled(example, max(2, round(len(example) * pace)))
    time = np.linspace(0, 1, len(even))
    time = (time + random.normal(0, _WARP) * np.sin(np.pi * time)).clip(0, 1)
    out = _at(even, time * (len(even) - 1))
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
    return _at(keys, np.interp(np.arange(1, times[-1]), times, np.arange(len(keys))))


def _at(keys: np.ndarray, places: np.ndarray) -> np.ndarray:
    before = np.minimum(places.astype(int), len(keys) - 2)
    share = (places - before)[:, None]
    return keys[before] * (1 - share) + keys[before + 1] * share
