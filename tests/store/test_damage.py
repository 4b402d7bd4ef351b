import itertools
import random
import struct
from contextlib import suppress

import numpy as np
import pytest

from motiondb.errors import DamagedError
from motiondb.store import Damage, row_key, verification
from motiondb.store.pages import DataFile
from tests.store.support import contents, exit_code, forked, open_store, overwrite, posix, put
from tools.torture_damage import spoil

ROWS = {row_key(row): b"value %04d " % row * 20 for row in range(300)}
NAMES = {b"name %04d" % n: b"%04d" % n * (3000 if n % 40 == 0 else 10) for n in range(0, 400, 2)}
FILLER = {b"~%05d" % n: b"" for n in range(6000)}


@pytest.fixture
def file(path):
    """A closed store's data file, with ROWS and NAMES, and older values in free pages."""
    with open_store(path) as store:
        put(store, {key: value.upper() for key, value in ROWS.items()})
        put(store, ROWS)
        put(store, NAMES, "b")
    return path / "data.mdb"


@pytest.fixture
def large(file, path):
    """Both tables get so many keys that opening does not walk them."""
    enlarge(path)


def enlarge(path):
    with open_store(path) as store:
        for table in "ab":
            put(store, FILLER, table)


def layout(file):
    with DataFile(file) as data:
        return data.page_size, verification.current(file.parent, data, 1)


def replace(file, old, new):
    data = file.read_bytes()
    assert old in data
    file.write_bytes(data.replace(old, new))


def leaf_of(file, text):
    """The offset of the page that holds `text`."""
    page_size, _ = layout(file)
    return file.read_bytes().index(text) // page_size * page_size


def test_a_damaged_value_is_named_and_the_rest_can_be_read(file, path, tmp_path):
    replace(file, b"value 0007", b"value 7007")
    damage = Damage("a", row_key(7), "the value fails its checksum")
    with open_store(path) as store:
        with store.read() as txn:
            assert txn.get("a", row_key(8)) == ROWS[row_key(8)]
            with pytest.raises(DamagedError):
                txn.get("a", row_key(7))
            with pytest.raises(DamagedError):
                txn.gather("a", np.arange(10), 220)
            with pytest.raises(DamagedError):
                list(txn.keys("a"))
        assert store.verify() == [damage]
        with pytest.raises(DamagedError):
            store.compact()
        with pytest.raises(DamagedError):
            store.backup(tmp_path / "copy")
        assert [entry.name for entry in tmp_path.iterdir()] == ["lab.mdb"]


def test_salvage_drops_the_damaged_value_and_keeps_the_original(file, path):
    replace(file, b"value 0007", b"value 7007")
    before = file.read_bytes()
    with open_store(path) as store:
        result = store.salvage()
        assert [(damage.table, damage.key) for damage in result.lost] == [("a", row_key(7))]
        assert (result.original / "data.mdb").read_bytes() == before
        assert contents(store) == {key: value for key, value in ROWS.items() if key != row_key(7)}
        assert store.verify() == []
        assert store.salvage(emptied=["a"]).lost == ()
        assert (contents(store), contents(store, "b")) == ({}, NAMES)


@pytest.mark.parametrize("becomes", [b"name 0103", b"aaaa 0102", b"zzzz 0102"])
def test_a_damaged_key_does_not_pass_for_an_absent_one(file, path, large, becomes):
    replace(file, b"name 0102", becomes)
    with open_store(path) as store, store.read() as txn:
        with pytest.raises(DamagedError):
            txn.get("b", b"name 0102")
        with pytest.raises(DamagedError):
            list(txn.items("b", b"name 010"))


def test_a_damaged_branch_misleads_no_search_and_salvage_loses_nothing(file, path, large):
    page_size, commit = layout(file)
    root = commit.trees["a"].root * page_size
    (second,) = struct.unpack_from("<H", file.read_bytes(), root + 18)
    separator = int.from_bytes(file.read_bytes()[root + second + 8 :][:4], "big")
    overwrite(file, root + second + 8, row_key(separator + 3))
    with open_store(path) as store:
        with store.read() as txn, pytest.raises(DamagedError):
            txn.get("a", row_key(separator + 1))
        assert store.verify()
        assert store.salvage().lost == ()
        assert contents(store) == ROWS | FILLER


@posix
def test_every_change_to_a_branchs_key_count_is_reported(path):
    keys = {b"%0200d" % n: b"" for n in range(6000)}  # long keys make the tree four levels deep
    with open_store(path) as store:
        put(store, keys)
        store.compact()
        store.write(lambda txn: [txn.delete("a", key) for key in list(keys)[100:200]])
    file, chance = path / "data.mdb", random.Random(0)
    sound, (page_size, commit) = file.read_bytes(), layout(file)
    with DataFile(file) as data:
        used = set(range(2, commit.meta.last_page)) - set(data.free_pages(commit.meta))
    branches = [n * page_size for n in used if sound[n * page_size + 10] == 1]

    def trials():
        for page, byte, bit in itertools.product(branches, (12, 13), chance.sample(range(8), 2)):
            overwrite(file, page + byte, bytes([sound[page + byte] ^ 1 << bit]))
            with pytest.raises(DamagedError), open_store(path) as store, store.read() as txn:
                txn.get("a", min(keys))
            overwrite(file, page + byte, sound[page + byte : page + byte + 1])

    assert commit.trees["a"].depth > 2
    assert exit_code(forked(trials)) == 0  # in a child, in case LMDB aborts


def test_salvage_finds_the_leaves_of_a_lost_root_and_no_old_ones(file, path):
    page_size, commit = layout(file)
    overwrite(file, commit.trees["a"].root * page_size, bytes(page_size))
    with open_store(path) as store:
        with pytest.raises(DamagedError):
            contents(store)
        with pytest.raises(DamagedError):
            put(store, {b"k": b"v"}, "b")
        assert contents(store, "b") == NAMES
        assert store.salvage().lost == ()
        assert contents(store) == ROWS


@pytest.mark.parametrize(("size", "sparse"), [("small", []), ("large", ["a"]), ("large", [])])
def test_a_leaf_that_hides_a_record_is_caught(file, path, size, sparse):
    if size == "large":
        enlarge(path)
    with open_store(path) as store:
        store.compact()
    leaf = leaf_of(file, b"value 0100")
    (lower,) = struct.unpack_from("<H", file.read_bytes(), leaf + 12)
    overwrite(file, leaf + 12, struct.pack("<H", lower - 2))
    with open_store(path, sparse=sparse) as store:
        with store.read() as txn, pytest.raises(DamagedError):
            [txn.get("a", key) for key in ROWS]
        with pytest.raises(DamagedError):
            contents(store)
        assert ["values can be reached" in damage.reason for damage in store.verify()] == [True]


def test_an_old_page_in_place_of_a_new_one_is_caught(file, path, large):
    with open_store(path) as store:
        store.compact()
    page_size, _ = layout(file)
    old = file.read_bytes()[leaf_of(file, b"value 0100") :][8:page_size]
    with open_store(path) as store:
        put(store, {row_key(100): b"newer 0100 " * 20})
    overwrite(file, leaf_of(file, b"newer 0100") + 8, old)
    with open_store(path) as store:
        with pytest.raises(DamagedError):
            contents(store)
        assert [damage.table for damage in store.verify()] == ["a"]


@pytest.mark.parametrize(("newest", "shift"), [(True, -2), (True, -3), (False, 2), (False, 256)])
def test_a_damaged_meta_page_does_not_undo_the_last_commit(file, path, newest, shift):
    page_size, commit = layout(file)
    commit = commit.number - (not newest)
    overwrite(file, commit % 2 * page_size + 144, struct.pack("<Q", commit + shift))
    with pytest.raises(DamagedError, match="meta pages disagree"):
        open_store(path)
    with open_store(path, allow_damaged=True) as store:
        with pytest.raises(DamagedError):
            contents(store)
        assert store.verify()
        assert store.salvage().lost == ()
        assert contents(store, "b") == NAMES


def test_salvage_goes_back_one_commit_if_the_last_is_lost_and_says_so(file, path):
    page_size, commit = layout(file)
    overwrite(file, commit.meta.main.root * page_size, bytes(page_size))
    with open_store(path, allow_damaged=True) as store:
        assert [str(damage) for damage in store.salvage().lost] == ["the last commit may be lost"]
        assert (contents(store), contents(store, "b")) == (ROWS, {})


def test_salvage_reads_a_file_that_has_lost_both_meta_pages(file, path):
    with open_store(path) as store:
        store.compact()
    overwrite(file, 0, bytes(2 * layout(file)[0]))
    with open_store(path, allow_damaged=True) as store:
        assert "may have come back" in str(store.salvage().lost[0])
        assert (contents(store), contents(store, "b")) == (ROWS, NAMES)


def test_salvage_leaves_a_file_of_which_nothing_can_be_read(file, path):
    file.write_bytes(b"noise" * 9000)
    with (
        open_store(path, allow_damaged=True) as store,
        pytest.raises(DamagedError, match="restore a backup"),
    ):
        store.salvage()
    assert file.read_bytes() == b"noise" * 9000


def misreads(path):
    """Whether any read fails. One that succeeds must be right."""
    reads = [lambda txn: txn.gather("a", np.arange(300), 220).tobytes() == b"".join(ROWS.values())]
    for table, values in (("a", ROWS), ("b", NAMES)):
        reads.append(lambda txn, t=table, v=values: dict(txn.items(t)) == v)
        reads.append(lambda txn, t=table, v=values: txn.count(t) == len(v))
        reads += [lambda txn, t=table, k=k, v=v: txn.get(t, k) == v for k, v in values.items()]
    passed = 0
    with suppress(DamagedError), open_store(path, readonly=True) as store, store.read() as txn:
        for read in reads:
            with suppress(DamagedError):
                assert read(txn)
                passed += 1
    return passed < len(reads)


@posix
def test_no_damage_gives_wrong_data_and_verify_and_salvage_cope_with_all(file, path):
    def trials():
        sound, (page_size, _) = file.read_bytes(), layout(file)
        for seed in range(200):
            file.write_bytes(spoil(sound, page_size, random.Random(seed)))
            failed = misreads(path)
            with open_store(path, allow_damaged=True) as store:
                if not store.verify():
                    assert not failed, seed
                    continue
                try:
                    result = store.salvage()
                except DamagedError:
                    assert store.size < len(sound), seed
                    continue
                assert store.verify() == [], seed
                assert result.lost or (contents(store), contents(store, "b")) == (ROWS, NAMES), seed

    process = forked(trials)  # in case LMDB aborts
    process.join()
    assert exit_code(process) == 0
