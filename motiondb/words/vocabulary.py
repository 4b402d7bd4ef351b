"""The built-in actions and their synonyms, and how any text becomes terms."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise, permutations, product
from typing import NamedTuple

import snowballstemmer

_DATA = tomllib.loads((files(__package__) / "vocabulary.toml").read_text("utf-8"))
_RUN = re.compile(r"[^\W\d_]+|\d+")
_LONGEST_WORD = 40
"""Longer runs of letters are codes, and are not stemmed."""

SIDES = ("right", "left")
ANY_ACTION = "*"
"""A term of every text that names an action."""


class Action(NamedTuple):
    name: str
    synonyms: tuple[str, ...]
    kinds: tuple[str, ...]
    """Narrower or neighbouring actions, which its words find too."""
    sided: bool

    @property
    def term(self) -> str:
        """What any of its phrases comes to. No word has this term."""
        return f"#{self.name}"


def _spelt_out(synonyms: str) -> Iterator[str]:
    for phrase in filter(None, synonyms.split(", ")):
        for words in product(*(part.split("|") for part in re.split("[{}]", phrase))):
            yield " ".join("".join(words).split())


ACTIONS = {
    name: Action(
        name,
        tuple(_spelt_out(entry.get("synonyms", ""))),
        tuple(entry.get("kinds", ())),
        entry.get("sided", False),
    )
    for name, entry in _DATA["actions"].items()
}
"""By name."""


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """A word's term: in lower case and by Snowball's English stemmer; a number without its 0s."""
    word = word.casefold()
    if word.isdecimal():
        return word.lstrip("0") or "0"
    if word in _DATA["stems"] or len(word) > _LONGEST_WORD:
        return _DATA["stems"].get(word, word)
    return snowballstemmer.stemmer("english").stemWord(word)  # One stemmer is not thread-safe.


FILLERS, IMPLIED = (frozenset(map(stem, _DATA[key].split())) for key in ("fillers", "implied"))


def runs(text: str) -> list[str]:
    """The runs of letters and of digits, without accents."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not _is_mark(c))
    return _RUN.findall(text)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def split_at_case(run: str) -> list[str]:
    """Such as kick, L and Front for "kickLFront"."""
    if run[1:].islower():
        return [run]
    cuts = [
        at
        for at in range(1, len(run))
        if run[at].isupper() and (run[at - 1].islower() or run[at + 1 : at + 2].islower())
    ]
    return [run[start:stop] for start, stop in pairwise([0, *cuts, len(run)])]


def numbered(before: str, number: str) -> str:
    """The term for a number with the word or number before it, so that s1 is not s2_take1."""
    return f"{_last_term(before)} {number.lstrip('0') or 0}"


@lru_cache(maxsize=1 << 12)
def _last_term(run: str) -> str:
    return stem(run if run.isdecimal() else split_at_case(run)[-1])


def terms(text: str) -> set[str]:
    """Those of a name, a label or a value: of its words, its numbers and the actions it names."""
    found, letters, before = set(), [], ""
    for run in runs(text):
        if run.isdecimal():
            found.add(run.lstrip("0") or "0")
            if before:
                found.add(numbered(before, run))
        else:
            letters.append(run)
        before = run
    found.update(_word_terms(tuple(letters)))
    return found


@lru_cache(maxsize=1 << 14)
def _word_terms(letters: tuple[str, ...]) -> frozenset[str]:
    words = [word for run in letters for word in split_at_case(run)]
    stems = [*map(stem, words)]
    named = [term for action, _ in actions_in(stems) for term in (action.term, ANY_ACTION)]
    return frozenset([*stems, *map(stem, letters), *compounds(words), *named])


def compounds(words: Sequence[str]) -> Iterator[str]:
    """The terms of neighbouring words written as one, such as "pushup" for "push up"."""
    for pair in pairwise(words):
        if all(len(word) > 1 and word.isalpha() and stem(word) not in FILLERS for word in pair):
            yield stem("".join(pair))


def actions_in(stems: Sequence[str]) -> Iterator[tuple[Action, list[int]]]:
    """Each action that these words name, with its words' places. The longest phrase wins."""
    phrases = _phrases()
    places = [at for at, each in enumerate(stems) if each not in FILLERS and each not in SIDES]
    start = 0
    while start < len(places):
        for stop in range(min(start + _longest_phrase(), len(places)), start, -1):
            if action := phrases.get(tuple([stems[at] for at in places[start:stop]])):
                yield action, places[start:stop]
                break
        start = stop


def with_side(action: str, side: str | None) -> str:
    """As it is shown, such as "kick (left)". It reads back as a query."""
    return f"{action} ({side})" if side else action


def phrases_of(action: Action) -> tuple[str, ...]:
    return action.name, *action.synonyms


@cache
def words() -> frozenset[str]:
    """Every word of every action's phrases, as it is written."""
    phrases = (phrase for action in ACTIONS.values() for phrase in phrases_of(action))
    return frozenset([*SIDES, *(word for phrase in phrases for word in phrase.split())])


@cache
def _phrases() -> dict[tuple[str, ...], Action]:
    written = {
        tuple(each for each in map(stem, phrase.split()) if each not in FILLERS): action
        for action in ACTIONS.values()
        for phrase in phrases_of(action)
    }
    return {
        order: action for key, action in written.items() for order in permutations(key)
    } | written


@cache
def _longest_phrase() -> int:
    return max(map(len, _phrases()))
