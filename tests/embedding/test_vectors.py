import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb import MotionDBError, compare, embed
from motiondb.demo import ACTIONS, perform
from motiondb.embedding.model import WEIGHTS, even_size
from motiondb.formats import write
from tests.cli.running import run
from tests.clips import from_joints, legs_only, library

CLIPS = library()


@pytest.mark.parametrize(("part", "size"), [(None, 128), ("left_arm", 64), ("legs", 128)])
def test_vectors_have_unit_length_and_are_those_of_any_store(db, part, size):
    vectors = embed(CLIPS, part)
    assert (vectors.shape, vectors.dtype) == ((len(CLIPS), size), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    db.insert_many(CLIPS)
    names, stored = db.embed(part)
    assert names == sorted(clip.name for clip in CLIPS)
    assert np.array_equal(stored, vectors[np.argsort([clip.name for clip in CLIPS])])
    assert embed([], part).shape == (0, size)


def test_another_performers_nearest_vector_is_of_the_same_action():
    strangers = embed([perform(action, performer=40) for action in ACTIONS])
    nearest = (strangers @ embed(CLIPS).T).argmax(axis=1)
    assert [CLIPS[n].label for n in nearest] == list(ACTIONS)


@settings(max_examples=10)
@given(st.sampled_from(CLIPS))
def test_a_mirror_swaps_the_limbs_and_flips_the_odd_values(clip):
    own, image = embed([clip, clip.mirrored()])
    image[even_size("body") :] *= -1
    assert own @ image > 0.999
    assert embed([clip], "left_arm")[0] @ embed([clip.mirrored()], "right_arm")[0] > 0.999


@settings(max_examples=10)
@given(st.sampled_from(CLIPS), st.integers(0, 120), st.integers(0, 120))
def test_idle_ends_change_a_vector_little(clip, before, after):
    padded = from_joints(np.pad(clip.body.joints, ((before, after), (0, 0), (0, 0)), "edge"))
    own, other = embed([clip, padded])
    assert own @ other > 0.85


def test_a_missing_part_stands_still_unless_it_was_asked_for():
    legs = legs_only(perform("walk"), "legs")
    assert np.isfinite(embed([legs])).all()
    assert np.array_equal(embed([legs], "legs"), embed([perform("walk")], "legs"))
    with pytest.raises(MotionDBError, match="legs has no left_arm"):
        embed([legs], "left_arm")
    with pytest.raises(MotionDBError, match="takes a list"):
        embed(legs)


def test_compare_gives_the_distance_of_search(db):
    db.insert(CLIPS[0])
    for part in None, "legs", "right_wrist":
        hit = db.search(CLIPS[5], part=part)[0]
        assert compare(CLIPS[5], CLIPS[0], part=part).distance == pytest.approx(hit.distance)


def test_the_command_writes_vectors_and_names(db, tmp_path):
    db.insert_many(CLIPS)
    write(CLIPS[0], tmp_path / "one.bvh")
    run("embed", db.path, tmp_path / "out.npz", "--where", f"label={CLIPS[0].label}")
    with np.load(tmp_path / "out.npz") as file:
        assert file["names"].tolist() == [CLIPS[0].name, CLIPS[1].name]
        assert file["vectors"][0] @ embed([tmp_path / "one.bvh"])[0] > 0.999


def test_the_weights_are_small():
    assert len(WEIGHTS.read_bytes()) < 2_000_000
