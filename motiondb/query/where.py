"""`--where`, as people type it, becomes the `where` of a query.

Values stay text: the store compares them with numbers as numbers, and 007 does not become 7.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from motiondb.errors import QueryError

_TESTS = {"=": "eq", "==": "eq", "!=": "ne", "<>": "ne"}
_TESTS |= {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "in": "in", "not in": "ne"}
_SIGN = re.compile(r"[=!<>]+")
_WORD = re.compile(r"\s(not\s+)?in(?=[\s(\[]|$)", re.IGNORECASE)
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_ITEM = re.compile(rf"\s*({_QUOTED.pattern})\s*(?:,|$)|([^,]+)")
_SECOND_TEST = re.compile(r"[=<>]|(\s(and|or)\s|&&|\|\|).*\sin\s", re.IGNORECASE)


def parse_where(conditions: Iterable[str]) -> dict[str, dict[str, Any]] | None:
    """A clip has to pass all of `conditions`."""
    where: dict[str, dict[str, Any]] = {}
    for text in map(str.strip, conditions):
        for key, test, operand in _from_json(text) if text[:1] == "{" else [_typed(text)]:
            tests = where.setdefault(key, {})
            if test == "ne" and test in tests:
                tests[test] = [*_listed(tests[test]), *_listed(operand)]
            elif tests.setdefault(test, operand) != operand:
                raise QueryError(
                    f"--where tests {key!r} twice in the same way, and a clip has to pass both; "
                    f"keep one, or allow several values with '{key} in a,b'"
                )
    return where or None


def _from_json(text: str) -> Iterator[tuple[str, str, Any]]:
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _refusal(text, f'is not JSON ({error}); write {{"subject": "s1"}}') from None
    for key, condition in given.items():
        if not isinstance(condition, dict):
            condition = {"in" if isinstance(condition, list) else "eq": condition}
        for test, operand in condition.items():
            yield key, test, operand


def _typed(text: str) -> tuple[str, str, Any]:
    found = _SIGN.search(text)
    # A key may hold the word, as in "time in s>=2".
    if (word := _WORD.search(text)) and (
        not found or _holds_list(text[word.end() : found.start()])
    ):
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


def _holds_list(text: str) -> bool:
    return bool(re.search(r"""[,'"]|\s(and|or)\s""", text, re.IGNORECASE))


def _unquoted(text: str) -> str:
    return text[1:-1] if _QUOTED.fullmatch(text) else text


def _listed(operand: Any) -> list[Any]:
    return operand if isinstance(operand, list) else [operand]


def _refusal(text: str, cause: str) -> QueryError:
    return QueryError(f"--where {text[:80]!r} {cause}")
