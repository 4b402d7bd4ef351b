"""Takes, patterns, short names and exported hits, on the command line."""

import numpy as np
import pytest

from motiondb import MotionDB, read
from motiondb.demo import perform
from tests.cli.running import listed, records, refusal, run, stock
from tests.ingest.scenes import write_takes


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    walk = perform("walk")
    takes = {"Rig|walk_slow": walk, "kick_left": perform("kick_left"), "pose": walk[:1]}
    write_takes(tmp_path / "lib/hero.glb", takes)
    write_takes(tmp_path / "lib/Squat.glb", {"mixamo.com": perform("squat")})
    write_takes(tmp_path / "lib/mesh.glb", {})
    said = run("add", "s.mdb", "lib", "--pattern", "{label}_{style}").stdout.splitlines()
    assert said[1:] == [
        "The pattern does not fit 1 clip, stored without its values.",
        "Passed over 1 take of a single pose: hero/pose.",
        "Passed over 1 file with no motion: mesh.glb.",
    ]
    return "s.mdb"


def test_a_take_is_chosen_wherever_a_file_is_read(store):
    assert "--take" in refusal("search", store, "lib/hero.glb")
    chosen = "lib/hero.glb", "--take", "kick_left"
    assert records("search", store, *chosen)[0]["name"] == "lib/hero/kick_left"
    assert records("inspect", *chosen)[0]["take"] == "kick_left"
    run("add", store, *chosen, "--name", "kick")
    assert listed(store, "--where", "name=*kick*") == ["kick", "lib/hero/kick_left"]


def test_a_unique_stem_names_a_clip_but_deletes_none(store):
    for typed, name in [
        ("kick_left", "lib/hero/kick_left"),
        ("hero/WALK_slow", "lib/hero/Rig|walk_slow"),
        ("Squat.glb", "lib/Squat/mixamo.com"),
    ]:
        assert records("search", store, "--name", typed)[0]["name"] == name
    assert "fits 2 clips" in refusal("search", store, "--name", "hero")
    assert "'lib/hero/kick_left'" in refusal("search", store, "--name", "kcik_left")
    assert "'lib/hero/kick_left'" in refusal("delete", store, "kick_left")
    assert len(listed(store)) == 3


@pytest.mark.parametrize(
    ("test", "remedy"),
    [
        ("label=wlak", "mean 'walk'"),
        ("label!=Kick", "mean 'kick'"),
        ("style in slow,lefty", "mean 'left'"),
        ("name=kick*", "mean '*kick*'"),
        ("name=squat", "mean 'lib/Squat/mixamo.com'"),
        ("name=*s*", "misses the name 'lib/Squat/mixamo.com'"),
        ("name=*squat*", "misses the name 'lib/Squat/mixamo.com'"),
        ("label=zzz", "stored: 'kick', 'walk'"),
    ],
)
def test_a_value_that_no_clip_has_gets_a_suggestion(store, test, remedy):
    assert remedy in run("list", store, "--where", test).stderr.splitlines()[0]


def test_an_exported_hit_is_its_range_turned_round(store, tmp_path):
    with MotionDB.open(store) as db:
        hits = db.find(db.get("lib/hero/kick_left").mirrored()[10:35], mirror=True, k=1)
        (path,) = hits.export("picks")
        expected = db.get(hits[0].name)[hits[0].start : hits[0].stop].mirrored()
    assert path.name == f"01_lib_hero_kick_left_{hits[0].start}-{hits[0].stop}_mirrored.bvh"
    written = read(path)
    assert np.allclose(written.body.joints, expected.body.joints, atol=5e-3, equal_nan=True)


def test_exported_names_stay_in_the_folder_and_overwrite_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["../../up", "/abs/x", "a/b", "a_b", "A_B", "..", "C:\\con", "é" * 200]
    stock("s.mdb", [perform("walk", performer=n).replace(name=x) for n, x in enumerate(names)])
    words = "search", "s.mdb", "--name", "a/b", "--export", "out/picks", "--format", "trc"
    run(*words)
    for file in (first := list((tmp_path / "out/picks").iterdir())):
        file.write_text("edited")
    run(*words)
    assert [file.read_text() for file in first] == ["edited"] * len(names)
    written = {file.name.lower(): file.parent for file in tmp_path.rglob("*.trc")}
    assert list(written.values()) == [tmp_path / "out/picks"] * 2 * len(names)


def test_hits_have_a_column_for_each_metadata_key(store):
    with MotionDB.open(store) as db:
        db.update("lib/hero/kick_left", meta={"score": 7})
        table = db.search(db.get("lib/hero/kick_left")).to_pandas()
        assert "name" in db.search(perform("walk"), where={"label": "x"}).to_pandas()
    assert table.loc[0, ["style", "meta.score", "score"]].tolist() == ["left", 7, 1]
    assert (len(table), table["style"].isna().sum(), "meta" in table) == (3, 1, False)


def test_adding_only_poses_says_so(tmp_path):
    write_takes(file := tmp_path / "pose.glb", {"T": perform("walk")[:1]})
    assert "is a single pose" in refusal("add", tmp_path / "s.mdb", file)
