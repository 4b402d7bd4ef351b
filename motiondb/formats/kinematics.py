"""Forward kinematics: from a skeleton's channels to the positions of its points."""

from collections.abc import Iterator

import numpy as np

from motiondb.body.skeleton import Skeleton, rotation
from motiondb.numeric.jit import exact_kernel

CHANNELS = ("Xposition", "Yposition", "Zposition", "Xrotation", "Yrotation", "Zrotation")
POSITION, ZYX = CHANNELS[:3], CHANNELS[:2:-1]
_CODES = {name: code for code, name in enumerate(CHANNELS)}


def forward(skeleton: Skeleton) -> np.ndarray:
    """The points' positions, (frames, points, 3) float32.

    A joint lies at p = p' + G' t and is turned by G = G' C R C⁻¹, where the primes mark its parent,
    t is its offset with position channels in place of the components that they name, C is its
    axes, and R is the product of its rotation channels from left to right.
    """
    return _forward(
        np.require(skeleton.values, np.float64, ["C", "W"]),
        np.array(skeleton.parents, np.int64),
        np.array(skeleton.offsets, np.float64, order="C"),
        np.empty((0, 3, 3)) if skeleton.axes is None else np.array(skeleton.axes, order="C"),
        np.cumsum([0, *map(len, skeleton.channels)], dtype=np.int64),
        np.array([_CODES[name] for joint in skeleton.channels for name in joint], np.int64),
    )


def local_transforms(skeleton: Skeleton) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each joint's t, (frames, 3), and C R C⁻¹, (frames, 3, 3), as `forward` defines them."""
    columns, frames = iter(skeleton.values.T), len(skeleton.values)
    for joint, names in enumerate(skeleton.channels):
        axes = np.eye(3) if skeleton.axes is None else skeleton.axes[joint]
        shift, turn = np.tile(skeleton.offsets[joint], (frames, 1)), np.tile(axes, (frames, 1, 1))
        for name, column in zip(names, columns, strict=False):
            if name in POSITION:
                shift[:, _CODES[name]] = column
            else:
                turn = turn @ rotation(_CODES[name] - 3, column)
        yield shift, turn @ axes.T


def without_axes(skeleton: Skeleton) -> Skeleton:
    """The same movement with each joint's C R C⁻¹ as Z, Y and X rotations, as BVH needs."""
    if skeleton.axes is None:
        return skeleton
    values, channels = [], []
    for joint, (shift, turn) in enumerate(local_transforms(skeleton)):
        slides = [name for name in skeleton.channels[joint] if name in POSITION]
        turns = bool(skeleton.channels[joint]) or joint in skeleton.parents
        values += [shift[:, _CODES[name]] for name in slides] + zyx(turn) * turns
        channels.append((*slides, *ZYX * turns))
    return Skeleton(skeleton.parents, skeleton.offsets, tuple(channels), np.stack(values, axis=1))


def zyx(turns: np.ndarray) -> list[np.ndarray]:
    """Euler angles in degrees. Z is undone first, which keeps them exact in gimbal lock."""
    z = np.degrees(np.arctan2(turns[:, 1, 0], turns[:, 0, 0]))
    rest = rotation(2, -z) @ turns
    y = np.degrees(np.arctan2(-rest[:, 2, 0], rest[:, 0, 0]))
    x = np.degrees(np.arctan2(-rest[:, 1, 2], rest[:, 1, 1]))
    return [np.unwrap(angles, period=360).round(8) for angles in (z, y, x)]


@exact_kernel
def _forward(
    values: np.ndarray,
    parents: np.ndarray,
    offsets: np.ndarray,
    axes: np.ndarray,
    bounds: np.ndarray,
    codes: np.ndarray,
) -> np.ndarray:
    """`poses[1 + joint]` is [G | p], and `poses[0]` is the world frame.

    Sines come from a Taylor series, good to 10⁻¹¹ within a quarter turn. That vectorises, and
    gives the same bits on every machine, so that a file has one content hash.
    """
    trig, poses = np.empty((2, len(codes))), np.zeros((1 + len(parents), 3, 4))
    poses[0, 0, 0] = poses[0, 1, 1] = poses[0, 2, 2] = 1
    positions = np.empty((len(values), len(parents), 3), np.float32)
    for frame in range(len(values)):
        for k in range(len(codes)):
            halves = np.rint(values[frame, k] * (1 / 180))
            x = (values[frame, k] - 180 * halves) * (np.pi / 180)
            sign = 1 - 2 * (halves - 2 * np.floor(halves * 0.5))
            q = x * x
            s = 1 / 362880 - q * (1 / 39916800 - q * (1 / 6227020800 - q * (1 / 1307674368000)))
            c = 1 / 3628800 - q * (1 / 479001600 - q * (1 / 87178291200 - q * (1 / 20922789888000)))
            trig[0, k] = sign * x * (1 - q * (1 / 6 - q * (1 / 120 - q * (1 / 5040 - q * s))))
            trig[1, k] = sign * (
                1 - q * (0.5 - q * (1 / 24 - q * (1 / 720 - q * (1 / 40320 - q * c))))
            )
        for j in range(len(parents)):
            above = np.uint64(parents[j] + 1)
            for row in range(3):
                a, b, c = poses[above, row, 0], poses[above, row, 1], poses[above, row, 2]
                tx, ty, tz = offsets[j, 0], offsets[j, 1], offsets[j, 2]
                u, v, w = a, b, c
                if len(axes):
                    u = a * axes[j, 0, 0] + b * axes[j, 1, 0] + c * axes[j, 2, 0]
                    v = a * axes[j, 0, 1] + b * axes[j, 1, 1] + c * axes[j, 2, 1]
                    w = a * axes[j, 0, 2] + b * axes[j, 1, 2] + c * axes[j, 2, 2]
                for channel in range(np.uint64(bounds[j]), np.uint64(bounds[j + 1])):
                    code, sin, cos = codes[channel], trig[0, channel], trig[1, channel]
                    if code == 3:
                        v, w = v * cos + w * sin, w * cos - v * sin
                    elif code == 4:
                        w, u = w * cos + u * sin, u * cos - w * sin
                    elif code == 5:
                        u, v = u * cos + v * sin, v * cos - u * sin
                    elif code == 0:
                        tx = values[frame, channel]
                    elif code == 1:
                        ty = values[frame, channel]
                    else:
                        tz = values[frame, channel]
                place = poses[above, row, 3] + a * tx + b * ty + c * tz
                if len(axes):
                    u, v, w = (
                        u * axes[j, 0, 0] + v * axes[j, 0, 1] + w * axes[j, 0, 2],
                        u * axes[j, 1, 0] + v * axes[j, 1, 1] + w * axes[j, 1, 2],
                        u * axes[j, 2, 0] + v * axes[j, 2, 1] + w * axes[j, 2, 2],
                    )
                poses[j + 1, row, 0], poses[j + 1, row, 1], poses[j + 1, row, 2] = u, v, w
                poses[j + 1, row, 3] = positions[frame, j, row] = place
    return positions
