"""`label`, `annotate` and `evaluate`, in the API and on the command line."""

import csv
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from motiondb.cli import labels as commands
from motiondb.demo import perform
from motiondb.errors import ModelError, QueryError
from motiondb.formats import write
from tests.clips import from_joints, legs_only
from tests.labels.conftest import CLASSES, clips
from tools import bench_labels


def unlabelled(action, name):
    return perform(action, performer=7).replace(name=name, label=None)


def take(actions, *, fps=30.0, unseen=0):
    """The actions with pauses of two seconds around them, and where each one lies."""
    pieces, ranges, pause = [], [], round(2 * fps)
    for action in actions:
        joints = perform(action, performer=7, fps=fps).body.joints
        x, _, z = joints[0, 12] - joints[0, 16]
        turn = np.array([[x, 0, -z], [0, np.hypot(x, z), 0], [z, 0, x]]) / np.hypot(x, z)
        joints = (joints - joints[0, 0] * (1, 0, 1)) @ turn
        joints += pieces[-1][-1, 0] * (1, 0, 1) if pieces else 0
        pieces += [np.linspace(pieces[-1][-1] if pieces else joints[0], joints[0], pause), joints]
        stop = unseen + sum(map(len, pieces))
        ranges.append((stop - len(joints), stop))
    pieces = [np.full((unseen, 20, 3), np.nan), *pieces, pieces[-1][[-1] * pause]]
    return from_joints(np.concatenate(pieces), fps=fps, units="m", up="y"), ranges


@pytest.mark.parametrize("method", ["auto", "svm"])
def test_proposals_are_kept_apart_from_labels(trained, method):
    trained.train(method)
    trained.insert_many([unlabelled("walk", "a"), unlabelled("wave_left", "b")])
    trained.insert(legs_only(unlabelled("kick_left", "c")))
    found = trained.label(suspects=False)
    assert pd.DataFrame(found).predicted.tolist() == ["walk", "unknown", "kick_left"]
    assert found[0].confidence == pytest.approx(trained.classify(trained.get("a")).confidence, 1e-3)
    kept = [(each.label, each.predicted) for each in map(trained.clip, "abc")]
    assert kept == [(None, "walk"), (None, None), (None, "kick_left")]
    assert [each.name for each in trained.clips(where={"predicted_label": "walk"})] == ["a"]
    assert trained.train(method).clips == 24

    trained.update("a", label="stroll")
    assert trained.label(where={"label": "stroll"}, suspects=False) == []
    assert (trained.clip("a").label, trained.clip("a").predicted) == ("stroll", None)
    assert trained.clips(where={"predicted_label": "walk"}) == []


def test_a_label_given_meanwhile_wins_over_the_proposal(trained):
    trained.insert(unlabelled("walk", "a"))
    trained.label(suspects=False, progress=lambda *_: trained.update("a", label="mine"))
    assert (trained.clip("a").label, trained.clip("a").predicted) == ("mine", None)


def test_wrong_and_misspelt_labels_are_listed_and_left_alone(trained):
    trained.insert_many(clips(performers=range(4, 8)))
    trained.update("walk_p2_t1", label="squat")
    trained.update("kick_left_p3_t1", label="kick_lfet")
    found = {(each.name, each.label, each.predicted) for each in trained.label().suspects}
    assert found == {("walk_p2_t1", "squat", "walk"), ("kick_left_p3_t1", "kick_lfet", "kick_left")}
    assert trained.clip("walk_p2_t1").label == "squat"


@pytest.mark.parametrize(("fps", "unseen"), [(30.0, 0), (120.0, 300)])
def test_a_take_becomes_a_timeline(trained, fps, unseen):
    actions = ["kick_right", "squat", "walk", "sit_down", "stand_up"]
    motion, ranges = take(actions, fps=fps, unseen=unseen)
    found = trained.annotate(motion)
    assert pd.DataFrame(found).label.tolist() == actions
    assert np.abs(np.array([(x.start, x.stop) for x in found]) - ranges).max() < 0.6 * fps
    assert "kick_right" in found._repr_html_()


@pytest.mark.parametrize("part", [None, "legs"])
def test_a_long_take_in_any_order_is_annotated_to_its_end(trained, part):
    trained.train(part=part)
    choices = ["kick_left", "kick_right", "squat", "walk"]
    actions = np.random.default_rng(0).permutation(np.repeat(choices, 14)).tolist()
    motion, ranges = take(actions)
    calls = []
    found = trained.annotate(motion, progress=lambda *counts: calls.append(counts))
    assert [each.label for each in found] == actions
    assert np.abs(np.array([(x.start, x.stop) for x in found]) - ranges).max() < motion.fps
    assert len(calls) > 1
    assert calls[-1][0] == calls[-1][1]


def test_repeats_without_a_pause_are_one_range(trained):
    joints = perform("squat", performer=7).body.joints
    (found,) = trained.annotate(from_joints(np.tile(joints, (8, 1, 1)), units="m", up="y"))
    assert found.label == "squat"
    assert found.stop - found.start > 7.5 * len(joints)


def test_examples_of_a_single_pose_do_not_spoil_a_timeline(trained):
    trained.insert(perform("wave_left")[30:32].replace(name="pose", label="pose"))
    assert [each.label for each in trained.annotate(take(["squat"])[0])] == ["squat"]


def test_uncut_real_takes_get_their_actions(data):
    assert np.mean([*bench_labels.frame_f1("utkinect").values()]) > 0.69


@pytest.mark.parametrize("frames", [2, 300])
def test_standing_still_is_no_action(trained, frames):
    still = perform("kick_left").body.joints[[0] * frames]
    assert trained.annotate(from_joints(still, units="m", up="y")) == []


def test_evaluation_leaves_each_subject_out(db):
    db.insert_many([*clips(), perform("wave_left")])
    found = db.evaluate()
    assert (found.folds, found.grouped, found.accuracy) == (4, True, 24 / 25)
    assert found.per_class == dict.fromkeys(CLASSES, 1) | {"wave_left": 0}
    assert found.predicted == [*found.labels, "unknown"]
    assert found.confusion[found.labels.index("wave_left"), -1] == 1
    assert len(pd.DataFrame(found)) == found.confusion.sum() == 25
    assert "96.0%" in found._repr_html_()
    assert db.evaluate(folds=2).folds == 2
    with pytest.raises(QueryError, match="folds is 1"):
        db.evaluate(folds=1)


def test_evaluation_cannot_learn_from_the_subject_left_out(db):
    """Two people name two actions the opposite way, so only a leak could get one right."""
    for performer, names in enumerate(["ab", "ba"]):
        for action, label in zip(["walk", "squat"], names, strict=True):
            takes = (perform(action, performer=performer, take=i) for i in range(3))
            db.insert_many(each.replace(label=label) for each in takes)
    assert db.evaluate().accuracy == 0


def test_evaluation_without_subjects_says_so(db):
    db.insert_many(x.replace(meta={"actor": x.meta["subject"]}) for x in clips(["walk", "squat"]))
    found = db.evaluate()
    assert (found.grouped, found.accuracy) == (False, 1)
    assert db.evaluate(by="actor").grouped
    db.delete(*(name for name in db if "p1" not in name))
    with pytest.raises(ModelError, match="every class has one clip"):
        db.evaluate()


def test_a_subject_is_one_however_its_number_is_typed(db):
    for spelling, action in (int, "walk"), (float, "squat"), (str, "jump"):
        for number in range(2):
            db.insert(perform(action, performer=number).replace(meta={"subject": spelling(number)}))
    found = db.evaluate()
    assert (found.folds, found.grouped) == (2, True)


def test_mistakes_are_named(trained):
    walk = perform("walk")
    for call in (trained.train, trained.label, trained.evaluate, partial(trained.annotate, walk)):
        with pytest.raises(QueryError, match="progress is a bool"):
            call(progress=True)
    with pytest.raises(QueryError, match="give a dict"):
        trained.label(where=np.array([True, False]))
    with pytest.raises(QueryError, match="unknown method"):
        trained.train(np.array(["svm", "src"]))
    with pytest.raises(QueryError, match="walk_p1_t1: it has only one frame"):
        trained.classify(walk[0])


def test_the_commands(trained, tmp_path):
    def run(command, *words):
        result = CliRunner().invoke(command, [str(x) for x in (trained.path, *words)])
        assert result.exit_code == 0, result.exception
        return result.stdout

    motion, ranges = take(["squat", "walk"])
    trained.insert_many([unlabelled("walk", "a"), motion.replace(name="take")])
    write(perform("sit_down", performer=7), file := tmp_path / "new.bvh")
    page = tmp_path / "page.html"

    assert "on held-out subjects" in run(commands.train)
    assert run(commands.classify, file).split()[:2] == ["label", "sit_down"]
    (row,) = csv.DictReader(run(commands.classify, "--name", "a", "--csv").splitlines())
    assert row["label"] == "walk"
    assert "walk" in run(commands.label, "--dry-run", "--no-suspects")
    assert trained.clip("a").predicted is None
    assert json.loads(run(commands.label, "--json", "--no-suspects"))[0]["predicted"] == "walk"
    assert trained.clip("a").predicted == "walk"

    part = f"{ranges[0][1]}:"
    words = "--name", "take", "--frames", part, "--json", "--html", page
    (walk,) = json.loads(run(commands.annotate, *words))
    assert (walk["label"], walk["start"]) == ("walk", pytest.approx(ranges[1][0], abs=15))
    assert f">{walk['start']}:{walk['stop']}<" in page.read_text(encoding="utf-8")
    printed = run(commands.evaluate, "--folds", 2, "--html", page)
    assert "100.0% (24 of 24)" in printed
    assert printed.endswith("\n")
    assert "Confusion matrix" in page.read_text(encoding="utf-8")
