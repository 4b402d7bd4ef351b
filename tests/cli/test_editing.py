import numpy as np
import pytest

from motiondb import MotionDB, read
from motiondb.demo import perform
from tests.cli.running import listed, records, refusal, run, stock
from tests.clips import legs_only

WALK, RUN = "walk_p1_t1", "run_p1_t1"


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    markers = legs_only(perform("walk", performer=1), "../trials/a:b.c3d")
    return stock(tmp_path / "lab.mdb", [perform("walk"), perform("run"), markers])


def test_update_sets_removes_and_renames(store):
    run("update", store, WALK, "--label", "limp", "--meta", "id=007", "--no-meta", "subject")
    run("update", store, WALK, "--rename", "limp")
    (clip,) = records("info", store, "limp")
    assert (clip["label"], clip["meta"]) == ("limp", {"id": "007"})
    run("update", store, "--where", "label in limp,run", "--no-label", "--yes")
    assert records("info", store)[0]["labels"] == {"walk": 1}


def test_a_mistaken_update_changes_nothing(store):
    before = records("list", store)
    assert "no clip is named" in refusal("update", store, WALK, "absent", "--label", "x")
    assert "subject" in refusal("update", store, WALK, "--label", "x", "--no-meta", "subjcet")
    assert "another clip" in refusal("update", store, WALK, "--rename", RUN, "--label", "x")
    assert "nothing to change" in refusal("update", store, WALK, status=2)
    assert "--where" in refusal("update", store, "--label", "x", status=2)
    assert records("list", store) == before


def test_a_sheet_may_come_later(store, tmp_path):
    (tmp_path / "ages.csv").write_text(f"file;age\n{WALK}.bvh;41\n{RUN}.bvh;9\nlost.bvh;3\n")
    assert "lost.bvh" in run("update", store, "--sheet", "ages.csv").stderr
    assert listed(store, "--where", "age>=40") == [WALK]


def test_delete_takes_all_names_or_none(store):
    assert "absent" in refusal("delete", store, WALK, "absent")
    assert "--where" in refusal("delete", store, "--where", "{}", "--yes", status=2)
    assert len(listed(store)) == 3
    run("delete", store, WALK, RUN, WALK)
    assert len(listed(store)) == 1


def test_delete_by_filter_asks_first(store):
    for answer in "n\n", "\n", "":
        assert WALK in run("delete", store, "--where", "label=walk", stdin=answer, status=1).stderr
    assert len(listed(store)) == 3
    run("delete", store, "--where", "label=walk", stdin="y\n")
    assert listed(store) == [RUN]


def test_reindex_remembers_its_options(store):
    run("reindex", store, "--similar", "label, subject", "--epsilon", 0.5)
    run("reindex", store, "--heterogeneity", 0.6)
    settings = {"similar": ["label", "subject"], "epsilon": 0.5, "heterogeneity": 0.6}
    assert records("info", store)[0]["settings"] == settings
    assert "similar label,subject, epsilon 0.5" in run("info", store).stdout


@pytest.mark.parametrize(
    ("name", "file"), [(WALK, f"{WALK}_5-20.bvh"), ("../trials/a:b.c3d", "a_b_5-20.c3d")]
)
def test_export_chooses_the_format_and_a_safe_name(store, name, file):
    run("export", store, name, "out/", "--frames", "5:20")
    with MotionDB.open(store) as db:
        stored = db.get(name).positions[5:20]
    np.testing.assert_allclose(read(f"out/{file}").positions, stored, atol=1e-2)


def test_export_overwrites_only_on_request(store, tmp_path):
    (tmp_path / "out.trc").write_text("mine")
    assert "--force" in refusal("export", store, WALK, "out", "--format", "trc")
    assert (tmp_path / "out.trc").read_text() == "mine"
    run("export", store, WALK, "out.trc", "--force")
    assert len(read("out.trc")) == len(perform("walk"))
