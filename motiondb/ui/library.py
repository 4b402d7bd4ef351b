"""What the app shows for a `State`, from the store's public methods alone."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any

from motiondb import Motion, MotionDB, MotionDBError, compare, view
from motiondb.demo import perform
from motiondb.errors import NotFoundError, QueryError
from motiondb.overview.results import Overview
from motiondb.query.results import Hit, Hits
from motiondb.ui.state import MOST_HITS, Source, State
from motiondb.ui.uploads import Uploads
from motiondb.view import hits as hit_pages
from motiondb.view import stage
from motiondb.view.markup import dotted
from motiondb.view.overview import group_title, summary
from motiondb.view.page import Page
from motiondb.wording import counted

PAGE = 100
"""Tiles in one answer, unless they are hits or groups, which come all at once."""
_OVERVIEWS = 4

Json = dict[str, Any]


class PendingError(Exception):
    """The answer is still being worked out. Ask again."""


class Library:
    def __init__(self, db: MotionDB) -> None:
        self.db = db
        self.uploads = Uploads()
        self._overviews: dict[Hashable, Future[Overview]] = {}
        self._lock = threading.Lock()
        self._shown = threading.Event()

    def warm_up(self) -> None:
        """Load the code and the index before they are needed, but after the first screen."""
        # The user's own request will meet any error, and report it.
        with suppress(MotionDBError):
            self.db.names()
        self._shown.wait(3)
        query = perform("walk")
        by_words = partial(self.db.search, text="walk")
        search, find = partial(self.db.search, query), partial(self.db.find, query)
        for ask in search, search, by_words, find:  # Only a second search loads the index.
            with suppress(MotionDBError):
                ask()

    def listing(self, state: State, offset: int) -> Json:
        """A heading, and the grid's tiles from `offset` on."""
        if state.searches:
            return self._hit_tiles(state)
        if state.view == "overview" and not state.group:
            return self._group_tiles(state)
        title, names = self.names(state)
        tiles = [self._tile(name) for name in names[offset : offset + PAGE]]
        return {
            "title": title,
            "subtitle": counted(len(names), "clip"),
            "warning": None if names else self._why_none(state),
            "total": len(names),
            "tiles": tiles,
        }

    def names(self, state: State) -> tuple[str, Sequence[str]]:
        """The title and the clips of a listing that is no search."""
        if state.view != "overview":
            return "Filtered clips" if state.where else "All clips", self.db.names(
                where=state.where
            )
        overview = self._overview(state)
        if state.group == "odd":
            return "Odd ones out", overview.outliers
        for number, group in enumerate(overview.groups, 1):
            if str(number) == state.group:
                return group_title(number, group.word), group.names
        raise NotFoundError("the overview has no such group; open the overview again")

    def previews(self, sources: Sequence[Source]) -> list[Json]:
        """For each, its name and a figure, or why it has none."""
        answers = []
        for source in sources:
            try:
                motion = self._whole(source)
                body = stage.cut(motion.body, *source.frames or (0, len(motion)))
                if not len(body.joints):
                    raise QueryError("nobody is in view in these frames")
                answers.append({"name": motion.name, "figure": stage.preview(motion, body)})
            except MotionDBError as error:
                answers.append({"name": source.name, "problem": str(error)})
        self._shown.set()
        return answers

    def page(self, state: State) -> Page:
        """What the command line would save for the same question."""
        if state.view == "compare" and state.query and state.clip:
            a, b = self.motion(state.query), self.motion(state.clip)
            return view.comparison_page(compare(a, b, part=state.part, mirror=state.mirrored))
        if state.clip:
            return view.motion_page(self._whole(state.clip))
        if state.searches:
            return view.hits_page(self._hits(state), self.db.get)
        return view.overview_page(self._overview(state), self.db.get)

    def motion(self, source: Source) -> Motion:
        motion = self._whole(source)
        start, stop = source.frames or (0, len(motion))
        if not 0 <= start < stop <= len(motion):
            raise QueryError(f"{motion.name} has no frames {start}:{stop}; pick the range again")
        return motion[start:stop]

    def label(self, names: Sequence[str], label: str | None) -> list[Json]:
        """Label all of the clips, or none. Returns the calls that would undo it."""
        before: dict[str | None, list[str]] = {}
        for name in names:
            before.setdefault(self.db.clip(name).label, []).append(name)
        self.db.update(names, label=label)
        return [{"names": each, "label": old} for old, each in before.items()]

    def _why_none(self, state: State) -> str:
        if not state.where:
            return "There are no clips. Store some with `motiondb add`."
        return " ".join(self.db.suggest(state.where)) or "No clip matches. Try fewer filters."

    def _whole(self, source: Source) -> Motion:
        return self.uploads[source.upload] if source.upload else self.db.get(source.name or "")

    def _tile(self, name: str, hit: Hit | None = None) -> Json:
        try:
            clip = self.db.clip(name)
        except NotFoundError:
            return {"name": name, "facts": "deleted"}
        tile: Json = {"name": name, "label": clip.label}
        length = f"{clip.duration:.1f} s"
        if hit:
            tile |= {"badge": f"{hit.score:.2f}", "likely": hit.score >= hit_pages.GOOD_SCORE}
            tile |= {"mirrored": hit.mirrored, "why": getattr(hit, "why", None)}
            if hit.stop - hit.start < clip.frames:
                tile |= {"frames": (hit.start, hit.stop), "length": clip.frames}
                length = f"{hit.start / clip.fps:.1f}–{hit.stop / clip.fps:.1f} of {length}"
        return tile | {"facts": dotted(length, hit and hit.mirrored and "mirrored")}

    def _hits(self, state: State) -> Hits:
        options: dict[str, Any] = {"where": state.where, "part": state.part}
        if not state.query:
            ask = self.db.find if state.within else self.db.search
            return ask(text=state.text or "", k=state.k, **options)
        query = self.motion(state.query)
        ask = self.db.find if state.within or len(query) == 1 else self.db.search
        hits = ask(query, k=state.k + 1, mirror=state.mirror, **options)
        # A stored query would be its own best hit.
        start, stop = state.query.frames or (0, len(query))
        hits[:] = [
            hit
            for hit in hits
            if hit.name != state.query.name or not hit.start <= (start + stop) // 2 < hit.stop
        ][: state.k]
        return hits

    def _hit_tiles(self, state: State) -> Json:
        hits = self._hits(state)
        filtered_out = state.where and not hits
        return {
            "title": hit_pages.title(hits),
            "subtitle": hit_pages.summary(hits),
            "warning": self._why_none(state) if filtered_out else hit_pages.shortfall(hits),
            "total": len(hits),
            "tiles": [self._tile(hit.name, hit) for hit in hits],
            "lit": hits.joints,
            "more": min(4 * state.k, MOST_HITS) if len(hits) == state.k < MOST_HITS else None,
        }

    def _group_tiles(self, state: State) -> Json:
        overview = self._overview(state)
        groups = [
            (str(number), group_title(number, group.word), group.typical, group.size)
            for number, group in enumerate(overview.groups, 1)
        ]
        if odd := overview.outliers:
            groups.append(("odd", "Odd ones out", odd[0], len(odd)))
        tiles = [
            self._tile(name) | {"group": key, "title": title, "facts": counted(n, "clip")}
            for key, title, name, n in groups
        ]
        subtitle = f"{summary(overview)} · a tile is a group's most typical clip"
        return {"title": "Overview", "subtitle": subtitle, "total": len(tiles), "tiles": tiles}

    def _overview(self, state: State) -> Overview:
        """It takes seconds on a large store, so it is kept while the same clips pass the filter."""
        key = state.part, hash(tuple(self.db.names(where=state.where)))
        with self._lock:
            future = self._overviews.pop(key, None) or _in_background(
                lambda: self.db.overview(where=state.where, part=state.part)
            )
            self._overviews = dict([*self._overviews.items(), (key, future)][-_OVERVIEWS:])
        if not wait([future], timeout=1).done:
            raise PendingError
        if future.exception():
            self._overviews.pop(key, None)
        return future.result()


def _in_background(work: Callable[[], Overview]) -> Future[Overview]:
    """Unlike an executor's, this thread does not keep the program from ending."""
    future: Future[Overview] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
