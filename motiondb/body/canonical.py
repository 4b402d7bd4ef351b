"""The canonical body: twenty joints in five parts, whatever the source's rig."""

from dataclasses import dataclass

import numpy as np

PARTS = ("torso", "left_arm", "right_arm", "left_leg", "right_leg")
LEVELS = 4
"""Joints in a part. Part p has joints LEVELS × p onwards, from the trunk outwards."""

JOINTS = (
    *("pelvis", "spine", "neck", "head"),
    *("left_shoulder", "left_elbow", "left_wrist", "left_hand"),
    *("right_shoulder", "right_elbow", "right_wrist", "right_hand"),
    *("left_hip", "left_knee", "left_ankle", "left_foot"),
    *("right_hip", "right_knee", "right_ankle", "right_foot"),
)
PARENTS = (-1, 0, 1, 2, 2, 4, 5, 6, 2, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18)
MIRROR = (0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 16, 17, 18, 19, 12, 13, 14, 15)
"""Each joint's counterpart on the other side."""


@dataclass(frozen=True, eq=False)
class Body:
    """A motion on the canonical joints, in world coordinates: metres, right-handed, +Y up.

    All four joints of each part in `parts` are finite in every frame. So are the anchors, wherever
    the source has them, even if their part is absent: both hips with the pelvis midway between
    them, and both shoulders with the neck midway. At least one of those two trios is there. Every
    other joint is NaN throughout.
    """

    joints: np.ndarray
    """(frames, 20, 3) float32, C-contiguous and writable, so that kernels compile only once."""
    parts: tuple[str, ...]
    fps: float
    start: int = 0
    """The motion's frame that `joints[0]` shows. Frames with nobody in view are left out."""
