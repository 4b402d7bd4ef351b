"""`--where`, as people type it, becomes the `where` of a query."""

import json
import re
from collections.abc import Iterable
from typing import Any

from motiondb.errors import QueryError

_TESTS = {
    "==": "eq",
    "!=": "ne",
    "<>": "ne",
    "<=": "le",
    ">=": "ge",
    "=": "eq",
    "<": "lt",
    ">": "gt",
}


def parse_where(conditions: Iterable[str]) -> dict[str, dict[str, Any]] | None:
    where: dict[str, dict[str, Any]] = {}
    for text in conditions:
        if text.startswith("{"):
            where.update(json.loads(text))
        elif found := re.fullmatch(f"(.+?)({'|'.join(_TESTS)})(.+)", text):
            where.setdefault(found[1].strip(), {})[_TESTS[found[2]]] = found[3].strip()
        else:
            raise QueryError(f"--where {text!r} is no condition; write one such as subject=s1")
    return where or None
