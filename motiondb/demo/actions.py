"""The actions, as key poses over a clip's progress or over a gait cycle."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from motiondb.demo.figure import LEFT, RIGHT, Pose


class Manner(NamedTuple):
    """How one take is done. The reaches are multiples of the usual range."""

    progress: np.ndarray
    """(frames,) from 0 to 1, a little unevenly."""
    legs: float
    arms: float
    size: float
    phase: float
    """Where in the gait cycle the clip begins."""


def _keys(progress: np.ndarray, keys: dict[float, float]) -> np.ndarray:
    """Ease from each key's value to the next one's."""
    place = np.interp(progress, list(keys), range(len(keys)))
    whole, part = np.divmod(place, 1)
    return np.interp(whole + part * part * (3 - 2 * part), range(len(keys)), list(keys.values()))


def _cycle(phase: np.ndarray, samples: tuple[float, ...]) -> np.ndarray:
    """The smooth periodic curve through samples that are evenly spread over a cycle."""
    terms = np.fft.rfft(samples)[: len(samples) // 2] * 2 / len(samples)
    terms[0] /= 2
    return (np.exp(2j * np.pi * phase[..., None] * np.arange(len(terms))) * terms).sum(-1).real


def _phases(manner: Manner, cycles: float) -> np.ndarray:
    """(2, frames): each leg's place in its cycle, which starts as its foot lands."""
    return manner.phase + cycles * manner.progress + np.array([[0], [0.5]])


def walk(pose: Pose, manner: Manner) -> None:
    cycles = 2.5
    phase = _phases(manner, cycles)
    swing = np.cos(2 * np.pi * phase)
    pose["thigh"] += manner.legs * _cycle(phase, (23, 21, 12, 2, -8, -15, -10, 8, 22, 25))
    pose["knee"] += _cycle(phase, (2, 15, 13, 6, 3, 8, 36, 60, 48, 12))
    pose["foot"] += _cycle(phase, (-18, -2, 0, 0, 3, 17, 52, 48, 14, -14))
    pose["arm"] -= manner.arms * 18 * swing + 3
    pose["elbow"] += manner.arms * (10 - 10 * swing)
    pose["turn"] -= 4 * swing[LEFT]
    pose["twist"] += 4 * swing[LEFT]
    pose["roll"] += 2 * np.sin(2 * np.pi * phase[LEFT])
    pose.stride = 132 * manner.size * manner.legs * cycles / pose.frames


def run(pose: Pose, manner: Manner) -> None:
    cycles = 3
    phase = _phases(manner, cycles)
    swing = np.cos(2 * np.pi * (phase + 0.1))
    pose["thigh"] += manner.legs * _cycle(phase, (27, 23, 6, -14, -20, -10, 10, 32, 44, 36))
    pose["knee"] += _cycle(phase, (18, 38, 32, 16, 28, 65, 95, 95, 62, 24))
    pose["foot"] += _cycle(phase, (-5, 0, 6, 38, 70, 92, 95, 68, 22, -8))
    pose["arm"] -= manner.arms * 30 * swing + 10
    pose["elbow"] += 72 - 14 * swing
    pose["tilt"] += 7
    pose["bend"] += 4
    pose["turn"] -= 5 * swing[LEFT]
    pose["twist"] += 10 * swing[LEFT]
    pose.flight = 4 * manner.size * np.cos(4 * np.pi * (phase[LEFT] - 0.4)).clip(0) ** 2
    pose.stride = 200 * manner.size * manner.legs * cycles / pose.frames


def _crouch(pose: Pose, depth: np.ndarray) -> None:
    """Depth 1 brings the thighs level."""
    pose["thigh"] += 85 * depth
    pose["knee"] += 118 * depth
    pose["tilt"] += 28 * depth
    pose["bend"] += 14 * depth


def squat(pose: Pose, manner: Manner) -> None:
    down = _keys(manner.progress, {0.05: 0, 0.45: 1, 0.55: 1, 0.95: 0})
    _crouch(pose, 0.9 * manner.legs * down)
    pose["arm"] += 110 * manner.arms * down


def jump(pose: Pose, manner: Manner) -> None:
    keys = partial(_keys, manner.progress)
    crouch = keys({0.05: 0, 0.28: 0.6, 0.42: 0, 0.54: 0.15, 0.66: 0.05, 0.77: 0.5, 0.98: 0})
    _crouch(pose, manner.legs * crouch)
    pose["foot"] += keys({0.34: 0, 0.43: 38, 0.62: 30, 0.71: 0})
    pose["arm"] += manner.arms * keys({0.05: 0, 0.26: -45, 0.47: 140, 0.76: 45, 0.98: 0})
    pose["lift"] += keys({0.3: 0, 0.5: -14, 0.8: 0})
    pose.flight = 24 * manner.legs * (1 - ((manner.progress - 0.535) / 0.125) ** 2).clip(0)


def kick(side: int, pose: Pose, manner: Manner) -> None:
    keys = partial(_keys, manner.progress)
    thigh = manner.legs * keys({0.08: 0, 0.26: -14, 0.5: 80, 0.6: 74, 0.92: 0})
    knee = keys({0.05: 0, 0.36: 100, 0.52: 4, 0.7: 70, 0.95: 0})
    pose["thigh"][side] += thigh
    pose["knee"][side] += knee
    pose["foot"][side] += keys({0.05: 0, 0.2: 1, 0.75: 1, 0.95: 0}) * (knee - thigh + 20)
    pose.planted = (1 - side,)
    effort = keys({0.1: 0, 0.5: 1, 0.95: 0})
    pose["thigh"][1 - side] += 3 * effort
    pose["knee"][1 - side] += 12 * effort
    pose["tilt"] -= 16 * effort
    pose["bend"] += 8 * effort
    pose["lift"] += 22 * manner.arms * effort
    pose["elbow"] += 30 * effort
    pose["arm"][side] -= 28 * manner.arms * effort
    pose["arm"][1 - side] += 35 * manner.arms * effort


def wave(side: int, pose: Pose, manner: Manner) -> None:
    raised = _keys(manner.progress, {0.02: 0, 0.24: 1, 0.78: 1, 0.99: 0})
    beat = 2 * np.pi * 4.5 * manner.progress
    for name, angles in {
        "lift": 85 * manner.arms + 5 * np.sin(beat),
        "arm": 18,
        "swivel": 85,
        "elbow": 72 + 26 * manner.arms * np.sin(beat),
        "wrist": 16 * np.sin(beat - 0.8),
    }.items():
        pose[name][side] += raised * (angles - pose[name][side])


def walk_and_wave(pose: Pose, manner: Manner) -> None:
    walk(pose, manner)
    wave(RIGHT, pose, manner)


def sit(down: bool, pose: Pose, manner: Manner) -> None:
    keys = partial(_keys, manner.progress if down else 1 - manner.progress)
    seated = keys({0.08: 0, 0.66: 1})
    lean = manner.legs * keys({0.05: 0, 0.5: 1, 0.95: 0})
    pose["thigh"] += 82 * seated
    pose["knee"] += 88 * seated + 8 * lean
    pose["tilt"] += 26 * lean - 6 * seated
    pose["bend"] += 14 * lean + 8 * seated
    pose["arm"] += 30 * manner.arms * lean + 10 * seated
    pose["elbow"] += 38 * seated


SCRIPTS: dict[str, tuple[Callable[[Pose, Manner], None], float]] = {
    "walk": (walk, 2.8),
    "run": (run, 2.2),
    "squat": (squat, 2.4),
    "jump": (jump, 1.8),
    "kick_left": (partial(kick, LEFT), 1.6),
    "kick_right": (partial(kick, RIGHT), 1.6),
    "wave_left": (partial(wave, LEFT), 2.6),
    "wave_right": (partial(wave, RIGHT), 2.6),
    "walk_and_wave": (walk_and_wave, 2.8),
    "sit_down": (partial(sit, True), 2.0),
    "stand_up": (partial(sit, False), 1.8),
}
"""Each action, and its usual length in seconds."""
