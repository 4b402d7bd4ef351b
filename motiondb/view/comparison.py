"""The page of a comparison: the motions in step, and their differences over time."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.comparison.bands import GroupComparison, GroupRow, spelt_measure
from motiondb.comparison.results import Comparison, Row
from motiondb.segment.phases import Cycle
from motiondb.view.markup import Markup, dotted, glossary, join, note, section, table, tag, words
from motiondb.view.page import Page, page
from motiondb.view.stage import EVERY_JOINT, Stage, panel
from motiondb.wording import counted

_STRETCHES = 300
_NOT_CLINICAL = (
    "These angles come from joint centres, and are not those of a clinical model. Hip flexion is "
    "the thigh against the vertical."
)


def comparison_page(comparison: Comparison | GroupComparison) -> Page:
    if isinstance(comparison, GroupComparison):
        return _group_page(comparison)
    a, b = comparison.a, comparison.b.mirrored() if comparison.mirrored else comparison.b
    names = a.name or "A", f"{b.name or 'B'}{', mirrored' * comparison.mirrored}"
    alignment = comparison.alignment - (a.body.start, b.body.start)
    stage = Stage(a.body, figures=2)
    lit = [JOINTS.index(joint) for joint in comparison.joints]
    frames = stage.follow(alignment)
    if comparison.cycles:  # B may wrap round, and must not be interpolated across that
        frames = alignment[np.searchsorted(alignment[:-1, 0], stage.ticks - 1e-6), 1]
    first, second = stage.add(a, a.body, stage.ticks, lit), stage.add(b, b.body, frames, lit)
    swapped = comparison.mirrored and "mirrored: its right is drawn as the left"
    panels = [
        panel([first], "A", a.name or "", dotted(a.label, f"{a.duration:.2f} s")),
        panel([second], "B", b.name or "", dotted(b.label, f"{b.duration:.2f} s", swapped)),
        panel([first, second], None, "Together", "A in colour, B as a thin line"),
    ]
    rows = {kind: [row for row in comparison if row.kind == kind] for kind in ("gait", "angle")}
    cycle = comparison.cycles[0] if comparison.cycles else None
    charts = _Charts(comparison.seconds[:, 0], cycle, a.fps)
    content = [
        stage.markup(panels),
        _findings(comparison.findings()),
        *(_pair_charts(comparison, charts) if len(alignment) > 1 else ()),
        _angle_table(rows["angle"]),
        _gait_table(("A", "B"), ((row.name, row.a, row.b) for row in rows["gait"])),
        _bone_table([row for row in comparison if row.kind in ("part", "joint")]),
    ]
    subtitle = dotted(f"distance {comparison.distance:.3f}", comparison.lined_up)
    data = stage.data(charts=charts.data)
    return page(f"{names[0]} against {names[1]}", subtitle, *content, data=data)


def _group_page(comparison: GroupComparison) -> Page:
    a, rows = comparison.a, list(comparison)
    stage = Stage(a.body, figures=1)
    figure = stage.add(a, a.body, stage.ticks, EVERY_JOINT)
    seconds = comparison.frames / a.fps
    charts, each = _Charts(seconds, comparison.cycle, a.fps), []
    for name, band in comparison.angles.items():
        group = charts.line("Group", band.mean, band.sd) | {"band": "± 1 SD", "colour": "second"}
        ends = np.reshape([stretch[:2] for stretch in band.outside], (-1, 2))
        facts = dotted(f"{band.rms:.1f}° RMS from the mean", band.noisy and "noisy")
        tints = np.interp(ends, comparison.percent, seconds).round(3).tolist()
        marks = charts.foot_off(name, [comparison.cycle])
        lines = [charts.line("A", band.a), group]
        each.append(charts.add(words(name).capitalize(), facts, "°", lines, tints=tints, **marks))
    measures = ((row.name, row.a, row.group, row.sd) for row in rows if row.kind == "gait")
    content = [
        stage.markup([panel([figure], "A", a.name or "", dotted(a.label, f"{a.duration:.2f} s"))]),
        _findings(comparison.findings()),
        section(
            "Angles, clearest deviation first",
            note("The band is the group's mean ± 1 SD. A is outside it where a chart is tinted."),
            tag("div", *each, class_="charts"),
        ),
        _band_table([row for row in rows if row.kind != "gait"], bool(comparison.cycle)),
        _gait_table(("A", "Group's mean", "Group's SD"), measures),
    ]
    subtitle = dotted(
        f"{counted(len(comparison.clips), 'clip')} of {counted(comparison.subjects, 'subject')}",
        comparison.mirrored and "mirrored",
        comparison.lined_up,
    )
    data = stage.data(charts=charts.data)
    return page(f"{a.name or 'A'} against a group", subtitle, *content, data=data)


def _findings(sentences: list[str]) -> Markup | None:
    items = [tag("li", text) for text in sentences]
    return section("What differs", tag("ul", *items, class_="card")) if items else None


class _Charts:
    """Curves against the time of A, which for a gait cycle is labelled in percent."""

    def __init__(self, seconds: np.ndarray, cycle: Cycle | None, fps: float) -> None:
        self._seconds, self._cycle = seconds, cycle
        self._span = (cycle.start / fps, (cycle.start + cycle.frames) / fps) if cycle else (0, 0)
        self.data: list[dict[str, Any]] = []

    def add(
        self, title: str, facts: str, unit: str, lines: list[dict[str, Any]], **more: Any
    ) -> Markup:
        canvas = tag("canvas", data_chart=len(self.data), role="img", aria_label=title)
        axis = {"cycle": self._span} if self._cycle else {}
        self.data.append({"unit": unit, "lines": lines, **axis, **more})
        caption = tag("figcaption", tag("b", title), tag("div", facts, class_="facts"))
        return tag("figure", caption, canvas, tag("div", class_="key"), class_="chart")

    def line(self, name: str, values: np.ndarray, sd: np.ndarray | None = None) -> dict[str, Any]:
        """A long curve is cut into stretches: their means, in a band that keeps every peak."""
        line = {"seconds": self._seconds, "values": values}
        if sd is not None:
            line |= {"low": values - sd, "high": values + sd}
        if len(values) > 2 * _STRETCHES:
            starts = np.linspace(0, len(values), _STRETCHES, endpoint=False).astype(np.int64)
            sizes = np.diff(starts, append=len(values))
            line = {key: np.add.reduceat(each, starts) / sizes for key, each in line.items()}
            line.setdefault("low", np.minimum.reduceat(values, starts))
            line.setdefault("high", np.maximum.reduceat(values, starts))
        rounded = {key: each.astype(np.float64).round(3).tolist() for key, each in line.items()}
        return {"name": words(name), **rounded}

    def foot_off(self, angle: str, cycles: Sequence[Cycle | None]) -> dict[str, Any]:
        """The marks for when the foot on the angle's side leaves the ground, in A and in B."""
        side, marks = angle.partition("_")[0], []
        for cycle, letter, colour in zip(cycles, "AB", ("first", "second"), strict=False):
            if cycle and self._cycle and side in cycle.offs:
                share = (cycle.offs[side] - cycle.strikes.get(self._cycle.side, 0.5)) % 1
                seconds = round(float(np.interp(share, (0, 1), self._span)), 3)
                marks.append({"seconds": seconds, "label": f"{letter} off", "colour": colour})
        return {"marks": marks} if marks else {}


def _pair_charts(comparison: Comparison, charts: _Charts) -> list[Markup | None]:
    each = [
        charts.add(
            words(name).capitalize(),
            dotted(
                f"range {angle.range_a:.0f}° in A, {angle.range_b:.0f}° in B",
                angle.noisy and "noisy",
            ),
            "°",
            [charts.line("A", angle.a), charts.line("B", angle.b)],
            **charts.foot_off(name, comparison.cycles or ()),
        )
        for name, angle in comparison.angles.items()
    ]
    parts = comparison.parts.items()
    lines = [charts.line(name, part.degrees) for name, part in parts]
    overall = [charts.add("Direction of the bones", "mean over each part", "°", lines)]
    if lines := [charts.line(name, part.cm) for name, part in parts if part.cm is not None]:
        overall.append(charts.add("Place of the joints", "mean over each part", " cm", lines))
    if not comparison.cycles:
        lines = [charts.line("B", np.diff(comparison.seconds)[:, 0])]
        overall.append(charts.add("Timing", "how much later B reaches each moment", " s", lines))
    angles = section("Angles, most different first", tag("div", *each, class_="charts"))
    return [
        angles if each else None,
        section("Difference over time", tag("div", *overall, class_="charts wide")),
    ]


def _explained(columns: dict[str, str], cells: Iterable[Sequence[object]], *text: int) -> Markup:
    """A table, and under it the meaning of each column."""
    return join([table(list(columns), cells, text=(0, *text)), glossary(columns)])


def _angle_table(rows: list[Row]) -> Markup | None:
    columns = {
        "Angle": "Sorted by the larger of the change in range and the mean gap; noisy ones last.",
        "Range in A": "The most less the least, over the whole of A. Those two stand beneath it.",
        "Range in B": "The same for B.",
        "Change in range": "The range in B less the range in A.",
        "Mean offset": "B's curve less A's, on average. Positive where B's lies higher.",
        "Mean gap": "How far apart the two curves are, on average, whichever is higher.",
        "Largest gap": "The furthest apart that they are.",
        "At": "When that is, in A. Click it to go there.",
    }

    def span(size: float | None, low: float | None, high: float | None) -> Markup:
        return join([f"{size:.1f}°", tag("div", f"{low:z.0f}° to {high:z.0f}°", class_="facts")])

    cells = [
        (
            words(row.name),
            span(row.a, row.min_a, row.max_a),
            span(row.b, row.min_b, row.max_b),
            f"{row.change:+z.1f}°",
            f"{row.offset_degrees:+z.1f}°",
            *_sizes(row),
        )
        for row in rows
    ]
    return (
        section("Range of motion", _explained(columns, cells), note(_NOT_CLINICAL))
        if rows
        else None
    )


def _band_table(rows: list[GroupRow], cycle: bool) -> Markup:
    columns = {
        "Angle": "Sorted by RMS deviation, but those that are ever 5° and two standard deviations "
        "from the mean come first.",
        "RMS deviation": "The root mean square of A's curve less the group's mean.",
        "Usual in the group": "The same for one of the group against the others.",
        "Mean offset": "A's curve less the group's mean, on average.",
        "Range in A": "The most less the least.",
        "Range in the group": "The mean of the subjects' ranges.",
        "Outside the band": "Where A is over one standard deviation from the mean, in percent of "
        f"the {'cycle' if cycle else 'motion'}.",
    }
    overall, *angles = rows
    cells: list[Sequence[object]] = [
        (
            words(row.name),
            *(f"{each:.1f}°" for each in (row.rms_degrees, row.group_rms_degrees)),
            f"{row.offset_degrees:+z.1f}°",
            *(f"{each:.1f}°" for each in (row.a, row.group)),
            join(tag("div", each) for each in (row.outside or "nowhere").split("; ")),
        )
        for row in angles
    ]
    sizes = (f"{each:.1f}°" for each in (overall.rms_degrees, overall.group_rms_degrees))
    cells.insert(0, (tag("b", "all angles"), *sizes, "", "", "", ""))
    return section("Deviation from the group", _explained(columns, cells, 6), note(_NOT_CLINICAL))


def _gait_table(heads: Sequence[str], rows: Iterable[Sequence[Any]]) -> Markup | None:
    cells = [(words(name), *(spelt_measure(name, x) for x in values)) for name, *values in rows]
    meanings = {
        "stance share": "How much of the cycle that foot is on the ground.",
        "step time symmetry": "The shorter step's time over the longer one's; 100% is even.",
    }
    shown = {term: text for term, text in meanings.items() if any(term in row[0] for row in cells)}
    measures = table(("Measure", *heads), cells, text=(0,))
    return section("Gait", measures, glossary(shown)) if cells else None


def _bone_table(rows: list[Row]) -> Markup:
    columns = {
        "Part or bone": "A part's figures are means over its bones.",
        "Mean gap": "The angle between the bone's direction in A and in B, on average.",
        "Largest gap": "The most that this angle reaches.",
        "At": "When that is, in A.",
    }
    if sized := rows[0].mean_cm is not None:
        columns["Mean distance"] = "Between the bone's far end in A and in B, seen from the pelvis."
        columns["Largest distance"] = "The most that this reaches. Both include the build."
    cells = (
        (
            words(row.bone) if row.bone else tag("b", words(row.name)),
            *_sizes(row),
            *((f"{row.mean_cm:.1f} cm", f"{row.max_cm:.1f} cm") if sized else ()),
        )
        for row in rows
    )
    unsized = None if sized else note("There are no centimetres, as a motion's units are unknown.")
    return section("Parts and bones", unsized, _explained(columns, cells))


def _sizes(row: Row) -> tuple[str, str, Markup]:
    when = f"{row.max_at:.2f} s" if row.max_at_percent is None else f"{row.max_at_percent:.0f}%"
    at = tag("button", when, data_seek=row.max_at)
    return f"{row.mean_degrees:.1f}°", f"{row.max_degrees:.1f}°", at
