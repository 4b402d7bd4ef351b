"""The page of a comparison: both motions in step, and their differences over time."""

from typing import Any

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.comparison.results import Comparison, Row
from motiondb.view.markup import Markup, dotted, note, section, table, tag, words
from motiondb.view.page import page
from motiondb.view.stage import Stage, panel

_STRETCHES = 300


def comparison_page(comparison: Comparison) -> str:
    a, b = comparison.a, comparison.b.mirrored() if comparison.mirrored else comparison.b
    names = a.name or "A", f"{b.name or 'B'}{', mirrored' * comparison.mirrored}"
    alignment = comparison.alignment - (a.body.start, b.body.start)
    stage = Stage(a.body, figures=2)
    lit = [JOINTS.index(joint) for joint in comparison.joints]
    first = stage.add(a, a.body, stage.ticks, lit)
    second = stage.add(b, b.body, stage.follow(alignment), lit)
    swapped = comparison.mirrored and "mirrored: its right is drawn as the left"
    panels = [
        panel([first], "A", a.name or "", dotted(a.label, f"{a.duration:.2f} s")),
        panel([second], "B", b.name or "", dotted(b.label, f"{b.duration:.2f} s", swapped)),
        panel([first, second], None, "Together", "A in colour, B as a thin line"),
    ]
    rows = list(comparison)
    findings = [tag("li", text) for text in comparison.findings()]
    charts = _Charts(comparison)
    content = [
        stage.markup(panels),
        section("What differs", tag("ul", *findings, class_="card")) if findings else None,
        *(charts.sections(rows) if len(alignment) > 1 else ()),
        _angle_table([row for row in rows if row.kind == "angle"]),
        _joint_table([row for row in rows if row.kind in ("part", "joint")]),
    ]
    matched = comparison.seconds[[0, -1]]
    subtitle = dotted(
        f"distance {comparison.distance:.3f}",
        "{:.2f}–{:.2f} s of A is in step with {:.2f}–{:.2f} s of B".format(*matched.T.flat),
    )
    data = stage.data(charts=charts.data)
    return page(f"{names[0]} against {names[1]}", subtitle, *content, data=data)


class _Charts:
    """Curves against the time of A."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._seconds = comparison.seconds[:, 0]
        self.data: list[dict[str, Any]] = []

    def sections(self, rows: list[Row]) -> list[Markup | None]:
        parts, angles = self._comparison.parts, self._comparison.angles
        degrees = {name: each.degrees for name, each in parts.items()}
        cm = {name: each.cm for name, each in parts.items() if each.cm is not None}
        overall = [self._chart("Direction of the bones", "mean over each part", "°", degrees)]
        if cm:
            overall.append(self._chart("Place of the joints", "mean over each part", " cm", cm))
        lag = {"B": self._comparison.seconds[:, 1] - self._seconds}
        overall.append(self._chart("Timing", "how much later B reaches each moment", " s", lag))
        each = [
            self._chart(
                words(row.name).capitalize(),
                f"range {row.a:.0f}° in A, {row.b:.0f}° in B",
                "°",
                {"A": angles[row.name].a, "B": angles[row.name].b},
            )
            for row in sorted(rows, key=lambda row: -(row.mean_degrees or 0))
            if row.kind == "angle"
        ]
        return [
            section("Difference over time", tag("div", *overall, class_="charts wide")),
            section("Angles, most different first", tag("div", *each, class_="charts"))
            if each
            else None,
        ]

    def _chart(self, title: str, facts: str, unit: str, curves: dict[str, np.ndarray]) -> Markup:
        lines = [self._line(name, values) for name, values in curves.items()]
        canvas = tag("canvas", data_chart=len(self.data), role="img", aria_label=title)
        self.data.append({"unit": unit, "lines": lines})
        caption = tag("figcaption", tag("b", title), tag("div", facts, class_="facts"))
        return tag("figure", caption, canvas, tag("div", class_="key"), class_="chart")

    def _line(self, name: str, values: np.ndarray) -> dict[str, Any]:
        """A long curve is cut into stretches: their means, in a band that keeps every peak."""
        line = {"seconds": self._seconds, "values": values}
        if len(values) > 2 * _STRETCHES:
            starts = np.linspace(0, len(values), _STRETCHES, endpoint=False).astype(np.int64)
            sizes = np.diff(starts, append=len(values))
            line = {key: np.add.reduceat(each, starts) / sizes for key, each in line.items()}
            line["low"] = np.minimum.reduceat(values, starts)
            line["high"] = np.maximum.reduceat(values, starts)
        rounded = {key: each.astype(np.float64).round(3).tolist() for key, each in line.items()}
        return {"name": words(name), **rounded}


def _angle_table(rows: list[Row]) -> Markup | None:
    head = "Angle", "Range A", "Range B", "Limits A", "Limits B", "B − A", "Mean gap", "Most", "At"
    cells = [
        (
            words(row.name),
            f"{row.a:.1f}°",
            f"{row.b:.1f}°",
            f"{row.min_a:z.0f}° to {row.max_a:z.0f}°",
            f"{row.min_b:z.0f}° to {row.max_b:z.0f}°",
            f"{row.offset_degrees:+z.1f}°",
            *_sizes(row),
        )
        for row in rows
    ]
    return section("Range of motion", table(head, cells, text=(0,))) if rows else None


def _joint_table(rows: list[Row]) -> Markup:
    sized = rows[0].mean_cm is not None
    head = ("Part or joint", "Mean", "Most", "At", *(("Mean, cm", "Most, cm") if sized else ()))
    cells = (
        (
            tag("b", words(row.name)) if row.kind == "part" else words(row.name),
            *_sizes(row),
            *((f"{row.mean_cm:.1f}", f"{row.max_cm:.1f}") if sized else ()),
        )
        for row in rows
    )
    unsized = None if sized else note("There are no centimetres, as a motion's units are unknown.")
    return section("Parts and joints", unsized, table(head, cells, text=(0,)))


def _sizes(row: Row) -> tuple[str, str, Markup]:
    at = tag("button", f"{row.max_at:.2f} s", data_seek=row.max_at)
    return f"{row.mean_degrees:.1f}°", f"{row.max_degrees:.1f}°", at
