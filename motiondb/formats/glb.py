"""Writing binary glTF: the rig, its animation, and a stick figure for viewers to show."""

import json
import struct
from typing import Any, BinaryIO

import numpy as np
from scipy.spatial.transform import Rotation

from motiondb.body.coordinates import CoordinateSystem, to_canonical
from motiondb.formats.gltf import COMPONENTS, WIDTHS
from motiondb.formats.kinematics import local_transforms
from motiondb.formats.plain_rig import rigged
from motiondb.motion import Motion

_CODES = {np.dtype(name): code for code, name in COMPONENTS.items()}
_TYPES = {width: name for name, width in WIDTHS.items()}


class _Buffer:
    def __init__(self) -> None:
        self.data = bytearray()
        self.views: list[dict[str, Any]] = []
        self.accessors: list[dict[str, Any]] = []

    def add(self, values: np.ndarray, dtype: str = "<f4", *, bounds: bool = False) -> int:
        """The index of a new accessor with an element for each row of `values`."""
        rows = values.astype(dtype).reshape(len(values), -1)
        accessor = {
            "bufferView": len(self.views),
            "componentType": _CODES[rows.dtype],
            "count": len(rows),
            "type": _TYPES[rows.shape[1]],
        }
        if bounds:
            accessor |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        self.accessors.append(accessor)
        self.views.append({"buffer": 0, "byteOffset": len(self.data), "byteLength": rows.nbytes})
        self.data += rows.tobytes()
        return len(self.accessors) - 1


def write(motion: Motion, file: BinaryIO) -> None:
    """In metres with Y up, as glTF requires. Each joint has the axes that it had in its source."""
    motion = rigged(motion)
    skeleton, count, buffer = motion.skeleton, len(motion.points), _Buffer()
    assert skeleton
    metres = motion.metres_per_unit or 1.0
    upright = to_canonical(np.eye(3), CoordinateSystem(1, motion.up or "+y", False, False)).T
    axes = np.tile(np.eye(3), (count, 1, 1)) if skeleton.axes is None else skeleton.axes
    times = buffer.add(np.arange(len(motion)) / motion.fps, bounds=True)
    nodes: list[dict[str, Any]] = []
    channels: list[dict[str, Any]] = []
    samplers: list[dict[str, Any]] = []
    armature: dict[str, Any] = {"name": "Armature", "rotation": _quaternions(upright).tolist()}
    for joint, (shifts, turns) in enumerate(local_transforms(skeleton)):
        parent = skeleton.parents[joint]
        above = np.eye(3) if parent < 0 else axes[parent]
        (armature if parent < 0 else nodes[parent]).setdefault("children", []).append(joint)
        nodes.append(
            {
                "name": motion.points[joint],
                "translation": (skeleton.offsets[joint] @ above * metres).tolist(),
                "rotation": _quaternions(above.T @ axes[joint]).tolist(),
            }
        )
        keyed = {name[1:] for name in skeleton.channels[joint]}
        keys = {"translation": shifts @ above * metres} if "position" in keyed else {}
        if "rotation" in keyed:
            keys["rotation"] = _continuous(_quaternions(above.T @ turns @ axes[joint]))
        for path, values in keys.items():
            channels.append({"sampler": len(samplers), "target": {"node": joint, "path": path}})
            samplers.append({"input": times, "output": buffer.add(values)})

    rest = skeleton.rest_pose() * metres
    binds = np.tile(np.eye(4), (count, 1, 1))  # the inverse of each joint's rest pose, by columns
    binds[:, :3, :3], binds[:, 3, :3] = axes, -(rest[:, None] @ axes)[:, 0]
    figure = _stick_figure(rest, np.array(skeleton.parents), buffer)
    document = {
        "asset": {"version": "2.0", "generator": "motiondb"},
        "scene": 0,
        "scenes": [{"nodes": [count, count + 1]}],
        "nodes": [*nodes, armature, {"name": "Figure", "mesh": 0, "skin": 0}],
        "meshes": [{"primitives": [{"attributes": figure}]}],
        "skins": [{"joints": list(range(count)), "inverseBindMatrices": buffer.add(binds)}],
        "animations": [
            {
                "name": (motion.name or "motion").rpartition("/")[2],
                "channels": channels,
                "samplers": samplers,
            }
        ],
        "accessors": buffer.accessors,
        "bufferViews": buffer.views,
        "buffers": [{"byteLength": len(buffer.data)}],
    }
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    total = 28 + len(text) + len(buffer.data)
    file.write(struct.pack("<4sIII4s", b"glTF", 2, total, len(text), b"JSON") + text)
    file.write(struct.pack("<I4s", len(buffer.data), b"BIN\0") + buffer.data)


def _quaternions(matrices: np.ndarray) -> np.ndarray:
    return Rotation.from_matrix(matrices).as_quat()


def _continuous(quaternions: np.ndarray) -> np.ndarray:
    """Each with the sign nearer the one before, for engines that interpolate componentwise."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=1) < 0, -1, 1)
    return quaternions * np.cumprod([1, *flips])[:, None]


def _stick_figure(rest: np.ndarray, parents: np.ndarray, buffer: _Buffer) -> dict[str, int]:
    """A mesh's attributes: for each bone, a slim tetrahedron that moves with its first joint."""
    owners = np.where(parents < 0, np.arange(len(parents)), parents)
    bones = rest - rest[owners]
    lengths = np.linalg.norm(bones, axis=1, keepdims=True)
    across = np.cross(bones, np.eye(3)[np.abs(bones).argmin(axis=1)])
    third = np.cross(bones, across) / (lengths + 1e-30)
    base = [rest[owners] + 0.08 * (np.cos(a) * across + np.sin(a) * third) for a in (0, 2.1, 4.2)]
    corners = np.stack([*base, rest], axis=1)[:, [0, 1, 3, 1, 2, 3, 2, 0, 3, 2, 1, 0]]
    first = np.tile([1, 0, 0, 0], (12 * len(rest), 1))
    return {
        "POSITION": buffer.add(corners.reshape(-1, 3), bounds=True),
        "JOINTS_0": buffer.add(first * np.repeat(owners, 12)[:, None], "<u2"),
        "WEIGHTS_0": buffer.add(first),
    }
