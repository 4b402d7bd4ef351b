"""The page of a comparison: the motions in step, and their differences over time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.comparison.bands import GroupComparison, spelt_measure
from motiondb.comparison.results import Comparison
from motiondb.segment.phases import Cycle
from motiondb.view import stage
from motiondb.view.page import Json, Page, dotted, page
from motiondb.wording import spaced

_STRETCHES = 300


def comparison_page(comparison: Comparison | GroupComparison) -> Page:
    if isinstance(comparison, GroupComparison):
        template, other, data = "group.html", "a group", _group_data(comparison)
    else:
        other = f"{comparison.b.name or 'B'}{', mirrored' * comparison.mirrored}"
        template, data = "pair.html", _pair_data(comparison)
    title = f"{comparison.a.name or 'A'} against {other}"
    rows = list(comparison)
    return page(template, title, data, comparison=comparison, rows=rows, measure=spelt_measure)


class _Axis(NamedTuple):
    """The time of A, against which curves are drawn. A gait cycle's is labelled in percent."""

    seconds: np.ndarray
    fps: float
    cycles: Sequence[Cycle]
    """A's and B's, as far as there are any."""

    def chart(self, name: str, facts: str, lines: list[Json], unit: str = "°", **more: Any) -> Json:
        """The chart of a limb's angle marks when that side's foot leaves the ground."""
        if self.cycles:
            own, side = self.cycles[0], name.partition("_")[0]
            span = own.first.frame / self.fps, own.last.frame / self.fps
            more |= {"cycle": span, "marks": []}
            for cycle, letter, colour in zip(self.cycles, "AB", ("first", "second"), strict=False):
                if np.isfinite(share := cycle.foot_off(side, since=own.side)):
                    at = round(float(np.interp(share, (0, 1), span)), 3)
                    more["marks"] += [{"seconds": at, "label": f"{letter} off", "colour": colour}]
        title = spaced(name).capitalize()
        return {"title": title, "facts": facts, "unit": unit, "lines": lines, **more}

    def line(self, name: str, values: np.ndarray, sd: np.ndarray | None = None) -> Json:
        """A long curve is cut into stretches: their means, in a band that keeps every peak."""
        line = {"seconds": self.seconds, "values": values}
        if sd is not None:
            line |= {"low": values - sd, "high": values + sd}
        if len(values) > 2 * _STRETCHES:
            starts = np.linspace(0, len(values), _STRETCHES, endpoint=False).astype(np.int64)
            sizes = np.diff(starts, append=len(values))
            line = {key: np.add.reduceat(each, starts) / sizes for key, each in line.items()}
            line.setdefault("low", np.minimum.reduceat(values, starts))
            line.setdefault("high", np.maximum.reduceat(values, starts))
        rounded = {key: each.astype(np.float64).round(3).tolist() for key, each in line.items()}
        return {"name": spaced(name), **rounded}


def _pair_data(pair: Comparison) -> Json:
    a, b = pair.a, pair.b.mirrored() if pair.mirrored else pair.b
    ticks, alignment = stage.ticks(a.body, 2), pair.alignment - (a.body.start, b.body.start)
    frames = np.interp(ticks, *alignment.T)
    if pair.cycles:  # B may wrap round, and must not be interpolated across that
        frames = alignment[np.searchsorted(alignment[:-1, 0], ticks - 1e-6), 1]
    lit = [JOINTS.index(joint) for joint in pair.joints]
    figures = [stage.figure(a, a.body, ticks, lit), stage.figure(b, b.body, frames, lit)]

    axis, charts = _Axis(pair.seconds[:, 0], a.fps, pair.cycles or ()), []
    for name, angle in pair.angles.items():
        ranges = f"range {angle.range_a:.0f}° in A, {angle.range_b:.0f}° in B"
        lines = [axis.line("A", angle.a), axis.line("B", angle.b)]
        charts.append(axis.chart(name, dotted(ranges, angle.noisy and "noisy"), lines))
    parts, facts = pair.parts.items(), "mean over each part"
    lines = [axis.line(name, part.degrees) for name, part in parts]
    charts.append(axis.chart("direction of the bones", facts, lines))
    if lines := [axis.line(name, part.cm) for name, part in parts if part.cm is not None]:
        charts.append(axis.chart("place of the joints", facts, lines, " cm"))
    if not pair.cycles:
        lines = [axis.line("B", np.diff(pair.seconds)[:, 0])]
        charts.append(axis.chart("timing", "how much later B reaches each moment", lines, " s"))
    return stage.in_step(a.body, figures) | {"charts": charts if len(alignment) > 1 else []}


def _group_data(group: GroupComparison) -> Json:
    a, charts = group.a, []
    axis = _Axis(group.frames / a.fps, a.fps, [group.cycle] if group.cycle else [])
    for name, band in group.angles.items():
        mean = axis.line("Group", band.mean, band.sd) | {"band": "± 1 SD", "colour": "second"}
        ends = np.reshape([stretch[:2] for stretch in band.outside], (-1, 2))
        tints = np.interp(ends, group.percent, axis.seconds).round(3).tolist()
        facts = dotted(f"{band.rms:.1f}° RMS from the mean", band.noisy and "noisy")
        charts.append(axis.chart(name, facts, [axis.line("A", band.a), mean], tints=tints))
    figure = stage.figure(a, a.body, stage.ticks(a.body))
    return stage.in_step(a.body, [figure]) | {"charts": charts}
