"""What a clip's name, label and metadata may hold."""

import datetime
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np

from motiondb.errors import MotionError
from motiondb.limits import MAX_META_BYTES, MAX_META_KEY_BYTES, MAX_NAME_BYTES

Scalar = str | int | float | bool
Value = Scalar | list[Scalar]

RESERVED = ("label", "duration")

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


def clean_name(name: object) -> str:
    """`name` as a primary key: one line of text. A whole number or a path becomes its text."""
    text = _scalar(name, "a name")
    if not isinstance(text, str | int) or not str(text).strip():
        raise MotionError(f"{name!r} cannot name a clip; give some text")
    text = str(text)
    check_length(text, "name")
    if _CONTROL.search(text):
        raise MotionError(f"the name {text!r} holds a control character; remove it")
    return text


def clean_label(label: object) -> str | None:
    """`label` as text, or None where it is missing or blank. Class numbers become their text."""
    value = _scalar(label, "a label")
    text = "" if value is None else as_id(value).strip()
    check_length(text, "label")
    return text or None


def clean_meta(meta: Mapping[str, Any] | None) -> dict[str, Value]:
    """A copy of `meta` in plain values. Dates become ISO text; None and NaN are dropped."""
    if meta is None:
        return {}
    if not hasattr(meta, "items"):
        raise MotionError(f"meta is a {type(meta).__name__}; give a dict such as {{'age': 31}}")
    clean: dict[str, Value] = {}
    size = 0
    for key, given in meta.items():
        key_size, value = _checked_size(key), _value(given, key)
        if value is None:
            continue
        clean[str(key)] = value
        size += key_size + (sum(map(_size, value)) if isinstance(value, list) else _size(value))
        if size > MAX_META_BYTES:
            raise MotionError(
                f"the metadata passes {MAX_META_BYTES:,} bytes at {key!r}; "
                "keep large values in a file and store its path"
            )
    return clean


@lru_cache(maxsize=1024)
def _checked_size(key: object) -> int:
    """The bytes of a key, which has to be a valid one."""
    if not isinstance(key, str) or not key.strip() or _CONTROL.search(key):
        raise MotionError(f"{key!r} cannot be a metadata key; use one line of text")
    if key in RESERVED:
        remedy = "pass it as label=" if key == "label" else "choose another key"
        raise MotionError(f"the metadata key {key!r} is reserved; {remedy}")
    check_length(key, "metadata key", MAX_META_KEY_BYTES)
    return _size(key)


def check_length(text: str, what: str, limit: int = MAX_NAME_BYTES) -> None:
    if _size(text) > limit:
        raise MotionError(f"the {what} {text[:40]!r}... is over {limit} bytes; shorten it")


def _value(value: object, key: str) -> Value | None:
    if type(value) is str or (type(value) is float and math.isfinite(value)):
        return value
    what = f"metadata {key!r}"
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return [item for given in value if (item := _scalar(given, what)) is not None]
    return _scalar(value, what)


def _scalar(value: object, what: str) -> Scalar | None:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]") if value.dtype > "datetime64[us]" else value
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not value.ndim):
        value = value.item()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas's blanks
        return None
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**63 else str(value)
    if isinstance(value, float):
        if math.isinf(value):
            raise MotionError(f"{what} is infinite; give a finite number or None")
        return None if math.isnan(value) else value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, PurePath):
        return value.as_posix()
    raise MotionError(
        f"{what} cannot be a {type(value).__name__}; give text, a number, a date, True or False"
    )


def _size(value: Scalar) -> int:
    if not isinstance(value, str):
        return 8
    try:
        return len(value.encode()) or 1
    except UnicodeEncodeError:
        raise MotionError(f"{value[:40]!r} is not valid Unicode; retype it") from None


def as_id(value: object) -> str:
    """7, 7.0 and "7" are one id: a pandas column with a blank turns the first into 7.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
