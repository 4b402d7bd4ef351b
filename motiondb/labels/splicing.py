"""A long take spliced from short examples, with pauses and transitions between them.

Stores hold cut clips, so this is the only place where a detector can see what is no action.
"""

from collections.abc import Sequence

import numpy as np

from motiondb.labels.tracks import PATH, resampled

_PACE, _RANGE = 0.2, 0.15
"""The standard deviations of the logarithms of the factors by which an example is varied."""
_PAUSE, _BLEND = 12.0, 8.0
"""Mean lengths, in steps."""
_BACK_TO_BACK = 0.15
_NOISE = 0.015


def splice(
    examples: Sequence[np.ndarray], steps: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A track of every example and at least `steps` steps, and (n, 3): start, stop, example.

    The tracks' last PATH channels are velocities.
    """
    pieces: list[np.ndarray] = []
    ranges, length = [], 0
    while length < steps:
        for i in random.permutation(len(examples)).tolist():
            action = _varied(examples[i], random)
            if pieces:
                rest = examples[random.integers(len(examples))][-random.integers(2)]
                pieces.append(_between(pieces[-1][-1], rest, action[0], random))
                length += len(pieces[-1])
            pieces.append(action)
            ranges.append((length, length := length + len(action), i))
    take = np.concatenate(pieces, dtype=np.float32)
    take[:, :-PATH] += _NOISE * random.standard_normal(take[:, :-PATH].shape, np.float32)
    return take, np.array(ranges)


def _varied(example: np.ndarray, random: np.random.Generator) -> np.ndarray:
    pace, size = np.exp(random.normal(0, (_PACE, _RANGE)))
    out = resampled(example, max(2, round(len(example) * pace)))
    out[:, -PATH:] *= len(example) / len(out)
    mean = out[:, :-PATH].mean(axis=0)
    out[:, :-PATH] = mean + size * (out[:, :-PATH] - mean)
    return out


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
    places = np.interp(np.arange(1, times[-1]), times, np.arange(len(keys)))
    before = places.astype(int)
    share = (places - before)[:, None]
    return keys[before] * (1 - share) + keys[before + 1] * share
