"""Amounts and values as text, for the terminal and the viewer."""

import heapq
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Characters that would steer a terminal, or turn the text round."""
NUMBER = re.compile(r"[+-]?(\d++(\.\d*+)?|\.\d++)([eE][+-]?\d++)?", re.ASCII)
_SHORTLIST, _NEAR = 200, 0.6


def counted(count: int, noun: str) -> str:
    """Such as "1 clip" and "1,200 clips"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: Sequence[str], most: int = 10) -> str:
    """The first few of `items`, and how many more there are."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def spaced(name: str) -> str:
    """A name such as `left_knee` in words."""
    return name.replace("_", " ")


def size(count: float) -> str:
    """Bytes, as people read them."""
    step, unit = (1e9, "GB") if count >= 1e9 else (1e6, "MB") if count >= 1e6 else (1e3, "kB")
    return f"{count / step:,.1f} {unit}"


def printable(text: str) -> str:
    """`text` on one line, with whatever would steer a terminal spelt out."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def spelt(value: Any, spec: str = "") -> str:
    """A value as people read it. `spec` is the format for a number."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            return format(value, spec)
        case list() | tuple():
            return ", ".join(spelt(each, spec) for each in value)
        case dict():
            return " ".join(f"{key}={spelt(each, spec)}" for key, each in value.items())
    return str(value)


def key_columns(
    dicts: Sequence[Mapping[str, Any]], field: str, taken: Container[str]
) -> dict[str, list[Any]]:
    """A column for each key, headed `field.key`. Metadata goes by its key, unless that is taken."""
    columns = {}
    for key in dict.fromkeys(key for each in dicts for key in each):
        bare = field == "meta" and key not in taken and not key.startswith("meta.")
        columns[key if bare else f"{field}.{key}"] = [each.get(key) for each in dicts]
    return columns


def nearest(typed: str, values: Iterable[str]) -> str | None:
    """The value that is spelt most like `typed`, whole or in its last part, if any is near."""
    import difflib

    typed = typed.casefold()
    pairs = [typed[at : at + 2] for at in range(min(len(typed), 24))]

    def shared(value: str) -> tuple[int, int]:
        return sum(map(value.casefold().__contains__, pairs)), -len(value)

    def likeness(value: str) -> float:
        forms = value.casefold(), value.casefold().rpartition("/")[2]
        ratio = max(difflib.SequenceMatcher(None, typed, form).ratio() for form in forms)
        return max(ratio, _NEAR + ratio / 3 if typed and typed in forms[0] else 0)

    best = max(heapq.nlargest(_SHORTLIST, values, key=shared), key=likeness, default=None)
    return best if best is not None and likeness(best) >= _NEAR else None
