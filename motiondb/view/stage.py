"""Bodies as stick figures that play to one clock."""

import base64
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from motiondb.body.canonical import JOINTS, PARENTS, Body
from motiondb.features import goniometry
from motiondb.motion import Motion
from motiondb.numeric.resample import interpolate
from motiondb.view.markup import Markup, note, tag

MOST_POSES = 24_000
"""In a page, at about 180 bytes each."""
_RATE, _SMOOTH_RATE = 60, 12
_LEGS = slice(JOINTS.index("left_hip"), None)
_LEVEL = np.array([1, 0, 1], np.float32)
_STANDING = {"pelvis": 0.92, "neck": 1.42}  # metres above the floor, for a body without legs


class Stage:
    """The clock runs through the frames of one body, in `ticks` even steps."""

    def __init__(self, lead: Body, *, figures: int) -> None:
        last = len(lead.joints) - 1
        wanted = min(last, int(np.ceil(_RATE * last / lead.fps))) + 1
        self.ticks = np.linspace(0, last, min(wanted, MOST_POSES // figures))
        """(ticks,): frames of `lead.joints`."""
        self._span = lead.start / lead.fps, (lead.start + last) / lead.fps
        self._thinned = len(self.ticks) < min(wanted, _SMOOTH_RATE * last / lead.fps)
        self._figures: list[dict[str, Any]] = []

    def follow(self, alignment: np.ndarray) -> np.ndarray:
        """(ticks,): the frames of a body that (n, 2) `alignment` pairs with the lead's."""
        return np.interp(self.ticks, *alignment.T)

    def add(self, motion: Motion, body: Body, frames: np.ndarray, lit: Iterable[int]) -> int:
        """Show `body`, which is all or a stretch of `motion`'s, at these frames of its joints.

        The joints in `lit` are highlighted. Returns the figure's number, for `panel`.
        """
        root = goniometry.anchor(body)
        heading = interpolate(goniometry.headings(body), frames)
        # Every figure faces the same way on the whole, wherever it stood in its own recording.
        facing = float(np.angle(np.exp(1j * heading).sum()))
        joints = interpolate(body.joints, frames)
        joints = goniometry.turned(joints - joints[0, root] * _LEVEL, -facing)
        joints[..., 1] -= _floor(joints, root)
        seen = np.flatnonzero(np.isfinite(joints[0, :, 0]))
        track = [*joints[:, root].T, heading - facing, body.start + frames]
        joints = joints[:, seen]
        offsets = joints - np.stack(track[:3], axis=1)[:, None]
        self._figures.append(
            {
                "joints": seen.tolist(),
                "lit": list(lit),
                "millimetres": _packed(np.clip(np.rint(1000 * offsets), -32767, 32767), "<i2"),
                "track": _packed(np.stack(track, axis=1), "<f4"),
                "top": round(float(np.percentile(joints[..., 1].max(axis=1), 99)), 2),
                "reach": round(float(np.percentile(np.abs(offsets[..., ::2]), 99.8)), 2),
                "fps": motion.fps,
                "firstFrame": motion.first_frame,
            }
        )
        return len(self._figures) - 1

    def data(self, **more: Any) -> dict[str, Any]:
        return {
            "names": JOINTS,
            "parents": PARENTS,
            "ticks": len(self.ticks),
            "span": self._span,
            "figures": self._figures,
            **more,
        }

    def markup(self, panels: Sequence[Markup]) -> Markup:
        warning = None
        if self._thinned:
            warning = note(
                "To keep the page small, it holds a pose every "
                f"{(self._span[1] - self._span[0]) / (len(self.ticks) - 1):.2g} s. "
                "Show a shorter stretch to see quick movements."
            )
        grid = tag("div", *panels, class_=f"stage of-{min(len(panels), 4)}")
        return tag("section", grid, warning)


def panel(figures: Sequence[int], badge: str | None, name: str, facts: str) -> Markup:
    """A view of one figure, or of two on top of each other."""
    canvas = tag(
        "canvas",
        data_figures=" ".join(map(str, figures)),
        tabindex=0,
        role="img",
        aria_label=f"{name} as a stick figure. Drag or use the arrow keys to turn it.",
    )
    title = tag("div", badge and tag("span", badge, class_="badge"), tag("b", name), title=name)
    caption = tag("figcaption", title, tag("div", facts, class_="facts", title=facts))
    return tag("figure", caption, canvas, class_="panel")


def _floor(joints: np.ndarray, root: int) -> float:
    if np.isnan(joints[0, _LEGS, 0].reshape(2, -1)).any(axis=1).all():
        return float(np.percentile(joints[:, root, 1], 90)) - _STANDING[JOINTS[root]]
    return float(np.percentile(np.nanmin(joints[..., 1], axis=1), 10)) - 0.02


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
