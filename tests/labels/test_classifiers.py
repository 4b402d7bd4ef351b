import cvxpy
import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

from motiondb import MotionDB
from motiondb.demo import perform
from motiondb.errors import ModelError, QueryError
from motiondb.labels.classifier import calibrate, confidences
from motiondb.labels.regression import held_out_scores
from motiondb.labels.svm import Svm
from tests.clips import from_joints, legs_only, without
from tests.labels.conftest import CLASSES, clips
from tools import datasets

ORDERLESS = ("walk", "squat", "kick_left", "kick_right")
LEGS = [f"{side}_{j}" for side in ("left", "right") for j in ("knee", "ankle", "foot")]


def new(action):
    return perform(action, performer=7)


def test_the_default_tells_order_and_side_apart(trained):
    for action in CLASSES:
        found = trained.classify(new(action))
        assert (found.label, found.unknown) == (action, False)
        chances = [found.confidence, *(each.confidence for each in found.runners_up)]
        assert chances == sorted(chances, reverse=True)
        assert 0.5 < found.confidence < sum(chances) <= 1.0001


def test_the_examples_are_the_nearest_by_the_ranking_distance(trained):
    near = trained.classify(new("squat")).examples
    hits = sorted(trained.search(new("squat"), k=len(trained)), key=lambda hit: hit.distance)[:5]
    assert [(x.name, x.label) for x in near] == [(x.name, x.label) for x in hits]
    assert [x.distance for x in near] == pytest.approx([x.distance for x in hits])


@pytest.mark.parametrize("method", ["svm", "src"])
def test_the_papers_methods_work_after_reopening(db, method):
    db.insert_many(clips(ORDERLESS))
    assert db.train(method, part="legs", dynemes=30).parts == ["left_leg", "right_leg"]
    before = [db.classify(new(action)) for action in ORDERLESS]
    assert tuple(each.label for each in before) == ORDERLESS
    db.close()
    with MotionDB.open(db.path, readonly=True) as again:
        assert [again.classify(new(action)) for action in ORDERLESS] == before


def test_a_motion_unlike_every_class_is_told_from_a_class_called_unknown(db):
    db.insert_many(clips(["walk", "squat"]))
    db.insert_many(each.replace(label="unknown") for each in clips(["sit_down"]))
    db.train()
    strange, named = db.classify(new("wave_left")), db.classify(new("sit_down"))
    assert (strange.label, strange.unknown, strange.confidence) == ("unknown", True, 0)
    assert len(strange.runners_up) == 3
    assert (named.label, named.unknown) == ("unknown", False)


def test_a_class_left_out_of_training_gets_no_sure_label(db):
    db.insert_many(clips(["walk", "squat", "kick_left", "stand_up"]))
    db.train()
    for action in "jump", "sit_down", "wave_left", "walk_and_wave":
        assert db.classify(new(action)).confidence < 0.9
    assert db.classify(new("squat")).confidence > 0.9


def test_one_performers_takes_serve_for_another(db):
    db.insert_many(perform(action, take=take) for action in CLASSES for take in range(3))
    assert not db.train().grouped
    assert tuple(db.classify(new(action)).label for action in CLASSES) == CLASSES


def test_idle_ends_and_the_other_side_keep_the_label(db):
    db.insert_many(clips(["kick_right", "wave_left", "walk", "squat"]))
    db.train()
    for action in "kick_right", "wave_left", "squat":
        idle = np.pad(new(action).body.joints, ((150, 100), (0, 0), (0, 0)), "edge")
        found = db.classify(from_joints(idle, fps=new(action).fps, units="m", up="y"))
        assert (found.label, found.confidence > 0.8) == (action, True)
        assert db.classify(new(action).mirrored()).label == action


def test_no_model_no_labels_and_one_class_are_clear_errors(db):
    db.insert_many(each.replace(label=None) for each in clips(["walk"]))
    with pytest.raises(ModelError, match="run `motiondb train`"):
        db.classify(new("walk"))
    for call in db.train, db.evaluate:
        with pytest.raises(ModelError, match="no clip has a label"):
            call()
    db.insert_many(clips(["squat"]))
    with pytest.raises(ModelError, match="every labelled clip is 'squat'"):
        db.train()


@pytest.mark.parametrize("method", ["auto", "svm", "src"])
@pytest.mark.parametrize("walks", [1, 12])
def test_a_class_with_one_clip_is_learnt(db, method, walks):
    db.insert_many([*clips(["walk"], range(8, 8 + walks)), perform("squat")])
    assert db.train(method, dynemes=20).labels == {"squat": 1, "walk": walks}
    assert [db.classify(new(action)).label for action in ("squat", "walk")] == ["squat", "walk"]


@pytest.mark.parametrize("method", ["auto", "svm", "src"])
def test_one_motion_under_two_labels_is_a_toss_up(db, method):
    db.insert_many(perform("walk").replace(name=f"{x}{i}", label=x) for x in "ab" for i in (0, 1))
    db.train(method, dynemes=8)
    assert db.classify(perform("walk")).confidence < 0.75


@pytest.mark.parametrize("raises", [True, False])
def test_a_solver_failure_is_a_clear_error_and_keeps_the_old_model(trained, monkeypatch, raises):
    def fail(*_, **__):
        if raises:
            raise cvxpy.SolverError("numerical trouble")

    monkeypatch.setattr(cvxpy.Problem, "solve", fail)
    with pytest.raises(ModelError, match=r"solver found no sparse representation.*--method"):
        trained.train("src")
    assert trained.classify(new("stand_up")).label == "stand_up"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "knn"}, "unknown method 'knn'"),
        ({"dynemes": 1}, "from 2 to 256"),
        ({"dynemes": 9.5}, "from 2 to 256"),
        ({"part": "tail"}, "unknown part"),
        ({"part": "pelvis"}, "pelvis alone"),
        ({"by": "actor"}, "no clip has the key 'actor'"),
    ],
)
def test_bad_options_are_refused(trained, options, message):
    with pytest.raises(QueryError, match=message):
        trained.train(**options)


def test_a_query_that_lacks_a_part_is_judged_on_those_it_has(trained):
    found = trained.classify(legs_only(new("kick_right")))
    assert (found.label, found.parts) == ("kick_right", ["left_leg", "right_leg"])
    trained.train(part="arms")
    with pytest.raises(ModelError, match="the query has no left_arm or right_arm"):
        trained.classify(legs_only(new("walk")))


def test_a_few_partial_bodies_are_left_out_but_many_set_the_parts(trained):
    trained.insert(legs_only(perform("jump")))
    done = trained.train()
    assert (len(done.parts), done.lacking, done.left_out) == (5, 1, ["jump"])
    legs = from_joints(legs_only(new("jump")).positions, up="y")
    assert trained.classify(legs).label == "jump"
    trained.insert_many(legs_only(each) for each in clips(CLASSES, range(10, 14)))
    done = trained.train()
    assert (done.parts, done.lacking) == (["left_leg", "right_leg"], 0)
    with pytest.raises(ModelError, match=r"no labelled clip|second class"):
        trained.delete(*(each.name for each in trained.clips() if len(each.parts) == 5))
        trained.classify(without(new("walk"), *LEGS))


def test_one_clip_with_a_wild_glitch_does_not_spoil_the_model(trained):
    joints = perform("walk").body.joints.copy()
    joints[30:] += 1e4
    trained.insert(from_joints(joints, name="glitch", label="walk", units="m", up="y"))
    assert tuple(trained.classify(new(action)).label for action in CLASSES) == CLASSES
    assert [each.label for each in trained.annotate(new("squat"))] == ["squat"]


def test_classes_that_differ_only_in_speed_are_learnt(db):
    def paced(performer, label):
        joints = perform("squat", performer=performer).body.joints
        given = {"label": label, "name": f"{label}{performer}", "meta": {"subject": performer}}
        return from_joints(joints, fps={"slow": 38, "fast": 76}[label], **given)

    db.insert_many(paced(i, ("slow", "fast")[i % 2]) for i in range(12))
    assert db.train().accuracy == 1
    assert [db.classify(paced(20, label)).label for label in ("slow", "fast")] == ["slow", "fast"]


def test_too_many_labels_are_refused(db):
    pose = perform("walk")[:2]
    db.insert_many(pose.replace(name=str(n), label=str(n)) for n in range(2049))
    with pytest.raises(ModelError, match="2,049 labels, and a model learns at most 2,048"):
        db.train()


def test_closed_form_cross_validation_equals_refitting():
    random = np.random.default_rng(0)
    points, targets, folds = random.normal(size=(30, 8)), random.random((30, 3)), np.arange(30) % 4
    kernel = points @ points.T + 0.1 * np.eye(30)
    out = folds == 2
    refitted = kernel[out][:, ~out] @ np.linalg.solve(kernel[~out][:, ~out], targets[~out])
    assert held_out_scores(kernel, targets, folds)[1][out] == pytest.approx(refitted)


@pytest.mark.parametrize("count", [2, 5])
def test_the_stored_svm_decides_as_scikit_learn_does(count):
    random, classes = np.random.default_rng(0), np.arange(100) % count
    histograms = random.integers(0, 90, (count, 12))[classes] + random.integers(0, 150, (100, 12))
    histograms = histograms.astype(np.uint8)
    svm = Svm.with_settings(histograms[:60], classes[:60], 10, 1)
    projected = histograms @ svm.axes
    own = SVC(C=10, gamma=1 / svm.width).fit(projected[:60], classes[:60]).predict(projected)
    scores = svm.scores({"histograms": histograms})
    clear = scores.max(axis=1) > 0.5
    assert clear.mean() > 0.9
    assert np.array_equal(scores.argmax(axis=1)[clear], own[clear])


def test_confidences_match_how_often_they_are_right():
    random = np.random.default_rng(0)
    classes = random.integers(4, size=4000)
    scores = np.eye(4)[classes] + random.normal(0, 0.6, (4000, 4))
    sure = confidences(scores, calibrate(scores, classes)[0]).max(axis=1)
    assert sure.mean() == pytest.approx(np.mean(scores.argmax(axis=1) == classes), abs=0.04)


def test_results_go_into_a_data_frame(trained):
    frame = pd.DataFrame([trained.classify(new(action)) for action in CLASSES])
    assert tuple(frame.label) == CLASSES


def test_fine_classes_from_one_studio_are_not_pinned_on_another_labs_walks(db, data):
    walks = [each for each in datasets.load("bandai") if each.label.startswith("walk")]
    styles = [each.replace(label=each.meta["subject"]) for each in walks]
    db.insert_many(each for n, each in enumerate(styles) if n % 3)
    db.train()
    assert np.mean([db.classify(each).label == each.label for each in styles[::3]]) > 0.9
    assert max(db.classify(file).confidence for file in (data / "gait").glob("*.c3d")) < 0.8
