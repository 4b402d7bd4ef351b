"""HTML in which text stays text: whatever is not `Markup` is escaped."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape

MOST_ROWS = 1000
_MOST_LETTERS = 500


class Markup(str):
    """HTML that is safe to put in a page as it is."""


def join(children: Iterable[object]) -> Markup:
    """None is left out."""
    return Markup(
        "".join(
            child if isinstance(child, Markup) else escape(short(str(child)))
            for child in children
            if child is not None
        )
    )


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. `class_` and `data_x` stand for `class` and `data-x`."""
    pairs = "".join(
        f' {key.strip("_").replace("_", "-")}="{escape(short(str(value)))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{join(children)}</{name}>")


def section(heading: str, *children: object) -> Markup:
    return tag("section", tag("h2", heading), *children)


def note(text: str) -> Markup:
    return tag("p", text, class_="note")


def table(head: Sequence[str], rows: Iterable[Sequence[object]], *, text: Sequence[int]) -> Markup:
    """The columns in `text` hold words, and the others numbers."""

    def line(cell: str, values: Sequence[object]) -> Markup:
        kinds = (None if column in text else "number" for column in range(len(values)))
        return tag("tr", *(tag(cell, v, class_=k) for v, k in zip(values, kinds, strict=True)))

    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("div", tag("table", tag("thead", line("th", head)), body), class_="scroll")


def glossary(meanings: Mapping[str, str]) -> Markup:
    """What the columns of a table hold."""
    entries = (tag("div", tag("dt", term), tag("dd", text)) for term, text in meanings.items())
    return tag("dl", *entries, class_="glossary")


def breakable(name: str) -> Markup:
    """A clip's name, which wraps between its words if it has to."""
    return Markup(re.sub(r"(?<=[/_])(?=[^/_])|(?<=[a-z])(?=[A-Z])", "<wbr>", join([name])))


def short(text: str, most: int = _MOST_LETTERS) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def sentence(message: str) -> str:
    """One of the library's messages, which start in lower case and have no full stop."""
    return f"{message[:1].upper()}{message[1:]}."


def words(name: str) -> str:
    return name.replace("_", " ")


def dotted(*facts: object) -> str:
    """Those of `facts` that are true, in a line that never breaks before a unit."""
    return re.sub(r"(?<=\d) (?=s\b|Hz\b)", "\u00a0", " · ".join(str(f) for f in facts if f))
