import csv
import dataclasses
import io

import numpy as np
import pytest

from motiondb import MotionDB
from motiondb.demo import perform
from motiondb.formats import write
from tests.cli.running import records, refusal, run, stock
from tests.clips import legs_only, library
from tests.database.support import outdate
from tools import datasets


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    partial = legs_only(perform("walk", performer=5), "legs")
    return stock(tmp_path_factory.mktemp("search") / "lab.mdb", [*library(), partial])


@pytest.fixture
def kick(tmp_path):
    write(perform("kick_left", performer=3), tmp_path / "kick.bvh")
    return tmp_path / "kick.bvh"


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ([], {}),
        (["--part", "left_leg", "--part", "torso", "-k", 3], {"part": "left_leg,torso", "k": 3}),
        (["--plan", "exact", "--rank", "kwas"], {"plan": "exact", "rank": "kwas"}),
        (
            ["--mirror", "--where", "label!=run"],
            {"mirror": True, "where": {"label": {"ne": "run"}}},
        ),
    ],
)
def test_json_holds_what_the_api_returns(store, kick, words, options):
    with MotionDB.open(store, readonly=True) as db:
        expected = [dataclasses.asdict(hit) for hit in db.search(kick, **options)]
    assert expected
    assert records("search", store, kick, *words) == expected


def test_a_query_may_be_some_frames_of_a_stored_clip(store):
    with MotionDB.open(store, readonly=True) as db:
        (expected,) = db.search(db.get("squat_p1_t1")[5:40], k=1)
    query = "search", store, "--name", "squat_p1_t1", "--frames"
    assert records(*query, "5:40")[0]["distance"] == expected.distance > 0
    assert "within 0:" in refusal(*query, "5:4000")
    assert "no range" in refusal(*query, "5-40", status=2)


def test_any_min_score_lifts_the_default_count(store, kick):
    assert len(records("search", store, kick)) == 10
    assert len(records("search", store, kick, "--min-score", 0)) > 10
    assert len(records("search", store, kick, "--min-score", 0, "-k", 3)) == 3


def test_clips_that_lack_a_part_are_counted(store, kick):
    assert "Left out 1 clip " in run("search", store, kick).stderr
    assert "Left out" not in run("search", store, kick, "--part", "legs").stderr


def test_csv_has_the_same_header_without_hits(store, kick):
    some, none = (
        list(csv.reader(io.StringIO(run("search", store, kick, "--csv", "--where", test).stdout)))
        for test in ("label=walk", "label=swim")
    )
    assert len(some) == 3
    assert none == [some[0][:-1]]
    assert some[0][-1] == "subject"


def test_mistakes_are_named(store, kick):
    assert "unknown part 'tail'" in refusal("search", store, kick, "--part", "tail")
    assert "unknown plan" in refusal("search", store, kick, "--plan", "fast")
    assert "--name" in refusal("search", store, "squat_p1_t1")
    assert "--name" in refusal("search", store, status=2)
    assert "for files" in refusal("search", store, "--name", "legs", "--fps", 60, status=2)


def test_a_page_is_written_but_never_over_a_recording(store, kick):
    before = kick.read_bytes()
    assert ".html" in refusal("search", store, "--name", "legs", "--html", kick)
    assert kick.read_bytes() == before
    run("search", store, kick, "--html", kick.with_suffix(".html"))
    assert "kick_left_p1_t1" in kick.with_suffix(".html").read_text("utf-8")


def test_explain_gives_the_stages_and_the_hits(store, kick):
    (found,) = records("explain", store, kick, "-k", 2)
    assert found["hits"] == records("search", store, kick, "-k", 2)
    table = run("explain", store, kick, "-k", 2).stdout
    assert found["stages"]
    assert all(f"\n{stage['name']} " in table for stage in found["stages"])


def test_a_query_renews_another_releases_index_once(tmp_path, kick):

    store = stock(tmp_path / "old.mdb", [perform("walk")])
    outdate(store)
    first, second = run("search", store, kick), run("search", store, kick)
    assert "renewing" in first.stderr
    assert "renewing" not in second.stderr
    assert "walk_p1_t1" in first.stdout


@pytest.mark.parametrize(("folder", "label"), [("hdm05", "squat1Reps"), ("bandai", "run")])
def test_a_real_leg_finds_its_action(data, tmp_path, folder, label):
    store, query = tmp_path / "lab.mdb", min((data / folder / label).iterdir())
    run("add", store, data / folder, "--folder-labels")
    hits = records("search", store, query, "--part", "left_leg", "-k", 5)
    assert [hit["label"] for hit in hits] == [label] * 5


@pytest.mark.parametrize(
    ("name", "word"), [("utd-mhad", "squat"), ("ui-prmd", "m01"), ("utkinect", "sit")]
)
def test_a_real_leg_finds_its_action_among_arrays(data, tmp_path, name, word):
    motions = datasets.load_packed(name)
    motions = motions[:: len(motions) // 190 | 1]
    for number, motion in enumerate(motions):
        (folder := tmp_path / "clips" / motion.label).mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{number}.npy", motion.positions)
    reading = "--points", ",".join(motions[0].points), "--fps", motions[0].fps
    query = min(tmp_path.glob(f"clips/*{word}*/*.npy"))
    run("add", tmp_path / "lab.mdb", tmp_path / "clips", "--folder-labels", *reading)
    hits = records("search", tmp_path / "lab.mdb", query, "--part", "left_leg", "-k", 2, *reading)
    assert [hit["label"] for hit in hits] == [query.parent.name] * 2
