"""Working out a recording's units, up axis and handedness from the body in it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from motiondb.body.anatomy import Figure
from motiondb.body.canonical import JOINTS
from motiondb.body.coordinates import AXES, UNITS
from motiondb.body.formula import Vector, between, cross, dot, length, mean, unit
from motiondb.body.landmarks import SIDES
from motiondb.numeric.jit import kernel

# The heights in metres at which a unit is believed. Inches must not swallow every arbitrary size.
_STATURES = {"m": (0.7, 2.5), "mm": (0.7, 2.5), "cm": (0.9, 2.5), "in": (1.45, 2.05)}
_ADULT, _ADULT_TRUNK = 1.7, 0.45
_LEG, _ARM, _TRUNK = 0.485, 0.32, 0.29  # shares of a person's height

_CROSSING = 0.7  # of the hips' width: how far one knee can stay past the other

BACKWARDS = -0.3
"""`Bearing.facing` below this is clear evidence of a mirror world, past any sensor's noise."""

_CUSTOMARY = [axis in ("+y", "+z") for axis in AXES]
_ANKLES, _FEET, _ARMS = (
    [JOINTS.index(f"{side}_{kind}") for side in SIDES for kind in kinds]
    for kinds in (["ankle"], ["foot"], ["elbow", "wrist"])
)
_PLANTED = -0.4  # the sine of a foot's slope, from the ankle, below which it hangs slack
_REST_POSE = 0.5
_JUMP, _JUMP_SECONDS, _JUMP_SPEED = 0.2, 0.08, 10.0  # metres, seconds, metres a second


class Bearing(NamedTuple):
    """How a body holds itself, averaged over a clip."""

    upright: list[float]
    """The direction from the feet to the neck, no longer than 1."""
    facing: float
    """Positive where knees, toes, elbows and chest point as a right-handed body's should."""
    untwisted: float
    """The cosine between the hips' line and the shoulders'."""
    uncrossed: float
    """Negative where the left knee is further to the right than legs can cross."""
    stature: float
    trunk: float

    @classmethod
    def of(cls, averages: np.ndarray) -> "Bearing":
        """From the averages of `cues`."""
        upright, *numbers = averages.tolist()
        return cls(upright, *[number[0] for number in numbers])


def cues(figure: Figure) -> list[Vector | None]:
    """The formulas whose averages are a Bearing."""
    joints = figure.joints

    def bone(start: str, end: str) -> Vector | None:
        real = end in joints and start in joints and end not in figure.guessed
        return joints[end] - joints[start] if real else None

    def limbs(*kinds: str) -> list[list[Vector | None]]:
        chains = ([f"{side}_{kind}" for kind in kinds] for side in SIDES)
        return [list(map(bone, chain, chain[1:])) for chain in chains if chain[1] in joints]

    legs = limbs("hip", "knee", "ankle", "foot")
    arms = limbs("shoulder", "elbow", "wrist")
    trunk = bone("pelvis", "neck")
    hips, shoulders = (
        unit(joints[f"left_{kind}"] - joints[f"right_{kind}"]) if middle in joints else None
        for middle, kind in (("pelvis", "hip"), ("neck", "shoulder"))
    )
    lower = _mean([unit(b) * -1 for leg in legs for b in (leg[0], leg[1], leg[1]) if b])
    if trunk and lower:
        upright: Vector | None = between(unit(trunk), lower, 0.4)
    else:
        hanging = _mean([unit(arm[0]) * -1 for arm in arms if arm[0]])
        upright = unit(trunk) if trunk else lower or hanging

    bends = []
    for weight, chains, first, left in (
        (1.0, legs, 0, hips),  # knees bend backwards
        (-0.5, legs, 1, hips),  # toes point forwards
        (-0.5, arms, 0, shoulders or hips),  # elbows bend forwards
    ):
        turns = [cross(unit(a), unit(b)) for c in chains if (a := c[first]) and (b := c[first + 1])]
        if left and turns:
            bends.append(dot(mean(turns), left) * weight)
    if upright and (left := hips or shoulders):
        ahead = cross(left, unit(upright))
        if figure.front:
            bends.append(dot(unit(figure.front), ahead))
        if reach := _mean([unit(a + b) for a, b in arms if a and b]):
            bends.append(dot(reach, ahead) * 0.5)  # hands work in front

    knees, pelvis = bone("right_knee", "left_knee"), bone("right_hip", "left_hip")
    heights = [
        _mean([(length(c[0]) + length(c[1])) * (1 / share) for c in chains if c[0] and c[1]])
        for chains, share in ((legs, _LEG), (arms, _ARM))
    ]
    return [
        upright,
        mean(bends) * len(bends) if bends else None,
        dot(hips, shoulders) if hips and shoulders else None,
        dot(knees, hips) + length(pelvis) * _CROSSING if knees and hips and pelvis else None,
        heights[0] or heights[1] or (trunk and length(trunk) * (1 / _TRUNK)),
        trunk and length(trunk),
    ]


def find_scale(bearing: Bearing) -> float:
    """Metres per unit: a unit's if that makes the body a person's size, else an adult's size.

    That size is the trunk's where there is one, so that no limb's length moves another's joints.
    """
    for name, (short, tall) in _STATURES.items():
        if short <= bearing.stature * UNITS[name] <= tall:
            return UNITS[name]
    if bearing.trunk > 0.1 * bearing.stature:
        return _ADULT_TRUNK / bearing.trunk
    return _ADULT / bearing.stature


def find_up(
    joints: np.ndarray,
    fps: float,
    bearing: Bearing,
    *,
    has_floor: bool,
    rest_up: Callable[[], str | None],
) -> str:
    """The axis along which `joints`, (frames, 20, 3), are likeliest to stand, sit or lie.

    An axis scores for the body being upright along it, for the body's weight resting over its
    lowest joints, and for being the customary +y or +z. Where the source `has_floor`, lowest joints
    at 0 count too. But any coordinate may come near 0 by chance, so they overrule a body that looks
    upright only if its pose, wherever it is, is also that of someone lying. A close choice goes to
    the axis that is up in a skeleton's rest pose.
    """
    metre = bearing.stature / _ADULT
    support = np.zeros((6, 2))
    _support(joints, min(len(joints), 8 + int(2 * len(joints) / fps), 512), metre, support)
    balance, ground = support.T.tolist()
    x, y, z = bearing.upright
    upright = [x, y, z, -x, -y, -z]
    scores = [1.2 * upright[a] + 0.8 * balance[a] + 0.3 * _CUSTOMARY[a] for a in range(6)]
    seeming = scores.index(max(scores))
    stands = upright[seeming] > 0.65 and balance[seeming] > 0.85
    for axis in range(6) if has_floor else ():
        if not -0.08 < ground[axis] < 0.16:
            continue
        plausible = upright[axis] >= 0.25 and (axis == seeming or not stands)
        if plausible or (_CUSTOMARY[axis] and _lies(joints / metre, axis, seeming, upright)):
            scores[axis] += 1.4 * balance[axis]
    if sorted(scores)[-2] > max(scores) - _REST_POSE and (rest := rest_up()):
        scores[AXES.index(rest)] += _REST_POSE
    return AXES[scores.index(max(scores))]


def rest_frames(joints: np.ndarray, fps: float, bearing: Bearing) -> int:
    """How many frames at the start show a rest pose, or a smoothed jump out of one."""
    metre = bearing.stature / _ADULT
    most = min(max(int(_JUMP_SECONDS * fps), 1), len(joints) - 3)
    return _rest_frames(joints, most, _JUMP * metre, _JUMP_SPEED * metre / fps)


def _lies(joints: np.ndarray, up: int, along: int, upright: list[float]) -> bool:
    """Whether a body, in metres, lies with axis `up` up, and does not stand on axis `along`.

    The pelvis and a heel rest on the ground, too still for swaying, and no foot is planted square
    to `along`. If the body is straight, an arm lies lower still: a hanging one is ahead of them.
    """
    heights = joints[:, :, up] - np.nanmin(joints[:, :, up])
    low, middle = np.percentile(heights[:, 0], [5, 70])
    ankle, arm = (np.median(np.fmin.reduce(heights[:, own], axis=1)) for own in (_ANKLES, _ARMS))
    feet = joints[:, _FEET] - joints[:, _ANKLES]
    rise = feet[..., along % 3] * (1 if along < 3 else -1) / (np.linalg.norm(feet, axis=-1) + 1e-9)
    straight = upright[along] > 0.95
    return bool(
        np.median(joints[:, 0, up]) < 0.22
        and low < 0.2
        and ankle < 0.14
        and middle - low < (0.015 if straight else 0.045)
        and np.fmax.reduce(rise, axis=1).mean() < _PLANTED
        and not (straight and arm > ankle - 0.01)
    )


def _mean(vectors: list[Vector]) -> Vector | None:
    return mean(vectors) if vectors else None


@kernel
def _support(joints: np.ndarray, samples: int, metre: float, out: np.ndarray) -> None:
    """For each of AXES as up: how well the body balances (0 to 1), and the ground's level.

    A frame balances if the mean joint is over the box around the lowest joints, and those are near
    the ground, which is the lowest that any joint gets. Lengths are in metres.
    """
    last = joints.shape[0] - 1
    for axis in range(6):
        k, sign = axis % 3, 1 / metre if axis < 3 else -1 / metre
        ground, levels = np.inf, 0.0
        for s in range(samples):
            t = last * (s + 1) // samples
            lowest = np.inf
            for j in range(20):
                if sign * joints[t, j, k] < lowest:
                    lowest = sign * joints[t, j, k]
            ground = lowest if lowest < ground else ground
            levels += lowest / samples
            balance = 1 / samples
            for other in range(1, 3):
                m = (k + other) % 3
                low, high, centre, count = np.inf, -np.inf, 0.0, 0
                for j in range(20):
                    x = joints[t, j, m] / metre
                    if x == x:
                        centre += x
                        count += 1
                        if sign * joints[t, j, k] < lowest + 0.17:
                            low = x if x < low else low
                            high = x if x > high else high
                centre /= count
                beyond = low - centre if centre < low else centre - high
                if beyond > 0.15:
                    balance *= 1 - (beyond - 0.15) / 0.45 if beyond < 0.6 else 0.0
            out[axis, 0] += balance
        out[axis, 0] /= 1 + ((levels - ground) / 0.25) ** 2
        out[axis, 1] = ground


@kernel
def _rest_frames(joints: np.ndarray, most: int, jump: float, stride: float) -> int:
    """The last frame, up to `most`, in which two wrists or ankles arrive with a jolt.

    They have come further than `jump`; if over several frames, at more than `stride` a frame.
    """
    for first in range(most, 0, -1):
        jolted = 0
        for j in range(6, 20, 4):
            leap = last = then = 0.0
            for k in range(3):
                a, b = joints[first - 1, j, k], joints[first, j, k]
                c, d = joints[first + 1, j, k], joints[first + 2, j, k]
                leap += (b - joints[0, j, k]) ** 2
                last += (b - a) ** 2
                then += (c - b) ** 2 + (d - c) ** 2
            if first == 1:
                jolted += leap > jump**2 and last > 12 * then
            elif leap > jump**2 and leap > (stride * first) ** 2:
                jolted += last > 3 * then and last > (0.05 * jump) ** 2
        if jolted >= 2:
            return first
    return 0
