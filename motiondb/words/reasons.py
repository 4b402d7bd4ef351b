"""Why a hit matches, as a short sentence."""

from collections import defaultdict
from collections.abc import Iterable

from motiondb.query.results import LIKELY, Hit
from motiondb.words import index
from motiondb.words.query import Query
from motiondb.words.vocabulary import with_side

_FAINT = 0.1


def why(query: Query, hit: Hit, moves: float, action: str | None = None) -> str:
    """`moves` is the hit's score by movement alone, and `action` the one that it is nearest to."""
    texts = index.texts(hit.name, hit.label, hit.meta)
    own_terms = [(place, index.hashed_terms(text)) for place, text, _ in texts]
    matched: dict[str, list[str]] = defaultdict(list)

    def matches(typed: str, *terms: str) -> bool:
        places = (place for place, own in own_terms if any(hash(term) in own for term in terms))
        if (place := next(places, None)) is not None:
            matched[place].append(typed)
        return place is not None

    said = [matches(each.typed, *each.terms, *each.lesser_terms) for each in query.named]
    on_side = not query.side or matches(query.side, query.side)
    lacking = [word.typed for word in query.words if not matches(word.typed, *word.terms)]
    lacking += query.unknown

    reasons = [f"{place} matches {_quoted(words)}" for place, words in matched.items()]
    if query.named and (moves >= _FAINT or not (any(said) and on_side)):
        how = (
            "moves" if moves >= LIKELY else "moves a little" if moves >= _FAINT else "hardly moves"
        )
        actions = [action] if action and moves >= _FAINT else [x.action.name for x in query.named]
        reasons.append(f"{how} like {_quoted((with_side(x, query.side) for x in actions), ' or ')}")
    if lacking:
        reasons.append(f"lacks {_quoted(lacking)}")
    return "; ".join(reasons)


def _quoted(words: Iterable[str], separator: str = ", ") -> str:
    """take1 is two words, but is shown once."""
    words = dict.fromkeys(words)
    numbered = [word for word in words if any(map(str.isdecimal, word))]
    shown = (word for word in words if not any(word in each != word for each in numbered))
    return separator.join(f"'{word}'" for word in shown)
