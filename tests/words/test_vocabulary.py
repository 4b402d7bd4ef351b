"""The vocabulary's data, and the actions that it finds by movement alone."""

import re
from pathlib import Path

import numpy as np
import pytest

from motiondb.embedding import model
from motiondb.words import ACTIONS, prototypes, vocabulary
from tests.clips import names
from tools.embedding.vocabulary import weights_digest


def test_the_prototypes_belong_to_these_weights_and_actions():
    """If not, run `python -m tools.embedding.vocabulary`."""
    arrays = prototypes.arrays()
    assert arrays["weights"] == weights_digest()
    assert set(arrays["actions"]) == set(ACTIONS)
    assert {view: arrays[view].shape[1] for view in model.VIEWS} == model.SIZES


def test_every_phrase_names_its_own_action_and_no_other():
    for action in ACTIONS.values():
        assert set(action.kinds) <= set(ACTIONS) - {action.name}
        for phrase in vocabulary.phrases_of(action):
            named = {term for term in vocabulary.terms(phrase) if term.startswith("#")}
            assert named == {action.term}, phrase


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        ("kick", {"kick_left", "kick_right"}),
        ("Kicking", {"kick_left", "kick_right"}),
        ("left kick", {"kick_left"}),
        ("a standing kick with the RIGHT leg", {"kick_right"}),
        ("kick (left)", {"kick_left"}),
        ("waves left hand", {"wave_left"}),
        ("jogging", {"run"}),
        ("someone who ran", {"run"}),
        ("stand-to-sit", {"sit_down"}),
        ("SitToStand", {"stand_up"}),
        ("squat or jump", {"squat", "jump"}),
    ],
)
def test_words_find_clips_by_their_movement(blind, text, actions):
    db, action_of = blind
    hits = db.search(text=text, k=3 * len(actions))
    assert {action_of[hit.name] for hit in hits} == actions
    assert hits[0].score > 0.5
    assert hits[0].why.startswith("moves like")
    assert (hits.query, hits.text, hits.unknown) == (None, text, {})


def test_an_action_that_is_not_stored_scores_low(blind):
    db, _ = blind
    for text in "cartwheel", "golf", "lie down":
        assert db.search(text=text, min_score=0.5) == []
    assert db.search(text="cartwheel")[0].why == "hardly moves like 'cartwheel'"


def test_mirror_gives_up_the_side(blind):
    db, _ = blind
    assert db.search(text="left kick", mirror=True) == db.search(text="kick")


def test_a_part_is_judged_whatever_the_others_do(blind):
    db, action_of = blind
    hits = db.search(text="wave", part="right_arm", k=6)
    assert {action_of[hit.name] for hit in hits} == {"wave_right", "walk_and_wave"}
    assert {action_of[hit.name] for hit in db.search(text="wave", part="left_arm", k=3)} == {
        "wave_left"
    }


def test_a_mirror_image_scores_the_same_for_the_other_side(blind, db):
    original, _ = blind
    db.insert_many(original.get(name).mirrored().replace(name=name) for name in original)
    for part in None, "legs":
        left = original.search(text="left kick", part=part, k=3)
        right = db.search(text="right kick", part=part, k=3)
        assert set(names(left)) == set(names(right))
        assert np.allclose([x.score for x in left], [x.score for x in right], atol=0.03)


def test_k_and_min_score_cut_one_ranking(blind):
    db, _ = blind
    every = db.search(text="walk", k=None)
    scores = [hit.score for hit in every]
    assert len(every) == len(db)
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] < scores[0] <= 1
    for k in 0, 1, 7:
        assert names(db.search(text="walk", k=k)) == names(every[:k])
    likely = [hit.name for hit in every if hit.score >= 0.3]
    assert names(db.search(text="walk", k=None, min_score=0.3)) == likely


def test_the_manual_lists_every_action_and_marks_those_with_sides():
    page = (Path(__file__).parents[2] / "docs" / "explore.md").read_text("utf-8")
    listed = set(re.split(r", | \| | \|\n", page))
    assert {name + r"\*" * action.sided for name, action in ACTIONS.items()} <= listed
