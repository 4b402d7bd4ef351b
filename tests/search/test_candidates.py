"""A store too large to be scanned whole, so that the trees and the lists supply the candidates."""

from itertools import islice

import numpy as np
import pytest

from motiondb import MotionDB
from motiondb.demo import ACTIONS, perform
from motiondb.index.entry import LISTS
from motiondb.ingest.changes import commit
from motiondb.search.candidates import SCANNED
from tests.clips import library, names
from tools.variations import variations

QUERIES = list(islice(variations([perform(each, performer=40) for each in ACTIONS], seed=1), 24))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    with MotionDB.open(tmp_path_factory.mktemp("large") / "large.mdb") as db:
        db.insert_many(islice(variations(library(performers=6)), SCANNED + 1000))
        yield db


def kept(explanation):
    return {stage.name: stage.kept for stage in explanation.stages}


@pytest.mark.parametrize("part", [None, "right_arm", "legs", "left_foot"])
def test_the_default_plan_finds_what_the_exact_one_does(large, part):
    found, exact = (large.search_many(QUERIES, part=part, plan=plan) for plan in ("auto", "exact"))
    shared = [len({*names(a)} & {*names(b)}) for a, b in zip(found, exact, strict=True)]
    assert np.mean(shared) >= 9.2


@pytest.mark.parametrize("mirror", [False, True])
def test_one_ranking_serves_every_k(large, mirror):
    everything = large.search(QUERIES[0], k=None, mirror=mirror)
    assert sorted(names(everything)) == list(large)
    scores = [hit.score for hit in everything]
    assert scores == sorted(scores, reverse=True)
    for k in 1, 10, 11, 200:
        assert large.search(QUERIES[0], k=k, mirror=mirror) == everything[:k]


def test_a_wide_filter_is_obeyed(large):
    label = QUERIES[0].label
    run = large.explain(QUERIES[0], where={"label": {"ne": label}})
    assert "inverted lists" in kept(run)
    assert len(run.hits) == 10
    assert label not in {hit.label for hit in run.hits}


def test_explain_tells_what_each_source_supplied(large):
    run = large.explain(QUERIES[0], part="legs", k=4)
    counts = kept(run)
    assert counts["filter"] == run.clips == len(large)
    assert run.clips > counts["left_leg tree"] >= counts["right_leg tree"] > 0
    assert counts["inverted lists"] >= counts["right_leg tree"]
    assert kept(large.explain(QUERIES[0]))["inverted lists"] < run.clips
    assert counts["inverted lists"] > counts["scan"] >= counts["dtw"] > counts["hits"] == 4
    assert "right_leg tree" in str(run)
    survivors = large.search(QUERIES[0], part="legs", plan="tree", k=None)
    assert len(survivors) == counts["right_leg tree"]


def test_a_tree_that_prunes_too_little_is_left_out(large):
    runs = [kept(large.explain(query, part="pelvis")) for query in QUERIES]
    assert all(("trees left out" in run) == (run["torso tree"] > SCANNED) for run in runs)
    assert any("trees left out" in run for run in runs)


def test_every_survivor_is_considered_however_stale_the_lists(large, tmp_path):
    large.backup(tmp_path / "stale.mdb")
    with MotionDB.open(tmp_path / "stale.mdb") as db:
        rows = np.arange(len(db))
        scrambled = np.random.default_rng(0).integers(len(db) // 8, size=(len(db), 1))
        commit(db._store, lambda changes: changes.index.write(LISTS["body"], rows, scrambled))
        missed_without_trees = 0
        for query in QUERIES:
            survivors = {*names(db.search(query, plan="tree", k=None))}
            best = {*names(db.search(query, plan="exact", k=3))}
            found = {*names(db.search(query))}
            assert best & survivors <= found
            missed_without_trees += len(best - survivors - found)
        assert missed_without_trees  # The lists are stale indeed.
