"""What the results for a pair and for a group share: how they put differences into words."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from motiondb.motion import Motion
from motiondb.wording import spaced

NOTABLE_DEGREES = 5.0  # about the error of a joint angle from one session to the next
_MOST_FINDINGS = 4
_BENDING = ("elbow", "wrist", "knee", "ankle")


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    a: Motion
    mirrored: bool
    """Whether the other was mirrored. Names are A's: "left_knee" is then the other's right knee."""
    estimated: list[str]
    """The chosen joints that no point shows, whose angles are left out."""

    @abstractmethod
    def findings(self) -> list[str]:
        """The largest differences in sentences, which call the motions A and B."""

    def __str__(self) -> str:
        return "\n".join([repr(self), *self.findings()])

    def _repr_html_(self: Any) -> str:
        from motiondb import view

        return view.framed(view.comparison_page(self))

    def _called(self, name: str, whose: str) -> str:
        """Such as "Left knee flexion (B's right)"."""
        words, side = spaced(name).capitalize(), name.partition("_")[0]
        other = {"left": "right", "right": "left"}.get(side)
        return f"{words} ({whose} {other})" if self.mirrored and other else words

    def _about_angles(self, sentences: dict[str, str], noisy: list[str]) -> list[str]:
        """The first few sentences, then lists of the other angles and of those not to be had."""
        clear = [name for name in sentences if name not in noisy]
        lists = {
            "Smaller differences": clear[_MOST_FINDINGS:],
            "Too noisy to judge": [name for name in sentences if name in noisy],
            "No point shows these joints, so their angles are left out": [
                joint for joint in self.estimated if joint.endswith(_BENDING)
            ],
        }
        return [sentences[name] for name in clear[:_MOST_FINDINGS]] + [
            f"{head}: {spaced(', '.join(names))}." for head, names in lists.items() if names
        ]


def is_noise(degrees: float, noise: float) -> bool:
    """Whether a curve is so noisy that it could differ by this much for no other reason."""
    return noise > NOTABLE_DEGREES / 2 and degrees < 3 * noise


def more(degrees: float) -> str:
    return f"{abs(degrees):.0f}° {'more' if degrees > 0 else 'less'}"
