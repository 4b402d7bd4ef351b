import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from motiondb import read
from motiondb.body.skeleton import Skeleton
from motiondb.demo import perform
from motiondb.errors import NotMotionError
from motiondb.formats import parse, write
from motiondb.formats.kinematics import forward, without_axes
from motiondb.limits import MAX_DEPTH
from tests.formats.inputs import place, refusal

BVH = """HIERARCHY
ROOT mixamorig:Hips
{
  OFFSET 100 100 100
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Bip01 L Thigh
  {
    OFFSET 0 1 0
    CHANNELS 3 Xrotation Zrotation Yrotation
    JOINT hand.L {
      OFFSET 9 9 9
      CHANNELS 6 Xposition Yposition Zposition Yrotation Xrotation Zrotation
      End Site
      {
        OFFSET 0 0 3
      }
    }
  }
}
MOTION
Frames: 3
Frame Time: .0083333
1.2e-05 0 0  0 0 0   0 0 0   0 2 0 0 0 0
0 0 0  90 90 0   0 0 0   0 2 0 0 0 0
0 0 0  0 0 0   90 90 0   0 2 0 0 0 0
"""


def test_names_rate_and_exponents(save):
    motion = read(save("take.bvh", BVH))
    assert motion.points == ("mixamorig:Hips", "Bip01 L Thigh", "hand.L", "hand.L_end")
    assert (motion.name, motion.fps, motion.positions.dtype) == ("take", 120, np.float32)
    assert motion.positions[0, 0, 0] == np.float32(1.2e-05)


def test_position_channels_replace_the_offset(save):
    rest = read(save("take.bvh", BVH)).positions[0]
    np.testing.assert_allclose(rest, [[0, 0, 0], [0, 1, 0], [0, 3, 0], [0, 3, 3]], atol=1e-4)


def test_each_joint_has_its_own_rotation_order(save):
    motion = read(save("take.bvh", BVH))
    np.testing.assert_allclose(place(motion, "hand.L", 1), [0, 0, 3], atol=1e-6)  # Z·X turns y to z
    np.testing.assert_allclose(place(motion, "hand.L", 2), [-2, 1, 0], atol=1e-6)  # X·Z, y to -x


@given(st.integers(0, 1000), st.booleans())
def test_forward_kinematics_agrees_with_scipy(seed, with_axes):
    rng = np.random.default_rng(seed)
    parents = (-1, *(int(rng.integers(joint)) for joint in range(1, 6)))
    orders = ["".join(rng.permutation(list("XYZ"))) for _ in parents]
    angles = rng.choice([0, 90, -90, 180, *rng.uniform(-720, 720, 8)], (4, 6, 3))
    axes = Rotation.random(6, random_state=seed) if with_axes else Rotation.identity(6)
    skeleton = Skeleton(
        parents,
        rng.normal(size=(6, 3)),
        tuple(tuple(f"{axis}rotation" for axis in order) for order in orders),
        angles.reshape(4, -1),
        axes.as_matrix() if with_axes else None,
    )
    turns, places = {-1: Rotation.identity(4)}, {-1: np.zeros((4, 3))}
    for joint, parent in enumerate(parents):
        own = Rotation.from_euler(orders[joint], angles[:, joint], degrees=True)
        turns[joint] = turns[parent] * axes[joint] * own * axes[joint].inv()
        places[joint] = places[parent] + turns[parent].apply(skeleton.offsets[joint])
    expected = np.stack([places[joint] for joint in range(6)], axis=1)
    np.testing.assert_allclose(forward(skeleton), expected, atol=1e-6)
    np.testing.assert_allclose(forward(without_axes(skeleton)), expected, atol=1e-6)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\n\n").replace("  ", "\t"),
        lambda text: text.lower().rstrip(),
        lambda text: "# made by hand\n" + text,
        lambda text: text.replace(".0083", "0,0083").replace("1.2e", "1,2e"),
        lambda text: text.replace("   0 2 0", "\n0 2 0"),
        lambda text: text.replace("Frames: 3", "Frames: 2"),
    ],
)
def test_variants_give_the_clean_result(save, change):
    motion = read(save("VARIANT.BVH", change(BVH)))
    np.testing.assert_array_equal(motion.positions, read(save("clean.bvh", BVH)).positions)
    assert motion.fps == 120


def test_a_wrong_or_missing_rate_can_be_given(save):
    assert read(save("take.bvh", BVH), fps=60).fps == 60
    path = save("take.bvh", BVH.replace(".0083333", "0"))
    assert "--fps (fps=)" in refusal(path)
    assert read(path, fps=25).fps == 25


def test_options_for_other_formats_are_ignored(save):
    motion = read(save("take.bvh", BVH), points="smpl22", skeleton="none.asf", person="Ann")
    assert len(motion.points) == 4


def test_scale_channels_are_dropped_only_if_they_do_nothing(save):
    text = (
        "HIERARCHY ROOT a\n{ OFFSET 0 0 0 CHANNELS 2 Xscale Yposition }\n"
        "MOTION\nFrames: 1\nFrame Time: 0.1\n%d 5\n"
    )
    assert read(save("one.bvh", text % 1)).positions.tolist() == [[[0, 5, 0]]]
    assert "scaled" in refusal(save("two.bvh", text % 2))


def test_two_rigs_in_one_file_are_two_people(save, tmp_path):
    takes, parts = [perform("walk")[:20], perform("squat", performer=1)[:20]], []
    for take in takes:
        write(take, tmp_path / "one.bvh")
        rig, frames = (tmp_path / "one.bvh").read_text().split("MOTION\n")
        parts.append((rig.removeprefix("HIERARCHY\n"), frames.splitlines()))
    (first, rows), (second, more) = parts
    joined = "\n".join(rows[:2] + [f"{a} {b}" for a, b in zip(rows[2:], more[2:], strict=True)])
    path = save("two.bvh", f"HIERARCHY\n{first}{second}MOTION\n{joined}\n")
    assert list(parse(path).people) == ["1", "2"]
    assert "'1', '2' with --person (person=)" in refusal(path)
    chosen = read(path, person="2")
    np.testing.assert_array_equal(chosen.positions, takes[1].positions)
    np.testing.assert_array_equal(forward(chosen.skeleton), takes[1].positions)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("name,age\nAnn,31\n", "no BVH file"),
        (b"\1\2\0\0" + BVH.encode(), "binary"),
        (BVH[:200], "cut off"),
        (BVH[:-12], "line 25 has 9 values for 15 channels; the file is cut off"),
        (BVH.replace("Frames: 3", "Frames: 4"), "states 4 frames but the file holds 3"),
        (BVH.replace("Frames: 3", "Frames: 1000000000"), "1,000,000,000 frames pass the limit"),
        (BVH.split("1.2e")[0].replace("Frames: 3", "Frames: 0"), "no frames"),
        (BVH.replace("OFFSET 0 1 0", "OFFSET 0 one 0"), "line 8:"),
        (BVH.replace("CHANNELS 3", "CHANNELS 4"), "line 9:"),
        (BVH.replace("  }\n}", "}"), "closing brace"),
        (BVH.replace("End Site", "JOINT a {\n" * 10 * MAX_DEPTH + "End Site"), "joints deep"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_broken_files_are_refused_with_their_cause(save, content, cause):
    assert cause in refusal(save("bad.bvh", content))


def test_paths_that_are_no_motion_files(save, tmp_path):
    assert "no such file" in refusal(tmp_path / "absent.bvh")
    assert "folder" in refusal(tmp_path)
    assert ".bvh" in refusal(save("notes.docx", "text"), kind=NotMotionError)
