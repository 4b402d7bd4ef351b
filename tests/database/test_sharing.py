import multiprocessing
import pickle
import shutil
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from motiondb import MotionDB, layout
from motiondb.catalog import open_store
from motiondb.errors import BusyError, StoreError
from motiondb.ingest.changes import commit
from motiondb.ingest.inserting import insert
from motiondb.ingest.sources import Take
from motiondb.store import Store
from tests.cli.running import refusal
from tests.database.support import CLIPS, bulky, contents
from tests.store.support import exit_code, forked, held_by_thread, posix
from tools.torture_stops import PROCESSES


def pair(n):
    return [CLIPS[n % 12].replace(name=f"{n} {half}", meta={"pair": n}) for half in "ab"]


def follow(db, stop):
    """Until told to stop, search a store to which clips come, and from which they go, in pairs."""
    while True:
        last = stop.is_set()
        pairs = [hit.meta["pair"] for hit in db.search(CLIPS[0], k=999) if "pair" in hit.meta]
        assert all(pairs.count(each) == 2 for each in pairs)
        if last:
            return sorted(set(pairs))


def hits(db):
    return list(db.search(CLIPS[2]))


def test_threads_share_a_handle_through_writes_backups_and_compactions(lab, tmp_path):
    def write(first):
        for n in range(first, first + 4):
            commit(tables, lambda changes, n=n: insert(changes, prepared[n], replace=False))
            if n % 2:
                lab.delete(f"{n} a", f"{n} b")
                lab.compact()
        lab.backup(tmp_path / f"backup {first}")
        assert lab.check().ok

    prepared = [[Take.of(each, None, {}) for each in pair(n)] for n in range(8)]
    stop = threading.Event()
    with ThreadPoolExecutor(5) as pool, open_store(lab.path) as tables:
        readers = [pool.submit(follow, lab, stop) for _ in range(3)]
        try:
            list(pool.map(write, [0, 4]))
        finally:
            stop.set()
        assert [reader.result() for reader in readers] == [[0, 2, 4, 6]] * 3


def follow_to(db, stop, expected):
    assert follow(db, stop) == expected


def test_reader_processes_see_whole_commits(lab):
    stop = PROCESSES.Event()
    hits(lab)
    readers = [PROCESSES.Process(target=follow_to, args=(lab, stop, [11])) for _ in range(2)]
    for reader in readers:
        reader.start()
    try:
        for n in range(12):
            lab.insert_many(pair(n))
            if n:
                lab.delete(f"{n - 1} a", f"{n - 1} b")
    finally:
        stop.set()
    assert [exit_code(reader) for reader in readers] == [0, 0]


def test_a_store_grows_to_hundreds_of_megabytes_beside_a_thread_and_a_process(db, monkeypatch):
    large = bulky(CLIPS[0])
    monkeypatch.setattr("motiondb.store.engine.least_room", lambda: 1 << 20)
    path, stop = db.path.with_name("growing.mdb"), PROCESSES.Event()
    with MotionDB.open(path) as db, ThreadPoolExecutor(1) as pool:
        process = PROCESSES.Process(target=follow_to, args=(db, stop, []))
        process.start()
        thread = pool.submit(follow, db, stop)
        try:
            while db.info().bytes < 200e6:
                db.insert(large, name=str(len(db)))
        finally:
            stop.set()
        assert (thread.result(), exit_code(process)) == ([], 0)
        assert np.array_equal(db.get("0").positions, large.positions)
    shutil.rmtree(path)


def test_a_second_writer_times_out_and_readers_go_on(lab, path):
    with (
        open_store(path) as first,
        held_by_thread(first.writing),
        MotionDB.open(path, timeout=0.05) as second,
    ):
        with pytest.raises(BusyError, match=r"another writer .* 0\.05 s"):
            second.delete(CLIPS[0].name)
        assert len(hits(second)) == 10


def test_closing_one_of_two_handles_leaves_the_other_working(lab, path):
    with MotionDB.open(path) as second:
        second.delete(CLIPS[0].name)
    with pytest.raises(StoreError, match="closed"):
        len(second)
    lab.insert(CLIPS[0])
    assert lab.check().clips == 12


def test_a_read_only_store_answers_and_refuses_every_change(path, pattern, tmp_path):
    before = (path / "data.mdb").read_bytes()
    with MotionDB.open(path, readonly=True) as opened, pickle.loads(pickle.dumps(opened)) as db:
        for change in (
            lambda: db.insert(CLIPS[0], name="new"),
            lambda: db.insert_many(CLIPS),
            lambda: db.update(CLIPS[0].name, label="x"),
            lambda: db.delete(CLIPS[0].name),
            lambda: db.merge(pattern),
            db.reindex,
            db.train,
            db.compact,
        ):
            with pytest.raises(StoreError, match="read-only"):
                change()
        assert (len(hits(db)), len(contents(db)), db.check().ok) == (10, 12, True)
        assert db.backup(tmp_path / "copy.mdb") > 0
    assert (path / "data.mdb").read_bytes() == before


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_four_worker_processes_give_the_same_hits(lab, method):
    expected = hits(lab)
    with ExitStack() as stack:
        context = multiprocessing.get_context(method)
        pools = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in range(4)]
        futures = [pool.submit(hits, lab) for pool in pools]
        assert [future.result() for future in futures] == [expected] * 4


@posix
def test_a_child_forked_while_a_thread_begins_a_query_can_search(lab):
    hits(lab)
    (lock,) = lab._snapshots._locks.values()
    with held_by_thread(lambda: lock):
        assert exit_code(forked(hits, lab)) == 0


def test_a_newer_format_is_refused_untouched(lab, tmp_path):
    path = tmp_path / "newer.mdb"
    Store(path, tables=layout.TABLES, version=layout.FORMAT_VERSION + 1).close()
    before = (path / "data.mdb").read_bytes()
    for words in ["check", path, "--repair"], ["compact", path], ["merge", lab.path, path]:
        assert "upgrade motiondb" in refusal(*words)
    with pytest.raises(StoreError, match="newer"):
        MotionDB.open(path)
    assert (path / "data.mdb").read_bytes() == before
