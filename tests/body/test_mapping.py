import numpy as np
import pytest

from motiondb import Motion, MotionDBError
from motiondb.body.canonical import MIRROR
from tests.body.figures import CANONICAL, FPS, MIXAMO, PLUG_IN_GAIT, Walker

WALKER = Walker()
JOINTS, POSITIONS = WALKER.points(CANONICAL)
NUMBERED = [f"Ann:M{i}" for i in range(len(JOINTS))]


def mapped(mapping):
    return Motion(POSITIONS, points=NUMBERED, fps=FPS, mapping=mapping)


def test_a_draft_for_unknown_points_works_once_it_is_filled_in(tmp_path):
    rig = mapped(None).rig
    assert "mapping file" in rig.problem
    draft = rig.draft()
    assert '"M19"' in draft
    for number, joint in enumerate(JOINTS):
        draft = draft.replace(f'\n{joint} = ""', f'\n{joint} = "m{number}"')
    (tmp_path / "map.toml").write_text(draft, "utf-8-sig", newline="\r\n")
    motion = mapped(tmp_path / "map.toml")
    np.testing.assert_array_equal(motion.body.joints, WALKER.motion(CANONICAL).body.joints)
    expected = motion.body.joints[:, MIRROR] * [-1, 1, 1]
    np.testing.assert_allclose(motion.mirrored().body.joints, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("build", "table"),
    [(WALKER.motion, PLUG_IN_GAIT), (WALKER.rigged, MIXAMO)],
    ids=["skin", "rig"],
)
def test_an_unedited_draft_changes_nothing(tmp_path, build, table):
    (tmp_path / "map.toml").write_text(build(table).rig.draft())
    drafted = build(table, mapping=str(tmp_path / "map.toml"))
    np.testing.assert_allclose(drafted.body.joints, build(table).body.joints, atol=1e-6)


def test_a_draft_from_a_static_trial_serves_walks_without_its_medial_markers(tmp_path):
    static = WALKER.motion(PLUG_IN_GAIT + ",{L}KNM=knee -5.5 0 0")
    assert '"LKNM"' in static.rig.draft()
    (tmp_path / "map.toml").write_text(static.rig.draft())
    assert len(WALKER.motion(PLUG_IN_GAIT, mapping=tmp_path / "map.toml").parts) == 5


def test_one_limb_alone_is_not_sent_for_a_mapping():
    rig = WALKER.motion("RSHO=shoulder, RELB=elbow, RWRA=wrist").rig
    assert "export both hips or both shoulders" in rig.problem


def test_a_mapping_adds_to_what_the_names_give():
    table = PLUG_IN_GAIT.replace("{L}KNE", "{L}X1") + ",{L}X2=knee -5.5 0 0"
    motion = WALKER.motion(
        table, mapping={"Left knee": ["LX1", "LX2"], "right_knee_lateral": "RX1"}
    )
    assert WALKER.error(motion.body, ["left_knee"]) < 1e-5
    assert WALKER.error(motion.body) < 0.02


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"left_kne": "M1"}, "did you mean 'left_knee'"),
        ({"left_knee": "M99"}, "no point 'M99'"),
        ({"left_knee": 3}, "give a point's name"),
        ([("left_knee", "M1")], "a dict such as"),
        ("no such file.toml", "no such file.toml cannot be read"),
    ],
)
def test_a_bad_mapping_names_its_fault(mapping, message):
    with pytest.raises(MotionDBError, match=message):
        mapped(mapping)


def test_a_mapping_file_that_is_not_toml_names_the_line(tmp_path):
    (tmp_path / "map.toml").write_text('head = "M3"\nleft_knee = M1\n')
    with pytest.raises(MotionDBError, match=r"map\.toml is not TOML.*line 2"):
        mapped(tmp_path / "map.toml")
