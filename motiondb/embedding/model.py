"""The shipped networks, and the int8 codes that they give a track."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import LEVELS, PARTS
from motiondb.body.landmarks import other_side
from motiondb.body.selection import Selection
from motiondb.embedding import inputs

WEIGHTS = files(__package__) / "weights.npz"
SIZES = {"body": 128, **dict.fromkeys(PARTS, 64)}
"""The length of each view's vector. A view is the whole body or one part."""
VIEWS = tuple(SIZES)
CODE = 200
"""A code is a unit vector times this, as int8."""
LAYERS = 5

_BLOCK = 16
"""Outputs that `network.forward` computes at once."""
_ARM = [(0.22, 0.6, 0), (0.24, 0.27, 0), (0.25, 0, 0.1), (0.25, -0.2, 0.15)]
_LEG = [(0.12, 0, 0), (0.12, -0.5, 0), (0.12, -1, 0), (0.12, -1.05, 0.14)]
_STANDING = np.array(
    [
        [(0, 0, 0), (0, 0.3, 0), (0, 0.6, 0), (0, 0.8, 0)],
        *(np.multiply(limb, (side, 1, 1)) for limb in (_ARM, _LEG) for side in (1, -1)),
    ]
).reshape(len(PARTS), 3 * LEVELS)
"""Each part of someone who stands at ease, in the body frame."""


def views_of(selection: Selection) -> tuple[str, ...]:
    """The views that cover these joints."""
    return ("body",) if selection.parts == PARTS else selection.parts


class Input(NamedTuple):
    """A track as the networks read it."""

    samples: np.ndarray
    seconds: float

    @classmethod
    def of(cls, track: np.ndarray, fps: float, parts: tuple[str, ...] = PARTS) -> "Input":
        """From a (frames, 64) track. The parts that are not among `parts` stand still."""
        samples = inputs.sampled(track, float(fps))
        for part, name in enumerate(PARTS) if parts != PARTS else ():
            if name not in parts:
                samples[:, 3 * LEVELS * part : 3 * LEVELS * (part + 1)] = _STANDING[part]
        return cls(samples, (len(track) - 1) / fps)


def codes(
    track: np.ndarray, fps: float, views: tuple[str, ...], parts: tuple[str, ...] = PARTS
) -> list[np.ndarray]:
    """The int8 code for each view of a track. The arguments are those of `Input.of`."""
    from motiondb.embedding.network import forward

    given = Input.of(track, fps, parts)
    return [forward(given.samples, given.seconds, *_network(view)) for view in views]


def encode(clips: Sequence[Input], views: tuple[str, ...] = VIEWS) -> np.ndarray:
    """(n, d) int8: each clip's `codes`, side by side. Other threads run meanwhile."""
    from motiondb.embedding.network import forward_many

    out = [np.empty((len(clips), SIZES[view]), np.int8) for view in views]
    if clips:
        samples, seconds = zip(*clips, strict=True)
        given = np.concatenate(samples), np.cumsum([0, *map(len, samples)]), np.array(seconds)
        for view, own in zip(views, out, strict=True):
            forward_many(*given, _network(view), own)
    return np.hstack(out)


def by_view(codes: np.ndarray, views: tuple[str, ...] = VIEWS) -> list[np.ndarray]:
    """Each view's share of what `encode` gives, or of one row of it."""
    return np.split(codes, np.cumsum([SIZES[view] for view in views[:-1]], dtype=int), axis=-1)


@cache
def calibration() -> tuple[float, float]:
    """The distance at which a hit is as likely right as wrong, and the score's steepness."""
    midpoint, steepness = _read("calibration").tolist()
    return midpoint, steepness


def _network_of(view: str) -> str:
    return view.rpartition("_")[2]


@cache
def _network(view: str) -> tuple[np.ndarray, tuple[np.ndarray, ...], int, int]:
    """The last four arguments of `network.forward`."""
    name = _network_of(view)
    sides = (False, True) if name == view else (view.startswith("left"),)
    layers = []
    for n in range(LAYERS):
        matrix = _read(f"{name}.{n}")  # (inputs + 1, outputs), the bias last
        blocks = matrix.reshape(len(matrix), -1, _BLOCK).swapaxes(0, 1)
        layers.append(np.ascontiguousarray(blocks, np.float32))
    selectors = np.array([inputs.selector(name, side) for side in sides])
    return selectors, tuple(layers), even_size(view), CODE


def even_size(view: str) -> int:
    """How many of a vector's values stay the same in a mirror. The others change their sign."""
    return SIZES[view] * 3 // 4 if _network_of(view) == view else SIZES[view]


def mirrored(codes: Mapping[str, np.ndarray], view: str) -> np.ndarray:
    """The mirror images' codes for one view, from the (n, d) codes of every view."""
    side, _, limb = view.partition("_")
    if limb:
        return codes[f"{other_side(side)}_{limb}"]
    even = even_size(view)
    return np.hstack([codes[view][:, :even], -codes[view][:, even:]])


def _read(key: str) -> np.ndarray:
    with WEIGHTS.open("rb") as file, np.load(file) as arrays:
        return arrays[key]
