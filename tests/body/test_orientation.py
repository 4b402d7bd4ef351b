from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from motiondb import Motion, MotionDBError, read
from motiondb.body.canonical import JOINTS, MIRROR, PARTS
from motiondb.body.layouts import layouts
from motiondb.body.names import opposite_name, usual_up
from motiondb.body.posture import Posture
from motiondb.body.skeleton import Skeleton
from motiondb.body.up_axis import AxisScores
from motiondb.formats.kinematics import forward
from motiondb.motion.codec import decode, encode
from tests.body.figures import CANONICAL, FPS, MIXAMO, PLUG_IN_GAIT, Walker, bent, turn, without
from tools import bench_bodies

WALKER = Walker()
STILL = Walker(vigour=0).motion(CANONICAL).body.joints
AFLOAT = bent(STILL - STILL[:, :1], [(14, 0.2), (18, 0.2)])
"""Still, with no floor and with feet that slope, as they may in someone who lies."""
SLACK = [(14, 0.8), (18, 0.8), (4, 0.17), (8, 0.17), (5, -0.2), (9, -0.2)]
"""Feet that drop, and elbows that sink behind the back."""
SOURCES = pytest.mark.parametrize("table", [CANONICAL, PLUG_IN_GAIT], ids=["joints", "markers"])
TO_UP = {
    "+y": turn(0, 0),
    "-y": turn(0, np.pi),
    "+z": turn(0, np.pi / 2),
    "-z": turn(0, -np.pi / 2),
    "+x": turn(2, -np.pi / 2),
    "-x": turn(2, np.pi / 2),
}


@SOURCES
@settings(max_examples=60)
@given(
    up=st.sampled_from(list(TO_UP)),
    heading=st.floats(0, 7),
    shift=st.tuples(*[st.floats(-5, 5)] * 3),
    scale=st.sampled_from([0.6, 1, 7.3, 39.37, 100, 1000, 1e5]),
)
def test_moving_turning_and_scaling_give_the_same_body(table, up, heading, shift, scale):
    names, positions = WALKER.points(table)
    moved = positions @ turn(1, heading).T + shift
    motion = Motion(moved @ TO_UP[up].T * scale, points=names, fps=FPS)
    assume(motion.up or up in ("+y", "+z"))  # a rare axis needs more evidence, and may be asked for
    assert (motion.up, motion.rig.left_handed) == (up, False)
    expected = WALKER.motion(table).body.joints @ turn(1, heading).T + shift
    joints = motion.body.joints
    np.testing.assert_allclose(joints * expected.std() / joints.std(), expected, atol=1e-4)


@SOURCES
def test_resampling_gives_the_same_joints(table):
    fine, coarse = Walker(240, fps=120).motion(table), Walker(40, fps=20).motion(table)
    np.testing.assert_allclose(fine.body.joints[::6], coarse.body.joints, atol=1e-5)


@pytest.mark.parametrize(
    ("scale", "units"), [(1, "m"), (100, "cm"), (1000, "mm"), (39.37, "in"), (17, None)]
)
def test_units_are_worked_out(scale, units):
    names, positions = WALKER.points(CANONICAL)
    assert Motion(positions * scale, points=names, fps=FPS).units == units


def test_an_infant_in_centimetres_is_no_adult_in_inches():
    joints = WALKER.motion(CANONICAL).body.joints.copy()
    for root in 4, 8, 12, 16:
        limb = joints[:, root : root + 4]
        limb -= 0.3 * (limb - limb[:, :1])
    assert Motion(joints * 55, points=JOINTS, fps=FPS, up="y").units is None


def test_no_axis_is_taken_against_the_force_plates():
    assert WALKER.motion(CANONICAL, floor_normal="y").up == "+y"
    assert "fits +y and +z" in WALKER.motion(CANONICAL, floor_normal="z").rig.problem


def test_stated_units_and_up_axis_are_obeyed():
    motion = WALKER.motion(CANONICAL, units="Feet", up="Z")
    assert (motion.units, motion.up) == ("ft", "+z")
    np.testing.assert_allclose(
        motion.body.joints[:, 0, 1], WALKER.at("pelvis")[:, 2] * 0.3048, atol=1e-6
    )
    assert WALKER.motion(CANONICAL, units=0.056).units == "0.056 m"


@SOURCES
@pytest.mark.parametrize("heading", np.arange(8) * np.pi / 4)
@pytest.mark.parametrize("up", ["+y", "+z"])
def test_a_body_lying_on_the_floor(table, heading, up):
    slack = table.replace("foot=foot", "foot=ankle 0 -10 10").replace(
        "TOE=foot", "TOE=ankle 0 -10 10"
    )
    names, standing = Walker(vigour=0).points(slack)
    standing[:, [name.endswith(("elbow", "ELB")) for name in names], 2] -= 0.05  # on the floor
    supine = standing @ turn(0, -np.pi / 2).T @ turn(1, heading).T + [2, 0.13, 3]
    motion = Motion(supine @ TO_UP[up].T, points=names, fps=FPS)
    along = abs(np.sin(2 * heading)) < 0.1  # an axis, so stiff a body could as well be standing
    assert motion.up in ((up, None) if along else (up,))


@SOURCES
@pytest.mark.parametrize("up", ["+y", "+z"])
def test_a_still_body_stands_on_a_floor_and_is_never_laid_down(table, up):
    """With no floor under it, it has the coordinates of someone who lies, so it may ask."""
    names, standing = Walker(60, vigour=0).points(table)
    for heading in np.arange(4) * np.pi / 2:
        turned = standing @ turn(1, heading).T @ TO_UP[up].T
        vertical = TO_UP[up][:, 1].round()
        for shift in 0, -1, 2:
            assert Motion(turned + (1 - vertical) * shift, points=names, fps=FPS).up == up
        for shift in np.linspace(-0.3, 0.4, 15):
            moved = turned + np.where(vertical, 1.5, shift)
            assert Motion(moved, points=names, fps=FPS).up in (up, None)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_stiff_figure_that_waves_over_the_origin_stands(axis):
    pose, swing = STILL.copy(), turn(axis, np.cos(np.linspace(0, 12, len(STILL))) - 1)
    pose[:, 9:12] = pose[:, 8:9] + (pose[:, 9:12] - pose[:, 8:9]) @ swing.swapaxes(1, 2)
    assert Motion(pose, points=JOINTS, fps=FPS).up == "+y"


@SOURCES
@pytest.mark.parametrize("height", [0.06, 0.09, 0.12])
def test_a_standing_pose_laid_on_the_floor_is_never_taken_to_stand(table, height):
    names, standing = Walker(vigour=0).points(table)
    supine = standing @ turn(0, np.pi / 2).T @ turn(2, np.pi).T + [2, height, 3]
    assert Motion(supine, points=names, fps=FPS).up in ("+y", None)


@pytest.mark.parametrize("exercise", ["knees up", "leg raise", "sit-up"])
@pytest.mark.parametrize("shift", [(2, 0.1, 3), (2, 0.7, 3), (0, 0, -0.93)])
def test_exercises_on_the_back_are_never_taken_to_stand(exercise, shift):
    """On the floor, on a couch, and centred on the pelvis."""
    swing = 0.5 - 0.5 * np.cos(np.linspace(0, 2 * np.pi, 120))
    turns = {
        "knees up": [(12, -0.9), (13, 1.75), (16, -0.9), (17, 1.75)],
        "leg raise": [(12, -0.9 * swing)],
        "sit-up": [(0, 1.2 * swing)],
    }
    pose = bent(STILL, [*SLACK, *turns[exercise]])
    supine = pose @ turn(0, np.pi / 2).T @ turn(2, np.pi).T + shift
    assert Motion(supine, points=JOINTS, fps=FPS).up in ("+y", None)


POSTURES = {
    "on the side": ([(12, -1.0), (13, 1.2), (16, -0.7), (17, 1.1), (4, -1.0)], turn(2, np.pi / 2)),
    "on all fours": (
        [(12, -1.57), (16, -1.57), (13, 1.57), (17, 1.57), (4, -1.57), (8, -1.57)],
        turn(0, np.pi / 2),
    ),
    "in a plank": ([(4, -1.3), (8, -1.3)], turn(0, 1.3)),
}


@pytest.mark.parametrize("posture", POSTURES)
@pytest.mark.parametrize("up", ["+y", "+z"])
def test_postures_on_the_floor_are_right_or_asked_for(posture, up):
    """On a floor at 0, on a couch, and centred on the pelvis, along each axis."""
    turns, fall = POSTURES[posture]
    breath = 0.05 * np.sin(np.linspace(0, 2 * np.pi, 120))
    pose = bent(STILL, [*turns, (12, breath)]) @ fall.T
    for heading in np.arange(4) * np.pi / 2:
        turned = pose @ turn(1, heading).T
        floor = turned + np.array([2, 0.04 - turned[..., 1].min(), 3])
        for placed in floor, floor + 0.7, turned - turned[:, :1]:
            assert Motion(placed @ TO_UP[up].T, points=JOINTS, fps=FPS).up in (up, None)


def margins(y, z, pose=AFLOAT, sway=0.02, lacking=()):
    joints = pose - pose.min(axis=(0, 1)) + [5, y, z + 0.06]
    joints[..., 0] += sway * np.sin(np.linspace(0, 9, len(joints)))[:, None]
    joints, trusted = np.float32(joints), np.ones(20, np.float32)
    trusted[list(lacking)] = np.nan
    posture = Posture.of(np.concatenate([joints, joints[:, :1]], axis=1), True)
    return AxisScores.of(joints, FPS, posture, trusted, False).margins


def test_the_margin_that_is_needed_falls_on_the_feet_and_on_the_ground():
    assert margins(0, 5)[1] < margins(5, 5)[1] < margins(5, 0)[2] < margins(5, 5)[2]
    assert margins(0, 0) == margins(5, 5)
    assert margins(5, 5, STILL)[1] == margins(0, 5)[1]  # flat feet are as good as a floor


def test_a_straight_body_that_does_not_sway_needs_a_wide_margin_even_on_a_floor():
    still_legs = margins(0, 5, sway=0.001, lacking=range(1, 12))[1]
    assert still_legs > margins(0, 5, sway=0.001)[1] > margins(5, 5)[1] > margins(0, 5)[1]


@pytest.mark.parametrize("lacking", [range(1, 12), (15, 19)], ids=["trunk", "feet"])
def test_part_of_a_body_on_what_may_be_a_false_floor_must_be_clear_without_the_hint(lacking):
    needed = margins(0, 5, lacking=lacking)
    scores = AxisScores([-20, 5, 0, -20, -20, -20], needed, ["+y"])
    assert not scores.choose(None, "+y").clear
    assert scores._replace(margins=margins(0, 5)).choose(None, "+y").clear


@pytest.mark.parametrize(
    ("floors", "rig", "hint", "clear"),
    [
        ([], None, None, False),
        ([], None, "+y", True),
        ([], "+y", None, True),
        (["+y"], "+y", "+y", True),
        (["+y", "+z"], None, "+y", True),
        ([], "+y", "+z", False),
        (["+z"], "+y", "+y", False),
        (["+z"], None, "+y", False),
    ],
)
def test_a_convention_settles_a_doubt_unless_something_contradicts_it(floors, rig, hint, clear):
    scores = AxisScores([-20, 5, 0, -20, -20, -20], [(6, 2.4)] * 6, floors)
    assert scores.choose(rig, hint) == ("+y", "+z", clear)


def test_a_false_floor_does_not_overrule_the_rig_nor_a_hint_an_undecided_body():
    assert (
        not AxisScores([-20, 0, 5, -20, -20, -20], [(2.4, 2.4)] * 6, ["+z"])
        .choose("+y", None)
        .clear
    )
    assert (
        not AxisScores([-20, 0, 1, -20, -20, -20], [(2.4, 2.4)] * 6, ["+z"])
        .choose(None, "+z")
        .clear
    )


def test_a_body_that_could_be_lying_is_neither_stored_nor_searched_until_up_is_given(db):
    still = Motion(AFLOAT, points=JOINTS, fps=FPS, name="still")
    report = db.insert_many([still, WALKER.motion(CANONICAL, name="walk")])
    assert (report.added, report.warnings) == (["walk"], [])
    assert "fits +y and +z; state it with --up" in report.failed[0].reason
    for call in db.insert, db.search, db.find:
        with pytest.raises(MotionDBError, match="up axis is unclear"):
            call(still)
    assert db.insert(Motion(AFLOAT, points=JOINTS, fps=FPS, name="still", up="y")) == "still"


def test_one_clear_stretch_settles_a_take_unless_another_contradicts_it():
    walk = WALKER.motion(CANONICAL).body.joints + np.float32(3)
    still = np.tile(STILL - STILL[:, :1], (12, 1, 1)) @ turn(0, np.pi / 4).T + walk[-1, 0]
    parts = {"none": [still], "one": [walk, still], "two": [walk, still, walk @ TO_UP["+z"].T]}
    ups = {n: Motion(np.concatenate(p), points=JOINTS, fps=FPS).up for n, p in parts.items()}
    assert ups == {"none": None, "one": "+y", "two": None}


@pytest.mark.parametrize("up", ["+y", "+z"])
def test_real_lying_is_never_misread_for_a_wrong_hint_or_rest_pose(data, up):
    outcomes = Counter()
    for path in sorted((data / "hdm05").rglob("*lieDownFloor*.amc")):
        take = read(path)
        for stop in range(len(take), max(len(take) - 240, 120), -40):
            cut = take[stop - 120 : stop]
            wrong = {"skeleton": cut.skeleton} if up == "+z" else {"up_hint": "+z"}
            motion = Motion(cut.positions @ TO_UP[up].T, points=cut.points, fps=cut.fps, **wrong)
            outcomes[motion.up] += 1
    assert outcomes.keys() <= {up, None}
    assert outcomes[up] > outcomes.total() / 4


@pytest.mark.parametrize("hint", [None, "+z"])
def test_someone_on_a_couch_with_their_feet_at_the_origin_is_not_taken_to_stand(data, hint):
    random, ups = np.random.default_rng(1), set()
    for path in sorted((data / "hdm05").rglob("*lieDownFloor*.amc")):
        for positions in bench_bodies.as_if_standing(read(path).body.joints[-80:], random):
            for kept in range(20), *bench_bodies.PARTIAL.values():
                ups.add(bench_bodies.part_of(positions, kept, 120, up_hint=hint).up)
    assert ups <= {"+y", None}


@pytest.mark.parametrize(
    ("layout", "up"),
    [
        ("kinect1", "+y"),
        ("kinect2", "+y"),
        ("azure32", "-y"),
        ("mediapipe33", "-y"),
        ("smpl22", None),
    ],
)
def test_a_cameras_names_suggest_its_up_axis(layout, up):
    assert usual_up(layouts()[layout]) == up


@pytest.mark.parametrize("seed", range(20))
def test_a_mirror_image_has_the_same_up_axis_however_it_is_turned(seed):
    positions = WALKER.motion(CANONICAL).body.joints
    turned = (
        positions @ Rotation.from_rotvec(np.random.default_rng(seed).normal(0, 2, 3)).as_matrix()
    )
    reflected = turned[:, MIRROR] * [-1, 1, 1]
    one, other = (Motion(each, points=JOINTS, fps=FPS).up for each in (turned, reflected))
    assert one == {"+x": "-x", "-x": "+x"}.get(other, other)


@pytest.mark.parametrize("up", TO_UP)
def test_a_cartwheel(up):
    names, standing = Walker(180, vigour=0).points(CANONICAL)
    progress = np.clip(np.linspace(-0.2, 1.2, 180), 0, 1)
    rolled = np.einsum("tij,tpj->tpi", turn(2, -2 * np.pi * progress), standing - [0, 0.93, 0])
    rolled[..., 0] += 2.5 * progress[:, None]
    rolled[..., 1] += 0.03 - rolled[..., 1].min(axis=1, keepdims=True)
    assert Motion(rolled @ TO_UP[up].T, points=names, fps=FPS).up == up


@SOURCES
def test_left_handed_coordinates_are_reflected_and_reported(table):
    names, positions = WALKER.points(table)
    motion = Motion(positions * [-1, 1, 1], points=names, fps=FPS)
    np.testing.assert_allclose(motion.body.joints, WALKER.motion(table).body.joints, atol=1e-5)
    assert motion.rig.left_handed
    assert "left-handed" in motion.rig.notes[0]
    np.testing.assert_array_equal(motion[7:8].body.joints, motion.body.joints[7:8])


def test_sides_that_contradict_each_other_are_refused():
    names, positions = WALKER.points(CANONICAL)
    crossed = [opposite_name(name) if i >= 12 else name for i, name in enumerate(names)]
    with pytest.raises(MotionDBError, match="left and right are swapped"):
        _ = Motion(positions, points=crossed, fps=FPS).body


@pytest.mark.parametrize("swapped", ["ASI", "KNE", "THI KNE TIB ANK HEE TOE"])
def test_legs_that_are_labelled_across_the_pelvis_are_refused(swapped):
    legs = "ASI PSI THI KNE TIB ANK HEE TOE"
    names, positions = without(*WALKER.points(PLUG_IN_GAIT), lambda name: name[-3:] not in legs)
    crossed = [opposite_name(name) if name[1:] in swapped else name for name in names]
    with pytest.raises(MotionDBError, match="swapped between the hips and the knees"):
        _ = Motion(positions, points=crossed, fps=FPS).body


def test_a_camera_that_confuses_the_legs_is_still_read():
    names, positions = WALKER.points(CANONICAL)
    crossed = [opposite_name(name) if name.endswith("knee") else name for name in names]
    assert Motion(positions, points=crossed, fps=FPS).parts == PARTS


LIMBS = {
    "left_arm": ("left_elbow", "left_wrist", "left_hand", "LELB", "LWRA", "LWRB", "LFIN"),
    "right_arm": ("right_shoulder", "right_elbow", "right_wrist", "RSHO", "RELB", "RWRA", "RWRB"),
    "right_leg": ("right_hip", "right_knee", "right_ankle", "RTHI", "RKNE", "RTIB", "RANK", "RHEE"),
}


@SOURCES
@pytest.mark.parametrize("limb", LIMBS)
def test_changing_or_removing_a_limb_leaves_the_others_exactly_as_they_were(table, limb):
    names, positions = WALKER.points(table)
    positions[40:50, [i for i, name in enumerate(names) if name in ("left_knee", "LKNE")]] = np.nan
    others = [j for j in range(4, 20) if PARTS[j // 4] != limb]
    expected = Motion(positions, points=names, fps=FPS).body.joints[:, others]
    columns = [i for i, name in enumerate(names) if name in LIMBS[limb]]
    shaken, late = positions.copy(), positions.copy()
    shaken[:, columns] += np.random.default_rng(0).normal(0, 0.05, (120, len(columns), 3))
    late[:30, columns] = np.nan
    for points, changed in (
        (names, shaken),
        (names, late),
        without(names, positions, LIMBS[limb].__contains__),
    ):
        body = Motion(changed, points=points, fps=FPS).body
        np.testing.assert_array_equal(body.joints[:, others], expected)
    assert body.parts == tuple(part for part in PARTS if part != limb)


@pytest.mark.parametrize(
    "motion",
    [
        WALKER.motion(CANONICAL),
        WALKER.motion(PLUG_IN_GAIT + ",RBAK=spine -8 15 -10"),
        WALKER.rigged(MIXAMO),
        WALKER.rigged(MIXAMO + ",LeftSword<LeftHand=wrist 0 0 70"),
        WALKER.rigged(MIXAMO, rename="bone{}".format),
    ],
)
def test_a_mirror_image_moves_its_left_as_the_right_did(motion):
    mirrored = motion.mirrored()
    expected = motion.body.joints[:, MIRROR] * [-1, 1, 1]
    np.testing.assert_allclose(mirrored.body.joints, expected, atol=1e-5)
    assert not mirrored.rig.left_handed
    twice = mirrored.mirrored()
    assert twice.points == motion.points
    np.testing.assert_array_equal(twice.positions, motion.positions)


def test_an_unclear_up_axis_is_asked_for_and_a_hint_alone_is_not_enough():
    unclear = Motion(AFLOAT, points=JOINTS, fps=FPS)
    assert (unclear.up, unclear.parts) == (None, ())
    assert "up axis is unclear" in unclear.rig.problem
    for hint in "y", "z":
        assert Motion(AFLOAT, points=JOINTS, fps=FPS, up_hint=hint).up is None


def test_an_up_axis_that_is_owed_to_a_hint_is_stored(monkeypatch):
    scores = AxisScores([-20, 0, 5, -20, -20, -20], [(6, 2.4)] * 6, [])
    monkeypatch.setattr(AxisScores, "of", lambda *_: scores)
    encoded = encode(WALKER.motion(CANONICAL, up_hint="z"))
    monkeypatch.undo()  # as a later release may judge it otherwise
    assert decode(encoded).up == "+z"


def test_a_wrong_hint_is_overruled_and_not_stored():
    hinted = WALKER.motion(PLUG_IN_GAIT, up_hint="z")
    assert hinted.up == "+y"
    assert encode(hinted) == encode(WALKER.motion(PLUG_IN_GAIT))


@pytest.mark.parametrize("order", ["ZXY", "XYZ", "YZX"])
def test_a_mirror_image_keeps_a_rig_whose_bones_run_along_x(order):
    names = [
        "Hips",
        *(side + bone for side in ("Left", "Right") for bone in ("UpLeg", "Leg", "Foot")),
    ]
    offsets = np.array(
        [(0, 0, 0), *(o for x in (9, -9) for o in ((x, 0, 0), (43, 0, 0), (41, 0, 0)))]
    )
    values = np.random.default_rng(0).normal(0, 10, (7, 3)) * np.linspace(0, 1, 30)[:, None, None]
    values[:, [1, 4], order.index("Z")] -= 90
    channels = (tuple(f"{axis}rotation" for axis in order),) * 7
    rig = Skeleton((-1, 0, 1, 2, 0, 4, 5), offsets * 1.0, channels, values.reshape(30, -1))
    mirrored = Motion(forward(rig), points=names, fps=30, skeleton=rig, up="y").mirrored()
    np.testing.assert_array_equal(mirrored.skeleton.offsets, offsets)
    np.testing.assert_allclose(forward(mirrored.skeleton), mirrored.positions, atol=1e-3)
    np.testing.assert_allclose(forward(mirrored.mirrored().skeleton), forward(rig), atol=1e-3)
