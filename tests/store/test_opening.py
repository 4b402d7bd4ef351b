import errno
import gc
import os
import shutil
from types import SimpleNamespace

import lmdb
import pytest

from motiondb.errors import DamagedError, StoreError
from motiondb.store.errors import explain
from tests.store.support import contents, exit_code, files, forked, open_store, posix, put, run


@pytest.mark.parametrize("options", [{"create": False}, {"readonly": True}])
def test_a_mistyped_path_creates_nothing(tmp_path, path, options):
    for wrong in (path, tmp_path):
        with pytest.raises(StoreError, match="no such store"):
            open_store(wrong, **options)
    assert list(tmp_path.iterdir()) == []


def test_creation_needs_the_parent_and_accepts_an_empty_folder(tmp_path):
    with pytest.raises(StoreError, match="there is no folder"):
        open_store(tmp_path / "typo" / "lab.mdb")
    with open_store(tmp_path) as store:
        assert contents(store) == {}
    assert set(files(tmp_path)) == {"data.mdb", "lock.mdb", "queue.lock", "write.lock"}


def test_other_files_and_folders_are_refused_untouched(tmp_path):
    (tmp_path / "walk.bvh").write_bytes(b"HIERARCHY")
    for wrong in (tmp_path, tmp_path / "walk.bvh"):
        with pytest.raises(StoreError, match="not a motiondb store"):
            open_store(wrong)
    assert files(tmp_path) == {"walk.bvh": b"HIERARCHY"}


@pytest.mark.parametrize("engine", [0, 1])
@pytest.mark.parametrize("records", [0, 1000])
def test_another_programs_lmdb_is_refused_untouched(path, engine, records):
    with lmdb.open(str(path), lib_version=engine) as other, other.begin(write=True) as txn:
        for number in range(records):
            txn.put(b"%d" % number, b"theirs")
    before = files(path)
    with pytest.raises(StoreError, match="another program's LMDB"):
        open_store(path, allow_damaged=True)
    assert files(path) == before


def test_a_newer_format_is_refused_untouched_and_an_older_one_opens(path):
    with open_store(path, version=2), pytest.raises(StoreError):
        open_store(path, version=1)
    before = files(path)
    with pytest.raises(StoreError, match=r"format 2, newer .* upgrade"):
        open_store(path, version=1)
    assert files(path) == before
    with open_store(path, version=3) as store:
        assert contents(store) == {}


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.99])
def test_a_cut_file_is_damage_and_never_a_new_store(path, share):
    with open_store(path) as store:
        put(store, {b"k": bytes(500_000)})
        size = int(store.size * share)
    os.truncate(path / "data.mdb", size)
    with pytest.raises(DamagedError, match=r"cut short"):
        open_store(path)
    assert (path / "data.mdb").stat().st_size == size


def test_a_deleted_data_file_is_damage(path):
    open_store(path).close()
    (path / "data.mdb").unlink()
    with pytest.raises(DamagedError, match="missing"):
        open_store(path)


def test_a_file_that_lacks_only_free_pages_is_healthy(store, path):
    for _ in range(3):
        put(store, {b"k": b"v"})
    store.write(lambda txn: (txn.put("a", b"big", bytes(1 << 20)), txn.delete("a", b"big")))
    assert store.size < 1 << 20
    store.close()
    with open_store(path) as again:
        assert contents(again) == {b"k": b"v"}


@posix
@pytest.mark.parametrize("readonly_first", [False, True])
def test_a_store_opens_twice_and_either_handle_survives_the_other(tmp_path, path, readonly_first):
    open_store(path).close()
    (tmp_path / "link").symlink_to(path)
    first = open_store(path, readonly=readonly_first)
    second = open_store(tmp_path / "link", readonly=not readonly_first)
    reader, writer = (first, second) if readonly_first else (second, first)
    put(writer, {b"k": b"v"})
    with pytest.raises(StoreError, match="read-only"):
        put(reader, {b"k": b"w"})
    first.close()
    first.close()
    assert contents(second) == {b"k": b"v"}
    second.close()


def test_a_closed_store_says_so(store, tmp_path):
    store.close()
    uses = (store.read, store.writing, store.compact, store.verify, store.salvage)
    for use in (*uses, lambda: store.size, lambda: store.backup(tmp_path / "copy")):
        with pytest.raises(StoreError, match="closed"):
            use()


def test_a_store_is_released_after_its_last_read_or_when_forgotten(path):
    store = open_store(path)
    with store.read() as txn:
        store.close()
        assert txn.count("a") == 0
    lmdb.open(str(path)).close()  # which refuses files that this process still has open
    open_store(path)
    gc.collect()
    lmdb.open(str(path)).close()


@posix
def test_a_write_to_a_deleted_or_replaced_store_is_refused(path):
    with open_store(path) as old:
        shutil.rmtree(path)
        with pytest.raises(StoreError, match="moved, deleted or replaced"):
            put(old, {b"k": b"v"})
        assert not path.exists()
        with open_store(path) as new:
            with pytest.raises(StoreError):
                put(old, {b"k": b"v"})
            assert contents(new) == {}


@posix
def test_racing_creators_end_with_one_store(path):
    def create(number):
        put(open_store(path), {b"%d" % number: b""})

    assert [exit_code(p) for p in [forked(create, number) for number in range(6)]] == [0] * 6
    with open_store(path) as store:
        assert len(contents(store)) == 6


def test_a_killed_creation_leaves_no_store_and_can_be_repeated(path):
    run(path, "os.replace = lambda *_: os._exit(0); open_store()")
    with pytest.raises(StoreError, match="no such store"):
        open_store(path, create=False)
    with open_store(path) as store:
        assert store.verify() == []


@posix
def test_an_unwritable_store_opens_read_only_unless_others_can_write_it(path, monkeypatch):
    with open_store(path) as store:
        put(store, {b"k": b"v"})
    (path / "lock.mdb").unlink()
    monkeypatch.setattr(os, "access", lambda *_: False)  # file modes do not bind the superuser
    with pytest.raises(StoreError, match="others can change this store"):
        open_store(path, readonly=True)
    (path / "data.mdb").chmod(0o444)
    before = files(path)
    with open_store(path) as store:
        assert store.readonly
        assert (contents(store), store.verify()) == ({b"k": b"v"}, [])
    assert files(path) == before


@posix
def test_a_file_system_without_locks_is_named(path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    open_store(path).close()
    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.raises(StoreError, match="network file system"):
        open_store(path)


def test_a_full_disk_is_named(path, monkeypatch):
    open_store(path).close()
    short_write = OSError(errno.EIO, "Input/output error")
    assert "disk is full" not in str(explain(path, short_write))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert "disk is full" in str(explain(path, short_write))
    (path / "lock.mdb").unlink()
    with pytest.raises(StoreError, match="disk is full"):
        open_store(path)


@posix
def test_a_write_that_the_disk_refuses_loses_nothing(store, path):
    def overfill():
        import resource
        import signal

        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        with pytest.raises(StoreError, match="space"):
            put(store, {b"big": bytes(2 << 20)})
        put(store, {b"small": b"v"})

    assert exit_code(forked(overfill)) == 0
    assert contents(store) == {b"small": b"v"}


@pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="needs Linux")  # noqa: PTH110
def test_a_store_works_with_little_address_space(path):
    code = """
import resource
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (100 << 20),) * 2)
store = open_store()
store.write(lambda txn: txn.put("a", b"k", bytes(1 << 20)))
say(store.size >> 20)
"""
    assert run(path, code) == "1"
