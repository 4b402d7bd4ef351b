"""The forms of a filter: `--where` as people type it, and the `where` of a query.

Typed values stay text: the store compares them with numbers as numbers, and 007 does not become 7.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from motiondb.errors import QueryError

_TESTS = {"=": "eq", "==": "eq", "!=": "ne", "<>": "ne"}
_TESTS |= {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "in": "in", "not in": "ne"}
_SIGN = re.compile(r"[=!<>]+")
_WORD = re.compile(r"\s(not\s+)?in(?=[\s(\[]|$)", re.IGNORECASE)
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_ITEM = re.compile(rf"\s*({_QUOTED.pattern})\s*(?:,|$)|([^,]+)")
_LIST = re.compile(r"""[,'"]|\s(and|or)\s""", re.IGNORECASE)
_SECOND_TEST = re.compile(r"[=<>]|(\s(and|or)\s|&&|\|\|).*\sin\s", re.IGNORECASE)


def tests_of(condition: Any) -> Iterable[tuple[str, Any]]:
    """Each test, with its operand, that a `where` has for one key. A bare value is one too."""
    if isinstance(condition, Mapping):
        return condition.items()
    return [("in" if is_many(condition) else "eq", condition)]


def is_many(operand: Any) -> bool:
    one = isinstance(operand, str | bytes) or getattr(operand, "ndim", 1) == 0
    return not one and isinstance(operand, Iterable)


def listed(operand: Any) -> list[Any]:
    return [*operand] if is_many(operand) else [operand]


def parse_where(conditions: Iterable[str]) -> dict[str, dict[str, Any]] | None:
    """A clip has to pass all of `conditions`."""
    where: dict[str, dict[str, Any]] = {}
    for text in map(str.strip, conditions):
        for key, test, operand in _from_json(text) if text[:1] == "{" else [_typed(text)]:
            tests = where.setdefault(key, {})
            if test == "ne" and test in tests:
                tests[test] = listed(tests[test]) + listed(operand)
            elif tests.setdefault(test, operand) != operand:
                raise QueryError(
                    f"--where tests {key!r} twice in the same way, and a clip has to pass both; "
                    f"keep one, or allow several values with '{key} in a,b'"
                )
    return where or None


def _from_json(text: str) -> list[tuple[str, str, Any]]:
    try:
        return [(key, *test) for key, each in json.loads(text).items() for test in tests_of(each)]
    except (ValueError, RecursionError) as error:
        raise _refusal(text, f'is not JSON ({error}); write {{"subject": "s1"}}') from None


def _typed(text: str) -> tuple[str, str, Any]:
    found, word = _SIGN.search(text), _WORD.search(text)
    # A key may hold the word, as in "time in s>=2".
    if word and (not found or _LIST.search(text, word.end(), found.start())):
        found = word
    if not found:
        raise _refusal(
            text, "tests nothing; write subject=s1, 'label in a,b' or, with the quotes, 'age>=40'"
        )
    key, value = _unquoted(text[: found.start()].strip()), text[found.end() :].strip()
    sign = " ".join(found[0].lower().split())
    if sign not in _TESTS:
        raise _refusal(text, f"has no test {sign}; use {', '.join(_TESTS)}")
    if not key or not value:
        raise _refusal(text, f"needs a key before {sign}, and a value after it")
    bare = _QUOTED.sub("", value)
    if _SECOND_TEST.search(bare):
        raise _refusal(text, "holds two tests; give each its own --where, or quote the value")
    if found is word:
        inside = value[1:-1] if value[0] + value[-1] in ("()", "[]", "{}") else value
        items = [(quoted or other).strip() for quoted, other in _ITEM.findall(inside)]
        return key, _TESTS[sign], [_unquoted(item) for item in items if item]
    if "," in bare:
        raise _refusal(
            text,
            f"holds a comma; write '{key} in a,b' or '{key} not in a,b' for several values, "
            "1.5 for a number, or quote the value",
        )
    return key, _TESTS[sign], _unquoted(value)


def _unquoted(text: str) -> str:
    return text[1:-1] if _QUOTED.fullmatch(text) else text


def _refusal(text: str, cause: str) -> QueryError:
    return QueryError(f"--where {text[:80]!r} {cause}")
