"""`insert_many` on workers that live elsewhere, and that may die."""

import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from motiondb import MotionDBError, embed
from motiondb.demo import perform
from motiondb.formats import write
from motiondb.ingest.workers import processes
from tests.database.support import CLIPS
from tests.ingest.scenes import write_takes
from tools.torture_stops import PROCESSES


def test_dask_workers_in_another_folder_and_one_that_dies(db, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    import dask

    def arm():
        from motiondb.ingest import files

        def read(path, read=files.read_takes, **options):
            return os._exit(1) if path.stem == "fatal" else read(path, **options)

        files.read_takes = read

    class Armed(distributed.WorkerPlugin):
        def setup(self, worker):
            os.chdir(Path.cwd().anchor)
            arm()

    (tmp_path / "takes").mkdir()
    for name, clip in zip(["a", "fatal", "z"], CLIPS, strict=False):
        write(clip, tmp_path / f"takes/{name}.bvh")
    (tmp_path / "takes/zz.bvh").write_text("HIERARCHY")
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path / "dask",
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.register_plugin(Armed())
        monkeypatch.chdir(tmp_path)
        report = db.insert_many("takes", executor=client.get_executor())
        assert report.added == ["takes/a", "takes/z"]
        assert [Path(each.name).stem for each in report.failed] == ["fatal", "zz"]
        assert "KilledWorker" in report.failed[0].reason
        assert len(db.insert_many(CLIPS, executor=client.get_executor()).added) == 12

        queries = [*CLIPS, "takes/a.bvh"]
        found = db.search_many(queries, k=3, executor=client.get_executor())
        assert found == db.search_many(queries, k=3)
        assert found[0].get(found[0][0].name).name == found[0][0].name
        assert (
            embed(queries, "legs", executor=client.get_executor()) == embed(queries, "legs")
        ).all()
    assert db.insert_many("takes/a.bvh").skipped == [("takes/a", "already stored")]
    assert db.check().ok


def test_takes_and_patterns_cross_to_worker_processes(db, tmp_path):
    file = write_takes(tmp_path / "hero.glb", {"walk": perform("walk"), "run": perform("run")})
    with processes(1) as pool:
        db.insert_many(file, pattern="{character}/{label}", executor=pool)
    assert db.names(where={"character": "hero", "label": "run"}) == ["hero/run"]


def test_a_broken_pool_ends_the_import_in_one_line(db):
    with ProcessPoolExecutor(1, PROCESSES) as pool:

        def sources():
            yield from CLIPS[:2]
            pool.submit(os._exit, 1).exception()
            yield from CLIPS[2:]

        with pytest.raises(MotionDBError, match="run the import again"):
            db.insert_many(sources(), executor=pool)
    assert not db.insert_many(CLIPS).failed
    assert db.check().clips == 12
