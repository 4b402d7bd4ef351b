from motiondb.demo import perform
from motiondb.motion import codec

CLIPS = [
    perform(each, performer=n, fps=15) for each in ("walk", "squat", "wave_left") for n in range(4)
]


def whole(motion):
    return motion.name, motion.label, motion.meta, codec.encode(motion)


def contents(db):
    return [whole(db.get(name)) for name in db]


def damage(path, data):
    """Flip a bit wherever the closed store's file holds `data`."""
    file = path / "data.mdb"
    before = file.read_bytes()
    assert data in before
    file.write_bytes(before.replace(data, bytes([data[0] ^ 1]) + data[1:]))


def damage_motion(path, motion):
    damage(path, motion.positions[3].tobytes())
