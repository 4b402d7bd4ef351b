"""AMASS's .npz files, and others that hold the joint rotations of SMPL, SMPL-H or SMPL-X.

A search needs only the bones' directions, so a plain skeleton with SMPL's joints and rest pose
stands in for the licensed body model. Body shape, fingers and face are not read.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from motiondb.body.layouts import layouts
from motiondb.errors import NotMotionError
from motiondb.formats import npy
from motiondb.formats.files import damaged, unzipping
from motiondb.formats.keyframes import LINEAR, ROTATION, TRANSLATION
from motiondb.formats.recording import TIP, Recording
from motiondb.formats.scene import Animation, Curve, Node, Scene
from motiondb.limits import check_size

# Each joint's parent and offset in centimetres. X is leftward, Y up and Z forward.
_BONES = {
    "spine1": ("pelvis", 0, 12, -3),
    "spine2": ("spine1", 0, 14, 2),
    "spine3": ("spine2", 0, 5, 1),
    "neck": ("spine3", 0, 21, -4),
    "head": ("neck", 0, 9, 4),
    "head" + TIP: ("head", 0, 18, 0),
    "left_hip": ("pelvis", 6, -9, -1),
    "left_knee": ("left_hip", 4, -38, 0),
    "left_ankle": ("left_knee", -1, -41, -4),
    "left_foot": ("left_ankle", 3, -6, 12),
    "left_collar": ("spine3", 7, 12, -3),
    "left_shoulder": ("left_collar", 11, 4, -1),
    "left_elbow": ("left_shoulder", 26, -1, -3),
    "left_wrist": ("left_elbow", 25, 1, 0),
    "left_hand": ("left_wrist", 9, -1, -1),
}
_TURNING = 22  # the joints that the three models share
_RATES = ("mocap_framerate", "mocap_frame_rate", "frame_rate", "fps")
_REMEDY = "give an AMASS file, or save joint positions as .npy"


def parse(path: Path) -> Recording:
    with unzipping(path) as archive:
        keys = {name.removesuffix(".npy") for name in archive.namelist()}

        def first(*names: str) -> np.ndarray | None:
            name = next((name for name in names if name in keys), None)
            return None if name is None else npy.numbers(archive.read(f"{name}.npy"))

        poses, trans, rate = first("poses"), first("trans", "transl"), first(*_RATES)
        if poses is None:
            root, rest = first("root_orient", "global_orient"), first("pose_body", "body_pose")
            if root is not None and rest is not None and root.shape[:1] == rest.shape[:1] != ():
                poses = np.hstack([part.reshape(len(part), part[:1].size) for part in (root, rest)])
    if poses is None or poses.ndim < 2 or poses[:1].size not in (66, 72, 156, 165):
        raise NotMotionError(f"it has no `poses` of SMPL, SMPL-H or SMPL-X; {_REMEDY}")
    check_size(frames := len(poses), len(_BONES))
    if trans is not None and trans.shape != (frames, 3):
        raise damaged(f"`trans` has shape {trans.shape} for {frames} frames")

    vectors = poses.reshape(frames, -1, 3)[:, :_TURNING].swapaxes(0, 1).astype(np.float64)
    halves = np.linalg.norm(vectors, axis=2, keepdims=True) / 2
    turns = np.concatenate([vectors * np.sinc(halves / np.pi) / 2, np.cos(halves)], axis=2)
    times = np.arange(frames, dtype=np.float32).tobytes()  # in frames, so that they are exact
    curves: list[Curve] = [
        (node, ROTATION, LINEAR, times, turn.astype(np.float32).tobytes())
        for node, turn in enumerate(turns, 1)
    ]
    if trans is not None:
        curves.append((1, TRANSLATION, LINEAR, times, trans.astype(np.float32).tobytes()))
    recording = _scene().record(lambda: Animation(curves, 0, frames - 1, 1))

    # AMASS has Z up. Other tools write the same arrays with the body standing along Y.
    pelvis, neck = (recording.positions[:, recording.points.index(n)] for n in ("pelvis", "neck"))
    along_y = abs(np.mean(neck[:, 1] - pelvis[:, 1])) > 0.3
    certain = not along_y or bool(keys & {"dmpls", "markers_latent"})
    fps = float(rate.flat[0]) if rate is not None and rate.size else None
    return replace(recording, fps=fps, units="m", up="+z" if certain else None, up_hint="+z")


@cache
def _scene() -> Scene:
    names = ["world", *layouts()["smpl24"], "head" + TIP]
    nodes: list[Node] = []
    for name in names:
        parent, x, y, z = _BONES.get(name.replace("right", "left"), ("world", 0, 0, 0))
        if name.startswith("right"):
            parent, x = parent.replace("left", "right"), -x
        transform = (x / 100, y / 100, z / 100, 0, 0, 0, 1, 1, 1, 1)
        nodes.append(Node(name, names.index(parent) if nodes else -1, transform, "bone"))
    return Scene("AMASS", nodes, 1.0, "+y")
