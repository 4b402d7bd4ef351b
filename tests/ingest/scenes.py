"""GLB files with several takes, as a character's library has them."""

import json
import struct

import numpy as np

from motiondb.demo import perform


def write_takes(path, takes):
    """`takes` are synthetic performances by name. Their joints are keyed by translation."""
    rig, data, views, accessors = perform("walk"), bytearray(), [], []
    parents = np.array(rig.skeleton.parents)

    def add(values, kind):
        views.append({"buffer": 0, "byteOffset": len(data), "byteLength": 4 * values.size})
        accessors.append(
            {
                "bufferView": len(accessors),
                "componentType": 5126,
                "count": len(values),
                "type": kind,
            }
        )
        data.extend(values.astype("<f4").tobytes())
        return len(accessors) - 1

    def shifts(positions):
        local = positions - positions[:, parents] * (parents >= 0)[:, None]
        return local.swapaxes(0, 1) / 100

    nodes = [
        {"name": name, "translation": shift[0].tolist(), "children": children}
        for joint, (name, shift) in enumerate(
            zip(rig.points, shifts(rig.skeleton.rest_pose()[None]), strict=True)
        )
        for children in [np.flatnonzero(parents == joint).tolist()]
    ]
    channels = [
        {"sampler": n, "target": {"node": n, "path": "translation"}} for n in range(len(nodes))
    ]
    animations = []
    for name, take in takes.items():
        times = add(np.arange(len(take)) / take.fps, "SCALAR")
        samplers = [{"input": times, "output": add(x, "VEC3")} for x in shifts(take.positions)]
        animations.append({"name": name, "channels": channels, "samplers": samplers})
    document = {"asset": {"version": "2.0"}, "nodes": nodes, "animations": animations}
    document |= {
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(data)}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(data), len(text), b"JSON")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(head + text + struct.pack("<I4s", len(data), b"BIN\0") + data)
    return path
