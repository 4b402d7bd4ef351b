"""What the address bar says: the query, the filters, and what is shown of them."""

import json
import re
from dataclasses import dataclass
from typing import Any

from werkzeug.datastructures import MultiDict

from motiondb.errors import QueryError
from motiondb.query.where import parse_where

HITS, MOST_HITS = 60, 2000


@dataclass(frozen=True)
class Source:
    """A stored clip or an uploaded file, or some frames of either."""

    name: str | None = None
    upload: str | None = None
    frames: tuple[int, int] | None = None


@dataclass(frozen=True, kw_only=True)
class State:
    view: str | None
    """"overview", "compare", or None for the clips."""
    group: str | None
    """Of the overview: a number from 1, or "odd"."""
    clip: Source | None
    """The one that is open, which is B in a comparison."""
    mirrored: bool
    """Whether a comparison is with B's mirror image."""
    text: str | None
    query: Source | None
    """Also A in a comparison."""
    part: str | None
    mirror: bool
    within: bool
    """Whether to look inside long takes."""
    k: int
    where: dict[str, dict[str, Any]] | None

    @classmethod
    def of(cls, given: MultiDict[str, str]) -> "State":
        def text(key: str) -> str | None:
            return given.get(key) or None

        query = Source(text("like"), text("file"), _frames(text("frames")))
        return cls(
            view=text("view"),
            group=text("group"),
            clip=Source(text("clip"), None, _frames(text("range"))) if text("clip") else None,
            mirrored="mirrored" in given,
            text=text("text"),
            query=query if query.name or query.upload else None,
            part=text("part"),
            mirror="mirror" in given,
            within="within" in given,
            k=min(max(given.get("k", HITS, type=int), 1), MOST_HITS),
            where=_where(given),
        )

    @property
    def searches(self) -> bool:
        return self.view != "overview" and bool(self.text or self.query)


def _frames(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d{1,12}):(\d{1,12})", text, re.ASCII)):
        raise QueryError(f"{text!r:.40} is no range of frames; write one such as 120:300")
    return int(found[1]), int(found[2])


def _where(given: MultiDict[str, str]) -> dict[str, dict[str, Any]] | None:
    conditions = given.getlist("where")
    if labels := given.getlist("label"):
        conditions.append(json.dumps({"label": labels}))
    if "unlabelled" in given:
        conditions.append(json.dumps({"label": {"exists": False}}))
    try:
        return parse_where(conditions)
    except QueryError as error:
        raise QueryError(str(error).replace("--where", "filter")) from None
