"""The page of an overview: a typical member of each group, and the odd ones out."""

from collections.abc import Callable
from typing import Any

from motiondb.errors import MotionDBError
from motiondb.motion import Motion
from motiondb.overview.results import Overview
from motiondb.view.markup import MOST_ROWS, Markup, breakable, dotted, note, section, table, tag
from motiondb.view.page import Page, page
from motiondb.view.stage import gallery, panel, preview, previews_data
from motiondb.wording import counted

_MOST_GROUPS, _MOST_ODD, _MOST_MEMBERS = 96, 24, 3


def overview_page(overview: Overview, get: Callable[[str], Motion] | None) -> Page:
    """`get` fetches a stored clip by name. Clips that cannot be fetched are only listed."""
    groups, outliers = overview.groups, overview.outliers
    figures: list[dict[str, Any]] = []

    def played(name: str, badge: str | None, title: str, facts: Markup | None) -> Markup | None:
        if get is None:
            return None
        try:
            motion = get(name)
            figures.append(preview(motion, motion.body))
        except MotionDBError:  # The store is closed, or the clip has gone.
            return None
        return panel([len(figures) - 1], badge, title, dotted(motion.label), facts)

    typical = [
        played(
            group.typical,
            counted(group.size, "clip"),
            group_title(number, group.word),
            tag("div", breakable(group.typical), class_="facts"),
        )
        for number, group in enumerate(groups[:_MOST_GROUPS], 1)
    ]
    odd = [played(name, None, name, None) for name in outliers[:_MOST_ODD]]
    rows = (
        (number, group.word, f"{group.size:,}", breakable(", ".join(group.names[:_MOST_MEMBERS])))
        for number, group in enumerate(groups[:MOST_ROWS], 1)
    )
    oddest = ((rank, breakable(name)) for rank, name in enumerate(outliers[:MOST_ROWS], 1))
    return page(
        "Overview",
        summary(overview),
        None,
        gallery(filter(None, typical)),
        section(
            "Groups",
            _shown(len(groups), _MOST_GROUPS),
            table(("#", "Suggested word", "Clips", "Most typical"), rows, text=(1, 3)),
        )
        if groups
        else note("There are no groups."),
        section(
            "Odd ones out",
            _shown(len(outliers), _MOST_ODD),
            gallery(filter(None, odd)),
            table(("#", "Name"), oddest, text=(1,)),
        )
        if outliers
        else None,
        data=previews_data(figures),
    )


def summary(overview: Overview) -> str:
    return dotted(
        counted(len(overview.groups), "group"),
        overview.outliers and f"{counted(len(overview.outliers), 'odd one')} out",
        overview.lacking and f"{counted(overview.lacking, 'clip')} left out for lack of a part",
    )


def group_title(number: int, word: str | None) -> str:
    return f"Group {number}: {word}" if word else f"Group {number}"


def _shown(count: int, played: int) -> Markup | None:
    if count <= played:
        return None
    return note(
        f"Of {count:,}, the first {played} are played and {min(count, MOST_ROWS):,} listed."
    )
