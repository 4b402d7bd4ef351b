"""A body's size, pose and proportions over a clip, which tell its unit and its handedness."""

import math
from typing import NamedTuple

import numpy as np

from motiondb.body.coordinates import UNITS
from motiondb.numeric.jit import exact_kernel
from motiondb.numeric.vectors import XYZ, at, cross, distance, dot, offset, plus, unit

# The heights in metres at which a unit is believed. The range for inches is narrow, since many
# rigs of arbitrary size would fall in a wider one.
_STATURES = {"m": (0.7, 2.5), "mm": (0.7, 2.5), "cm": (0.9, 2.5), "in": (1.45, 2.05)}
_ADULT, _ADULT_TRUNK = 1.7, 0.45
_LEG, _ARM, _TRUNK = 0.485, 0.32, 0.29  # shares of a person's height
_CROSSING = 0.7  # of the hips' width: how far one knee can stay past the other
_SAMPLES = 16  # frames, at most

# The joints at the ends of the thighs, shanks, upper arms and forearms, left before right, and of
# the trunk, the hips and the shoulders; and their lengths in an adult, in metres.
_STARTS = np.array([12, 16, 13, 17, 4, 8, 5, 9, 0, 16, 8])
_ENDS = np.array([13, 17, 14, 18, 5, 9, 6, 10, 2, 12, 4])
_LENGTHS = np.array([0.42, 0.42, 0.41, 0.41, 0.29, 0.29, 0.26, 0.26, 0.47, 0.19, 0.34])

# The means that the kernels gather. Each is a row of `sums`, which holds a total and a count.
_KNEES, _TOES, _ELBOWS, _HANDS, _FRONT, _RISE, _TWIST, _APART, _STRAIN, _LENS, _BELOW = range(11)
_SIZE, _EXCESS, _STRETCH, _UNEQUAL = range(4)


class Posture(NamedTuple):
    """Means over a clip, in the source's coordinates. What a body lacks the joints for is 0."""

    stature: float
    trunk: float
    rise: float
    """How much of the direction from the pelvis to the neck is along +Y."""
    facing: float
    """Positive where knees, toes, elbows and chest point as a right-handed body's should."""
    toes_ahead: float
    """The part of that evidence that the feet give."""
    faces_lens: float
    """How far the body faces the origin, if that is off the floor and far away, as a lens is."""
    untwisted: float
    """The cosine between the hips' line and the shoulders'."""
    uncrossed: float
    """Negative where the left knee is further to the right than legs can cross."""
    contortion: float
    """How far the cosines between bones are outside their usual ranges."""
    stretch: float
    """The standard deviation of the log of a bone's length."""
    disproportion: float
    """The log ratio by which a bone's length differs from an adult's, stretch included."""
    asymmetry: float
    """The log ratio by which left and right bones differ in length."""

    @classmethod
    def of(cls, joints: np.ndarray, has_feet: bool) -> "Posture":
        """Of `joints`, (frames, 21, 3): the canonical ones, then a direction out of the front."""
        return cls(*_size(joints), *_pose(joints, has_feet), *_shape(joints))

    @property
    def metre(self) -> float:
        """The length that would be a metre if the body were an average adult's."""
        return (self.stature + (self.trunk / _TRUNK or self.stature)) / (2 * _ADULT)

    @property
    def scale(self) -> float:
        """Metres per unit: a unit's if that makes the body a person's size, else an adult's size.

        That size is the trunk's where there is one, so that no limb's length moves another limb.
        """
        # An infant's height in centimetres is an adult's in inches, but its limbs are short.
        infant = self.trunk > 0.35 * self.stature
        for name, (short, tall) in _STATURES.items():
            if short <= self.stature * UNITS[name] <= tall and not (infant and name == "in"):
                return UNITS[name]
        return (
            _ADULT_TRUNK / self.trunk if self.trunk > 0.1 * self.stature else _ADULT / self.stature
        )

    def is_mirrored(self, *, depth_camera: bool) -> bool:
        """Whether the body faces backwards, so that its coordinates must be left-handed.

        A depth camera's knees and elbows are noisy, but its feet point forwards, and it takes
        everyone to face it.
        """
        if depth_camera and self.toes_ahead:
            return self.facing + 2 * self.toes_ahead + self.faces_lens < 0
        return self.facing < -0.3


@exact_kernel
def _size(joints: np.ndarray) -> tuple[float, float]:
    """The stature, from the legs or else the arms or else the trunk; and the trunk's length."""
    sums = np.zeros((3, 2))
    for t in range(len(joints)):
        for b in range(9):
            _add(sums, b // 4, distance(joints, t, _STARTS[b], t, _ENDS[b]))
    leg, arm, trunk = 2 * _mean(sums, 0), 2 * _mean(sums, 1), _mean(sums, 2)
    return leg / _LEG or arm / _ARM or trunk / _TRUNK, trunk


@exact_kernel
def _pose(
    joints: np.ndarray, has_feet: bool
) -> tuple[float, float, float, float, float, float, float]:
    """The fields of a Posture from `rise` to `contortion`."""
    sums, distant = np.zeros((11, 2)), True
    for t in range(len(joints) - 1, -1, -(len(joints) // _SAMPLES + 1)):
        trunk, pelvis = unit(offset(joints, t, 0, 2)), offset(joints, t, 16, 12)
        hips, shoulders = unit(pelvis), unit(offset(joints, t, 8, 4))
        centre = at(joints, t, 0)
        distant &= dot(centre, centre) > (2 * distance(joints, t, 0, t, 2)) ** 2
        for hip, shoulder in ((12, 4), (16, 8)):
            thigh = unit(offset(joints, t, hip, hip + 1))
            shank = unit(offset(joints, t, hip + 1, hip + 2))
            foot = unit(offset(joints, t, hip + 2, hip + 3))
            upper = unit(offset(joints, t, shoulder, shoulder + 1))
            lower = unit(offset(joints, t, shoulder + 1, shoulder + 2))
            down = _either(plus(thigh, shank, 2.0), upper)
            up = _either(trunk, unit((-down[0], -down[1], -down[2])))
            ahead = cross(_either(hips, shoulders), up)
            # Knees bend backwards, ankles and elbows forwards, and hands work in front of the body.
            _add(sums, _KNEES, dot(cross(thigh, shank), hips))
            _add(sums, _TOES, dot(cross(foot, shank), hips) * has_feet)
            _add(sums, _ELBOWS, dot(cross(lower, upper), _either(shoulders, hips)))
            _add(sums, _HANDS, dot(unit(offset(joints, t, shoulder, shoulder + 2)), ahead))
            _add(sums, _FRONT, dot(unit(at(joints, t, 20)), ahead))
            _add(sums, _RISE, up[1])
            _add(sums, _TWIST, dot(hips, shoulders))
            _add(sums, _APART, dot(plus(offset(joints, t, 17, 13), pelvis, _CROSSING), hips))
            _add(sums, _LENS, -dot(unit(centre), ahead))
            _add(sums, _BELOW, dot(unit(at(joints, t, hip + 2)), shank))
            for cosine, low, high in (
                (dot(thigh, shank), -0.2, 1.0),
                (dot(upper, lower), -0.2, 1.0),
                (dot(thigh, trunk), -1.0, 0.2),
                (dot(thigh, hips), -0.4, 0.4),
                (dot(trunk, hips if hip == 12 else shoulders), -0.3, 0.3),
                (dot(hips, shoulders), -0.1, 1.0),
            ):
                _add(sums, _STRAIN, abs(cosine - min(max(cosine, low), high)))
    toes, arms = _mean(sums, _TOES), _mean(sums, _ELBOWS) + _mean(sums, _HANDS)
    facing = _mean(sums, _KNEES) + _mean(sums, _FRONT) + (toes + arms) / 2
    lens = _mean(sums, _LENS) if distant and _mean(sums, _BELOW) > 0.1 else 0.0
    twist, apart = _mean(sums, _TWIST), _mean(sums, _APART)
    return _mean(sums, _RISE), facing, toes, lens, twist, apart, _mean(sums, _STRAIN)


@exact_kernel
def _shape(joints: np.ndarray) -> tuple[float, float, float]:
    """The stretch, the disproportion and the asymmetry."""
    sums, logs, moments = np.zeros((4, 2)), np.zeros(11), np.zeros((2, 11))
    frames = range(len(joints) - 1, -1, -(len(joints) // _SAMPLES + 1))
    for t in frames:
        sums[_SIZE, 0] = sums[_SIZE, 1] = 0
        for b in range(11):
            logs[b] = math.log(distance(joints, t, _STARTS[b], t, _ENDS[b]) / _LENGTHS[b] + 1e-20)
            moments[0, b] += logs[b] / len(frames)
            moments[1, b] += logs[b] ** 2 / len(frames)
            _add(sums, _SIZE, logs[b] if b < 9 else np.nan)
        for b in range(11):
            excess = logs[b] - _mean(sums, _SIZE)
            if b >= 9 and excess < 0:  # from the side, a camera sees narrow hips and shoulders
                excess = min(excess + 1.5, 0.0)
            _add(sums, _EXCESS, abs(excess))
    for b in range(11):
        _add(sums, _STRETCH, math.sqrt(abs(moments[1, b] - moments[0, b] ** 2)))
        _add(sums, _UNEQUAL, abs(moments[0, b] - moments[0, b ^ 1]) if b < 8 else np.nan)
    return _mean(sums, _STRETCH), _mean(sums, _EXCESS), _mean(sums, _UNEQUAL)


@exact_kernel
def _add(sums: np.ndarray, row: int, value: float) -> None:
    """NaN, which is what a lacking joint gives, is left out."""
    if value == value:
        sums[row, 0] += value
        sums[row, 1] += 1


@exact_kernel
def _mean(sums: np.ndarray, row: int) -> float:
    return sums[row, 0] / max(sums[row, 1], 1)


@exact_kernel
def _either(one: XYZ, other: XYZ) -> XYZ:
    return one if one[0] == one[0] else other
