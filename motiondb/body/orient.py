"""Working out a recording's units, up axis and handedness from the body in it."""

import math
from typing import NamedTuple

import numpy as np

from motiondb.body.anatomy import Figure
from motiondb.body.coordinates import AXES, UNITS
from motiondb.body.formula import Vector, between, cross, dot, length, mean, unit
from motiondb.body.landmarks import SIDES, Assignment
from motiondb.body.skeleton import Skeleton, unit_vectors
from motiondb.numeric.jit import exact_kernel

# The heights in metres at which a unit is believed. The range for inches is narrow, since many
# rigs of arbitrary size would fall in a wider one.
_STATURES = {"m": (0.7, 2.5), "mm": (0.7, 2.5), "cm": (0.9, 2.5), "in": (1.45, 2.05)}
_ADULT, _ADULT_TRUNK = 1.7, 0.45
_LEG, _ARM, _TRUNK = 0.485, 0.32, 0.29  # shares of a person's height
_CROSSING = 0.7  # of the hips' width: how far one knee can stay past the other

# Scores for an up axis are log odds.
_CLEAR_LEAD = 1.5
_REST_POSE, _HINT = 4.0, 3.0


class Posture(NamedTuple):
    """A body's pose and size, averaged over a clip, in the source's coordinates."""

    upright: list[float]
    """The direction from the feet to the neck, no longer than 1."""
    leftward: list[float]
    """The direction from the right hip to the left, no longer than 1."""
    facing: float
    """Positive where knees, toes, elbows and chest point as a right-handed body's should."""
    toes_ahead: float
    """The part of that evidence that the feet give; 0 without feet."""
    untwisted: float
    """The cosine between the hips' line and the shoulders'."""
    uncrossed: float
    """Negative where the left knee is further to the right than legs can cross."""
    stature: float
    trunk: float

    @classmethod
    def of(cls, averages: np.ndarray) -> "Posture":
        """From the averages of `posture_formulas`."""
        upright, leftward, *numbers = averages.tolist()
        return cls(upright, leftward, *[number[0] for number in numbers])

    @property
    def metre(self) -> float:
        """The length that would be a metre if the body were an average adult's."""
        return (self.stature + (self.trunk / _TRUNK or self.stature)) / (2 * _ADULT)

    def is_mirrored(self, *, depth_camera: bool) -> bool:
        """Whether the body faces backwards, so that its coordinates must be left-handed.

        A depth camera's knees and elbows are noisy, but its feet point forwards, so they decide.
        """
        if depth_camera and self.toes_ahead:
            return self.facing + 2 * self.toes_ahead < 0
        return self.facing < -0.3


def posture_formulas(figure: Figure) -> list[Vector | None]:
    """The formulas whose averages are a Posture."""
    joints = figure.joints

    def bone(start: str, end: str) -> Vector | None:
        real = end in joints and start in joints and end not in figure.guessed
        return joints[end] - joints[start] if real else None

    def limbs(*kinds: str) -> list[list[Vector | None]]:
        chains = ([f"{side}_{kind}" for kind in kinds] for side in SIDES)
        return [list(map(bone, chain, chain[1:])) for chain in chains if chain[1] in joints]

    def bend(chains: list[list[Vector | None]], first: int, left: Vector | None) -> Vector | None:
        turns = [cross(unit(a), unit(b)) for c in chains if (a := c[first]) and (b := c[first + 1])]
        return dot(mean(turns), left) if left and turns else None

    legs = limbs("hip", "knee", "ankle", "foot")
    arms = limbs("shoulder", "elbow", "wrist")
    trunk = bone("pelvis", "neck")
    hips, shoulders = (
        unit(joints[f"left_{kind}"] - joints[f"right_{kind}"]) if middle in joints else None
        for middle, kind in (("pelvis", "hip"), ("neck", "shoulder"))
    )
    lower = _mean([unit(b) * -1 for leg in legs for b in (leg[0], leg[1], leg[1]) if b])
    if trunk and lower:
        upright: Vector | None = between(unit(trunk), lower, 0.6)
    else:
        hanging = _mean([unit(arm[0]) * -1 for arm in arms if arm[0]])
        upright = unit(trunk) if trunk else lower or hanging

    # Knees bend backwards, ankles and elbows forwards, and hands work in front of the body.
    ankles, elbows = bend(legs, 1, hips), bend(arms, 0, shoulders or hips)
    votes = [bend(legs, 0, hips), ankles and ankles * -0.5, elbows and elbows * -0.5]
    if upright and (left := hips or shoulders):
        ahead = cross(left, unit(trunk or upright))
        reach = _mean([unit(a + b) for a, b in arms if a and b])
        votes += [
            figure.front and dot(unit(figure.front), ahead),
            reach and dot(reach, ahead) * 0.5,
        ]
    cast = [vote for vote in votes if vote]

    knees, pelvis = bone("right_knee", "left_knee"), bone("right_hip", "left_hip")
    heights = [
        _mean([(length(c[0]) + length(c[1])) * (1 / share) for c in chains if c[0] and c[1]])
        for chains, share in ((legs, _LEG), (arms, _ARM))
    ]
    return [
        upright,
        hips or shoulders,
        mean(cast) * len(cast) if cast else None,
        ankles and ankles * -1,
        dot(hips, shoulders) if hips and shoulders else None,
        dot(knees, hips) + length(pelvis) * _CROSSING if knees and hips and pelvis else None,
        heights[0] or heights[1] or (trunk and length(trunk) * (1 / _TRUNK)),
        trunk and length(trunk),
    ]


def _mean(vectors: list[Vector]) -> Vector | None:
    return mean(vectors) if vectors else None


def find_scale(posture: Posture) -> float:
    """Metres per unit: a unit's if that makes the body a person's size, else an adult's size.

    That size is the trunk's where there is one, so that no limb's length moves another's joints.
    """
    for name, (short, tall) in _STATURES.items():
        if short <= posture.stature * UNITS[name] <= tall:
            return UNITS[name]
    if posture.trunk > 0.1 * posture.stature:
        return _ADULT_TRUNK / posture.trunk
    return _ADULT / posture.stature


def up_scores(
    joints: np.ndarray, fps: float, posture: Posture, *, depth_camera: bool
) -> list[float]:
    """For each of AXES, the log odds that it is up for `joints`, (frames, 20, 3).

    A depth camera's origin is its lens, not the floor, and the slope of its feet means nothing.
    """
    scores = np.array(posture.upright + posture.leftward)
    samples = min(len(joints), 8 + int(2 * len(joints) / fps), 512)
    feet = bool(posture.toes_ahead) and not depth_camera
    _score_axes(joints, samples, posture.metre, not depth_camera, feet, scores)
    return scores.tolist()


def likely_ups(scores: list[float], rest: str | None, hint: str | None) -> list[str]:
    """The best axis, then any that come close, given the rest pose's axis and the format's."""
    total = scores.copy()
    for axis, weight in ((rest, _REST_POSE), (hint, _HINT)):
        if axis:
            total[AXES.index(axis)] += weight
    ranked = sorted(zip(total, AXES, strict=True), reverse=True)
    return [axis for score, axis in ranked if not score < ranked[0][0] - _CLEAR_LEAD]


def rest_up(skeleton: Skeleton, assignment: Assignment) -> str | None:
    """The axis from a skeleton's ankles to its shoulders at rest, if it stands along one."""
    found = dict(assignment.points)
    wanted = [f"{side}_{kind}" for kind in ("ankle", "hip", "shoulder") for side in SIDES]
    if not all(name in found for name in wanted):
        return None
    chain = skeleton.rest_pose()[[found[name][0] for name in wanted]]
    rise = unit_vectors(chain[2:] - chain[:4]).mean(axis=0)
    along = np.concatenate([rise, -rise])
    return AXES[along.argmax()] if along.max() > 0.9 else None


@exact_kernel
def _score_axes(
    joints: np.ndarray, samples: int, metre: float, floor: bool, feet: bool, scores: np.ndarray
) -> None:
    """`scores` comes in as the upright and leftward directions. Lengths are in metres.

    An axis scores as the better of two explanations. A body that stands or sits is upright, has
    level hips and flat feet, and balances over lowest joints that keep their height. One that lies
    has its pelvis, a shoulder, an ankle and an arm near the ground, and its pelvis does not sway.
    Both gain from a floor at 0 and from the customary +y and +z. The weights come from a logistic
    regression on turned and moved cuts of CMU, HDM05, UI-PRMD and CC0 animations, then adjusted.
    """
    upright, leftward = (scores[0], scores[1], scores[2]), (scores[3], scores[4], scores[5])
    centre = 0 if joints[0, 0, 0] == joints[0, 0, 0] else 2  # the pelvis, or else the neck
    for axis in range(6):
        k, sign = axis % 3, 1.0 if axis < 3 else -1.0
        up = sign / metre
        ground = np.inf
        level = balance = slope = pelvis = squares = shoulder = ankle = arm = 0.0
        for s in range(samples):
            pose = joints[(len(joints) - 1) * (s + 1) // samples]
            lowest = low_shoulder = low_ankle = low_arm = np.inf
            for j in range(20):
                height = up * pose[j, k]
                if height == height:
                    lowest = min(lowest, height)
                    low_shoulder = min(low_shoulder, height if j == 4 or j == 8 else np.inf)
                    low_ankle = min(low_ankle, height if j == 14 or j == 18 else np.inf)
                    low_arm = min(low_arm, height if 4 < j < 11 and 0 < j % 4 < 3 else np.inf)
            ground = min(ground, lowest)
            level += lowest / samples
            balance += _balance(pose, k, up, lowest) / samples
            pelvis += up * pose[centre, k] / samples
            squares += (up * (pose[centre, k] - joints[-1, centre, k])) ** 2 / samples
            shoulder += low_shoulder / samples
            ankle += low_ankle / samples
            arm += low_arm / samples
            flattest = 1.0 if feet else 0.0
            for j in range(14, 20, 4):
                squared = 0.0
                for m in range(3):
                    squared += (pose[j, m] - pose[j + 1, m]) ** 2
                sine = sign * (pose[j, k] - pose[j + 1, k]) / math.sqrt(squared)
                flattest = sine if sine < flattest else flattest
            slope += flattest / samples
        flat = _ramp(pelvis - ground, 0.3, 0.18)
        flat *= _ramp(shoulder - ground, 0.45, 0.25) if shoulder < np.inf else 0.8
        flat *= _ramp(ankle - ground, 0.4, 0.2) if ankle < np.inf else 0.8
        on_floor, drift = floor and -0.08 < ground < 0.16, (level - ground) / 0.15
        balance *= 1 - 0.7 * flat
        stands = 4.4 * (sign * upright[k] + balance) - 1.8 * abs(leftward[k])
        stands -= 0.8 * math.log1p(drift) + 2.9 * _ramp(slope, 0.5, 0.75)
        stands -= 1.5 * _ramp(slope, -0.2, -0.7) * (1 - flat)
        stands += 4.1 * (on_floor and ankle < np.inf) * balance / (1 + drift**2)
        sway = math.sqrt(abs(squares - (pelvis - up * joints[-1, centre, k]) ** 2))
        # A pelvis that never moves at all has been pinned, and tells nothing.
        lies = 7.6 * flat - 0.8 - 1.8 * (math.log1p(sway / 0.004) if sway > 1e-5 else 0.8)
        lies += 4.7 * (on_floor and 0.04 < pelvis < 0.25)
        lies -= 3.0 * max(_ramp(arm - pelvis, -0.03, 0.0), leftward[k] ** 2)
        scores[axis] = max(stands, lies) + 3.2 * (axis == 1 or axis == 2)


@exact_kernel
def _balance(pose: np.ndarray, k: int, up: float, lowest: float) -> float:
    """1 if the mean joint is over the box around the lowest joints, falling to 0 far outside it."""
    balance = 1.0
    for m in ((k + 1) % 3, (k + 2) % 3):
        low, high, total, count = np.inf, -np.inf, 0.0, 0
        for j in range(20):
            x = pose[j, m] * abs(up)
            if x == x:
                total, count = total + x, count + 1
                if up * pose[j, k] < lowest + 0.17:
                    low, high = min(low, x), max(high, x)
        balance *= _ramp(max(low - total / count, total / count - high), 0.45, 0.1)
    return balance


@exact_kernel
def _ramp(x: float, zero: float, one: float) -> float:
    return min(max((x - zero) / (one - zero), 0.0), 1.0)
