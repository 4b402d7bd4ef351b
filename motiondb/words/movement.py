"""How far a movement is the one that a query names."""

import numpy as np

from motiondb.words import prototypes
from motiondb.words.query import Query
from motiondb.words.vocabulary import ACTIONS

_CEILING = 0.9
"""The most that a movement can score, which puts the clips whose text names the action first."""
_PRIOR = 3
"""An action that someone asks for is taken to be this many times as common as any other."""


class Movement:
    """The prototypes of a query's actions, on some views."""

    def __init__(self, query: Query, views: tuple[str, ...]) -> None:
        self._known = known = prototypes.of(views)
        either = np.zeros(len(known.codes))
        for named in query.named:
            for name, weight in named.weights.items():
                either = np.maximum(either, weight * (known.actions == name))
        sided = np.isin(known.actions, [name for name, each in ACTIONS.items() if each.sided])
        asked = either * sided * (known.sides == query.side) if query.side else either
        self._weights = np.column_stack([either, asked, either > 0])
        self._chosen = np.flatnonzero(asked)
        self.codes = known.codes[self._chosen]
        self.seconds = float(np.median(known.seconds[asked == asked.max()]))
        """How long the movement usually lasts."""

    def scores(self, codes: np.ndarray, normalisers: np.ndarray | None = None) -> np.ndarray:
        """(2, n): for the actions on either side, and on the side that the query asks for."""
        normalisers = self._known.normaliser(codes) if normalisers is None else normalisers
        odds = self._known.odds(codes, self._weights).T
        return _CEILING * _PRIOR * odds[:2] / (normalisers + (_PRIOR - 1) * odds[2])

    def nearest(self, codes: np.ndarray) -> tuple[list[str], list[float]]:
        """For each code, the action of the nearest of these prototypes, and the distance to it."""
        cosines = self._known.cosines(codes, self._chosen)
        actions = self._known.actions[self._chosen[cosines.argmax(axis=1)]]
        return actions.tolist(), np.sqrt(np.maximum(2 - 2 * cosines.max(axis=1), 0)).tolist()
