"""What a cycle or a repetition is called, and the metadata that it has of its own."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from motiondb.features import goniometry
from motiondb.motion import Motion

CYCLE_ANGLES = ("hip_flexion", "hip_abduction", "knee_flexion", "ankle_dorsiflexion")
"""Of the leg whose cycle it is."""
REPETITION_ANGLES = (
    "trunk_flexion",
    *(
        f"{side}_{angle}"
        for angle in ("shoulder_elevation", "elbow_flexion", *CYCLE_ANGLES)
        for side in ("left", "right")
    ),
)
GAIT_MEASURES = ("speed", "cadence", "stride_length", "stance_share", "step_time_symmetry")

_PLACE = frozenset({"trial", "start", "stop"})
_CYCLE = _PLACE | {"side", "cycle"}
CYCLE_KEYS = _CYCLE | {"events", *GAIT_MEASURES, *(f"{angle}_range" for angle in CYCLE_ANGLES)}
REPETITION_KEYS = _PLACE | {"repetition", *(f"{angle}_range" for angle in REPETITION_ANGLES)}

_IN_VIEW = 0.9  # the share of a piece that must show the person


def own_keys(meta: Mapping[str, Any]) -> frozenset[str]:
    """The keys that cutting gives a clip with this metadata; none for a whole recording."""
    if meta.keys() >= _CYCLE:  # Cycles stored by version 0.1 have no measures.
        return CYCLE_KEYS if "events" in meta else _CYCLE
    return REPETITION_KEYS if meta.keys() >= _PLACE | {"repetition"} else frozenset()


def stated(key: str, meta: Mapping[str, Any]) -> str:
    """The key under which a user's value goes into a clip with this metadata."""
    return f"stated_{key}" if key in own_keys(meta) else key


def trial_of(meta: Mapping[str, Any]) -> str | None:
    """The name of the trial that a cycle or repetition was cut from."""
    return str(meta["trial"]) if own_keys(meta) else None


def excerpt(motion: Motion, start: int, stop: int) -> Motion | None:
    """These frames, unless the person is out of view for too many of them."""
    clip = motion[start:stop]
    return clip if clip.parts and len(clip.body.joints) >= max(_IN_VIEW * len(clip), 2) else None


def named(clip: Motion, suffix: str, meta: Mapping[str, Any], keys: Collection[str]) -> Motion:
    """`clip`, which has its trial's name and metadata, as a piece that owns `keys`."""
    trial = clip.name or "trial"
    kept = {f"stated_{key}" if key in keys else key: value for key, value in clip.meta.items()}
    return clip.replace(name=f"{trial}_{suffix}", meta={**kept, "trial": trial, **meta})


class Ranges:
    """Ranges of motion over any frames of one trial, whose angles are measured once."""

    def __init__(self, motion: Motion, angles: tuple[str, ...]) -> None:
        """The names in `angles` may leave out the side."""
        unused = ("head", "hand", "shoulder") if angles == CYCLE_ANGLES else ("head", "hand")
        known = [joint for joint in motion.joint_points if not joint.endswith(unused)]
        found = goniometry.angles(motion.body, known, only=angles)
        self._start, self._keys = motion.body.start, [f"{name}_range" for name in found]
        self._degrees = np.array([each.degrees for each in found.values()])

    def over(self, start: int, stop: int) -> dict[str, float]:
        frames = slice(max(start - self._start, 0), stop - self._start)
        spans = np.ptp(self._degrees[:, frames], axis=1).round(1).tolist() if self._keys else []
        return dict(zip(self._keys, spans, strict=True))
