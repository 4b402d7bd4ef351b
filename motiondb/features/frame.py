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
_HIPS = JOINTS.index("left_hip"), JOINTS.index("right_hip")


def body_frame(body: Body) -> tuple[np.ndarray, np.ndarray]:
    """Poses (frames, 20, 3) and the pelvis's path (frames, 4), both float32.

    Poses have the pelvis at the origin, +X to the performer's left, +Y up and +Z ahead. They show
    the performer's bone directions on one standard skeleton whose legs are 1 long, so no limb
    depends on another. Absent parts are 0.

    The path is the distance covered so far to the left, upwards and ahead, in the same unit, and
    the angle turned to the left, in radians. It belongs to the torso, and is 0 without one.
    """
    frames = len(body.joints)
    heading = np.empty(frames)
    poses = np.zeros((frames, len(JOINTS), 3), np.float32)
    path = np.zeros((frames, 4), np.float32)
    _heading(body.joints, heading)
    _smooth(np.empty((frames + 1, 2)), int(0.5 * HEADING_SECONDS * body.fps + 0.5), heading)
    _retarget(body.joints, part_bits(body.parts), heading, poses, path)
    return poses, path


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
def _heading(joints: np.ndarray, angles: np.ndarray) -> None:
    """Each frame's angle about +Y, unwrapped, from the hips or else from the shoulders."""
    left, right = _SHOULDERS if math.isnan(joints[0, _PELVIS, 0]) else _HIPS
    has_trunk = not math.isnan(joints[0, _PELVIS, 0] + joints[0, _NECK, 0])
    angle, last_x, last_z = 0.0, 1.0, 0.0
    for frame in range(len(joints)):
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
        angles[frame] = angle


@kernel
def _smooth(sums: np.ndarray, reach: int, angles: np.ndarray) -> None:
    """Fit a line to the ±`reach` frames about each frame: a steady turn is kept to its ends."""
    frames = len(angles)
    sums[0, 0] = sums[0, 1] = 0.0
    for frame in range(frames):
        sums[frame + 1, 0] = sums[frame, 0] + angles[frame]
        sums[frame + 1, 1] = sums[frame, 1] + angles[frame] * frame
    for frame in range(frames):
        start = frame - reach if frame > reach else 0
        stop = frame + reach + 1 if frame + reach < frames else frames
        count, middle = stop - start, 0.5 * (start + stop - 1)
        mean = (sums[stop, 0] - sums[start, 0]) / count
        covariance = (sums[stop, 1] - sums[start, 1]) / count - mean * middle
        slope = 12 * covariance / (count * count - 1) if count > 1 else 0.0
        angles[frame] = mean + slope * (frame - middle)


@kernel
def _retarget(
    joints: np.ndarray, parts: int, heading: np.ndarray, poses: np.ndarray, path: np.ndarray
) -> None:
    frames = len(joints)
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
                poses[frame, joint, 0] = cos * x - sin * z
                poses[frame, joint, 1] = y
                poses[frame, joint, 2] = sin * x + cos * z

        if frame and parts & 1:
            unit = _TRUNK / trunk
            dx = joints[frame, _PELVIS, 0] - joints[frame - 1, _PELVIS, 0]
            dz = joints[frame, _PELVIS, 2] - joints[frame - 1, _PELVIS, 2]
            path[frame, 0] = path[frame - 1, 0] + unit * (cos * dx - sin * dz)
            path[frame, 1] = unit * (joints[frame, _PELVIS, 1] - joints[0, _PELVIS, 1])
            path[frame, 2] = path[frame - 1, 2] + unit * (sin * dx + cos * dz)
            path[frame, 3] = heading[frame] - heading[0]
