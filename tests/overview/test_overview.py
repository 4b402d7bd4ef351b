import pickle

import numpy as np
import pytest

from motiondb import MotionDB
from motiondb.demo import perform
from motiondb.overview import clustering
from tests.cli.running import records, run
from tests.clips import legs_only

WORDS = {"run": "run", "squat": "squat", "kick_left": "kick (left)", "wave_right": "wave (right)"}


def clips(actions=WORDS, performers=6):
    made = (perform(action, performer=n) for action in actions for n in range(performers))
    return [clip.replace(label=None) for clip in made]


def action_of(name):
    return name.rsplit("_", 2)[0]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with MotionDB.open(tmp_path_factory.mktemp("overview") / "overview.mdb") as db:
        db.insert_many([*clips(), *clips(["sit_down"], 1)])
        yield db


def test_each_action_is_a_group_with_its_word_and_a_stray_clip_is_odd(store):
    overview = store.overview()
    assert {action_of(group.typical): group.word for group in overview.groups} == WORDS
    for group in overview.groups:
        assert [*map(action_of, group.names)] == [action_of(group.typical)] * 6
        assert (group.size, group.typical) == (6, group.names[0])
    assert overview.outliers == ["sit_down_p1_t1"]


def test_the_order_of_adding_changes_nothing(store, db):
    db.insert_many(store.get(name) for name in reversed([*store]))
    assert db.overview() == store.overview()


def test_a_label_that_most_members_have_names_the_group(db):
    db.insert_many(clips(["run", "squat"]))
    db.update([name for name in db if name.startswith("run")][:4], label="intervals")
    assert {group.word for group in db.overview().groups} == {"intervals", "squat"}


def test_a_part_groups_by_that_part_alone(db):
    db.insert_many(
        [*clips(["wave_right", "walk_and_wave", "kick_left"]), legs_only(perform("run"))]
    )
    overview = db.overview(part="right_arm")
    waves = next(group for group in overview.groups if "wave_right_p1_t1" in group.names)
    assert set(map(action_of, waves.names)) == {"wave_right", "walk_and_wave"}
    assert overview.lacking == 1


def test_a_filter_applies(store):
    overview = store.overview(where={"subject": "synthetic-2"})
    shown = [*overview.outliers, *(name for group in overview.groups for name in group.names)]
    assert sorted(shown) == [name for name in store if "_p2_" in name]


def test_an_empty_store_and_one_clip(db):
    assert (db.overview().groups, db.overview().outliers) == ([], [])
    db.insert(perform("squat"))
    assert [group.names for group in db.overview().groups] == [["squat_p1_t1"]]


def test_it_pickles_and_shows(store):
    overview = store.overview()
    assert pickle.loads(pickle.dumps(overview)) == overview
    assert "kick (left)" in overview._repr_html_()


def test_the_command_gives_a_table_rows_and_a_page(store, tmp_path):
    result = run("overview", store.path, "--html", page := tmp_path / "overview.html")
    assert "kick (left)" in result.stdout
    assert "Odd ones out: sit_down_p1_t1" in result.stdout
    assert "24 clips in 4 groups, and 1 outlier." in result.stderr
    assert "sit_down_p1_t1" in page.read_text("utf-8").replace("<wbr>", "")
    rows = records("overview", store.path)
    assert sorted(row["name"] for row in rows) == [*store]
    assert rows[-1] == {"name": "sit_down_p1_t1", "group": None, "word": None, "outlier": True}


def blobs(sizes, spread=0.03, seed=0):
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    vectors = random.normal(0, 0.125, (len(sizes), 64))[truth]
    vectors += random.normal(0, spread, vectors.shape)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32), truth


@pytest.mark.parametrize("sizes", [[1], [40], [1, 1, 1], [3, 2], [30, 20, 10, 5], [12] * 25])
def test_the_number_of_groups_is_found(sizes):
    vectors, truth = blobs(sizes)
    found = clustering.groups(vectors)
    assert [len(members) for members in found] == sizes
    assert all(len(set(truth[members])) == 1 for members in found)


def test_copies_make_one_group():
    vectors, _ = blobs([5, 4], spread=0)
    assert [len(members) for members in clustering.groups(vectors)] == [5, 4]


def test_beyond_the_sample_every_vector_is_placed_and_a_rare_group_is_not_odd():
    vectors, truth = blobs([clustering.SAMPLE, 2000, 500, 3, 2, 1])
    odd = clustering.outliers(vectors)
    assert sorted(truth[odd]) == [4, 4, 5]
    found = clustering.groups(vectors[:6500])
    assert [len(members) for members in found] == [clustering.SAMPLE, 2000, 500]
