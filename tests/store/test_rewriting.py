import mmap
import random
import stat
from pathlib import Path

import pytest

from motiondb.errors import BusyError, StoreError
from motiondb.store import row_key
from tests.store.support import (
    child,
    contents,
    files,
    hear,
    open_store,
    posix,
    put,
    run,
)


def churn(store):
    """Twenty rounds of adding and deleting. What is deleted says SECRET, in key and value."""
    chance, kept = random.Random(0), {}
    for _ in range(20):
        names = [b"%08d" % chance.randrange(10**8) for _ in range(100)]
        keep = {name: bytes(chance.choice([10, 100])) for name in names[:30]}
        drop = {name + b"SECRET": b"SECRET" * chance.choice([1, 50, 2000]) for name in names[30:]}
        put(store, keep | drop)
        store.write(lambda txn, drop=drop: [txn.delete("a", key) for key in drop])
        kept |= keep
    return kept


def test_compaction_and_backup_leave_no_trace_of_deleted_data(store, path, tmp_path):
    kept = churn(store)
    assert b"SECRET" in (path / "data.mdb").read_bytes()
    size = store.size
    store.backup(tmp_path / "copy")
    result = store.compact()
    assert (result.before, result.after) == (size, store.size)
    with store.read() as txn:
        payload = sum(len(key) + len(value) + 14 for key, value in kept.items())
        assert txn.size("a") < 1.05 * payload + 2 * mmap.PAGESIZE
    assert result.after < size / 5
    assert contents(store) == kept
    store.close()
    for folder in (path, tmp_path / "copy"):
        assert not any(b"SECRET" in data for data in files(folder).values())


def test_a_copy_in_several_batches_is_whole(store):
    values = {row_key(row): b"%02d" % row * 200_000 for row in range(100)}
    put(store, values)
    store.compact()
    assert contents(store) == values


def test_other_handles_and_undeclared_tables_survive_compaction(store, path):
    put(store, {b"k": b"v"}, "b")
    store.close()
    with open_store(path, tables=["a"]) as first, open_store(path, tables=["a"]) as second:
        first.compact()
        put(second, {b"k": b"w"})
        assert contents(first) == {b"k": b"w"}
    with open_store(path) as again:
        assert contents(again, "b") == {b"k": b"v"}


def test_compaction_refuses_while_another_process_has_the_store(store, path):
    code = """
store = open_store()
say("open")
input()
store.write(lambda txn: txn.put("a", b"late", b""))
say("written")
"""
    store.timeout = 0.05
    with child(path, code) as process:
        assert hear(process) == "open"
        with pytest.raises(BusyError, match="another process has the store open"):
            store.compact()
        print(file=process.stdin, flush=True)
        assert hear(process) == "written"
    attempt = "try: open_store(timeout=0.05).compact()\nexcept BusyError: say('busy')"
    assert run(path, attempt) == "busy"  # the failure has not cost this process its own claim
    store.compact()
    assert contents(store) == {b"late": b""}


@posix
def test_no_process_opens_the_store_during_compaction(path):
    code = """
os.replace = lambda *_: (say("swapping"), time.sleep(60))
open_store().compact()
"""
    with open_store(path) as store:
        put(store, {b"k": b"v"})
    with child(path, code) as process:
        assert hear(process) == "swapping"
        with pytest.raises(BusyError, match="compacting"):
            open_store(path, timeout=0.05)
    assert (path / "draft.mdb").exists()
    with open_store(path) as store:
        assert contents(store) == {b"k": b"v"}
    assert not (path / "draft.mdb").exists()


def test_a_compaction_that_cannot_finish_changes_nothing(store, path, monkeypatch):
    put(store, {b"k": b"v"})
    monkeypatch.setattr(Path, "replace", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        store.compact()
    assert not (path / "draft.mdb").exists()
    assert contents(store) == {b"k": b"v"}


@posix
def test_permissions_are_kept(store, path, tmp_path):
    path.chmod(0o750)
    (path / "data.mdb").chmod(0o640)
    store.compact()
    store.backup(tmp_path / "copy")
    for folder in (path, tmp_path / "copy"):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o750
        assert stat.S_IMODE((folder / "data.mdb").stat().st_mode) == 0o640


def test_a_backup_beside_a_writer_holds_one_whole_commit(path, tmp_path):
    code = """
store = open_store()
for count in range(10**9):
    value = b"%d" % count * 300
    store.write(lambda txn: [txn.put(t, row_key(r), value) for t in "ab" for r in range(200)])
    if not count:
        say("writing")
"""
    with child(path, code) as process:
        assert hear(process) == "writing"
        for number in range(8):
            with open_store(path, readonly=True) as store:
                size = store.backup(tmp_path / str(number))
            with open_store(tmp_path / str(number)) as copy:
                assert len({*contents(copy, "a").values(), *contents(copy, "b").values()}) == 1
                assert (copy.size, copy.verify()) == (size, [])


def test_a_backup_overwrites_nothing(store, path, tmp_path):
    (tmp_path / "notes").write_text("mine")
    targets = {
        "exists": tmp_path / "notes",
        "no folder": tmp_path / "x" / "y",
        "inside": path / "c",
    }
    for cause, target in targets.items():
        with pytest.raises(StoreError, match=cause):
            store.backup(target)
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_killed_backup_leaves_no_target_and_the_next_clears_up(store, path, tmp_path):
    run(path, "os.replace = lambda *_: os._exit(0); open_store().backup(path + '.copy')")
    assert not (tmp_path / "lab.mdb.copy").exists()
    store.backup(tmp_path / "lab.mdb.copy")
    assert {entry.name for entry in tmp_path.iterdir()} == {"lab.mdb", "lab.mdb.copy"}
