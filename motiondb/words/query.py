"""What the words of a query ask for: actions, a side, and other words."""

import difflib
from collections.abc import Iterator
from typing import NamedTuple

from motiondb.errors import QueryError
from motiondb.words import vocabulary
from motiondb.words.index import Terms
from motiondb.words.vocabulary import ACTIONS, FILLERS, IMPLIED, SIDES, Action, stem

LONGEST = 200
"""Characters in a query."""
KIND = 0.6
"""What one of an action's `kinds` counts for, beside the action itself."""


class Word(NamedTuple):
    typed: str
    term: str
    compounds: tuple[str, ...] = ()
    """The terms that it makes with the word before or after it, written as one."""

    @property
    def terms(self) -> tuple[str, ...]:
        return self.term, *self.compounds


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
    def terms(self) -> tuple[str, ...]:
        """Those of a text that names it. For the "push" of "push up", "pushup" is one."""
        return self.action.term, *(self.words[0].compounds if len(self.words) == 1 else ())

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
    spelt = [word.typed for word in words]
    words = [
        word._replace(compounds=(*vocabulary.compounds(spelt[max(at - 1, 0) : at + 2]),))
        for at, word in enumerate(words)
    ]
    phrases = list(vocabulary.actions_in([word.term for word in words]))
    phrases = [x for x in phrases if any(words[at].term not in IMPLIED for at in x[1])] or phrases
    by_action = {action: Named(action, [words[at] for at in places]) for action, places in phrases}
    named, used = [*by_action.values()], {at for _, places in phrases for at in places}

    rest, after_key = [], False
    for at, word in enumerate(words):
        # In "group A", the key adds nothing, and its value is no filler.
        is_key = word.term in known.keys and word.term not in SIDES and word.term not in known
        adds_nothing = word.term in FILLERS or is_key or (named and word.term in IMPLIED)
        if at not in used and (not adds_nothing or (after_key and word.term in known)):
            rest.append(word)
        after_key = is_key
    rest = [*{word.term: word for word in (rest if named or rest else words)}.values()]

    side, sides = None, {word.term for word in rest}.intersection(SIDES)
    if sides and any(ACTIONS[name].sided for each in named for name in each.weights):
        rest = [word for word in rest if word.term not in SIDES]
        side = sides.pop() if len(sides) == 1 and not mirror else None

    unknown = {
        word.typed: _nearest(word.typed, known)
        for word in rest
        if not any(term in known for term in word.terms)
    }
    if not named and all(word.typed in unknown for word in rest):
        raise QueryError("; ".join(describe(word, near) for word, near in unknown.items()))
    return Query(named, side, [word for word in rest if word.typed not in unknown], unknown)


def describe(word: str, nearest: list[str]) -> str:
    """For a word that matches nothing."""
    return f"nothing matches {word!r}; the nearest known words are {', '.join(nearest)}"


def _words(typed: str, known: Terms) -> Iterator[Word]:
    """Those of a piece of text without spaces."""
    pieces = vocabulary.runs(typed)
    for at, run in enumerate(pieces):
        if run.isdecimal():
            yield Word(typed, vocabulary.numbered(pieces[at - 1], run) if at else stem(run))
        elif len(run) > 1 or not "".join(pieces[at + 1 : at + 2]).isdecimal():  # not the s of s1
            # JogInPlace is split, but neither kICK nor a McDonald who is stored in lower case.
            split, whole = vocabulary.split_at_case(run), stem(run)
            if not _name_action(*map(stem, split)) and (whole in known or _name_action(whole)):
                split = [run]
            yield from (Word(each, stem(each)) for each in split)


def _name_action(*stems: str) -> bool:
    return any(vocabulary.actions_in(stems))


def _nearest(word: str, known: Terms) -> list[str]:
    """Those that are spelt much like it; or else the actions that are spelt most like it."""
    word = word.casefold()
    choices = {
        each
        for words in (vocabulary.words(), *known.words)
        for each in words
        if len(each) > 1 and (each[0] in word[:2] or each[-2:] == word[-2:])
    }
    close = difflib.get_close_matches(word, choices - FILLERS - {word})
    return close or difflib.get_close_matches(word, ACTIONS, cutoff=0)
