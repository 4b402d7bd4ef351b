"""The page of an overview: a typical member of each group, and the odd ones out."""

from motiondb.overview.results import Overview
from motiondb.view import stage
from motiondb.view.page import Json, Page, dotted, page
from motiondb.wording import counted

_MOST_GROUPS, _MOST_ODD = 96, 24


def overview_page(overview: Overview, get: stage.Get) -> Page:
    """`get` fetches a stored clip by name. Clips that cannot be fetched are only listed."""
    typical = [group.typical for group in overview.groups[:_MOST_GROUPS]]
    previews: list[Json] = []
    played = {}
    for name in *typical, *overview.outliers[:_MOST_ODD]:
        if motion := stage.fetched(get, name):
            played[name] = {"figure": len(previews), "label": motion.label}
            previews.append(stage.preview(motion, motion.body))
    values = {"overview": overview, "played": played, "group_title": group_title}
    data = stage.looping(previews)
    return page("overview.html", "Overview", data, subtitle=summary(overview), **values)


def summary(overview: Overview) -> str:
    return dotted(
        counted(len(overview.groups), "group"),
        overview.outliers and f"{counted(len(overview.outliers), 'odd one')} out",
        overview.lacking and f"{counted(overview.lacking, 'clip')} left out for lack of a part",
    )


def group_title(number: int, word: str | None) -> str:
    return f"Group {number}: {word}" if word else f"Group {number}"
