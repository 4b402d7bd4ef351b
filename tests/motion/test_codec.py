import dataclasses

import msgpack
import numpy as np
import pytest

from motiondb import Motion
from motiondb.motion.codec import decode, encode
from tests.body.figures import CANONICAL, FPS, MIXAMO, PLUG_IN_GAIT, Walker

WALKER = Walker()
NAMES, POSITIONS = WALKER.points(CANONICAL)


def with_rotations():
    motion = WALKER.rigged(MIXAMO)
    count, random = len(motion.points), np.random.default_rng(0)
    skeleton = dataclasses.replace(
        motion.skeleton,
        channels=(("Zrotation", "Xrotation"),) * count,
        values=random.normal(size=(120, 2 * count)),
        axes=random.normal(size=(count, 3, 3)),
    )
    return Motion(motion.positions, points=motion.points, fps=FPS, skeleton=skeleton)


@pytest.mark.parametrize(
    "motion",
    [
        Motion(POSITIONS.astype("f4"), points=NAMES, fps=29.97),
        Motion(POSITIONS * [-17, 17, 17], points=NAMES, fps=FPS)[30:31],
        WALKER.motion(PLUG_IN_GAIT, units="cm", up="-x", mapping={"head": ["LFHD", "RBHD"]}),
        WALKER.motion(PLUG_IN_GAIT, events=[(3, "Foot Strike", "left")], first_frame=301),
        WALKER.rigged(MIXAMO, rename="bone{}".format)[5:9].mirrored(),
        with_rotations()[10:50],
    ],
)
def test_decoding_gives_the_motion_and_its_body_back(motion):
    data = encode(motion)
    back = decode(data, name="a", label="b", meta={"c": 1})
    assert (back.name, back.label, back.meta) == ("a", "b", {"c": 1})
    for field in ("points", "fps", "events", "first_frame", "units", "up", "rig"):
        assert getattr(back, field) == getattr(motion, field)
    assert back.positions.dtype == motion.positions.dtype
    np.testing.assert_array_equal(back.positions, motion.positions)
    np.testing.assert_array_equal(back.body.joints, motion.body.joints)
    if motion.skeleton:
        np.testing.assert_equal(vars(back.skeleton), vars(motion.skeleton))
    assert encode(back) == data == encode(motion.mirrored().mirrored())


def test_the_bytes_are_a_header_and_raw_little_endian_positions():
    motion = Motion(np.array([[[1, 2, np.nan]]], ">f4"), points=["a"], fps=30, name="ignored")
    header = msgpack.packb({"frames": 1, "points": ["a"], "dtype": "<f4", "fps": 30.0})
    values = bytes.fromhex("0000803f 00000040 0000c07f")
    assert encode(motion) == bytes([len(header), 0, 0, 0]) + header + values
