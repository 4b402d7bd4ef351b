"""`where`: which clips a query may return."""

import math
import operator
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from motiondb.errors import MotionError, QueryError
from motiondb.index import fields
from motiondb.index.fields import Field, as_number
from motiondb.index.snapshot import Snapshot
from motiondb.motion.metadata import Scalar, clean_meta

Where = Mapping[str, Any] | None

_BOUNDS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_TESTS = ("eq", "ne", "in", *_BOUNDS)
_DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")


def matching(snapshot: Snapshot, where: Where) -> np.ndarray:
    """(rows,) bool: the clips that pass every test. A clip without a key fails its tests."""
    if where is None or (isinstance(where, Mapping) and not where):
        return snapshot.having(())
    if not isinstance(where, Mapping):
        raise QueryError(f"where is {where!r}; give a dict such as {{'subject': {{'ne': 's1'}}}}")
    passed = np.ones(snapshot.state.rows, bool)
    for key, condition in where.items():
        fields.require(snapshot.txn, key)
        field = snapshot.field(key)
        by_code = np.ones(len(field.values), bool)
        by_code[0] = False
        for test, operand in _tests(condition):
            by_code &= _passing(field, test, operand)
        passed &= by_code.take(field.codes_of(len(passed)), mode="clip")
    return passed


def _tests(condition: Any) -> list[tuple[str, Any]]:
    if isinstance(condition, Mapping):
        return list(condition.items())
    return [("in" if _is_many(condition) else "eq", condition)]


def _is_many(operand: Any) -> bool:
    return np.iterable(operand) and not isinstance(operand, str | bytes)


def _passing(field: Field, test: str, operand: Any) -> np.ndarray:
    """A bool for each of the field's codes."""
    if test not in _TESTS:
        raise QueryError(f"unknown test {test!r} on {field.key!r}; use {', '.join(_TESTS)}")
    passed = np.zeros(len(field.values), bool)
    if test in _BOUNDS:
        passed[_within(field, test, _scalar(field, operand))] = True
        return passed
    for each in operand if _is_many(operand) else [operand]:
        value = _scalar(field, each)
        equal = field.numbers == as_number(value)
        if isinstance(value, str | bool):
            # Text equals a stored number that it spells, but no other text: 007 is not 7.
            equal &= ~field.is_text
            passed[list(field.texts.get(fields.as_text(value), ()))] = True
        passed[field.owners[equal]] = True
    return ~passed if test == "ne" else passed


def _within(field: Field, test: str, bound: Scalar) -> np.ndarray | list[int]:
    """The codes on the right side of `bound`, which is a number, or an ISO date or time.

    Other text has no order that users would agree on: 10/2 comes before 9/2, and s10 before s9.
    """
    compare, number = _BOUNDS[test], as_number(bound)
    has_numbers = not np.isnan(field.numbers).all()
    if not math.isnan(number) and has_numbers:
        return field.owners[compare(field.numbers, number)]
    if _DATE.match(text := str(bound)):
        dates = [(each, codes) for each, codes in field.texts.items() if _DATE.match(each)]
        if dates:
            # Cut to the bound's length, so that any time on a day counts as that day.
            return [c for each, codes in dates if compare(each[: len(text)], text) for c in codes]
    held = "numbers" if has_numbers else f"text such as {field.values[1]!r}"
    raise QueryError(
        f"{field.key!r} holds {held}, which cannot be compared with {bound!r}; "
        "bounds are for numbers such as 1.5 and dates such as 2024-12-31"
    )


def _scalar(field: Field, operand: Any) -> Scalar:
    """`operand` as it would have been stored."""
    try:
        value = clean_meta({"value": operand}).get("value")
    except MotionError:
        value = None
    if value is None or isinstance(value, list):
        raise QueryError(
            f"{field.key!r} cannot be compared with {operand!r}; give text or a number"
        )
    return value
