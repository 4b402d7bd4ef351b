"""From a store's codes to its overview."""

from collections import Counter

import numpy as np

from motiondb import catalog
from motiondb.body.selection import PartSpec, select
from motiondb.embedding.model import views_of
from motiondb.embedding.vectors import as_unit_vectors
from motiondb.index.snapshot import Snapshot
from motiondb.overview import clustering
from motiondb.overview.results import Group, Overview
from motiondb.query.filters import Where
from motiondb.query.scope import by_name, with_part
from motiondb.words import ACTIONS, prototypes
from motiondb.words.vocabulary import SIDES, with_side

_CONSULTED = 200
"""Of a group's members, for its word."""
_ENOUGH = 0.3
"""The mean probability at which an action names a group."""
_ONE_SIDE = 0.85
"""And the share of that on one side, at which the side is named too."""


def overview(snapshot: Snapshot, where: Where, part: PartSpec) -> Overview:
    views = views_of(select(part))
    allowed, lacking = with_part(snapshot, where, part)
    # By name, so that the order in which the clips were added changes nothing.
    names, rows = by_name(snapshot, allowed)
    codes = snapshot.codes(views, rows)
    vectors = as_unit_vectors(codes)

    odd = clustering.outliers(vectors)
    usual, groups = np.delete(np.arange(len(rows)), odd), []
    for members in (usual[each] for each in clustering.groups(vectors[usual])):
        some = members[:: len(members) // _CONSULTED + 1]
        word = _label(snapshot, rows[some]) or _action(codes[some], views)
        groups.append(Group([names[each] for each in members], word))
    return Overview(groups, [names[each] for each in odd], lacking)


def _label(snapshot: Snapshot, rows: np.ndarray) -> str | None:
    labels = Counter(catalog.record(snapshot.txn, row).clip.label for row in rows.tolist())
    label, count = labels.most_common(1)[0]
    return label if 2 * count > len(rows) else None


def _action(codes: np.ndarray, views: tuple[str, ...]) -> str | None:
    known, actions = prototypes.of(views), np.array([*ACTIONS])
    is_action, is_side = known.actions[:, None] == actions, known.sides[:, None] == SIDES
    weights = (is_action[:, :, None] & is_side[:, None]).reshape(len(is_action), -1)
    by_side = known.probabilities(codes, weights).mean(axis=0).reshape(len(actions), len(SIDES))
    best = by_side.sum(axis=1).argmax()
    action, sides = ACTIONS[actions[best]], by_side[best]
    if sides.sum() < _ENOUGH:
        return None
    one_sided = action.sided and sides.max() > _ONE_SIDE * sides.sum()
    return with_side(action.name, SIDES[sides.argmax()] if one_sided else None)
