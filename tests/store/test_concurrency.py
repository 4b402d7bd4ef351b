import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from motiondb.errors import BusyError
from motiondb.store import row_key
from tests.store.support import (
    child,
    contents,
    exit_code,
    forked,
    hear,
    held_by_thread,
    open_store,
    posix,
    put,
    run,
)

STALLED_WRITER = """
def change(txn):
    txn.put("a", b"uncommitted", b"")
    say("writing")
    time.sleep(60)
open_store().write(change)
"""


def increment(store):
    def change(txn):
        count = int(txn.get("a", b"count") or 0) + 1
        txn.put("a", b"count", b"%d" % count)
        txn.put("b", b"count", b"%d" % count)
        return count

    return store.write(change)


def test_it_grows_while_a_thread_and_a_process_read_whole_commits(small_map, store, path):
    rounds = 50
    follow = f"""
import motiondb.store.engine
motiondb.store.engine.least_room = lambda: 1 << 16
count = 0
store = open_store(readonly=True)
say("reading")
while count < {rounds}:
    with store.read() as txn:
        count = txn.count("a")
        assert count == txn.count("b") and (not count or txn.get("a", row_key(count - 1)))
say(count)
"""

    def follow_here():
        count = 0
        while count < rounds:
            with store.read() as txn:
                count = txn.count("a")
                assert len(list(txn.keys("b"))) == count

    with child(path, follow) as process, ThreadPoolExecutor(1) as pool:
        assert hear(process) == "reading"
        thread = pool.submit(follow_here)
        for row in range(rounds):
            key = row_key(row)
            store.write(lambda txn, k=key: (txn.put("a", k, bytes(4 << 20)), txn.put("b", k, b"")))
        thread.result()
        assert hear(process) == str(rounds)
    assert store.size > 200 << 20


def test_a_writer_follows_growth_by_another_process(small_map, store, path):
    run(path, "open_store().write(lambda txn: txn.put('b', b'big', bytes(1 << 20)))")
    assert increment(store) == 1


def test_a_snapshot_stays_as_it_was_beside_a_writer(store):
    increment(store)
    with held_by_thread(store.read) as txn:
        for _ in range(5):
            increment(store)
        assert txn.get("a", b"count") == b"1"


def test_growth_waits_out_a_long_read_and_lets_others_read(small_map, store):
    store.timeout = 0.01
    with ThreadPoolExecutor(1) as pool:
        with held_by_thread(store.read):
            growth = pool.submit(put, store, {b"big": bytes(1 << 20)})
            time.sleep(0.2)
            assert contents(store) == {}
            assert not growth.done()
        growth.result(30)
    assert contents(store) == {b"big": bytes(1 << 20)}


@posix
def test_a_write_of_any_usual_size_passes_a_read_that_stays_open(store):
    with held_by_thread(store.read):
        store.write(lambda txn: [txn.put("a", row_key(n), bytes(1 << 20)) for n in range(8)])
    assert len(contents(store)) == 8


def test_writing_threads_lose_no_update(store):
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(increment, [store] * 60)) == list(range(1, 61))


def test_a_second_thread_times_out(store):
    store.timeout = 0.05
    with held_by_thread(store.writing), pytest.raises(BusyError, match="another writer"):
        increment(store)


def test_opening_passes_a_writer_and_its_lock_dies_with_it(path):
    with child(path, STALLED_WRITER) as process:
        assert hear(process) == "writing"
        store = open_store(path, timeout=0.05)
        assert contents(store) == {}
        with pytest.raises(BusyError, match=r"another writer .* 0.05 s"):
            increment(store)
    store.timeout = 10
    increment(store)
    assert (contents(store), store.verify()) == ({b"count": b"1"}, [])
    store.close()


def test_a_busy_writer_starves_neither_writers_nor_openers(path):
    batches = """
store = open_store()
say("writing")
while True:
    store.write(lambda txn: (txn.put("b", os.urandom(1), os.urandom(3000)), time.sleep(0.005)))
"""
    with child(path, batches) as process:
        assert hear(process) == "writing"
        for count in range(1, 21):
            with open_store(path, timeout=2) as store:
                assert (increment(store), store.verify()) == (count, [])


@posix
def test_ctrl_c_ends_the_wait_for_a_writer(store):
    with held_by_thread(store.writing), pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        increment(store)
    assert increment(store) == 1


@posix
def test_ctrl_c_at_any_moment_leaves_the_handle_usable(path):
    def interrupted():
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        store = open_store(path, timeout=5)
        chance = random.Random(0)
        for attempt in range(200):
            before = increment(store)
            try:
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-5, 2e-3))
                for _ in range(100_000):
                    (increment if attempt % 2 else contents)(store)
            except KeyboardInterrupt:
                pass
            assert contents(store, "a") == contents(store, "b")
            assert increment(store) > before
        store.compact()

    assert exit_code(forked(interrupted)) == 0


@posix
def test_forked_children_read_and_write_through_the_parents_handle(store, path):
    def work():
        for handle in (store, open_store(path)):
            increment(handle)
            handle.close()

    assert [exit_code(p) for p in [forked(work) for _ in range(4)]] == [0] * 4
    assert increment(store) == 9


@posix
def test_a_fork_during_reads_and_writes_harms_neither_side(store):
    old = {row_key(row): b"old" * 500 for row in range(50)}
    put(store, old)

    def churn():
        for _ in range(10):
            put(store, dict.fromkeys(old, b"new" * 500))
        store.close()

    with held_by_thread(store.read) as other, store.read() as own:
        with held_by_thread(store.writing):
            process = forked(churn)
        assert exit_code(process) == 0
        assert dict(own.items("a")) == dict(other.items("a")) == old
    assert set(contents(store).values()) == {b"new" * 500}


@posix
def test_a_child_that_exits_normally_leaves_its_parents_read_alone(store, path):
    code = """
store = open_store()
fill = lambda value: store.write(lambda t: [t.put("a", row_key(r), value) for r in range(50)])
fill(b"old" * 500)
with store.read() as txn:
    if not os.fork():
        sys.exit()
    os.wait()
    if not os.fork():
        for _ in range(10):
            fill(b"new" * 500)
        os._exit(0)
    os.wait()
    say({value[:3] for _, value in txn.items("a")})
"""
    assert run(path, code) == "{b'old'}"


@posix
def test_a_child_does_not_keep_its_killed_parents_lock(store, path):
    code = """
with open_store().writing():
    if not os.fork():
        say("forked")
        sys.stdin.read()
        os._exit(0)
    time.sleep(60)
"""
    store.timeout = 5
    with child(path, code) as process:
        assert hear(process) == "forked"
        process.kill()
        assert increment(store) == 1


def test_a_killed_reader_does_not_make_the_file_grow(store, path):
    with child(path, "with open_store().read(): say('reading'); time.sleep(60)") as process:
        assert hear(process) == "reading"
    for _ in range(40):
        put(store, {b"k": bytes(100_000)})
    assert store.size < 1_000_000


@posix
def test_kills_lose_no_acknowledged_write(path):
    open_store(path).close()
    chance = random.Random(0)

    def work(pipe):
        store = open_store(path)
        while True:
            count = increment(store)
            os.write(pipe, count.to_bytes(4, "big"))
            put(store, {row_key(count % 50): bytes(9000)}, "b")
            if count % 3 == 0:
                store.compact()

    for _ in range(25):
        ours, theirs = os.pipe()
        process = forked(work, theirs)
        os.close(theirs)
        heard = os.read(ours, 4)
        time.sleep(chance.uniform(0, 0.03))
        process.kill()
        assert exit_code(process) == -signal.SIGKILL
        acknowledged = int.from_bytes((heard + os.read(ours, 1 << 16))[-4:], "big")
        os.close(ours)
        with open_store(path) as store:
            assert int(contents(store)[b"count"]) - acknowledged in (0, 1)
            assert store.verify() == []
        assert not (path / "draft.mdb").exists()


def test_threads_read_whole_commits_while_another_compacts(store):
    finished = threading.Event()

    def read():
        seen = set()
        while not finished.is_set():
            with store.read() as txn:
                count = txn.get("a", b"count")
                time.sleep(0)
                assert contents(store, "b") == {b"count": count}
            seen.add(count)
        return len(seen)

    increment(store)
    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for _ in range(30):
                increment(store)
                store.compact()
        finally:
            finished.set()
        assert min(reader.result() for reader in readers) > 5
