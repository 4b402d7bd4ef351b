"""Check scene files against assimp, an independent reader: positions, and our own GLB and BVH.

    python -m tools.check_scenes FOLDER...

It needs assimp's library (Debian: libassimp5). For each take, assimp's keys are interpolated here
with scipy, and the joints' positions compared with motiondb's. The first take of each file is then
exported as GLB and BVH, with its own rig and with the plain one, and compared again as assimp reads
those. The exit status is 1 if any joint is off by over a millimetre.

assimp drops the tangents of FBX curves. So where an FBX take differs, it is judged on the frames
for which a joint and all above it have keys, and the difference elsewhere is printed.
"""

import argparse
import ctypes as c
import ctypes.util
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from motiondb import Motion, MotionDBError
from motiondb.body.canonical import JOINTS
from motiondb.formats import read_takes, write
from motiondb.formats.plain_rig import rigged

SUFFIXES = (".fbx", ".glb", ".gltf", ".vrma")


def _struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


# The first fields of assimp's structures, as its headers declare them.
_List = c.POINTER(c.c_void_p)
_Name = _struct(length=c.c_uint32, text=c.c_char * 1024)
_Node = _struct(name=_Name, matrix=c.c_float * 16, parent=c.c_void_p, n=c.c_uint, children=_List)
_Animation = _struct(name=_Name, ticks=c.c_double, rate=c.c_double, n=c.c_uint, channels=_List)
_Channel = _struct(
    name=_Name,
    **{f"{k}{end}": t for k in "trs" for end, t in (("_count", c.c_uint), ("_keys", c.c_void_p))},
)
_Scene = _struct(
    flags=c.c_uint,
    root=c.c_void_p,
    n_meshes=c.c_uint,
    meshes=_List,
    n_materials=c.c_uint,
    materials=_List,
    n=c.c_uint,
    animations=_List,
)


@cache
def library() -> Any:
    """None if assimp is not installed."""
    if not (name := ctypes.util.find_library("assimp")):
        return None
    assimp = c.CDLL(name)
    assimp.aiImportFileFromMemoryWithProperties.restype = c.c_void_p
    assimp.aiCreatePropertyStore.restype = c.c_void_p
    assimp.aiGetErrorString.restype = c.c_char_p
    return assimp


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    assimp = library()
    options = c.c_void_p(assimp.aiCreatePropertyStore())
    # With pivots as nodes of their own, assimp 5.2 puts joints metres out of place.
    assimp.aiSetImportPropertyInteger(options, b"IMPORT_FBX_PRESERVE_PIVOTS", 0)
    data, suffix = path.read_bytes(), path.suffix.lower().replace("vrma", "glb")[1:].encode()
    address = assimp.aiImportFileFromMemoryWithProperties(data, len(data), 0, suffix, options)
    assimp.aiReleasePropertyStore(options)
    if not address:
        raise ValueError(f"assimp refuses {path.name}: {assimp.aiGetErrorString().decode()[:80]}")
    try:
        yield _Scene.from_address(address)
    finally:
        assimp.aiReleaseImport(c.c_void_p(address))


def _keys(channel: Any, kind: str) -> tuple[np.ndarray, np.ndarray]:
    width, count = 4 if kind == "r" else 3, getattr(channel, f"{kind}_count")
    version = library().aiGetVersionMajor(), library().aiGetVersionMinor()
    size = 32 if kind == "r" and version >= (5, 4) else 24
    raw = c.string_at(getattr(channel, f"{kind}_keys"), count * size)
    times, first = np.unique(np.ndarray(count, "f8", raw, 0, size), return_index=True)
    return times, np.ndarray((count, width), "f4", raw, 8, (size, 4))[first]


def _sampled(times: np.ndarray, values: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    if values.shape[1] == 3:
        return np.stack([np.interp(ticks, times, column) for column in values.T], axis=1)
    turns = Rotation.from_quat(values[:, [1, 2, 3, 0]])
    if len(times) == 1:
        return turns.as_matrix()
    return Slerp(times, turns)(ticks.clip(times[0], times[-1])).as_matrix()


def positions(
    scene: Any, take: str | None, motion: Motion, *, fbx: bool = False, keyed: bool = False
) -> list[tuple[str, np.ndarray]]:
    """Each node's name, and where assimp has it. With `keyed`, it is NaN between keys."""
    takes = [_Animation.from_address(address) for address in scene.animations[: scene.n]]
    animation = next((a for a in takes if a.name.text.decode() == take), takes[0])
    listed = map(_Channel.from_address, animation.channels[: animation.n])
    channels = {channel.name.text: [_keys(channel, k) for k in "trs"] for channel in listed}
    start = min(times[0] for own in channels.values() for times, _ in own if len(times) > 1)
    ticks = np.arange(len(motion)) / motion.fps * animation.rate + (0 if fbx else start)
    found, pending = [], [(scene.root, np.eye(4))]
    while pending:
        address, above = pending.pop()
        node = _Node.from_address(address)
        local = np.tile(np.reshape(node.matrix, (4, 4)), (len(ticks), 1, 1))
        if curves := channels.get(node.name.text):
            shift, turn, scale = (_sampled(*curve, ticks) for curve in curves)
            local[:, :3, :3], local[:, :3, 3] = turn * scale[:, None], shift
            for times, _ in curves if keyed else ():
                local[(np.abs(times - ticks[:, None]).min(axis=1) > 1e-3) & (len(times) > 2)] = (
                    np.nan
                )
        world = above @ local
        found.append((node.name.text.decode(errors="replace"), world[:, :3, 3]))
        pending += [(child, world) for child in node.children[: node.n]]
    return found


def millimetres(motion: Motion, theirs: list[tuple[str, np.ndarray]], scale: float = 1) -> float:
    """The farthest that a joint gets from the node of its name, or else from the nearest node.

    `scale` is their unit in ours. Where a file's unit is absurd, the body has an adult's size.
    """
    named, errors = dict(theirs), []
    for name, ours in zip(motion.points, motion.positions.swapaxes(0, 1), strict=True):
        options = np.array([named[name]] if name in named else [path for _, path in theirs])
        errors.append(np.fmax.reduce(np.linalg.norm(options * scale - ours, axis=2), axis=1).min())
    return 1000 * float(np.nanmax(errors)) * motion.metres_per_unit


def compared(path: Path, takes: dict[str | None, Motion], *, keyed: bool = False) -> float:
    fbx = path.suffix.lower() == ".fbx"
    with opened(path) as scene:
        return max(
            millimetres(motion, positions(scene, name, motion, fbx=fbx, keyed=keyed))
            for name, motion in takes.items()
        )


def exported(motion: Motion, suffix: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write(motion, path := Path(folder, "out" + suffix))
        with opened(path) as scene:
            theirs = positions(scene, None, rigged(motion))
    motion = rigged(motion)
    return millimetres(motion, theirs, 1 / motion.metres_per_unit if suffix == ".glb" else 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    files = (path for folder in parser.parse_args().folders for path in sorted(folder.rglob("*")))
    if not library():
        sys.exit("assimp is not installed")
    worst = 0.0
    for path in (path for path in files if path.suffix.lower() in SUFFIXES):
        try:
            takes = {name: m for name, m in read_takes(path) if isinstance(m, Motion) and m.parts}
            if not takes:
                continue
            error, note = compared(path, takes), ""
            if error > 1 and path.suffix.lower() == ".fbx":
                error, note = compared(path, takes, keyed=True), f" ({error:.0f} between keys)"
        except (MotionDBError, ValueError) as refusal:
            print(refusal)
            continue
        first = next(iter(takes.values()))
        plain = Motion(first.body.joints, points=JOINTS, fps=first.fps, up="y")
        out = [exported(each, suffix) for each in (first, plain) for suffix in (".glb", ".bvh")]
        worst = np.max([worst, error, *out])
        print(
            f"{path.name}: {len(takes)} takes within {error:.3f} mm{note}; "
            f"exports within {max(out):.3f} mm"
        )
    sys.exit(int(not worst <= 1))


if __name__ == "__main__":
    main()
