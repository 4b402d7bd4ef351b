import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb.features.sketch import SIZE
from motiondb.index import buckets
from motiondb.index.forest import blank_bitmap
from motiondb.numeric import l2 as squares
from motiondb.numeric.topk import smallest
from motiondb.search import scan

seeds = st.integers(0, 2**32)


def gaps_to(tables, queries):
    pairs = zip(tables, queries, strict=True)
    return sum(((table.astype(int) - own[:, None]) ** 2).sum(axis=2) for table, own in pairs)


def bitmaps(masks):
    words = np.array([blank_bitmap(masks.shape[1])] * len(masks))
    bits = np.packbits(masks, axis=1, bitorder="little")
    words[:, : bits.shape[1]] = bits
    return words.view(np.uint64)


def scanned(tables, queries, allowed, count, *, survivors=None, fitted_on=buckets.FITTED_ON):
    centres = buckets.fit([table[:fitted_on] for table in tables])
    listed = buckets.Buckets.of(centres, buckets.assign(centres, tables), list(range(len(tables))))
    if survivors is None:
        survivors = np.zeros((queries.shape[1], len(allowed)), bool)
    return scan.nearest(list(queries), list(tables), listed, allowed, bitmaps(survivors), count)


def cloud(rng, views, count):
    """Sketches that vary in few directions, as real ones do, but that form no groups."""
    spread = 60 * 0.75 ** np.arange(SIZE)
    return np.clip(rng.normal(size=(views, count, SIZE)) * spread, -127, 127).astype(np.int8)


@given(seeds, st.integers(0, 70), st.integers(0, 5))
def test_squared_distances_are_exact(seed, rows, count):
    table, queries = np.split(
        np.random.default_rng(seed).choice(np.int8([-127, -1, 0, 50, 127]), (rows + count, SIZE)),
        [rows],
    )
    assert np.array_equal(squares.to_all(queries, table), gaps_to([table], [queries]))


@settings(max_examples=60)
@given(seeds, st.integers(1, 900), st.integers(0, 40), st.integers(1, 4), st.sampled_from([1, 127]))
def test_the_scan_of_a_small_store_equals_a_sort(seed, rows, count, views, spread):
    rng = np.random.default_rng(seed)
    both = spread * rng.integers(-1, 2, (views, rows + 3, SIZE), np.int8)
    tables, queries = both[:, 3:].copy(), both[:, :3].copy()
    allowed = rng.random(rows) < rng.random() ** 3
    for gaps, found in zip(
        gaps_to(tables, queries), scanned(tables, queries, allowed, count), strict=True
    ):
        assert allowed[found].all() and len(set(found)) == len(found)
        assert gaps[found].tolist() == sorted(gaps[allowed])[:count]


@pytest.mark.parametrize(
    ("views", "share", "fitted_on"), [(1, 1, 9000), (1, 0.3, 9000), (2, 1, 9000), (1, 1, 2000)]
)
def test_the_scan_of_a_large_store_misses_few(views, share, fitted_on):
    rng = np.random.default_rng(0)
    tables, queries = cloud(rng, views, 8 * scan.SCANNED), cloud(rng, views, 10)
    allowed = rng.random(tables.shape[1]) < share
    found = scanned(tables, queries, allowed, 100, fitted_on=fitted_on)
    gaps = np.where(allowed, gaps_to(tables, queries), 1 << 30)
    kept = [np.isin(own.argsort()[:10], rows) for own, rows in zip(gaps, found, strict=True)]
    assert np.mean(kept) >= 0.95


def test_a_survivor_passes_a_clip_that_is_only_a_little_nearer():
    table = np.zeros((1, 3, SIZE), np.int8)
    table[0, :, 0] = 120, 101, 100
    found = scanned(
        table,
        np.zeros((1, 2, SIZE), np.int8),
        np.ones(3, bool),
        3,
        survivors=np.array([[True, True, False], [False] * 3]),
    )
    assert found.tolist() == [[1, 2, 0], [2, 1, 0]]


@given(seeds, st.integers(1, 3000), st.integers(0, 40))
def test_the_smallest_costs_are_those_of_a_sort(seed, rows, count):
    rng = np.random.default_rng(seed)
    costs, allowed = rng.integers(0, 5000, rows, np.int32), rng.random(rows) < rng.random() ** 3
    found = smallest(costs, allowed, count)
    assert allowed[found].all()
    assert sorted(costs[found]) == sorted(costs[allowed])[:count]
