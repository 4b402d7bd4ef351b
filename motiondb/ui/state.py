"""What the address bar says: the query, the filters, and what is shown of them."""

import json
import re
from typing import NamedTuple

from werkzeug.datastructures import MultiDict

from motiondb.errors import QueryError
from motiondb.query.where import parse_where

_HITS, MOST_HITS = 60, 2000


class Source(NamedTuple):
    """A stored clip or an uploaded file, or some frames of either."""

    name: str | None
    upload: str | None
    frames: tuple[int, int] | None
    mirrored: bool = False


class State:
    def __init__(self, given: MultiDict[str, str]) -> None:
        text = {key: value for key, value in given.items() if value}.get
        self.view = text("view")  # "overview", "compare", or None for the clips
        self.group = text("group")  # of the overview: a number from 1, or "odd"
        self.text, self.part = text("text"), text("part")
        # A comparison is of the query with the clip that is open, which may be `mirrored`.
        self.query = source(text("like"), text("file"), text("frames"))
        self.clip = source(text("clip"), None, text("range"))
        self.mirrored = "mirrored" in given
        self.searches = self.view != "overview" and bool(self.text or self.query)
        self.mirror, self.within = "mirror" in given, "within" in given  # inside long takes
        self.k = min(max(given.get("k", _HITS, type=int), 1), MOST_HITS)

        conditions = given.getlist("where")
        if labels := given.getlist("label"):
            conditions.append(json.dumps({"label": labels}))
        if "unlabelled" in given:
            conditions.append(json.dumps({"label": {"exists": False}}))
        try:
            self.where = parse_where(conditions)
        except QueryError as error:
            raise QueryError(str(error).replace("--where", "filter")) from None


def source(
    name: str | None, upload: str | None, frames: str | None, mirrored: str = ""
) -> Source | None:
    ends = re.fullmatch(r"(\d{1,12}):(\d{1,12})", frames or "", re.ASCII)
    if frames and not ends:
        raise QueryError(f"{frames!r:.40} is no range of frames; write one such as 120:300")
    span = (int(ends[1]), int(ends[2])) if ends else None
    return Source(name, upload, span, bool(mirrored)) if name or upload else None
