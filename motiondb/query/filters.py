"""`where`: which clips a query may return."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from motiondb.errors import MotionError, QueryError
from motiondb.index import fields
from motiondb.index.fields import Field, as_number, as_period
from motiondb.index.snapshot import Snapshot
from motiondb.motion.metadata import Scalar, clean_meta

Where = Mapping[str, Any] | None

_BOUNDS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_TESTS = ("eq", "ne", "in", *_BOUNDS)
_EXACT = 2**53
"""From here on, neighbouring whole numbers round to one float."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?)?", re.ASCII)
"""A date or a time, and nothing else."""


def matching(snapshot: Snapshot, where: Where) -> np.ndarray:
    """(rows,) bool: the clips that pass every test. A clip without a key fails its tests."""
    if where is None or (isinstance(where, Mapping) and not where):
        return snapshot.having(())
    if not isinstance(where, Mapping):
        raise QueryError(f"where is {where!r:.60}; give a dict such as {{'age': {{'gt': 40}}}}")
    passed = np.ones(snapshot.state.rows, bool)
    for key, condition in where.items():
        known = partial(fields.require, snapshot.txn, key)
        snapshot.cached(("key", key), snapshot.state.generation, known)
        field = snapshot.field(key)
        by_code = np.ones(len(field.values), bool)
        by_code[0] = False
        for test, operand in _tests(condition):
            by_code &= _passing(field, test, operand)
        passed &= field.rows_with(by_code, len(passed))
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
    if test == "in" and not _is_many(operand):
        raise QueryError(f"the test 'in' on {field.key!r} takes a list, not {operand!r}")
    passed = np.zeros(len(field.values), bool)
    if test in _BOUNDS:
        passed[field.owners[_within(field, test, _scalar(field, operand))]] = True
        return passed
    for each in operand if _is_many(operand) else [operand]:
        value = _scalar(field, each)
        equal = _compared(field, operator.eq, value)
        if isinstance(value, str | bool):
            # Text equals a stored number that it spells, but no other text: 007 is not 7.
            equal &= ~field.is_text
            passed[list(field.texts.get(fields.as_text(value), ()))] = True
            if _DATE.fullmatch(str(value)):
                equal |= _during(field, value)
        passed[field.owners[equal]] = True
    return ~passed if test == "ne" else passed


def _compared(field: Field, compare: Callable[[Any, Any], Any], operand: Scalar) -> np.ndarray:
    """A bool for each item, taken as a number."""
    number = as_number(operand)
    passed = compare(field.numbers, number)
    if _EXACT <= abs(number) < math.inf and not isinstance(operand, float):
        for at in np.flatnonzero(field.numbers == number).tolist():
            if not isinstance(item := field.items[at], float):
                passed[at] = compare(Decimal(item), Decimal(operand))
    return passed


def _during(field: Field, day: str | bool) -> np.ndarray:
    """A bool for each item. Text that only starts with a date, as a session's name may, is none."""
    first, last = as_period(day)
    passed = (first <= field.moments) & (field.moments <= last)
    for at in np.flatnonzero(passed).tolist():
        passed[at] = _DATE.fullmatch(field.items[at]) is not None
    return passed


def _within(field: Field, test: str, bound: Scalar) -> np.ndarray:
    """A bool for each item: whether it is on the right side of a number, or an ISO date or time.

    Other text has no order that users would agree on: 10/2 comes before 9/2, and s10 before s9.
    """
    compare, has_numbers = _BOUNDS[test], not np.isnan(field.numbers).all()
    if has_numbers and not math.isnan(as_number(bound)):
        return _compared(field, compare, bound)
    first, last = as_period(bound)
    if first >= 0 and (dated := field.moments >= 0).any():
        # Any time on a day counts as that day.
        return dated & compare(field.moments, first if test in ("lt", "ge") else last)
    held = "numbers" if has_numbers else f"text such as {field.values[field.codes.max()]!r}"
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
