"""A jointed figure, posed by anatomical angles and stood on the floor.

It is in centimetres with Y up, and at rest it faces +Z with its arms down and its left at +X.
"""

import numpy as np

from motiondb.body.skeleton import Skeleton
from motiondb.formats.kinematics import CHANNELS, forward
from motiondb.formats.recording import TIP

LEFT, RIGHT = 0, 1

# Each joint of a 172 cm figure, with its parent and offset. Limbs are given for the left side.
_TRUNK = (
    ("Hips", "", (0, 0, 0)),
    ("Spine", "Hips", (0, 11, -1)),
    ("Chest", "Spine", (0, 17, 0)),
    ("Neck", "Chest", (0, 23, 0)),
    ("Head", "Neck", (0, 10, 2)),
    ("Head" + TIP, "Head", (0, 16, 0)),
)
_ARM = (
    ("{}Shoulder", "Chest", (3, 19, 0)),
    ("{}Arm", "{}Shoulder", (15, 0, 0)),
    ("{}ForeArm", "{}Arm", (0, -29, 0)),
    ("{}Hand", "{}ForeArm", (0, -25, 0)),
    ("{}Hand" + TIP, "{}Hand", (0, -14, 0)),
)
_LEG = (
    ("{}UpLeg", "Hips", (9, -5, 0)),
    ("{}Leg", "{}UpLeg", (0, -42, 0)),
    ("{}Foot", "{}Leg", (0, -41, 0)),
    ("{}Toe", "{}Foot", (0, -7, 13)),
    ("{}Toe" + TIP, "{}Toe", (0, 0, 6)),
)
_JOINTS = _TRUNK + tuple(
    (name.format(side), parent.format(side), (sign * x, y, z))
    for limb in (_ARM, _LEG)
    for side, sign in (("Left", 1), ("Right", -1))
    for name, parent, (x, y, z) in limb
)
POINTS = tuple(name for name, _, _ in _JOINTS)
_PARENTS = tuple(POINTS.index(parent) if parent else -1 for _, parent, _ in _JOINTS)
_TURNS = ("Zrotation", "Xrotation", "Yrotation")
_CHANNELS = (
    (*CHANNELS[:3], "Yrotation", "Zrotation", "Xrotation"),
    *(() if name.endswith(TIP) else _TURNS for name in POINTS[1:]),
)
_COLUMNS = [(name, channel) for name, own in zip(POINTS, _CHANNELS, strict=True) for channel in own]
_COLUMN = {f"{name}.{ch[0]}": i for i, (name, ch) in enumerate(_COLUMNS) if ch in _TURNS}
_SOLES = [POINTS.index(side + joint) for side in ("Left", "Right") for joint in ("Foot", "Toe")]

_TRUNK_ANGLES = ("turn", "roll", "tilt", "bend", "twist", "nod")
_LIMB_ANGLES = ("thigh", "spread", "knee", "foot", "arm", "lift", "swivel", "elbow", "wrist")


class Pose(dict[str, np.ndarray]):
    """Angles in degrees over time. A limb's angles have one row for each side.

    The pelvis does `turn`, `roll` and `tilt`; the back `bend` and `twist`; the head `nod`. `thigh`
    is forward from the vertical and `foot` toes-down from the horizontal, whatever the pelvis does.
    `arm` swings forward, `lift` and `spread` sideways, and `swivel` turns the arm outward.
    """

    flight: np.ndarray | float = 0.0
    """Centimetres between the floor and the lower foot."""
    stride: float | None = None
    """Centimetres forward in each frame. Unless it is given, the planted feet set the pace."""
    planted: tuple[int, ...] = (LEFT, RIGHT)

    def __init__(self, frames: int) -> None:
        self.frames = frames
        self.update({name: np.zeros(frames) for name in _TRUNK_ANGLES})
        self.update({name: np.zeros((2, frames)) for name in _LIMB_ANGLES})


def build(size: float, *, width: float, arms: float, legs: float) -> np.ndarray:
    """The offsets, (points, 3), of a figure with each proportion so many times the average."""
    offsets = np.array([offset for _, _, offset in _JOINTS], np.float64) * size
    offsets[:, 0] *= width
    offsets[len(_TRUNK) : len(_TRUNK) + 2 * len(_ARM), 1] *= [1, 1, arms, arms, arms] * 2
    offsets[-2 * len(_LEG) :, 1] *= legs
    return offsets.round(2)


def animate(pose: Pose, offsets: np.ndarray, *, heading: float, place: np.ndarray) -> Skeleton:
    """The rig's channels for `pose`, starting at `place` (x, z) and turned by `heading` degrees."""
    values = np.zeros((pose.frames, len(_COLUMNS)))
    for channel, angles in _rotations(pose).items():
        values[:, _COLUMN[channel]] = angles
    values[:, _COLUMN["Hips.Y"]] += heading
    skeleton = Skeleton(_PARENTS, offsets, _CHANNELS, values)

    soles = forward(skeleton)[:, _SOLES].astype(np.float64)
    soles[:, ::2, 1] += offsets[_SOLES[1], 1]  # from the ankles down to the heels
    values[:, 1] = pose.flight - soles[:, :, 1].min(axis=1)
    if pose.stride is None:
        steps = -np.diff(soles[:, 1::2, ::2][:, pose.planted].mean(axis=1), axis=0)
    else:
        ahead = np.array([np.sin(np.radians(heading)), np.cos(np.radians(heading))])
        steps = np.tile(pose.stride * ahead, (pose.frames - 1, 1))
    values[1:, 0:3:2] = steps.cumsum(axis=0)
    values[:, 0:3:2] += place
    values.round(3, out=values)
    return skeleton


def _rotations(pose: Pose) -> dict[str, np.ndarray]:
    channels = {
        "Hips.Y": pose["turn"],
        "Hips.Z": pose["roll"],
        "Hips.X": pose["tilt"],
        "Spine.X": pose["bend"] / 2,
        "Chest.X": pose["bend"] / 2,
        "Spine.Y": (pose["twist"] - pose["turn"]) / 2,
        "Chest.Y": (pose["twist"] - pose["turn"]) / 2,
        "Spine.Z": -pose["roll"],
        "Neck.X": pose["nod"] - (pose["tilt"] + pose["bend"]) / 2,
        "Neck.Y": -pose["twist"],
    }
    for row, (side, sign) in enumerate((("Left", 1), ("Right", -1))):
        thigh, knee, foot = pose["thigh"][row], pose["knee"][row], pose["foot"][row]
        channels |= {
            f"{side}UpLeg.X": -thigh - pose["tilt"],
            f"{side}UpLeg.Z": sign * pose["spread"][row] - pose["roll"],
            f"{side}Leg.X": knee,
            f"{side}Foot.X": foot + thigh - knee,
            f"{side}Toe.X": -foot.clip(0, 50),
            f"{side}Shoulder.Z": sign * pose["lift"][row] / 8,
            f"{side}Arm.Z": sign * pose["lift"][row] * 7 / 8,
            f"{side}Arm.X": -pose["arm"][row],
            f"{side}Arm.Y": sign * pose["swivel"][row],
            f"{side}ForeArm.X": -pose["elbow"][row],
            f"{side}Hand.X": -pose["wrist"][row],
        }
    return channels
