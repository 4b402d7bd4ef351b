import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motiondb import read
from motiondb.errors import NotMotionError
from motiondb.formats import write
from tests.formats.inputs import place, refusal

ASF = """:version 1.10
:units
  length 1
  angle deg
:root
  order TX TY TZ RX RY RZ
  axis XYZ
  position 0 0 0
  orientation 0 0 0
:bonedata
  begin
    name one
    direction 1 0 0
    length 1
    axis 0 0 0 XYZ
  end
  begin
    name two
    direction 1 0 0
    length 2
    axis 0 0 0 XYZ
    dof rx rz
    limits (-180 180)
           (-180 180)
  end
  begin
    name three
    direction 1 0 0
    length 3
    axis 0 0 0 XYZ
    dof rz
  end
:hierarchy
  begin
    root one
    one two
    two three
  end
"""
AMC = """:FULLY-SPECIFIED
:DEGREES
7
root 0 0 0 0 0 0
two 0 90
three 0
8
root 4 5 6 0 0 0
two 90 90
three 40
"""


@pytest.fixture
def take(save):
    def take(asf=ASF, amc=AMC):
        save("actor.asf", asf)
        return save("actor_01.amc", amc)

    return take


def test_a_chain_with_its_middle_bone_turned(take):
    motion = read(take())
    assert motion.points == ("root", "one", "two", "three", "three_end")
    expected = [[0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 2, 0], [1, 5, 0]]
    np.testing.assert_allclose(motion.positions[0], expected, atol=1e-6)
    assert (motion.fps, motion.first_frame) == (120, 7)


def test_a_bone_turns_about_its_own_axes(take):
    asf = ASF.replace("axis 0 0 0 XYZ\n    dof rx rz", "axis 10 20 30 XYZ\n    dof rx rz")
    axes = Rotation.from_euler("xyz", [10, 20, 30], degrees=True)
    turn = axes * Rotation.from_euler("z", 90, degrees=True) * axes.inv()
    expected = turn.apply([2, 0, 0]) + np.array([1, 0, 0])
    np.testing.assert_allclose(place(read(take(asf)), "three"), expected, atol=1e-6)


def test_rotations_apply_in_the_order_of_dof(take):
    np.testing.assert_allclose(place(read(take()), "three", 1), [5, 7, 6], atol=1e-6)
    swapped = read(take(ASF.replace("dof rx rz", "dof rz rx")))
    np.testing.assert_allclose(place(swapped, "three", 1), [5, 5, 8], atol=1e-6)


def test_lengths_are_divided_by_the_unit_and_an_edited_skeleton_is_read_anew(take):
    plain = read(take())
    halved = read(take(ASF.replace("length 1\n  angle", "length 2\n  angle")))
    np.testing.assert_allclose(halved.positions, plain.positions / 2)
    assert halved.units == "in"


def test_radians(take):
    asf = ASF.replace("axis 0 0 0 XYZ\n    dof rz", "axis 90 0 0 XYZ\n    dof rz")
    expected = read(take(asf)).positions
    amc = AMC.replace("90", repr(math.pi / 2)).replace("40", repr(math.radians(40)))
    stated = take(asf, amc.replace("DEGREES", "RADIANS"))
    np.testing.assert_allclose(read(stated).positions, expected, atol=1e-6)
    asf = asf.replace("angle deg", "angle rad").replace("90", repr(math.pi / 2))
    inherited = take(asf, amc.replace(":DEGREES\n", ""))
    np.testing.assert_allclose(read(inherited).positions, expected, atol=1e-6)


@pytest.mark.parametrize(
    "amc",
    [
        b"# f\xfcr Bonn\r\n" + AMC.replace("\n", "\r\n").encode(),
        AMC.upper().replace("\n8", "\n\n# next\n8"),
        AMC.replace("two 90 90\nthree 40", "three 40\ntwo 90 90"),
        AMC.replace("three 0\n", "three 0\none\n") + "one",
    ],
)
def test_variants_give_the_clean_result(take, amc):
    expected = read(take()).positions
    np.testing.assert_array_equal(read(take(amc=amc)).positions, expected)


def test_a_stated_or_given_rate_replaces_the_usual_one(take):
    assert read(take(amc=":SAMPLES-PER-SECOND 60\n" + AMC)).fps == 60
    assert read(take(), fps=30).fps == 30


def test_the_skeleton_is_found_by_name_here_or_above(save):
    longer = ASF.replace("length 3", "length 30")
    save("2.asf", ASF)
    chosen = save("21.asf", longer)
    assert place(read(save("walks/21_01.amc", AMC)), "three_end")[1] == 32
    assert place(read(save("walks/2_01.amc", AMC)), "three_end")[1] == 5
    stranger = save("walks/213_01.amc", AMC)
    assert "2.asf, 21.asf matches its name; name one with --skeleton (skeleton=)" in refusal(
        stranger
    )
    assert place(read(stranger, skeleton=chosen), "three_end")[1] == 32
    headed = save("walks/other.amc", "#!OML:ASF C:\\lab\\21.ASF\n" + AMC)
    assert place(read(headed), "three_end")[1] == 32


def test_a_lone_skeleton_serves_and_none_is_an_error(save):
    path = save("lab/walks/take.amc", AMC)
    assert "no .asf skeleton" in refusal(path)
    skeleton = save("lab/actor.asf", ASF)
    assert len(read(path)) == 2
    assert "skeleton" in refusal(skeleton, kind=NotMotionError)


def test_it_is_written_as_bvh_on_its_own_rig(take, tmp_path):
    motion = read(take(ASF.replace("axis 0 0 0 XYZ", "axis 10 20 30 XYZ")))
    write(motion, tmp_path / "take.bvh")
    back = read(tmp_path / "take.bvh")
    assert (back.points, back.skeleton.parents) == (motion.points, motion.skeleton.parents)
    np.testing.assert_allclose(back.positions, motion.positions, atol=1e-6)


@pytest.mark.parametrize(
    ("asf", "amc", "cause"),
    [
        (ASF, "HIERARCHY\nROOT a\n", "no AMC file"),
        (ASF, AMC.removesuffix("three 40\n"), "line 7 opens a frame of 2 bones, not 3"),
        (ASF, AMC.removesuffix(" 40\n"), "line 10 has 0 values"),
        (ASF, AMC.replace("three", "four"), "'four' twice, or not in actor.asf"),
        (ASF, AMC.replace("three 40", "two 40"), "other bones"),
        (ASF, AMC.replace("\n8", "\n7"), "frame 7 out of sequence"),
        (ASF[:300], AMC, "actor.asf: it has no :hierarchy"),
        (ASF.replace("two three", "two three\nthree one"), AMC, "'one' twice"),
        (ASF.replace("    two three\n", ""), AMC, "'three' is not in the hierarchy"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_broken_files_are_refused_with_their_cause(take, asf, amc, cause):
    assert cause in refusal(take(asf, amc))
