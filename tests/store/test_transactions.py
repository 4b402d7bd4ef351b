import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from motiondb.errors import DamagedError, StoreError
from motiondb.store import pack, row_key, unpack
from tests.store.support import TABLES, contents, held_by_thread, open_store, put, run

keys = st.lists(st.sampled_from([0, 1, 255]), min_size=1, max_size=3).map(bytes)
values = st.builds(lambda b, n: b * n, st.binary(max_size=2), st.sampled_from([1, 900, 5000]))
edits = st.tuples(st.sampled_from([*["put"] * 6, "delete", "delete", "clear"]), keys, values)
endings = st.sampled_from(["commit", "abort", "reopen", "compact"])


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(TABLES), st.lists(edits), endings), max_size=8), keys)
def test_a_store_behaves_as_a_dictionary(steps, probe):
    with tempfile.TemporaryDirectory() as folder:
        store, model = open_store(Path(folder)), {table: {} for table in TABLES}
        for table, changes, ending in steps:
            expected = dict(model[table])

            def change(txn, table=table, changes=changes, ending=ending, expected=expected):
                for verb, key, value in changes:
                    if verb == "put":
                        txn.put(table, key, value)
                        expected[key] = value
                    elif verb == "delete":
                        assert txn.delete(table, key) == (expected.pop(key, None) is not None)
                    else:
                        txn.clear(table)
                        expected.clear()
                assert dict(txn.items(table)) == expected
                if ending == "abort":
                    raise ZeroDivisionError

            if ending == "abort":
                with pytest.raises(ZeroDivisionError):
                    store.write(change)
            else:
                store.write(change)
                model[table] = expected
            if ending == "compact":
                store.compact()
            if ending == "reopen":
                store.close()
                store = open_store(Path(folder))
            with store.read() as txn:
                for name, stored in model.items():
                    assert list(txn.items(name)) == sorted(stored.items())
                    assert list(txn.keys(name, probe)) == sorted(
                        key for key in stored if key.startswith(probe)
                    )
                    assert (txn.get(name, probe), txn.count(name)) == (
                        stored.get(probe),
                        len(stored),
                    )
        assert store.verify() == []
        store.close()


@pytest.mark.parametrize("count", [0, 1, 160, 700])
def test_gather_returns_a_writable_array_in_the_order_asked(store, count):
    random = np.random.default_rng(0)
    rows = random.integers(0, 256, (300, 52), np.uint8)
    put(store, {row_key(row): value for row, value in enumerate(rows)})
    asked = random.integers(0, 300, count)
    with store.read() as txn:
        found = txn.gather("a", asked, 52)
    assert np.array_equal(found, rows[asked])
    assert found.flags.writeable and found.flags.c_contiguous


@pytest.mark.parametrize("rows", [[0, 9], [1, 2]])
def test_gather_refuses_a_missing_key_and_other_widths(store, rows):
    put(store, {row_key(0): b"four", row_key(1): b"3 b", row_key(2): b"five!"})
    with store.read() as txn, pytest.raises(DamagedError, match="no value of 4 bytes"):
        txn.gather("a", np.array(rows), 4)


def test_rows_of_any_length_are_read_at_once_in_a_read_and_in_a_write(store):
    stored = {row: b"%d" % row * (row % 7) ** 4 for row in range(0, 4000, 2)}
    asked = [3998, 0, 6, 6, 1234, 1235, 4000]
    put(store, {row_key(row): value for row, value in stored.items()})
    assert store.write(lambda txn: txn.get_rows("a", asked)) == [*map(stored.get, asked)]
    with store.read() as txn:
        assert txn.gather("a", np.array([0]), 0).shape == (1, 0)  # so that kernels are in use
        assert txn.get_rows("a", asked) == [*map(stored.get, asked)]
        assert txn.get_rows("a", np.array([*stored])) == [*stored.values()]
        assert (txn.get_rows("b", [0]), txn.get_rows("a", [])) == ([None], [])


def test_a_writer_gathers_its_own_changes(store):
    put(store, {row_key(0): b"old", row_key(1): b"old"})
    found = store.write(
        lambda txn: (txn.put("a", row_key(1), b"new"), txn.gather("a", np.array([1, 0]), 3))[1]
    )
    assert found.tobytes() == b"newold"


def test_a_snapshot_gathers_its_own_rows_after_their_pages_are_freed(store):
    put(store, {row_key(row): b"old" * 600 for row in range(2000)})
    with held_by_thread(store.read) as txn:
        for _ in range(3):
            put(store, {row_key(row): b"new" * 600 for row in range(2000)})
        with store.read() as later:
            assert later.gather("a", np.arange(2000), 1800).tobytes() == b"new" * 1_200_000
        assert txn.gather("a", np.arange(2000), 1800).tobytes() == b"old" * 1_200_000
        assert {value for _, value in txn.items("a")} == {b"old" * 600}


def test_put_takes_any_bytes_like_value(store):
    grid = np.arange(6, dtype="<u2").reshape(2, 3)
    put(store, {b"1": grid.data, b"2": grid.T.copy().T, b"3": bytearray(grid.tobytes())})
    assert set(contents(store).values()) == {grid.tobytes()}


@pytest.mark.parametrize("key", [b"", b"k" * 512])
def test_an_impossible_key_is_absent_and_cannot_be_put(store, key):
    with pytest.raises(StoreError, match="use 1 to 511"):
        put(store, {key: b"v"})
    assert store.write(lambda txn: (txn.get("a", key), txn.delete("a", key))) == (None, False)


def test_a_long_value_can_shrink_within_one_transaction(store):
    store.write(lambda txn: [txn.put("a", b"k", bytes(size)) for size in (50_000, 9_000, 0)])
    assert (contents(store), store.verify()) == ({b"k": b""}, [])


def test_ascending_keys_fill_their_pages(store):
    put(store, {row_key(row): bytes(2000) for row in range(500)})
    with store.read() as txn:
        assert 500 * 2000 < txn.size("a") < 500 * 2000 * 1.08
        assert txn.size("b") == 0
        assert store.size > txn.size("a")


def test_keys_can_be_deleted_while_they_are_listed(store):
    put(store, {row_key(row): bytes(300) for row in range(200)})
    assert store.write(lambda txn: sum(txn.delete("a", key) for key in txn.keys("a"))) == 200


def test_results_outlive_the_store_but_a_transaction_does_not(store):
    put(store, {b"k": b"v", b"l": b"w"})
    with store.read() as txn:
        value, rest = txn.get("a", b"k"), txn.items("a")
        first = next(rest)
    store.close()
    assert (value, first) == (b"v", (b"k", b"v"))
    for late in (lambda: txn.get("a", b"k"), lambda: txn.count("a"), lambda: next(rest)):
        with pytest.raises(StoreError):
            late()


def test_a_mistyped_table_is_not_taken_for_an_empty_one(store):
    with store.read() as txn, pytest.raises(KeyError):
        txn.get("typo", b"k")


def test_reads_nest_and_may_happen_while_writing(store):
    with store.writing(), store.writing():
        put(store, {b"k": b"1"})
        with store.read() as outer:
            assert contents(store) == {b"k": b"1"}
            assert outer.get("a", b"k") == b"1"
        assert store.write(lambda txn: (txn.clear("a"), contents(store))[1]) == {b"k": b"1"}


def test_writing_inside_a_transaction_is_an_error_and_no_deadlock(store):
    with store.read(), pytest.raises(StoreError, match="has a read open"):
        put(store, {b"k": b"v"})
    with store.writing(), store.read(), pytest.raises(StoreError, match="has a read open"):
        store.compact()
    with pytest.raises(StoreError, match="has a write open"):
        store.write(lambda _: put(store, {b"k": b"v"}))
    assert contents(store) == {}


def test_a_change_is_replayed_until_it_fits_whatever_it_catches(small_map, store):
    calls = []

    def change(txn):
        calls.append(None)
        try:
            txn.put("a", b"big", bytes(3 << 20))
        except Exception:
            return "swallowed"
        return "stored"

    assert store.write(change) == "stored"
    assert len(calls) > 1
    assert contents(store) == {b"big": bytes(3 << 20)}


@given(
    arrays(st.sampled_from(["?", "i1", ">u2", "<f4", ">f8"]), array_shapes(min_dims=0, min_side=0))
)
def test_packed_arrays_come_back_writable_and_aligned(array):
    back = unpack(pack({1: ["x", np.float32(0.5), array.T]}))
    assert back[1][:2] == ["x", 0.5]
    found = back[1][2]
    np.testing.assert_array_equal(found, array.T.astype(array.dtype.newbyteorder("<")), strict=True)
    assert found.flags.writeable and found.flags.aligned and found.flags.c_contiguous


def test_objects_are_not_packed():
    with pytest.raises(TypeError):
        pack(np.array([object()]))


def test_importing_the_store_loads_nothing_heavy(path):
    assert run(path, "say({'numba', 'scipy'} & set(sys.modules))") == "set()"
