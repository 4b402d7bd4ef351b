"""Bodies as stick figures, in the form that the script draws."""

import base64
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from motiondb.body.canonical import JOINTS, PARENTS, Body
from motiondb.features import goniometry
from motiondb.motion import Motion
from motiondb.numeric.resample import interpolate
from motiondb.view.markup import Markup, breakable, note, tag

MOST_POSES = 24_000
"""In a page, at about 180 bytes each."""
PREVIEW_SECONDS, _PREVIEW_RATE = 8, 20
SKELETON = {"names": JOINTS, "parents": PARENTS}
EVERY_JOINT = range(len(JOINTS))
_LEGS = slice(JOINTS.index("left_hip"), None)
_LEVEL = np.array([1, 0, 1], np.float32)
_STANDING = {"pelvis": 0.92, "neck": 1.42}  # metres above the floor, for a body without legs


class Stage:
    """Figures in step. The clock runs through the frames of one body, in `ticks` even steps."""

    def __init__(self, lead: Body, *, figures: int) -> None:
        last = len(lead.joints) - 1
        self.ticks = np.linspace(0, last, min(last + 1, MOST_POSES // figures))
        """(ticks,): frames of `lead.joints`."""
        self._span = lead.start / lead.fps, (lead.start + last) / lead.fps
        self._fps = lead.fps
        self._thinned = len(self.ticks) <= last
        self._figures: list[dict[str, Any]] = []

    def follow(self, alignment: np.ndarray) -> np.ndarray:
        """(ticks,): the frames of a body that (n, 2) `alignment` pairs with the lead's."""
        return np.interp(self.ticks, *alignment.T)

    def add(self, motion: Motion, body: Body, frames: np.ndarray, lit: Iterable[int]) -> int:
        """Show `body`, which is all or a stretch of `motion`'s, at these frames of its joints.

        The joints in `lit` are highlighted. Returns the figure's number, for `panel`.
        """
        self._figures.append(_figure(motion, body, frames, lit))
        return len(self._figures) - 1

    def data(self, **more: Any) -> dict[str, Any]:
        return {**SKELETON, "span": self._span, "fps": self._fps, "figures": self._figures, **more}

    def markup(self, panels: Sequence[Markup]) -> Markup:
        warning = None
        if self._thinned:
            warning = note(
                "To keep the page small, it holds a pose every "
                f"{(self._span[1] - self._span[0]) / (len(self.ticks) - 1):.2g} s, and "
                "interpolates between them. Show a shorter stretch to see every frame."
            )
        grid = tag("div", *panels, class_=f"stage of-{min(len(panels), 4)}")
        return tag("section", grid, warning)


def preview(motion: Motion, body: Body, lit: Iterable[int] = EVERY_JOINT) -> dict[str, Any]:
    """A small figure that loops at its own pace: `body`, or the seconds in which it moves most."""
    most = max(round(PREVIEW_SECONDS * body.fps), 2)
    if len(body.joints) > most:
        stride = max(round(body.fps / _PREVIEW_RATE), 1)
        moved = np.cumsum([0, *speeds(body, stride)])
        window = min(most // stride, len(moved) - 1)
        start = body.start + stride * int(np.argmax(moved[window:] - moved[:-window]))
        body = cut(body, start, start + most)
    last = len(body.joints) - 1
    frames = np.linspace(0, last, 1 + min(last, int(np.ceil(_PREVIEW_RATE * last / body.fps))))
    return _figure(motion, body, frames, lit) | {"seconds": len(body.joints) / body.fps}


def previews_data(figures: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    """What a page needs in order to play these previews, if there are any."""
    if not figures:
        return None
    span = 0, max(figure["seconds"] - 1 / figure["fps"] for figure in figures)
    return {**SKELETON, "span": span, "fps": _PREVIEW_RATE, "figures": figures}


def cut(body: Body, start: int, stop: int) -> Body:
    """What `body` has of these frames of its motion, which may be nothing."""
    start, stop = max(start - body.start, 0), max(stop - body.start, 0)
    return dataclasses.replace(body, joints=body.joints[start:stop], start=body.start + start)


def speeds(body: Body, stride: int) -> np.ndarray:
    """The joints' mean speed in metres a second, from every `stride`-th frame to the next."""
    joints = body.joints[::stride, np.isfinite(body.joints[0, :, 0])]
    return np.linalg.norm(np.diff(joints, axis=0), axis=2).mean(axis=1) * body.fps / stride


def panel(
    figures: Sequence[int], badge: str | None, name: str, facts: str, *more: Markup | None
) -> Markup:
    """A view of one figure, or of two on top of each other. `more` goes into its caption."""
    canvas = tag(
        "canvas",
        data_figures=" ".join(map(str, figures)),
        tabindex=0,
        role="img",
        aria_label=f"{name} as a stick figure. Drag or use the arrow keys to turn it.",
    )
    title = tag("div", badge and tag("span", badge, class_="badge"), tag("b", breakable(name)))
    caption = tag("figcaption", title, tag("div", facts, class_="facts"), *more)
    return tag("figure", caption, canvas, class_="panel")


def gallery(panels: Iterable[Markup]) -> Markup:
    return tag("div", *panels, class_="gallery")


def _figure(motion: Motion, body: Body, frames: np.ndarray, lit: Iterable[int]) -> dict[str, Any]:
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
    return {
        "joints": seen.tolist(),
        "lit": list(lit),
        "millimetres": _packed(np.clip(np.rint(1000 * offsets), -32767, 32767), "<i2"),
        "track": _packed(np.stack(track, axis=1), "<f4"),
        "top": round(_quantile(joints[..., 1].max(axis=1), 0.99), 2),
        "reach": round(_quantile(np.abs(offsets[..., ::2]), 0.998), 2),
        "fps": motion.fps,
        "firstFrame": motion.first_frame,
    }


def _floor(joints: np.ndarray, root: int) -> float:
    if np.isnan(joints[0, _LEGS, 0].reshape(2, -1)).any(axis=1).all():
        return _quantile(joints[:, root, 1], 0.9) - _STANDING[JOINTS[root]]
    return _quantile(np.nanmin(joints[..., 1], axis=1), 0.1) - 0.02


def _quantile(values: np.ndarray, share: float) -> float:
    """By nearest rank. `np.quantile`'s overhead would be a third of a preview's time."""
    rank = round(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
