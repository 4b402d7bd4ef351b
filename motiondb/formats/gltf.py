"""glTF 2.0, as JSON or as GLB, with VRM's names for the humanoid bones. GLB is written."""

import binascii
import gc
import json
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import numpy as np

from motiondb.body.coordinates import CoordinateSystem, to_canonical
from motiondb.errors import FormatError, MotionDBError
from motiondb.formats import text
from motiondb.formats.files import contents, damaged
from motiondb.formats.keyframes import CUBIC, LINEAR, ROTATION, SCALE, STEP, TRANSLATION
from motiondb.formats.kinematics import local_transforms
from motiondb.formats.plain_rig import rigged
from motiondb.formats.recording import Takes, rate_of
from motiondb.formats.registry import split_name
from motiondb.formats.scene import Animation, Node, Scene
from motiondb.limits import check_keys
from motiondb.motion import Motion

_FLOAT = 5126
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", _FLOAT: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_PROPERTIES = {"translation": TRANSLATION, "rotation": ROTATION, "scale": SCALE}
_INTERPOLATIONS = {"STEP": STEP, "LINEAR": LINEAR, "CUBICSPLINE": CUBIC}
_AT_REST = (0, 0, 0, 0, 0, 0, 1, 1, 1, 1)


def takes(path: Path) -> Takes:
    with _well_formed():
        file = _File(path)
        scene = Scene("glTF", _nodes(file.json), 1.0, "+y")
        animations = file.json.get("animations", [])
        return scene.takes(
            (str(a.get("name") or ""), partial(file.animation, a)) for a in animations
        )


def dependencies(path: Path) -> list[Path]:
    """The buffers beside a .gltf file."""
    with suppress(MotionDBError, OSError), _well_formed():
        if split_name(path)[1] == ".gltf":
            uris = (buffer["uri"] for buffer in _File(path).json["buffers"])
            return [_beside(path, uri) for uri in uris if not uri.startswith("data:")]
    return []


@contextmanager
def _well_formed() -> Iterator[None]:
    """JSON of the wrong structure fails in many ways, which all mean the same to a user."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, struct.error) as e:
        raise damaged(f"it is not valid glTF ({type(e).__name__}: {text.quote(str(e))})") from e
    except RecursionError:
        raise damaged("its JSON is nested too deeply") from None


def _loads(document: str) -> Any:
    """The garbage collector would double the time, looking for cycles that JSON cannot have."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return json.loads(document)
    finally:
        if collecting:
            gc.enable()


class _File:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._buffers: dict[int, bytes] = {}
        self._accessors: dict[int, bytes] = {}
        self._decoded = 0  # bytes
        data = contents(path)
        self._size = len(data)
        if data.startswith(b"glTF"):
            version, total, size = struct.unpack_from("<III", data, 4)
            if version == 2 and total > len(data):
                raise damaged(f"its header states {total:,} bytes but it holds {len(data):,}")
            data, self._binary = data[20 : 20 + size], data[28 + size : total]
        self.json: dict[str, Any] = _loads(text.decode(data.rstrip(b"\0"), "strict"))
        if not str(self.json["asset"]["version"]).startswith("2"):
            raise FormatError("only version 2 of glTF is read; export it as glTF 2.0")

    def animation(self, animation: dict[str, Any]) -> Animation:
        with _well_formed():
            curves, samplers, nodes = [], animation["samplers"], range(len(self.json["nodes"]))
            known, floats = self._accessors.get, self._floats
            for channel in animation["channels"]:
                target = channel["target"]
                if (start := _PROPERTIES.get(target["path"])) is None or "node" not in target:
                    continue  # the weights of a face, or a material
                sampler, node = samplers[channel["sampler"]], nodes[target["node"]] + 1
                kind = _INTERPOLATIONS[sampler.get("interpolation", "LINEAR")]
                times, values = sampler["input"], sampler["output"]
                times, values = known(times) or floats(times), known(values) or floats(values)
                curves.append((node, start, kind, times, values))
            if not curves:
                return Animation([], 0, 0, 0)
            clocks = np.frombuffer(b"".join({curve[3] for curve in curves}), np.float32)
            times = np.unique(clocks).astype(np.float64)
            return Animation(curves, times[0], times[-1], _rate(times))

    def _floats(self, index: int) -> bytes:
        """An accessor's numbers as float32. A library has thousands, nearly all plain floats."""
        accessor = self.json["accessors"][index]
        count, width, kind = accessor["count"], _WIDTHS[accessor["type"]], accessor["componentType"]
        self._decoded += 4 * width * abs(count)
        check_keys(self._decoded)
        if not (sparse := accessor.get("sparse")) and kind == _FLOAT:
            return self._accessors.setdefault(index, self._bytes(accessor, count, 4 * width))
        array = self._array(accessor, kind, count, width).astype(np.float32)
        if sparse:
            where, changed = sparse["indices"], sparse["count"]
            rows = self._array(where, where["componentType"], changed, 1)[:, 0]
            array[rows] = self._array(sparse["values"], kind, changed, width)
        if accessor.get("normalized") and kind != _FLOAT:
            array = (array / np.float32(np.iinfo(_COMPONENTS[kind]).max)).clip(-1)
        return self._accessors.setdefault(index, array.tobytes())

    def _array(self, place: dict[str, Any], kind: int, count: int, width: int) -> np.ndarray:
        element = np.dtype((_COMPONENTS[kind], (width,)))
        return np.frombuffer(self._bytes(place, count, element.itemsize), element)

    def _bytes(self, place: dict[str, Any], count: int, size: int) -> bytes:
        """`count` elements of `size` bytes, with no padding between. With no view, zeros."""
        if "bufferView" not in place and count <= self._size:  # their times would be in the file
            return bytes(count * size)
        view = self.json["bufferViews"][place["bufferView"]]
        data = self._buffers.get(view["buffer"]) or self._buffer(view["buffer"])
        start = view.get("byteOffset", 0) + place.get("byteOffset", 0)
        stride = view.get("byteStride") or size
        stop = start + stride * (count - 1) + size
        if not 0 <= start < stop <= len(data):
            raise damaged("its keys lie beyond the end of their buffer")
        if stride == size:
            return data[start:stop]
        return np.ndarray((count,), f"V{size}", data, start, (stride,)).tobytes()

    def _buffer(self, index: int) -> bytes:
        buffer = self.json["buffers"][index]
        if (uri := buffer.get("uri")) is None and "meshopt" in str(buffer.get("extensions")):
            raise FormatError(
                "its keys are compressed with meshopt; export it without compression, or expand it "
                "with `gltf-transform copy`"
            )
        if uri is None:
            data = self._binary
        elif uri.startswith("data:"):
            data = binascii.a2b_base64(uri.partition(",")[2])
        elif (file := _beside(self._path, uri)).is_file():
            data = file.read_bytes()
            self._size += len(data)
        else:
            raise FormatError(f"its buffer {text.quote(uri)} is missing; put that file beside it")
        return self._buffers.setdefault(index, data)


def _beside(path: Path, uri: str) -> Path:
    """The file that a buffer names, which must be in or below the folder of `path`."""
    file = path.parent / unquote(uri).replace("\\", "/")
    relative = not re.match(r"[A-Za-z][A-Za-z\d+.-]*:|[\\/]", unquote(uri))
    # In a cache of links, the buffer's link leads to the same folder as the file's own.
    folders = path.parent.resolve(), path.resolve().parent
    if not relative or not any(map(file.resolve().is_relative_to, folders)):
        raise FormatError(
            f"its buffer {text.quote(uri)} lies outside its folder, and is not read; export it "
            "as GLB, or with the buffer beside it"
        )
    return file


def _nodes(document: dict[str, Any]) -> list[Node]:
    """The world, and then the file's nodes. A VRM file's bones are only those of its humanoid."""
    nodes, extensions = document.get("nodes", []), document.get("extensions", {})
    parents = {child: n for n, node in enumerate(nodes, 1) for child in node.get("children", ())}
    humanoid: dict[int, str] = {}
    for name in ("VRMC_vrm_animation", "VRMC_vrm", "VRM"):
        listed = extensions.get(name, {}).get("humanoid", {}).get("humanBones", [])
        pairs = listed.items() if isinstance(listed, dict) else ((b["bone"], b) for b in listed)
        humanoid |= {bone["node"]: str(role) for role, bone in pairs if bone}
    bones = set(humanoid) or {n for skin in document.get("skins", []) for n in skin["joints"]}
    found = [Node("world", -1, _AT_REST, "empty")]
    for n, node in enumerate(nodes):
        other = "object" if humanoid or "mesh" in node or "camera" in node else "empty"
        name = humanoid.get(n) or str(node.get("name") or "")
        found.append(
            Node(name, parents.get(n, 0), _transform(node), "bone" if n in bones else other)
        )
    return found


def _transform(node: dict[str, Any]) -> list[float]:
    if "matrix" in node:
        matrix = np.array(node["matrix"], np.float64).reshape(4, 4).T
        scale = np.linalg.norm(matrix[:3, :3], axis=0) * np.sign(np.linalg.det(matrix[:3, :3]))
        turn = np.asarray_chkfinite(matrix[:3, :3] / scale if scale.all() else np.eye(3))
        return [*matrix[:3, 3], *_quaternions(turn), *scale]
    x, y, z = node.get("translation", _AT_REST[:3])
    i, j, k, w = node.get("rotation", _AT_REST[3:7])
    a, b, c = node.get("scale", _AT_REST[7:])
    return list(map(float, (x, y, z, i, j, k, w, a, b, c)))


def _rate(times: np.ndarray) -> float:
    """glTF states no rate. It is that of the grid on which the keys lie, or else 30 to 120 Hz."""
    steps = np.diff(times)
    steps = steps[steps > 4e-4]
    if not len(steps) or not np.isfinite(span := float(steps.sum())):
        return 30.0
    counts = steps / steps[steps < 1.2 * steps.min()].mean()
    frames = float(np.rint(counts).sum())
    if frames > 9.9 * span and np.abs(counts - np.rint(counts)).max() < 0.15:
        jitter = float(np.abs(steps - np.rint(counts) * span / frames).max())
        return rate_of(span / frames, (2 * jitter + 2e-7 * abs(times[-1])) / frames)
    return 30.0 * min(max(round(len(steps) / span / 30), 1), 4)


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
            "componentType": next(code for code, name in _COMPONENTS.items() if name == dtype),
            "count": len(rows),
            "type": next(name for name, width in _WIDTHS.items() if width == rows.shape[1]),
        }
        if bounds:
            accessor |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        self.accessors.append(accessor)
        self.views.append({"buffer": 0, "byteOffset": len(self.data), "byteLength": rows.nbytes})
        self.data += rows.tobytes()
        return len(self.accessors) - 1


def write(motion: Motion, file: BinaryIO) -> None:
    """The rig, its animation and a stick figure, in metres with Y up, as glTF requires.

    Each joint has the axes that it had in its source.
    """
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
    header = json.dumps(document, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 4)
    total = 28 + len(header) + len(buffer.data)
    file.write(struct.pack("<4sIII4s", b"glTF", 2, total, len(header), b"JSON") + header)
    file.write(struct.pack("<I4s", len(buffer.data), b"BIN\0") + buffer.data)


def _quaternions(matrices: np.ndarray) -> np.ndarray:
    from scipy.spatial.transform import Rotation  # slow to import, and most files need none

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
