"""What the app shows for a `State`, from the store's public methods alone."""

import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from motiondb import Motion, MotionDB, MotionDBError, compare, view
from motiondb.demo import perform
from motiondb.errors import NotFoundError, QueryError
from motiondb.overview.results import Overview
from motiondb.query.frames import cut
from motiondb.query.results import LIKELY, Hit, Hits
from motiondb.ui.state import MOST_HITS, Source, State
from motiondb.view import stage
from motiondb.view.hits import heading
from motiondb.view.overview import group_title, summary
from motiondb.view.page import Json, Page, dotted
from motiondb.wording import counted

_PAGE = 100
"""Tiles in one answer, unless they are hits or groups, which come all at once."""
_KEPT = 8
"""The latest uploads and overviews."""


class Library:
    def __init__(self, db: MotionDB) -> None:
        self.db = db
        self._uploads: dict[str, Motion] = {}
        self._overviews: dict[tuple[str | None, int], Overview] = {}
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
            hits = self._hits(state)
            more = min(4 * state.k, MOST_HITS) if len(hits) == state.k < MOST_HITS else None
            answer = heading(hits) | {"lit": hits.joints, "more": more}
            tiles, total = [self._tile(hit.name, hit) for hit in hits], len(hits)
        elif state.view == "overview" and not state.group:
            overview = self._overview(state)
            subtitle = f"{summary(overview)} · a tile is a group's most typical clip"
            answer = {"title": "Overview", "subtitle": subtitle}
            tiles = []
            for key, (title, clips) in _groups(overview).items():
                facts = dotted(counted(len(clips), "clip"), clips[0].rpartition("/")[2])
                tiles.append({"name": clips[0], "group": key, "title": title, "facts": facts})
            total = len(tiles)
        else:
            title, names = self.names(state)
            answer = {"title": title, "subtitle": counted(len(names), "clip")}
            tiles, total = [self._tile(name) for name in names[offset : offset + _PAGE]], len(names)
        if not total and state.where:
            hints = " ".join(self.db.suggest(state.where))
            answer["warning"] = hints or "No clip matches. Try fewer filters."
        elif not len(self.db):
            answer["warning"] = "There are no clips. Store some with `motiondb add`."
        return answer | {"total": total, "tiles": tiles}

    def names(self, state: State) -> tuple[str, Sequence[str]]:
        """The title and the clips of a listing that is no search."""
        if state.view != "overview":
            title = "Filtered clips" if state.where else "All clips"
            return title, self.db.names(where=state.where)
        if found := _groups(self._overview(state)).get(state.group or ""):
            return found
        raise NotFoundError("the overview has no such group; open the overview again")

    def preview(self, source: Source) -> Json:
        """Its name and a figure, or why it has none."""
        self._shown.set()
        try:
            motion = self._whole(source)
            body = stage.cut(motion.body, *source.frames or (0, len(motion)))
            if not len(body.joints):
                raise QueryError("nobody is in view in these frames")
        except MotionDBError as error:
            return {"name": source.name, "problem": str(error)}
        return {"name": motion.name, "figure": stage.preview(motion, body)}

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
        motion = cut(self._whole(source), slice(*source.frames) if source.frames else None)
        return motion.mirrored() if source.mirrored else motion

    def hold(self, upload: Motion) -> str:
        """Keep it in memory, under the key that is returned."""
        key = secrets.token_hex(6)
        self._uploads = dict([*self._uploads.items(), (key, upload)][-_KEPT:])
        return key

    def label(self, names: Sequence[str], label: str | None) -> list[Json]:
        """Label all of the clips, or none. Returns the calls that would undo it."""
        before: dict[str | None, list[str]] = {}
        for name in names:
            before.setdefault(self.db.clip(name).label, []).append(name)
        self.db.update(names, label=label)
        self._overviews = {}
        return [{"names": each, "label": old} for old, each in before.items()]

    def _whole(self, source: Source) -> Motion:
        if not source.upload:
            return self.db.get(source.name or "")
        if motion := self._uploads.get(source.upload):
            return motion
        raise NotFoundError("the app no longer holds that file; drop it again")

    def _tile(self, name: str, hit: Hit | None = None) -> Json:
        try:
            clip = self.db.clip(name)
        except NotFoundError:
            return {"name": name, "facts": "deleted"}
        tile: Json = {"name": name, "label": clip.label}
        length = f"{clip.duration:.1f} s"
        if hit:
            tile |= {"badge": f"{hit.score:.2f}", "likely": hit.score >= LIKELY}
            tile |= {"mirrored": hit.mirrored, "why": getattr(hit, "why", None)}
            if hit.stop - hit.start < clip.frames:
                tile |= {"frames": (hit.start, hit.stop), "length": clip.frames}
                length = f"{hit.start / clip.fps:.1f}–{hit.stop / clip.fps:.1f} of {length}"
        return tile | {"facts": dotted(length, hit and hit.mirrored and "mirrored")}

    def _hits(self, state: State) -> Hits:
        query = self.motion(state.query) if state.query else None
        ask = self.db.find if state.within or (query and len(query) == 1) else self.db.search
        if not (query and state.query):
            return ask(text=state.text, k=state.k, where=state.where, part=state.part)
        hits = ask(query, k=state.k + 1, where=state.where, part=state.part, mirror=state.mirror)
        # A stored query would be its own best hit.
        name, middle = state.query.name, sum(state.query.frames or (0, len(query))) // 2
        hits[:] = [x for x in hits if x.name != name or not x.start <= middle < x.stop][: state.k]
        return hits

    def _overview(self, state: State) -> Overview:
        """It takes seconds on a large store, so it is kept while the clips and labels stay."""
        clips = *self.db.names(where=state.where), *self.db.info().labels.items()
        key = state.part, hash(clips)
        overview = self._overviews.get(key) or self.db.overview(where=state.where, part=state.part)
        self._overviews = dict([*self._overviews.items(), (key, overview)][-_KEPT:])
        return overview


def _groups(overview: Overview) -> dict[str, tuple[str, list[str]]]:
    """Each group's title and clips, by the name that the address has for it."""
    numbered = enumerate(overview.groups, 1)
    groups = {str(n): (group_title(n, group.word), group.names) for n, group in numbered}
    return groups | ({"odd": ("Odd ones out", overview.outliers)} if overview.outliers else {})
