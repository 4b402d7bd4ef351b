import itertools
import time

import numpy as np

from motiondb import Motion, catalog
from motiondb.demo import perform
from motiondb.index import state
from motiondb.motion import codec

CLIPS = [
    perform(each, performer=n, fps=15) for each in ("walk", "squat", "wave_left") for n in range(4)
]


def whole(motion):
    return motion.name, motion.label, motion.meta, codec.encode(motion)


def contents(db):
    return [whole(db.get(name)) for name in db]


def bulky(motion):
    """`motion` with 4,000 more points. They are no joints, so it is large and costs no work."""
    positions = np.pad(motion.positions.astype(float), [(0, 0), (0, 4000), (0, 0)])
    points = [*motion.points, *map("prop{}".format, range(4000))]
    return Motion(positions, points=points, fps=motion.fps)


def tamper(path, change):
    """Change a store's tables behind its back."""
    with catalog.open_store(path, create=False) as store:
        return store.write(change)


def outdate(path):
    tamper(path, lambda txn: state.save(txn, state.State(version=0), {}))


def slow_machine(monkeypatch):
    """A minute passes whenever the clock is read, so an import commits after every clip."""
    monkeypatch.setattr(time, "monotonic", itertools.count(time.monotonic(), 60).__next__)


def damage(path, data):
    """Flip a bit wherever the closed store's file holds `data`."""
    file = path / "data.mdb"
    before = file.read_bytes()
    assert data in before
    file.write_bytes(before.replace(data, bytes([data[0] ^ 1]) + data[1:]))


def damage_motion(path, motion):
    damage(path, motion.positions[3].tobytes())
