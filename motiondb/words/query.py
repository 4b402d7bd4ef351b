"""What the words of a query ask for: actions, a side, and other words."""

import difflib
from collections.abc import Iterator
from typing import NamedTuple

from motiondb.errors import QueryError
from motiondb.words import vocabulary
from motiondb.words.index import Terms
from motiondb.words.vocabulary import ACTIONS, FILLERS, LIMBS, SIDES, Action, stem

LONGEST = 200
"""Characters in a query."""
KIND = 0.7
"""What one of an action's `kinds` counts for, beside the action itself."""


class Word(NamedTuple):
    typed: str
    term: str


class Named(NamedTuple):
    """An action that the query names."""

    action: Action
    words: list[Word]

    @property
    def typed(self) -> str:
        return " ".join(word.typed for word in self.words)

    @property
    def weights(self) -> dict[str, float]:
        """Of the actions that it finds."""
        return dict.fromkeys(self.action.kinds, KIND) | {self.action.name: 1.0}

    @property
    def lesser_terms(self) -> list[str]:
        """Those of its kinds, and a single word itself: "jump" is also in "jump rope"."""
        alone = [self.words[0].term] if len(self.words) == 1 else []
        return [*(ACTIONS[kind].term for kind in self.action.kinds), *alone]


class Query(NamedTuple):
    named: list[Named]
    side: str | None
    """If the actions have sides. Otherwise "left" and "right" are among `words`."""
    words: list[Word]
    """The others that some clip has."""
    unknown: dict[str, list[str]]
    """Those that match nothing, each with the nearest known words."""


def parse(text: str, known: Terms, *, mirror: bool) -> Query:
    if not isinstance(text, str) or not vocabulary.runs(text[:LONGEST]):
        raise QueryError(f"text is {text!r:.60}; give words such as 'left kick'")
    if len(text) > LONGEST:
        raise QueryError(f"text has {len(text):,} characters; give at most {LONGEST}")
    words = [word for typed in text.split() for word in _words(typed, known)]
    phrases = list(vocabulary.actions_in([word.term for word in words]))
    named = [
        *{
            action: Named(action, [words[at] for at in places]) for action, places in phrases
        }.values()
    ]

    used, rest = {at for _, places in phrases for at in places}, []
    for at, word in enumerate(words):
        is_value = at > 0 and words[at - 1].term in known.keys and word.term in known
        is_key = word.term in known.keys and (at + 1 < len(words) or word.term not in known)
        adds_nothing = word.term in FILLERS or is_key or (named and word.term in LIMBS)
        if at not in used and (is_value or not adds_nothing):
            rest.append(word)
    rest = [*dict.fromkeys(rest if named or rest else words)]

    side, sides = None, {word.term for word in rest}.intersection(SIDES)
    if sides and any(ACTIONS[name].sided for each in named for name in each.weights):
        rest = [word for word in rest if word.term not in SIDES]
        side = sides.pop() if len(sides) == 1 and not mirror else None

    unknown = {word.typed: _nearest(word.typed, known) for word in rest if word.term not in known}
    if not named and all(word.typed in unknown for word in rest):
        raise QueryError("; ".join(describe(word, near) for word, near in unknown.items()))
    return Query(named, side, [word for word in rest if word.typed not in unknown], unknown)


def describe(word: str, nearest: list[str]) -> str:
    """For a word that matches nothing."""
    return f"nothing matches {word!r}; the nearest known words are {', '.join(nearest)}"


def _words(typed: str, known: Terms) -> Iterator[Word]:
    """Those of a piece of text without spaces. A known word is not split at its capitals."""
    pieces = vocabulary.runs(typed)
    for at, run in enumerate(pieces):
        if run.isdecimal():
            yield Word(typed, vocabulary.numbered(pieces[at - 1], run) if at else stem(run))
            continue
        split = vocabulary.split_at_case(run)
        whole = stem(run) in map(stem, vocabulary.words()) if len(split) > 1 else True
        names_action = any(vocabulary.actions_in([*map(stem, split)]))
        if whole or (stem(run) in known and not names_action):
            split = [run]
        if len(run) > 1 or not "".join(pieces[at + 1 : at + 2]).isdecimal():  # not the s of s1
            yield from (Word(each, stem(each)) for each in split)


def _nearest(word: str, known: Terms) -> list[str]:
    stored = {each for run in set().union(*known.words) for each in vocabulary.split_at_case(run)}
    choices = sorted(({each.casefold() for each in stored} | vocabulary.words()) - FILLERS)
    word = word.casefold()
    choices = [each for each in choices if each != word and len(each) > 1]
    close = difflib.get_close_matches(word, choices)
    return close or difflib.get_close_matches(word, ACTIONS, cutoff=0)
