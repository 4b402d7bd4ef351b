"""Every release must open the stores that tools/keep_store.py wrote for earlier ones."""

import json
import shutil
from pathlib import Path

import pytest

from motiondb import MotionDB, layout
from tools.keep_store import facts

STORES = Path(__file__).with_name("stores")


@pytest.mark.parametrize("version", range(1, layout.FORMAT_VERSION + 1))
def test_a_kept_store_opens_with_all_that_it_held(tmp_path, version):
    shutil.unpack_archive(STORES / f"format-{version}.zip", tmp_path)
    recorded = json.loads((tmp_path / "clips.json").read_text(encoding="utf-8"))
    with MotionDB.open(tmp_path / "kept.mdb", readonly=True) as db:
        assert {name: facts(db.get(name)) for name in db} == recorded
    with MotionDB.open(tmp_path / "kept.mdb") as db:
        found = db.check()
        assert (found.problems, found.bodiless) == ([], [])
        assert {name: facts(db.get(name)) for name in db} == recorded
        for name in recorded:
            hit = db.search(db.get(name))[0]
            assert (hit.name, hit.distance) == (name, 0)
        assert [clip.name for clip in db.clips(where={"age": {"gt": 30}})] == ["café/marche"]
        assert db.info().settings.epsilon == 0.75
        assert db.classify(db.get("squat_p1_t1")).label == "squat"
