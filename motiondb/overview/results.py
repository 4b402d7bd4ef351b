"""What `overview` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from motiondb.motion import Motion


@dataclass(frozen=True)
class Group:
    """Clips that move alike."""

    names: list[str]
    """The most typical first."""
    word: str | None
    """The label that most of them have, or else the action that they move like, if any."""

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def typical(self) -> str:
        return self.names[0]

    def __repr__(self) -> str:
        return f"Group(word={self.word!r}, size={self.size}, typical={self.typical!r})"


@dataclass
class Overview:
    """Each clip is in one group, or is an outlier."""

    groups: list[Group]
    """The largest first."""
    outliers: list[str]
    """The names of the clips that are unlike all others, the oddest first."""
    lacking: int = 0
    """How many clips passed the filter but were left out for lack of a part."""

    def __post_init__(self) -> None:
        self.get: Callable[[str], Motion] | None = None
        """Fetches a stored clip by name, for a notebook to play. Pickles leave it out."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"get": None}

    def _repr_html_(self) -> str:
        from motiondb import view

        return view.framed(view.overview_page(self, self.get))
