import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motiondb.numeric import pca, resample, shape, topk
from motiondb.numeric.kmeans import kmeans, nearest_centres

randoms = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@given(randoms, st.integers(2, 30))
def test_resamplers_agree_with_dense_sampling(random, rows):
    values, out = random.random((rows, 3), np.float32), np.empty((3, 3), np.float32)
    low, high = np.sort(random.uniform(0, rows - 1, 2))
    dense = np.linspace(low, high, 20_000)
    lines = resample.interpolate(values, dense)
    assert lines[:, 0] == pytest.approx(np.interp(dense, range(rows), values[:, 0]), abs=1e-5)
    resample.interpolate_row(values, low, out, 0)
    resample.linear_span_mean(values, low, high, out, 1)
    resample.span_mean(values, low, high, out, 2)
    due = [lines[0], lines.mean(axis=0), values[dense.astype(int)].mean(axis=0)]
    assert out == pytest.approx(np.array(due), abs=2e-3)
    sums = np.pad(values.cumsum(axis=0, dtype=float), ((1, 0), (0, 0)))
    assert resample.summed_span_mean(sums, low, high, 1) == pytest.approx(out[2, 1], abs=1e-4)


def test_resampling_averages_to_shorten_and_interpolates_to_lengthen():
    values = np.arange(6.0)[:, None]
    assert resample.resample(values, 2).ravel() == pytest.approx([1, 4])
    assert resample.resample(values, 11).ravel() == pytest.approx(np.arange(11) / 2)


@given(randoms, st.integers(1, 300), st.integers(1, 12))
def test_every_top_k_is_that_of_a_sort(random, rows, count):
    costs, count = random.integers(0, 200, rows, np.int32), min(count, rows)
    due = costs.argsort(kind="stable")[:count].tolist()
    batches = list(topk.ascending(np.append(costs, np.inf), count, 3))
    assert batches[0].tolist() == due
    assert np.array_equal(np.concatenate(batches), costs.argsort(kind="stable"))
    found, kept = np.empty(count, np.int64), np.full(count, np.inf, np.float32)
    topk.select(costs, 8, found)
    assert sorted(found) == sorted(due)
    for row, cost in enumerate(costs.astype(np.float32)):
        topk.offer(kept, found, count - 1, cost, row)
    assert found.tolist() == due


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_kmeans_lowers_the_error_and_assigns_exactly(dtype):
    rows = np.random.default_rng(0).integers(-127, 128, (600, 128)).astype(dtype)
    centres = kmeans(rows, 20)
    assert centres.dtype == dtype and np.array_equal(centres, kmeans(rows, 20))
    table = np.square(rows[:, None].astype(float) - centres).sum(axis=2)
    found, distances = nearest_centres(centres, rows, 3)
    assert np.array_equal(found, table.argsort(kind="stable")[:, :3])
    assert distances == pytest.approx(np.sort(table)[:, :3], rel=1e-4)
    assert distances[:, 0].mean() < 0.7 * nearest_centres(rows[:20], rows)[1].mean()
    assert kmeans(rows[:0], 2).shape == (2, 128)


def test_principal_axes_keep_the_distances_of_flat_data():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(50, 3)) * (9, 3, 1) @ random.normal(size=(3, 12))).astype("f4")
    codes = rows @ pca.principal_axes(rows)[1][:, :3]
    assert codes @ codes.T == pytest.approx(rows @ rows.T, abs=0.1)


def test_shape_features_are_free_of_place_and_size():
    values = np.random.default_rng(0).random((9, 4), np.float32)
    moved, heading = 5 * values + 2, np.empty_like(values)
    for each in values, moved:
        shape.standardise(each, np.full(9, 1 / 9, np.float32), 0.0, np.empty(4, np.float32))
    assert moved == pytest.approx(values, abs=1e-4)
    shape.directions(values, 1, 0.0, True, heading)
    change = np.gradient(values, axis=0)
    assert heading == pytest.approx(change / np.linalg.norm(change, axis=1)[:, None], abs=1e-5)


def test_with_the_compiler_switched_off_the_error_says_so():
    program = "import motiondb.demo as d; d.perform('walk').body"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert b"unset NUMBA_DISABLE_JIT" in done.stderr
