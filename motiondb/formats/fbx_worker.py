"""The process in which ufbx reads FBX files, so that a crash in it fails one file alone.

It is run as a script, and imports neither motiondb nor numpy, to start quickly. Each request is a
file's path and a time limit. Its answer is what `scene.Scene` needs, or the cause of a failure.
"""

import ctypes
import faulthandler
import os
import pickle
import signal
import sys
from array import array
from itertools import chain
from pathlib import Path
from typing import Any

import ufbx

_KINDS = {
    ufbx.ElementType.BONE: "bone",
    ufbx.ElementType.EMPTY: "empty",
    ufbx.ElementType.UNKNOWN: "empty",
}
_LINEAR = 1  # as in keyframes.py, like the 0, 3 and 7 that stand for the three properties
_Span = ctypes.c_size_t * 2


def read(path: str) -> tuple[Any, ...]:
    """The nodes, the metres in a unit, the up axis, and each take's name and animation."""
    with ufbx.load_memory(
        Path(path).read_bytes(),
        file_format=ufbx.FileFormat.FBX,
        ignore_geometry=True,
        ignore_embedded=True,
        node_depth_limit=1024,
        # These make every node inherit as in glTF, and lie at the point about which it turns.
        inherit_mode_handling=ufbx.InheritModeHandling.HELPER_NODES,
        pivot_handling=ufbx.PivotHandling.ADJUST_TO_ROTATION_PIVOT,
    ) as scene:
        settings = scene.settings
        nodes, stacks = _held(scene.nodes), _held(scene.anim_stacks)
        fps = settings.frames_per_second if 1 <= settings.frames_per_second <= 1000 else 30.0
        axis, sign = divmod(int(settings.axes.up), 2)
        return (
            [_node(node) for node in nodes],
            settings.unit_meters,
            "+-"[sign] + "xyzy"[axis],
            [(stack.name, _animation(scene, stack, fps)) for stack in stacks],
        )


def _held(elements: Any) -> list[Any]:
    """ufbx 0.0.5 caches each element without a reference, yet drops one when the scene is freed."""
    held = list(elements)
    for element in held:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(element))
    return held


def _node(node: Any) -> tuple[Any, ...]:
    helper = node.is_scale_helper or node.is_geometry_transform_helper
    return (
        node.name or ("world" if node.is_root else ""),
        node.parent.typed_id if node.parent else -1,
        tuple(chain(*node.local_transform)),
        "helper" if helper else _KINDS.get(node.attrib_type, "object"),
    )


def _animation(scene: Any, stack: Any, fps: float) -> tuple[Any, ...]:
    """The take with its layers, pre-rotations, pivots and tangents baked into linear keys."""
    start, stop = stack.time_begin, stack.time_end
    late = 0 < start < stop  # float32 is too coarse for a take that starts at a time of day
    options = {"resample_rate": fps, "max_keyframe_segments": 1024, "trim_start_time": late}
    with ufbx.bake_anim(scene, stack.anim, **options) as baked:
        if late:
            start, stop = 0.0, stop - start
        elif not stop > start:
            start, stop = baked.key_time_min, baked.key_time_max
        curves = [
            (node.typed_id, first, _LINEAR, *_keys(keys, width))
            for node in baked.nodes
            for first, width, keys in (
                (0, 3, node.translation_keys),
                (3, 4, node.rotation_keys),
                (7, 3, node.scale_keys),
            )
            if len(keys)
        ]
        return curves, start, stop, fps


def _keys(keys: Any, width: int) -> tuple[bytes, bytes]:
    """The times and values, as float32, from ufbx's own array of time, value and flags.

    The binding offers them only as an object for each key, which takes longer than all the rest
    of the reading. Its list ends in that array's address and length.
    """
    end = id(keys) + type(keys).__basicsize__
    address, count = _Span.from_address(end - ctypes.sizeof(_Span))
    if count != len(keys):
        raise RuntimeError("this ufbx is not version 0.0.5")
    numbers = array("d", ctypes.string_at(address, count * 8 * (width + 2)))
    times = numbers[:: width + 2]
    del numbers[width + 1 :: width + 2], numbers[:: width + 1]
    return array("f", times).tobytes(), array("f", numbers).tobytes()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    if sys.platform == "linux":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        most = int(sys.argv[1]) if hard < 0 else min(int(sys.argv[1]), hard)
        resource.setrlimit(resource.RLIMIT_AS, (most, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdout.buffer.write(b"!")  # it has started
    while True:
        sys.stdout.flush()
        try:
            path, seconds = pickle.load(sys.stdin.buffer)
            faulthandler.dump_traceback_later(seconds, exit=True)  # this needs no GIL
            answer: Any = read(path)
        except EOFError:
            os._exit(0)
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    main()
