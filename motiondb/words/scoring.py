"""Every clip's score for a query. Each array has a value for each row."""

from typing import NamedTuple

import numpy as np

from motiondb.index.snapshot import Snapshot
from motiondb.words import index
from motiondb.words.index import LABEL, NAME, Terms
from motiondb.words.movement import Movement
from motiondb.words.query import KIND, Query
from motiondb.words.vocabulary import ANY_ACTION, SIDES

MISSING = 0.45
"""A score is multiplied by this for each word that the clip lacks, and so falls below 0.5."""
_OTHER_LABEL = 0.5
"""A movement's score is multiplied by this where the clip's label names another action."""
_OTHER_SIDE = 0.1
"""What is left of the score of a clip whose text names the action, if it is on the other side."""
_NOT_ALL = 0.9
"""And the score by this, where the query names several actions and the clip's text does not."""


class Scores(NamedTuple):
    total: np.ndarray
    missing: np.ndarray
    """How many of the query's other words the clip lacks, the unknown ones included."""
    says: np.ndarray
    """The actions' score by the name, label and metadata alone."""
    moves: np.ndarray
    """And by the movement alone."""


def score(snapshot: Snapshot, query: Query, terms: Terms, views: tuple[str, ...]) -> Scores:
    missing, weakest = np.full(terms.row_count, len(query.unknown)), np.ones(terms.row_count)
    for word in query.words:
        found = terms.matches(*word.terms)
        missing += found == 0
        weakest = np.minimum(weakest, np.where(found, found, 1))
    factor = (MISSING ** np.arange(missing.max(initial=0) + 1))[missing]
    says = np.zeros(terms.row_count, np.float32)
    if not query.named:
        return Scores(factor * weakest, missing, says, says)

    says_all = np.ones(terms.row_count, bool)
    for named in query.named:
        own, lesser = terms.matches(*named.terms), terms.matches(*named.lesser_terms)
        says = _either(says, np.maximum(own, KIND * lesser))
        says_all &= own > 0
    if len(query.named) > 1:
        factor *= np.where(says_all, 1, _NOT_ALL)

    codes, normalisers = snapshot.codes(views), index.normalisers(snapshot, views)
    moves, on_side = Movement(query, views).scores(codes, normalisers)
    if query.side:
        own, other = (terms.matches(s) for s in sorted(SIDES, key=query.side.__ne__))
        by_movement = on_side / moves * np.where(other >= NAME, MISSING, 1)
        factor *= np.maximum(_either(by_movement, own), _OTHER_SIDE * says)
    labelled = terms.matches(ANY_ACTION) >= LABEL
    trust = np.where(labelled & (says == 0), _OTHER_LABEL, 1)
    return Scores(factor * _either(says, trust * moves), missing, says, on_side)


def _either(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The chance that one of two independent pieces of evidence is right."""
    return a + b - a * b
