import itertools
import random
import struct
from contextlib import closing, suppress
from functools import partial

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
    """Both tables get so many keys that they are checked page by page, as they are used."""
    enlarge(path)


def enlarge(path):
    with open_store(path) as store:
        for table in "ab":
            put(store, FILLER, table)


def layout(file):
    with closing(DataFile(file.parent, 1)) as data:
        return data.page_size, verification.current(data)


def pages_in_use(file):
    """The offsets of the branches and of the leaves."""
    with closing(DataFile(file.parent, 1)) as data:
        data.load_free(verification.current(data).meta)
        pages = {n * data.page_size: data.page(n) for n in range(data.pages)}
    return [[at for at, x in pages.items() if x and x.is_leaf == leaf] for leaf in (False, True)]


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
    sound, (_, commit) = file.read_bytes(), layout(file)
    branches, _ = pages_in_use(file)

    def trials():
        for page, byte, bit in itertools.product(branches, (12, 13), chance.sample(range(8), 2)):
            overwrite(file, page + byte, bytes([sound[page + byte] ^ 1 << bit]))
            with pytest.raises(DamagedError), open_store(path) as store, store.read() as txn:
                [txn.get("a", key) for key in list(keys)[::50]]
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
            put(store, {b"k": b"v"})
        assert contents(store, "b") == NAMES
        assert store.salvage().lost == ()
        assert contents(store) == ROWS


@pytest.mark.parametrize("size", ["small", "large"])
def test_a_leaf_that_hides_a_record_is_caught(file, path, size):
    if size == "large":
        enlarge(path)
    with open_store(path) as store:
        store.compact()
    leaf = leaf_of(file, b"value 0100")
    (lower,) = struct.unpack_from("<H", file.read_bytes(), leaf + 12)
    overwrite(file, leaf + 12, struct.pack("<H", lower - 2))
    with open_store(path) as store:
        with store.read() as txn, pytest.raises(DamagedError):
            [txn.get("a", key) for key in ROWS]
        with pytest.raises(DamagedError):
            contents(store)
        assert "values can be reached" in store.verify()[-1].reason


@pytest.mark.parametrize("size", ["small", "large"])
def test_an_old_page_in_place_of_a_new_one_is_caught(file, path, size):
    if size == "large":
        enlarge(path)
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
        if size == "small":
            with store.read() as txn, pytest.raises(DamagedError):
                txn.get("a", row_key(100))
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


def test_a_pointer_to_an_old_copy_of_a_page_is_not_followed(path):
    with open_store(path) as store:
        put(store, FILLER | {row_key(0): b"older value"})
        put(store, {row_key(0): b"newer value"})
    file = path / "data.mdb"
    page_size, commit = layout(file)
    root = commit.trees["a"].root * page_size
    (first,) = struct.unpack_from("<H", file.read_bytes(), root + 16)
    overwrite(file, root + first, struct.pack("<I", leaf_of(file, b"older value") // page_size))
    with open_store(path) as store, store.read() as txn:
        with pytest.raises(DamagedError):
            txn.get("a", row_key(0))
        with pytest.raises(DamagedError):
            txn.gather("a", np.array([0]), 11)


def test_a_long_value_with_a_wrong_count_of_pages_is_not_freed(file, path):
    overwrite(file, leaf_of(file, b"0040" * 500) + 12, struct.pack("<I", 9))
    with open_store(path) as store:
        for change in (
            lambda txn: txn.delete("b", b"name 0040"),
            lambda txn: txn.put("b", b"name 0040", b""),
            lambda txn: txn.clear("b"),
        ):
            with pytest.raises(DamagedError):
                store.write(change)
        assert store.verify()
        assert (store.salvage().lost, contents(store, "b")) == ((), NAMES)


DEEP = {
    "a": {row_key(n): b"%05d" % n * (500 if n % 100 == 0 else 8) for n in range(1100)},
    "b": {b"%0150d" % (2 * n): b"%d" % n for n in range(1100)},
}


def use(store, chance):
    """Read and change in any order, and return the refusals. All else must be right."""
    model, refusals = {table: dict(values) for table, values in DEEP.items()}, []

    def attempt(work, *arguments):
        try:
            work(*arguments)
        except DamagedError as error:
            refusals.append(error)

    def get(txn, table, key):
        assert txn.get(table, key) == model[table].get(key)

    def items(txn, table, prefix):
        expected = sorted(x for x in model[table].items() if x[0].startswith(prefix))
        assert list(txn.items(table, prefix)) == expected

    def rows(txn):
        short = {int.from_bytes(k): v for k, v in model["a"].items() if len(v) == 40}
        assert txn.gather("a", np.array([*short]), 40).tobytes() == b"".join(short.values())

    def change(table, gone, new):
        def apply(txn):
            assert all(txn.delete(table, key) for key in gone)
            for key in new:
                txn.put(table, key, b"new")

        store.write(apply)
        model[table] = {k: v for k, v in model[table].items() if k not in gone}
        model[table] |= dict.fromkeys(new, b"new")

    def read(txn):
        attempt(rows, txn)
        for table, values in DEEP.items():
            keys = chance.sample(list(values), 60)
            for key in keys:
                attempt(get, txn, table, key)
                attempt(get, txn, table, key + b"!")
            attempt(items, txn, table, keys[0][:-1])
            attempt(items, txn, table, b"")

    def read_apart():
        with store.read() as txn:
            read(txn)

    def change_some(table):
        keys, start = sorted(model[table]), chance.randrange(700)
        attempt(change, table, set(keys[start : start + 300]), chance.sample(list(DEEP[table]), 5))

    # A write transaction reads through LMDB alone, and a read one may search the file itself.
    steps = [read_apart, partial(store.write, read), *(partial(change_some, x) for x in "aab")]
    for step in chance.sample(steps, len(steps)):
        step()
    return refusals


def change_one_byte(path, rounds, seed=0):
    with open_store(path) as store:
        for table, values in DEEP.items():
            put(store, dict.fromkeys(values, b"old"), table)
            put(store, values, table)
        assert use(store, random.Random(0)) == []
        for table, values in DEEP.items():
            store.write(lambda txn, table=table: txn.clear(table))
            put(store, values, table)
    file = path / "data.mdb"
    sound, (page_size, commit), kinds = file.read_bytes(), layout(file), pages_in_use(file)
    assert commit.trees["b"].depth > 2

    def trials():
        for chance in map(random.Random, range(seed, seed + rounds)):
            page, spoilt = chance.choice(chance.choice(kinds)), bytearray(sound)
            lower, _ = struct.unpack_from("<HH", sound, page + 12)
            (node,) = struct.unpack_from("<H", sound, page + chance.randrange(16, lower, 2))
            places = range(16), range(lower), range(node, min(node + 20, page_size))
            spoilt[page + chance.choice(chance.choice(places))] ^= 1 << chance.randrange(8)
            file.write_bytes(spoilt)
            with suppress(DamagedError), open_store(path) as store:
                use(store, chance)

    process = forked(trials)  # in case LMDB aborts
    process.join()
    return process.exitcode


@posix
def test_no_changed_byte_in_a_large_table_misleads_a_read_or_a_write(path):
    assert change_one_byte(path, 40) == 0
