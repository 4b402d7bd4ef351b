"""A recording's coordinates: their unit, their up axis and their handedness."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from motiondb.errors import MotionError

UNITS = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1.0, "in": 0.0254, "ft": 0.3048}
"""Metres in each."""
AXES = ("+x", "+y", "+z", "-x", "-y", "-z")

_UNIT_WORDS = {
    **{
        f"{size}met{end}": f"{size[:1]}m"
        for size in ("milli", "centi", "deci", "")
        for end in ("re", "er")
    },
    **{"inch": "in", "inche": "in", "foot": "ft", "feet": "ft"},
}
# For each up axis, the turn that makes it +Y: the source axes that become x, y and z.
_TURNS = {
    "+x": ("-y", "+x", "+z"),
    "+y": ("+x", "+y", "+z"),
    "+z": ("+x", "+z", "-y"),
    "-x": ("+y", "-x", "+z"),
    "-y": ("+x", "-y", "-z"),
    "-z": ("+x", "-z", "+y"),
}


class CoordinateSystem(NamedTuple):
    scale: float
    """Metres per unit. Where sizes are arbitrary, what makes the body an average adult's."""
    up: str
    left_handed: bool
    """Whether the coordinates must be reflected for the body to face forward."""
    swapped: bool
    """For a skeleton whose names give no side: whether the later limb of each pair is the left."""


def clean_units(units: str | float) -> float:
    """Metres per unit, from a unit's name or that number itself."""
    word = str(units).strip().lower()
    try:
        scale = UNITS.get(_UNIT_WORDS.get(word.removesuffix("s"), word)) or float(
            word.removesuffix(" m")
        )
    except ValueError:
        scale = math.nan
    if not 1e-9 <= scale <= 1e9:
        raise MotionError(f"unknown units {units!r}; use {', '.join(UNITS)}, or metres per unit")
    return scale


def clean_up(up: str) -> str:
    """One of AXES."""
    word = str(up).strip().lower()
    axis = f"+{word}" if len(word) == 1 else word
    if axis not in AXES:
        raise MotionError(f"unknown up axis {up!r}; use x, y or z, with a minus sign if need be")
    return axis


def unit_name(scale: float | None) -> str | None:
    return next((name for name, metres in UNITS.items() if metres == scale), None)


def spelt_unit(scale: float) -> str:
    """A unit's name or, for a size that has none, that size, as in "0.0564 m"."""
    return unit_name(scale) or f"{scale:g} m"


def to_canonical(positions: np.ndarray, system: CoordinateSystem) -> np.ndarray:
    """`positions`, (..., 3), in metres, right-handed, with +Y up."""
    axes, factors = conversion(system)
    return positions[..., axes] * np.array(factors, positions.dtype)


@lru_cache(maxsize=64)
def conversion(system: CoordinateSystem) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """For canonical x, y and z: the source's axis, and the factor to multiply by."""
    turn = _TURNS[system.up]
    factors = [-1.0 * system.scale if axis[0] == "-" else 1.0 * system.scale for axis in turn]
    factors[0] *= -1 if system.left_handed else 1
    return tuple("xyz".index(axis[1]) for axis in turn), tuple(factors)
