"""A stick figure that moves through key poses, by splines and two-bone inverse kinematics.

A pose is a row of `SIZE` numbers, in centimetres and degrees. everyday.toml says what each means.
"""

import numpy as np

FPS = 30
SIZE = 30
PELVIS, TRUNK, BODY, HEAD = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 12)
LEFT_HAND, RIGHT_HAND = slice(12, 16), slice(16, 20)
LEFT_FOOT, RIGHT_FOOT = slice(20, 25), slice(25, 30)
HANDS, FEET = slice(12, 20), slice(20, 30)

ARM_BONES = 28.0, 26.0
LEG_BONE = 41.0
ANKLE_HEIGHT = 8.0
FOOT = np.array([0.0, -5.0, 13.0])
X, Y, Z = np.eye(3)
OUTWARDS = np.array([[1.0, 1, 1], [-1, 1, 1]])
"""Turns (out, up, ahead) into (x, y, z), for the left limb and the right."""


def mirror(poses: np.ndarray) -> np.ndarray:
    """The same (keys, SIZE) poses, done with the other side."""
    other = poses[:, np.r_[0:12, RIGHT_HAND, LEFT_HAND, RIGHT_FOOT, LEFT_FOOT]]
    other[:, [0, 4, 5, 6, 8, 10, 24, 29]] *= -1  # Everything that is measured to the left.
    return other


def animate(
    times: np.ndarray, poses: np.ndarray, frames: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(frames, 20, 3) joints in metres, of a figure of random build that is in `poses` at `times`.

    `times` and `frames` are in seconds. Arms are interpolated as the directions of their bones, so
    that hands move in arcs. Feet are interpolated as places, so that they stay where they stand.
    """
    bones = _arm_directions(poses[:, HANDS].reshape(-1, 2, 4))
    pose = _spline(times, poses, frames)
    pose[:, :12] += _sway(frames, rng) * [0.6, 0.15, 0.6, 1, 0.7, 1.2, 1, 0, 0, 2.5, 1.5, 0.2]
    arms = np.stack(
        [_spline(times, bones[:, side], frames + rng.normal(0, 0.012)) for side in (0, 1)], axis=1
    )
    arms = _unit((arms + 0.015 * _sway(frames, rng).reshape(-1, 2, 6)).reshape(-1, 2, 2, 3))

    bend, lean, twist = pose[:, TRUNK].T
    turn, tilt, roll = pose[:, BODY].T
    nod, cock, shrug = pose[:, HEAD].T
    curl = np.clip(bend, -40, 50) * rng.uniform(0.05, 0.35) + rng.uniform(0, 7)
    lying = _rotation(turn, tilt, roll)
    hips, waist, chest, head, arm_frame = lying @ _rotation(
        np.stack([0.4 * twist, 0.7 * twist, twist, 0.6 * twist, twist]),
        np.stack([0 * bend, bend - curl, bend + curl, bend + curl + nod, 0 * bend]),
        np.stack([0.1 * lean, 0.65 * lean, 1.3 * lean, 1.2 * lean + cock, 0.7 * lean]),
    )

    build = rng.uniform(0.92, 1.08, 4)
    # Parts and their joints, from the trunk outwards: torso, two arms, two legs.
    joints = np.empty((len(frames), 5, 4, 3))
    joints[:, 0, 0], joints[:, 3:] = _legs(pose, hips, 9.5 * build[0], rng.uniform(2, 16))
    joints[:, 0, 1] = joints[:, 0, 0] + 24 * build[1] * waist[..., 1]
    raised = np.maximum(arms[:, :, 0, 1] + 0.3, 0)
    rise = 25 * build[1] + shrug[:, None] + 4 * raised
    shoulders = (
        rise[..., None] * Y + 18 * build[2] * X * OUTWARDS + 3 * arms[:, :, 0, 2:] * Z
    ) @ chest.mT
    joints[:, 1:3, 0] = joints[:, :1, 1] + shoulders
    joints[:, 0, 2] = joints[:, 1:3, 0].mean(axis=1)
    joints[:, 0, 3] = joints[:, 0, 1] + 28 * build[1] * chest[..., 1] + 20 * build[3] * head[..., 1]
    arms = (arms * OUTWARDS[:, None]) @ arm_frame.mT[:, None]
    forearm = arms[:, :, 1]
    trailing = np.concatenate([forearm[:1], forearm[:-1]])
    hand = _unit(forearm + rng.uniform(0, 2) * trailing + rng.normal(0, 0.15, (2, 3)))
    for level, bone in enumerate([ARM_BONES[0] * arms[:, :, 0], ARM_BONES[1] * forearm, 8 * hand]):
        joints[:, 1:3, level + 1] = _above_floor(joints[:, 1:3, level], bone)

    joints = joints.reshape(-1, 20, 3)
    joints[..., 1] -= np.minimum(joints[..., 1].min(axis=1, keepdims=True), 0)
    return joints * rng.uniform(0.009, 0.011)


def veer(joints: np.ndarray, curvature: float) -> np.ndarray:
    """Bends the path of (frames, 20, 3) joints to the left, by `curvature` degrees a metre."""
    path = joints[:, :1] * [1, 0, 1]
    steps = np.diff(path, axis=0, prepend=path[:1])
    heading = curvature * np.cumsum(_length(steps))
    turn = _rotation(heading, 0 * heading, 0 * heading).mT
    return (joints - path) @ turn + path[0] + np.cumsum(steps @ turn, axis=0)


def _arm_directions(hands: np.ndarray) -> np.ndarray:
    """Directions of upper arm and forearm, (..., 6), for wrist targets and swivels, (..., 4)."""
    upper, lower = ARM_BONES
    aim = _unit(hands[..., :3])
    reach = np.clip(_length(hands[..., :3]), 12, 0.997 * (upper + lower))
    # With no swivel, the elbow is where the shortest turn from "ahead" to the aim carries "down".
    carried = (aim + Z) / (1.001 + aim[..., 2:])
    down, out = aim[..., 1:2] * carried - Y, X - aim[..., :1] * carried
    swivel = np.radians(hands[..., 3:])
    along = (reach**2 + upper**2 - lower**2) / (2 * reach)
    pole = np.cos(swivel) * down + np.sin(swivel) * out
    elbow = along * aim + np.sqrt(upper**2 - along**2) * pole
    return np.concatenate([elbow / upper, (reach * aim - elbow) / lower], axis=-1)


def _above_floor(start: np.ndarray, bone: np.ndarray) -> np.ndarray:
    """The far end of a bone, which tips up to rest on the floor rather than pass through it."""
    length = _length(bone)
    rise = np.minimum(np.maximum(bone[..., 1:2], 2 - start[..., 1:2]), length)
    level = _unit(bone * (X + Z)) * np.sqrt(np.maximum(length**2 - rise**2, 0))
    return start + level + rise * Y


def _legs(
    pose: np.ndarray, hips: np.ndarray, half_width: float, toe_out: float
) -> tuple[np.ndarray, np.ndarray]:
    """The pelvis, (frames, 3), and the legs' joints, (frames, 2, 4, 3).

    The pelvis sinks as far as it must for a foot that stands on the floor to stay there.
    """
    feet = pose[:, FEET].reshape(-1, 2, 5)
    pitch, yaw = feet[..., 3], feet[..., 4]
    heading = yaw + toe_out * OUTWARDS[:, 0]
    flat, foot = _rotation(heading, np.stack([0 * pitch, pitch]), 0 * pitch) @ FOOT
    place = (feet[..., :3] + np.array([10, ANKLE_HEIGHT, -3])) * OUTWARDS
    ankle = (_rotation(yaw, 0 * yaw, 0 * yaw) @ place[..., None])[..., 0]
    ankle += (pitch > 0)[..., None] * (flat - foot)  # A heel rises about the ball of the foot.

    pelvis = pose[:, PELVIS] + (ANKLE_HEIGHT + 2 * LEG_BONE - 0.5) * Y
    left, up, ahead = np.moveaxis(hips, -1, 0)[:, :, None]
    sockets = half_width * left * OUTWARDS[:, :1]
    longest = 2 * LEG_BONE - 0.15
    apart = ((ankle - pelvis[:, None] - sockets)[..., ::2] ** 2).sum(axis=-1)
    highest = ankle[..., 1] - sockets[..., 1] + np.sqrt(np.maximum(longest**2 - apart, 0))
    highest += 0.1 * np.maximum(feet[..., 1], 0) ** 2
    pelvis[:, 1] = np.minimum(pelvis[:, 1], highest.min(axis=1))

    hip = pelvis[:, None] + sockets
    aim, reach = _unit(ankle - hip), np.clip(_length(ankle - hip), 10, longest)
    # The knee points where the shortest turn from "down" to the aim carries the kneecap.
    kneecap = ahead + 0.2 * left * OUTWARDS[:, :1]
    carried = (aim - up) / (1 - (aim * up).sum(axis=-1, keepdims=True))
    pole = _unit(kneecap - (aim * kneecap).sum(axis=-1, keepdims=True) * carried)
    knee = hip + reach / 2 * aim + np.sqrt(LEG_BONE**2 - reach**2 / 4) * pole
    ankle = hip + reach * aim
    return pelvis, np.stack([hip, knee, ankle, ankle + foot], axis=2)


def _spline(times: np.ndarray, keys: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Monotone cubic interpolation (PCHIP) of (keys, channels), at rest at both ends.

    A channel stops at a key only where it turns back or holds, and never overshoots. A light
    smoothing takes out the jumps in acceleration at the keys.
    """
    spans = np.diff(times)[:, None]
    slopes = np.diff(keys, axis=0) / spans
    product = slopes[:-1] * slopes[1:]
    speeds = np.zeros_like(keys)
    np.divide(2 * product, slopes[:-1] + slopes[1:], out=speeds[1:-1], where=product > 0)
    position = np.interp(at, times, np.arange(len(times)))
    i = np.minimum(position.astype(int), len(times) - 2)
    s = (position - i)[:, None]
    tangents = (1 - s) * speeds[i] - s * speeds[i + 1]
    curve = keys[i] + spans[i] * s * (s * (3 - 2 * s) * slopes[i] + (1 - s) * tangents)
    curve[1:-1] = 0.6 * curve[1:-1] + 0.2 * (curve[:-2] + curve[2:])
    return curve


def _sway(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(frames, 12) slow waves, of about unit size."""
    phase = frames[:, None] * rng.uniform(0.5, 4, 12) + rng.uniform(0, 2 * np.pi, 12)
    return np.sin(phase) * rng.normal(size=12)


def _rotation(yaw: np.ndarray, pitch: np.ndarray, roll: np.ndarray) -> np.ndarray:
    """(..., 3, 3) matrices that turn left by `yaw`, tip ahead by `pitch`, and left by `roll`."""
    angles = np.radians(np.broadcast_arrays(yaw, pitch, -roll))
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
    entries = [
        *(cy * cr + sy * sp * sr, sy * sp * cr - cy * sr, sy * cp),
        *(cp * sr, cp * cr, -sp),
        *(cy * sp * sr - sy * cr, sy * sr + cy * sp * cr, cy * cp),
    ]
    return np.stack(entries, axis=-1).reshape(*cy.shape, 3, 3)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(_length(vectors), 1e-9)
