import datetime
import pickle

import numpy as np
import pytest

from motiondb import Motion, MotionDBError, limits
from motiondb.body.skeleton import Skeleton
from motiondb.formats.kinematics import forward, rotation
from motiondb.motion import Event
from motiondb.motion.metadata import clean_label, clean_meta, clean_name
from tests.body.figures import CANONICAL, FPS, MIXAMO, Walker

WALKER = Walker()
NAMES, POSITIONS = WALKER.points(CANONICAL)


def motion_of(positions=POSITIONS, **options):
    return Motion(positions, **{"points": NAMES, "fps": FPS, **options})


def test_a_motion_is_immutable_and_survives_pickling():
    given, meta = POSITIONS.copy(), {"tags": ["a"]}
    motion = motion_of(given, name="walk", label="gait", meta=meta)
    given[:] = 0
    meta["tags"].append("b")
    motion.meta["tags"].append("c")
    for copy in (motion, pickle.loads(pickle.dumps(motion))):
        np.testing.assert_array_equal(copy.positions, POSITIONS)
        assert (copy.name, copy.label, copy.meta, copy.duration) == (
            "walk",
            "gait",
            {"tags": ["a"]},
            2,
        )
        with pytest.raises(ValueError, match="read-only"):
            copy.positions[0] = 0
        with pytest.raises(AttributeError):
            copy.fps = 1


@pytest.mark.parametrize(
    ("given", "kept"), [("f4", "f4"), (">f4", "f4"), ("f8", "f8"), ("i2", "f8")]
)
def test_positions_are_kept_without_loss(given, kept):
    positions = np.asfortranarray(POSITIONS * 1000).astype(given)
    motion = motion_of(positions)
    assert (motion.positions.dtype, motion.units) == (kept, "mm")
    np.testing.assert_array_equal(motion.positions, positions)


def test_masked_values_are_gaps():
    assert np.isnan(motion_of(np.ma.masked_greater(POSITIONS, 2)).positions[POSITIONS > 2]).all()


def test_replace_shares_the_body():
    motion = motion_of(name="a", label="walk", meta={"age": 3})
    renamed = motion.replace(name="b", label=None)
    assert (renamed.name, renamed.label, renamed.meta, motion.name) == ("b", None, {"age": 3}, "a")
    assert renamed.body is motion.body


def test_a_slice_keeps_its_frame_numbers_events_and_room():
    events = [(70, "Foot Off", "Right"), (50, "Foot Strike", "left"), (5, "Start")]
    motion = motion_of(POSITIONS * 17, events=events, first_frame=301)
    cut = motion[40:70]
    assert (len(cut), cut.first_frame, cut.events) == (30, 341, (Event(10, "Foot Strike", "left"),))
    np.testing.assert_array_equal(cut.body.joints, motion.body.joints[40:70])
    assert (motion[::2].fps, len(motion[-1]), len(list(cut))) == (FPS / 2, 1, 30)
    assert cut.mirrored().events == (Event(10, "Foot Strike", "right"),)


@pytest.mark.parametrize(
    "frames", [slice(50, 50), slice(200, 300), slice(None, None, -1), 120, "a"]
)
def test_a_slice_must_hold_frames(frames):
    with pytest.raises(MotionDBError):
        motion_of()[frames]


def test_a_mirrored_skeletons_channels_give_its_mirrored_positions():
    rig = WALKER.rigged(MIXAMO)
    count, random = len(rig.points), np.random.default_rng(0)
    turns = ("Zrotation", "Xrotation", "Yrotation")
    channels = (("Xposition", "Yposition", "Zposition", *turns), *[turns] * (count - 1))
    values = random.normal(0, 5, (6, 3 * count + 3))
    axes = rotation(0, random.normal(0, 40, count)) @ rotation(1, random.normal(0, 40, count))
    skeleton = Skeleton(rig.skeleton.parents, rig.skeleton.offsets, channels, values, axes)
    mirrored = Motion(forward(skeleton), points=rig.points, fps=FPS, skeleton=skeleton).mirrored()
    assert mirrored.points == rig.points
    np.testing.assert_allclose(forward(mirrored.skeleton), mirrored.positions, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positions": POSITIONS[0]}, r"positions\[None\]"),
        ({"positions": POSITIONS[..., :2]}, "shape"),
        ({"positions": POSITIONS[:0]}, "no frames"),
        ({"positions": [[[1, 2, 3]], [[1, 2]]]}, "not an array of numbers"),
        ({"positions": "walk.bvh"}, "not an array of numbers"),
        (
            {"positions": np.broadcast_to(0.0, (limits.MAX_FRAMES + 1, 20, 3))},
            "frames pass the limit",
        ),
        (
            {"positions": np.broadcast_to(0.0, (1, limits.MAX_POINTS + 1, 3))},
            "points pass the limit",
        ),
        ({"points": NAMES[1:]}, "20 points"),
        ({"points": "smpl22"}, "'smpl22' has 22"),
        ({"points": "smple"}, "unknown layout"),
        ({"points": range(20)}, "one name for each point"),
        *(({"fps": fps}, "fps is") for fps in (0, -30, np.nan, np.inf, None, "fast", True)),
        ({"units": "cubits"}, "unknown units"),
        ({"units": -1}, "unknown units"),
        ({"up": "north"}, "unknown up axis"),
        ({"events": [(1.5, "Foot Strike")]}, "whole frame"),
        ({"events": [(1, "Foot Strike", "port")]}, "side"),
        ({"first_frame": 1.5}, "whole number"),
        ({"skeleton": "actor.asf"}, "read"),
        ({"name": " "}, "cannot name"),
        ({"name": "a\nb"}, "control character"),
        ({"name": "n" * 501}, "over 500 bytes"),
        ({"meta": {"label": "walk"}}, "reserved"),
        ({"meta": {1: 2}}, "metadata key"),
        ({"meta": {"a": {"b": 1}}}, "cannot be a dict"),
        ({"meta": {"a": np.inf}}, "infinite"),
        ({"meta": {"a": "x" * limits.MAX_META_BYTES}}, "passes"),
    ],
)
def test_bad_input_is_a_one_line_error_at_construction(options, message):
    with pytest.raises(MotionDBError, match=message) as raised:
        motion_of(**options)
    assert "\n" not in str(raised.value)


def test_metadata_becomes_plain_values():
    given = {
        "id": np.str_("007"),
        "age": np.int16(31),
        "fit": np.bool_(True),
        "mass": np.float32(70.5),
        "day": datetime.date(2024, 2, 29),
        "time": np.datetime64("2024-02-29T10:30:00", "ns"),
        "trials": np.array([1, 2]),
        "blank": None,
        "unknown": np.nan,
    }
    clean = clean_meta(given)
    assert list(clean.values()) == [
        "007",
        31,
        True,
        70.5,
        "2024-02-29",
        "2024-02-29T10:30:00",
        [1, 2],
    ]
    assert [type(value) for value in clean.values()] == [str, int, bool, float, str, str, list]
    assert [clean_label(label) for label in (3, 3.0, " hop ", "", np.nan)] == [
        "3",
        "3",
        "hop",
        None,
        None,
    ]
    assert clean_name(np.int64(7)) == "7"


def test_events_can_be_replaced():
    motion = Motion(np.ones((9, 1, 3)), points=["a"], fps=30, events=[(1, "old")])
    assert motion.replace(events=[(5, "b"), (2, "a")]).events == (Event(2, "a"), Event(5, "b"))
    assert motion.replace(name="other").events == motion.events == (Event(1, "old"),)
