"""A motion as the classifiers read it: some joints in the body frame, and the pelvis's path."""

from functools import cache

import numpy as np

from motiondb.body.canonical import JOINTS, MIRROR
from motiondb.features.angles import bones_of
from motiondb.numeric.jit import kernel

PATH = 4
"""A track's last channels: the pelvis's path to the left, upwards and ahead, and its turn."""
PATH_SIGNS = (-1, 1, 1, -1)
"""What a mirror does to them."""

_MAIN = ("head", "elbow", "wrist", "knee", "ankle")
_FEW = 9


@cache
def followed(joints: tuple[int, ...]) -> np.ndarray:
    """The joints that a track follows. Of many, it keeps those that every sensor sees well."""
    moving = bones_of(joints)
    main = [joint for joint in moving if JOINTS[joint].endswith(_MAIN)]
    return np.array(main) if len(moving) > _FEW and main else moving


def track(poses: np.ndarray, path: np.ndarray, joints: tuple[int, ...]) -> np.ndarray:
    """(frames, 3 × followed joints + PATH) from `body_frame`. The path is 0 without the pelvis."""
    positions = poses[:, followed(joints)].reshape(len(poses), -1)
    return np.concatenate([positions, path * (JOINTS.index("pelvis") in joints)], axis=1)


def symmetric(joints: tuple[int, ...]) -> bool:
    return {MIRROR[joint] for joint in joints} == set(joints)


def mirror_channels(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the coordinates of symmetric `joints`, `values[:, order] * signs` is the mirror image."""
    places = joints.searchsorted(np.take(MIRROR, joints))
    return (3 * places[:, None] + np.arange(3)).ravel(), np.tile([-1, 1, 1], len(joints))


def resampled(values: np.ndarray, steps: int) -> np.ndarray:
    """(steps, channels) float32: averages over equal spans, or for a stretch, interpolated."""
    out = np.zeros((steps, values.shape[1]), np.float32)
    _resample(np.ascontiguousarray(values, np.float32), out)
    return out


@kernel
def _resample(values: np.ndarray, out: np.ndarray) -> None:
    frames, steps = len(values), len(out)
    width = frames / steps if frames > steps else 1.0
    stride = (frames - width) / (steps - 1) if steps > 1 else 0.0
    for step in range(steps):
        low = step * stride
        high = low + width
        for frame in range(int(low), min(int(high) + 1, frames)):
            share = np.float32((min(high, frame + 1.0) - max(low, float(frame))) / width)
            for channel in range(out.shape[1]):
                out[step, channel] += share * values[frame, channel]
