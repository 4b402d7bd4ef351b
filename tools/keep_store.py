"""Write the small store of synthetic clips that every later release must open.

    python -m tools.keep_store

Run it once for each new format, and keep what it wrote for the earlier ones.
"""

import hashlib
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from motiondb import Motion, MotionDB, layout
from motiondb.body.canonical import JOINTS
from motiondb.demo import perform
from motiondb.motion import Event
from motiondb.store import Writer, pack

TARGET = Path(__file__).parents[1] / f"tests/database/stores/format-{layout.FORMAT_VERSION}.zip"


def facts(motion: Motion) -> dict[str, Any]:
    """All that was given of a motion, as JSON holds it, without the help of its stored bytes."""

    def digest(array: np.ndarray) -> str:
        data = array.astype(array.dtype.newbyteorder("<")).tobytes()
        return f"{array.dtype.name} {array.shape} {hashlib.sha256(data).hexdigest()}"

    rig = motion.skeleton
    plain = {
        "label": motion.label,
        "meta": motion.meta,
        "points": motion.points,
        "fps": motion.fps,
        "first_frame": motion.first_frame,
        "events": motion.events,
        "positions": digest(motion.positions),
        "skeleton": rig and [rig.parents, rig.channels, digest(rig.offsets), digest(rig.values)],
    }
    return json.loads(json.dumps(plain))


def clips() -> list[Motion]:
    """Takes with a skeleton, a slice of one, and bare points with a gap and every option."""
    takes = [perform(each, performer=n, fps=8) for each in ("walk", "squat") for n in range(2)]
    joints = perform("walk", performer=2, fps=12).body.joints
    positions = (1000 * joints[..., [2, 0, 1]]).astype(np.float32)
    positions[4, JOINTS.index("left_wrist")] = np.nan
    bare = Motion(
        positions,
        points=JOINTS,
        fps=12.5,
        name="café/marche",
        meta={"age": 31, "mass": 70.5, "left": True, "tags": ["a", 1], "date": "2024-02-29"},
        units="mm",
        up="z",
        events=[Event(2, "Foot Strike", "left"), Event(9, "Start", "")],
        first_frame=100,
    )
    return [*takes, perform("wave_left", fps=8)[2:12].replace(name="slice", label=None), bare]


def _outdate(txn: Writer) -> None:
    """No release reads another's derived data, so its bulk need not be kept."""
    txn.put(layout.STATE, b"state", pack({"version": 0}))
    txn.delete(layout.STATE, b"projection")
    txn.delete(layout.MODEL, b"model")


def main() -> None:
    motions = clips()
    with tempfile.TemporaryDirectory() as folder:
        with MotionDB.open(Path(folder, "kept.mdb")) as db:
            db.insert(motions[0], name="deleted")  # leaves a vacant row
            assert not db.insert_many(motions).failed
            db.delete("deleted")
            db.reindex(epsilon=0.75)
            db.train(dynemes=4)
            db._store.compact(_outdate)
        with zipfile.ZipFile(TARGET, "w") as archive:
            recorded = json.dumps({motion.name: facts(motion) for motion in motions}, indent=1)
            data = Path(folder, "kept.mdb/data.mdb").read_bytes()
            for name, content in ("clips.json", recorded), ("kept.mdb/data.mdb", data):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    print(f"{TARGET.name}: {TARGET.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
