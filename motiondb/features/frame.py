"""The body frame: a motion free of its place, its heading and its performer's proportions."""

import math

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARTS, Body
from motiondb.body.selection import part_bits
from motiondb.numeric.jit import kernel

HEADING_SECONDS = 1.0
"""The heading is smoothed over about one stride, so that the sway of the hips stays in the pose."""

_TRUNK, _HALF_SHOULDERS = 0.6, 0.2
BONES = np.array(
    [0, 0.3, 0.3, 0.2, *(0.65, 0.33, 0.3, 0.2) * 2, *(0.12, 0.5, 0.5, 0.15) * 2], np.float32
)
"""The standard skeleton, in leg lengths. Each part's first bone starts at the pelvis."""
_PELVIS, _NECK = JOINTS.index("pelvis"), JOINTS.index("neck")
_SHOULDERS = JOINTS.index("left_shoulder"), JOINTS.index("right_shoulder")
HIPS = JOINTS.index("left_hip"), JOINTS.index("right_hip")


TURN = 3 * len(JOINTS)
CHANNELS = TURN + 1
PATH = 0, 1, 2, TURN
"""The channels that hold the pelvis's path."""
PADDED = 64
"""Channels, rounded up to whole SIMD vectors."""


def body_track(body: Body) -> np.ndarray:
    """(frames, 64) float32. Channel 3j + a is axis a of joint j; the last three channels are 0.

    The pelvis is the origin, with +X to the performer's left, +Y up and +Z ahead. The performer's
    bone directions are put on one standard skeleton whose legs are 1 long, so no limb depends on
    another. Absent parts are 0.

    The pelvis's own channels hold its path: the distance covered so far to the left, upwards and
    ahead, and in TURN the angle turned to the left, in radians. It is 0 without a torso.
    """
    return _retarget(body.joints, part_bits(body.parts), headings(body))


def headings(body: Body) -> np.ndarray:
    """(frames,): the turn about +Y, in radians, that takes the body frame to world coordinates."""
    return _heading(body.joints, int(0.5 * HEADING_SECONDS * body.fps + 0.5))


def channels_of(joints: np.ndarray) -> np.ndarray:
    """The three channels of each of these joints."""
    return (3 * joints[:, None] + np.arange(3)).ravel()


def poses_of(track: np.ndarray) -> np.ndarray:
    """(frames, 20, 3): the joints of a `body_track`, with the pelvis at the origin."""
    poses = track[:, :TURN].reshape(len(track), -1, 3).copy()
    poses[:, _PELVIS] = 0
    return poses


def body_frame(body: Body) -> tuple[np.ndarray, np.ndarray]:
    """A `body_track` as poses, (frames, 20, 3), and the pelvis's path, (frames, 4)."""
    track = body_track(body)
    return poses_of(track), track.take(PATH, axis=1)


@kernel
def _bone(joints: np.ndarray, frame: int, start: int, end: int) -> tuple[float, ...]:
    """A bone's direction (x, y, z), which is 0 where it has no length, and that length."""
    x = joints[frame, end, 0] - joints[frame, start, 0]
    y = joints[frame, end, 1] - joints[frame, start, 1]
    z = joints[frame, end, 2] - joints[frame, start, 2]
    length = math.sqrt(x * x + y * y + z * z)
    scale = np.float32(1) / length if length > 1e-4 else np.float32(0)
    return x * scale, y * scale, z * scale, length


@kernel
def _heading(joints: np.ndarray, radius: int) -> np.ndarray:
    """Each frame's angle about +Y, unwrapped, from the hips or else from the shoulders.

    It is read from a line fitted to ±`radius` frames, which keeps a steady turn to its ends.
    """
    frames = len(joints)
    angles, sums = np.empty(frames), np.zeros((frames + 1, 2))
    left, right = _SHOULDERS if math.isnan(joints[0, _PELVIS, 0]) else HIPS
    has_trunk = not math.isnan(joints[0, _PELVIS, 0] + joints[0, _NECK, 0])
    angle, last_x, last_z = 0.0, 1.0, 0.0
    for frame in range(frames):
        x, y, z, _ = _bone(joints, frame, right, left)
        if has_trunk:
            up_x, up_y, up_z, _ = _bone(joints, frame, _PELVIS, _NECK)
            # Upside down, a cartwheel has the hips the other way round, yet nobody has turned.
            if frame and up_y < 0 and x * last_x + z * last_z < 0:
                x, z = -x, -z
            # A hip line near vertical says nothing; the trunk, which is level then, takes over.
            if abs(y) > 0.6:
                share = 2.5 * (abs(y) - 0.6) * y
                x, z = x - share * up_x, z - share * up_z
        if x * x + z * z > 1e-6:
            angle += math.atan2(x * last_z - z * last_x, x * last_x + z * last_z)
            last_x, last_z = x, z
        sums[frame + 1, 0], sums[frame + 1, 1] = (
            sums[frame, 0] + angle,
            sums[frame, 1] + angle * frame,
        )

    for frame in range(frames):
        start, stop = max(frame - radius, 0), min(frame + radius + 1, frames)
        count, middle = stop - start, 0.5 * (start + stop - 1)
        mean = (sums[stop, 0] - sums[start, 0]) / count
        covariance = (sums[stop, 1] - sums[start, 1]) / count - mean * middle
        slope = 12 * covariance / (count * count - 1) if count > 1 else 0.0
        angles[frame] = mean + slope * (frame - middle)
    return angles


@kernel
def _retarget(joints: np.ndarray, parts: int, heading: np.ndarray) -> np.ndarray:
    frames = len(joints)
    track = np.zeros((frames, PADDED), np.float32)
    has_pelvis = not math.isnan(joints[0, _PELVIS, 0])
    trunk = 1e-9
    for frame in range(frames if parts & 1 else 0):
        trunk += _bone(joints, frame, _PELVIS, _NECK)[3] / frames

    for frame in range(frames):
        cos, sin = np.float32(math.cos(heading[frame])), np.float32(math.sin(heading[frame]))
        for part in range(len(PARTS)):
            if not parts >> part & 1:
                continue
            x = y = z = np.float32(0)
            for joint in range(LEVELS * part, LEVELS * (part + 1)):
                parent, length = joint - 1 if joint % LEVELS else _PELVIS, BONES[joint]
                if parent == _PELVIS and not has_pelvis:  # Take the unseen trunk to be upright.
                    parent, length, y = _NECK, np.float32(_HALF_SHOULDERS), np.float32(_TRUNK)
                dx, dy, dz, _ = _bone(joints, frame, parent, joint)
                x, y, z = x + length * dx, y + length * dy, z + length * dz
                track[frame, 3 * joint] = cos * x - sin * z
                track[frame, 3 * joint + 1] = y
                track[frame, 3 * joint + 2] = sin * x + cos * z

        if frame and parts & 1:
            unit = _TRUNK / trunk
            dx = joints[frame, _PELVIS, 0] - joints[frame - 1, _PELVIS, 0]
            dz = joints[frame, _PELVIS, 2] - joints[frame - 1, _PELVIS, 2]
            track[frame, 0] = track[frame - 1, 0] + unit * (cos * dx - sin * dz)
            track[frame, 1] = unit * (joints[frame, _PELVIS, 1] - joints[0, _PELVIS, 1])
            track[frame, 2] = track[frame - 1, 2] + unit * (sin * dx + cos * dz)
            track[frame, TURN] = heading[frame] - heading[0]
    return track
