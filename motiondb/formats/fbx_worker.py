"""The process in which ufbx reads FBX files, so that a crash in it fails one file alone.

It is run as a script, and imports neither motiondb nor numpy, to start quickly. Each request is a
file's bytes, and each answer what `scene.Scene` needs or else the cause of a failure.
"""

import ctypes
import gc
import os
import pickle
import signal
import sys
from array import array
from itertools import chain
from operator import attrgetter
from typing import Any

import ufbx

_KINDS = {
    ufbx.ElementType.BONE: "bone",
    ufbx.ElementType.EMPTY: "empty",
    ufbx.ElementType.UNKNOWN: "empty",
}
_TIME, _VALUE = attrgetter("time"), attrgetter("value")
_LINEAR = 1


def read(data: bytes) -> tuple[Any, ...]:
    """The nodes, the metres in a unit, the up axis, and each take's name and animation."""
    with ufbx.load_memory(
        data,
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
    with ufbx.bake_anim(scene, stack.anim, resample_rate=fps, max_keyframe_segments=1024) as baked:
        start, stop = stack.time_begin, stack.time_end
        if not stop > start:
            start, stop = baked.key_time_min, baked.key_time_max
        curves = []
        for node in baked.nodes:
            for first, listed, constant in (
                (0, node.translation_keys, node.constant_translation),
                (3, node.rotation_keys, node.constant_rotation),
                (7, node.scale_keys, node.constant_scale),
            ):
                if keys := [listed[0]] if constant and len(listed) else list(listed):
                    # From 0, since float32 is too coarse for a take that starts at a time of day.
                    times = array("f", [time - start for time in map(_TIME, keys)])
                    values = array("f", list(chain.from_iterable(map(_VALUE, keys))))
                    curves.append((node.typed_id, first, _LINEAR, bytes(times), bytes(values)))
        return curves, 0.0, stop - start, fps


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    gc.disable()  # nothing here forms a cycle, and the many keys would set it off again and again
    if sys.platform == "linux":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        most = int(sys.argv[1]) if hard < 0 else min(int(sys.argv[1]), hard)
        resource.setrlimit(resource.RLIMIT_AS, (most, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    pickle.dump(None, sys.stdout.buffer)  # it has started
    while True:
        sys.stdout.flush()
        try:
            answer: Any = read(pickle.load(sys.stdin.buffer))
        except EOFError:
            os._exit(0)
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    main()
