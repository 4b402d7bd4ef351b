"""Small files of the formats that motiondb reads but does not write, for the fuzz and the tests."""

import base64
import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from motiondb import Motion
from motiondb.formats import write
from motiondb.formats.kinematics import local_transforms, zyx

_TICKS = 46_186_158_000  # in an FBX second


def gltf(motion: Motion, edit: Callable[[Any, Callable[..., int]], object] | None = None) -> bytes:
    """The motion as JSON glTF. `edit` gets the document, and a function that adds an accessor."""
    with tempfile.TemporaryDirectory() as folder:
        write(motion, path := Path(folder, "a.glb"))
        data = path.read_bytes()
    size = int.from_bytes(data[12:16], "little")
    document, buffer = json.loads(data[20 : 20 + size]), bytearray(data[28 + size :])

    def add(values: Any, dtype: str = "<f4", **fields: Any) -> int:
        array = np.array(values, dtype).reshape(len(values), -1)
        views = document["bufferViews"]
        views.append({"buffer": 0, "byteOffset": len(buffer), "byteLength": array.nbytes})
        buffer.extend(array.tobytes() + bytes(-array.nbytes % 4))
        accessor = {
            "bufferView": len(views) - 1,
            "componentType": {"<f4": 5126, "<i2": 5122, "<u2": 5123}[dtype],
            "count": len(array),
            "type": {1: "SCALAR", 3: "VEC3", 4: "VEC4"}[array.shape[1]],
        }
        document["accessors"].append(accessor | fields)
        return len(document["accessors"]) - 1

    if edit:
        edit(document, add)
    uri = "data:application/octet-stream;base64," + base64.b64encode(buffer).decode()
    document["buffers"][0] = {"uri": uri} | document["buffers"][0] | {"byteLength": len(buffer)}
    return json.dumps(document).encode()


def fbx(motion: Motion, extras: Mapping[str, Mapping[str, Any]] = {}, up: int = 1) -> bytes:
    """A rigged motion in centimetres as ASCII FBX 7.4. `extras` are properties, by joint."""
    skeleton = motion.skeleton
    assert skeleton
    ticks = np.rint(np.arange(len(motion)) / motion.fps * _TICKS).astype(np.int64)
    span = {"LocalStart": 0, "LocalStop": ticks[-1]}
    objects = [_object("AnimationStack", 1, "AnimStack::walk", "", span)]
    objects += [_object("AnimationLayer", 2, "AnimLayer::base", "", {})]
    links = ['"OO",2,1']
    for joint, (shifts, turns) in enumerate(local_transforms(skeleton)):
        name, model = motion.points[joint], 100 * (joint + 1)
        own = {"RotationActive": 1, "InheritType": 1, "Lcl Translation": skeleton.offsets[joint]}
        objects += [
            _object("Model", model, f"Model::{name}", "LimbNode", own | dict(extras.get(name, {}))),
            _object("NodeAttribute", model + 1, "NodeAttribute::", "LimbNode", {}),
        ]
        links += [
            f'"OO",{model},{100 * (skeleton.parents[joint] + 1)}',
            f'"OO",{model + 1},{model}',
        ]
        keyed = [("Rotation", zyx(turns)[::-1]), *[("Translation", shifts.T)] * (not joint)]
        for node, (kind, curves) in zip((model + 10, model + 20), keyed, strict=False):
            objects += [_object("AnimationCurveNode", node, f"AnimCurveNode::{kind[0]}", "", {})]
            links += [f'"OO",{node},2', f'"OP",{node},{model},"Lcl {kind}"']
            for curve, (axis, values) in enumerate(zip("XYZ", curves, strict=True), node + 1):
                arrays = {"KeyTime": ticks, "KeyValueFloat": values.round(4), "KeyAttrFlags": [4]}
                arrays |= {"KeyAttrDataFloat": [0] * 4, "KeyAttrRefCount": [len(ticks)]}
                body = "".join(f"{k}: *{len(v)} {{\na: {_list(v)}\n}}\n" for k, v in arrays.items())
                objects += [f'AnimationCurve: {curve}, "AnimCurve::", "" {{\n{body}}}\n']
                links += [f'"OP",{curve},{node},"d|{axis}"']
    settings = {"UpAxis": up, "FrontAxis": 3 - up, "TimeMode": 14, "CustomFrameRate": motion.fps}
    return (
        "; FBX 7.4.0 project file\nFBXHeaderExtension: {\nFBXVersion: 7400\n}\n"
        f"GlobalSettings: {{\n{_properties(settings)}}}\nObjects: {{\n{''.join(objects)}}}\n"
        "Connections: {\n" + "".join(f"C: {link}\n" for link in links) + "}\n"
    ).encode()


def _object(kind: str, number: int, name: str, subtype: str, properties: Mapping[str, Any]) -> str:
    return f'{kind}: {number}, "{name}", "{subtype}" {{\n{_properties(properties)}}}\n'


def _properties(values: Mapping[str, Any]) -> str:
    lines = []
    for key, value in values.items():
        kind = "Vector3D" if np.ndim(value) else "double" if isinstance(value, float) else "int"
        kind = "KTime" if key.startswith("Local") else kind
        lines.append(f'P: "{key}", "{kind}", "", "A",{_list(value)}\n')
    return f"Properties70: {{\n{''.join(lines)}}}\n"


def _list(values: Any) -> str:
    return ",".join(map(str, np.ravel(values).tolist()))


def smpl_poses(frames: int, width: int = 156) -> tuple[np.ndarray, np.ndarray]:
    """AMASS's `poses` and `trans`: standing along Z, facing -Y, and raising the left knee."""
    poses = np.zeros((frames, width))
    poses[:, 0] = np.pi / 2
    poses[:, 12] = np.linspace(0, np.pi / 2, frames)
    poses[:, 3] = -poses[:, 12]
    poses[:, 50], poses[:, 53] = -1.2, 1.2  # the arms hang
    return poses, np.tile([0, 0, 0.95], (frames, 1))


def ntu(frames: Sequence[Mapping[str, np.ndarray]]) -> bytes:
    """A .skeleton file. Each frame has the 25 joints of each body, by its id."""
    lines = [str(len(frames))]
    for bodies in frames:
        lines.append(str(len(bodies)))
        for body, joints in bodies.items():
            lines += [f"{body} 0 1 1 1 1 0 0.02 0.05 2", "25"]
            lines += [f"{x} {y} {z} 277.4 191.8 1036.2 519.1 NaN 0 1 0 2" for x, y, z in joints]
    return "\r\n".join([*lines, ""]).encode()
