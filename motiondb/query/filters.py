"""`where`: which clips a query may return."""

import fnmatch
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import partial, reduce
from itertools import filterfalse
from typing import Any

import numpy as np

from motiondb import catalog
from motiondb.errors import MotionError, QueryError
from motiondb.index import fields
from motiondb.index.fields import Field, as_number, as_period
from motiondb.index.snapshot import Snapshot
from motiondb.motion.metadata import Scalar, clean_meta
from motiondb.query.where import is_many, listed, tests_of
from motiondb.wording import nearest

Where = Mapping[str, Any] | None
Test = tuple[str, Any]
"""A test and its operand: "in" or "ne" and a list, a bound and a value, or "exists" and a bool."""

_BOUNDS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_WILDCARD = re.compile(r"[*?[]")
_EXACT = 2**53
"""From here on, neighbouring whole numbers round to one float."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?)?", re.ASCII)
"""A date or a time, and nothing else."""


def matching(snapshot: Snapshot, where: Where) -> np.ndarray:
    """(rows,) bool: the clips that pass every test. A clip without a key fails its tests."""
    passing = [_rows(snapshot, key, tests) for key, tests in _checked(where).items()]
    return reduce(operator.and_, passing) if passing else snapshot.having(())


def has_tests(where: Where) -> bool:
    return bool(_checked(where))


def all_names(snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """Every clip's name, in order, and its row."""

    def load() -> tuple[np.ndarray, np.ndarray]:
        rows = dict(catalog.rows_by_name(snapshot.txn))
        return np.array(list(rows), object), np.fromiter(rows.values(), np.intp)

    return snapshot.cached("names", snapshot.state.generation, load)


def suggestions(snapshot: Snapshot, where: Where) -> Iterator[str]:
    """A line for each value in `where` that no clip has, with the nearest one that is stored.

    Also one for each wildcard that misses some values only by their letter case.
    """
    for key, tests in _checked(where).items():
        for value in (x for test, operand in tests if test in ("in", "ne") for x in operand):
            found = _rows(snapshot, key, [("in", [value])]).any()
            values = _values(snapshot, key) if _WILDCARD.search(text := str(value)) else []
            loose = filter(_wildcards([text], re.IGNORECASE), values)
            if missed := next(filterfalse(_wildcards([text]), loose), None):
                yield f"{value!r} misses the {key} {missed!r}; [Aa] matches either letter case."
            elif not found:
                yield f"No clip has the {key} {value!r}; {_remedy(snapshot, key, text)}"


def _values(snapshot: Snapshot, key: str) -> list[str]:
    """Those that clips have now; a field also keeps the values of clips that have gone."""
    if _is_name(snapshot, key):
        return all_names(snapshot)[0].tolist()
    field = snapshot.field(key)
    used = np.isin(field.owners, field.codes_of(snapshot.state.rows))
    return [str(field.items[at]) for at in np.flatnonzero(used).tolist()]


def _remedy(snapshot: Snapshot, key: str, typed: str) -> str:
    values = _values(snapshot, key)
    if not math.isnan(number := as_number(typed)) and not _is_name(snapshot, key):
        distances = np.abs(np.fromiter(map(as_number, values), float) - number)
        if not np.isnan(distances).all():
            return f"did you mean {values[np.nanargmin(distances)]!r}?"
    if _WILDCARD.search(typed) and any(map(_wildcards([wider := f"*{typed.strip('*')}*"]), values)):
        return f"did you mean {wider!r}?"
    if near := nearest(re.sub(r"[*?]", "", typed), values):
        return f"did you mean {near!r}?"
    return f"some that are stored: {', '.join(map(repr, sorted(set(values))[:5])) or 'none'}"


def _checked(where: Where) -> dict[str, list[Test]]:
    if where is None:
        return {}
    if not isinstance(where, Mapping):
        raise QueryError(f"where is {where!r:.60}; give a dict such as {{'age': {{'gt': 40}}}}")
    return {key: [_test(key, *each) for each in tests_of(given)] for key, given in where.items()}


def _test(key: str, test: str, operand: Any) -> Test:
    if test in ("eq", "ne") or (test == "in" and is_many(operand)):
        return "ne" if test == "ne" else "in", [_scalar(key, each) for each in listed(operand)]
    if test in _BOUNDS:
        return test, _scalar(key, operand)
    if test == "exists" and isinstance(operand, bool | np.bool_):
        return test, operand
    if takes := {"in": "a list", "exists": "True or False"}.get(test):
        raise QueryError(f"the test {test!r} on {key!r} takes {takes}, not {operand!r}")
    raise QueryError(f"unknown test {test!r} on {key!r}; use eq, ne, in, exists, lt, le, gt or ge")


def _scalar(key: str, operand: Any) -> Scalar:
    """`operand` as it would have been stored."""
    with suppress(MotionError):
        if not isinstance(value := clean_meta({"value": operand}).get("value"), list | None):
            return value
    remedy = "test {'exists': False}" if operand is None else "give text or a number"
    raise QueryError(f"{key!r} cannot be compared with {operand!r}; {remedy}")


def _rows(snapshot: Snapshot, key: str, tests: list[Test]) -> np.ndarray:
    """(rows,) bool: the clips that pass these tests of one key."""
    if _is_name(snapshot, key):
        return np.all([_named(snapshot, *each) for each in tests] or [_stored(snapshot)], axis=0)
    absent = ("exists", False) in tests
    if not (absent and isinstance(key, str)):
        known = partial(fields.require, snapshot.txn, key)
        snapshot.cached(("key", key), snapshot.state.generation, known)
    field = snapshot.field(key)
    by_code = np.ones(len(field.values), bool)
    for test, operand in tests:
        by_code &= operand if test == "exists" else _passing(snapshot, field, test, operand)
    by_code[0] = absent and len(tests) == 1
    passed = field.rows_with(by_code, snapshot.state.rows)
    return passed & _stored(snapshot) if absent else passed


def _stored(snapshot: Snapshot) -> np.ndarray:
    """(rows,) bool: the rows that hold a clip, even one with no body. Each has a duration."""
    return snapshot.field("duration").codes_of(snapshot.state.rows) > 0


def _is_name(snapshot: Snapshot, key: str) -> bool:
    """Metadata that is called `name` keeps that key."""
    return key in ("name", "clip.name") and not fields.exists(snapshot.txn, key)


def _named(snapshot: Snapshot, test: str, operand: Any) -> np.ndarray:
    """(rows,) bool: one test of the clips' names."""
    if test not in ("in", "ne"):
        raise QueryError(f"names cannot be tested with {test!r}; use eq, ne or in")
    passed, patterns = np.zeros(snapshot.state.rows, bool), []
    for name in map(str, operand):
        if (row := catalog.find(snapshot.txn, name)) is not None:
            passed[row] = True
        elif _WILDCARD.search(name):
            patterns.append(name)
    if patterns:
        names, rows = all_names(snapshot)
        passed[rows[_globbed(snapshot, (None, test), patterns, names)]] = True
    return ~passed & _stored(snapshot) if test == "ne" else passed


def _wildcards(patterns: list[str], flags: int = 0) -> Callable[[str], object]:
    """As in a shell, but brackets also stand for themselves, as in the folder `[old] walks/*`."""
    forms = {form for each in patterns for form in (each, each.replace("[", "[[]"))}
    return re.compile("|".join(map(fnmatch.translate, forms)), flags).match


def _globbed(snapshot: Snapshot, slot: tuple, patterns: list[str], items: Iterable) -> np.ndarray:
    """A bool for each item. The last answer for each key and test is kept for the next query."""

    def test() -> np.ndarray:
        return np.fromiter(map(bool, map(_wildcards(patterns), map(str, items))), bool)

    return snapshot.cached(("wildcards", slot), (snapshot.state.generation, *patterns), test)


def _passing(snapshot: Snapshot, field: Field, test: str, operand: Any) -> np.ndarray:
    """A bool for each of the field's codes. Text that a clip has exactly is not a pattern."""
    passed, patterns = np.zeros(len(field.values), bool), []
    if test in _BOUNDS:
        passed[field.owners[_within(field, test, operand)]] = True
        return passed
    for value in operand:
        equal = _compared(field, operator.eq, value)
        if isinstance(value, str | bool):
            # Text equals a stored number that it spells, but no other text: 007 is not 7.
            equal &= ~field.is_text
            passed[codes := list(field.texts.get(fields.as_text(value), ()))] = True
            if _DATE.fullmatch(text := str(value)):
                equal |= _during(field, value)
            elif _WILDCARD.search(text) and not (codes and np.isin(field.codes, codes).any()):
                patterns.append(text)
        passed[field.owners[equal]] = True
    if patterns:
        passed[field.owners[_globbed(snapshot, (field.key, test), patterns, field.items)]] = True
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
    """A bool for each item. Text that merely starts with a date, such as a name, fails."""
    first, last = as_period(day)
    passed = (first <= field.moments) & (field.moments <= last)
    for at in np.flatnonzero(passed).tolist():
        passed[at] = _DATE.fullmatch(field.items[at]) is not None
    return passed


def _instant(value: Scalar) -> datetime | None:
    """An ISO time that states its zone."""
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(str(value))).tzinfo:
            return moment
    return None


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
        passed = dated & compare(field.moments, first if test in ("lt", "ge") else last)
        if limit := _instant(bound):
            for at in np.flatnonzero(dated).tolist():
                if instant := _instant(field.items[at]):
                    passed[at] = compare(instant, limit)
        return passed
    kind = "numbers" if has_numbers else f"text such as {field.values[field.codes.max()]!r}"
    raise QueryError(
        f"{field.key!r} holds {kind}, which cannot be compared with {bound!r}; "
        "bounds are for numbers such as 1.5 and dates such as 2024-12-31"
    )
