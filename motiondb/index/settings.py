"""How a store's trees are built."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from motiondb import layout
from motiondb.errors import QueryError
from motiondb.store import Reader, Writer, pack, unpack


@dataclass(frozen=True)
class Settings:
    similar: Sequence[str] = ("label",)
    """Clips that agree on all of these keys are repeats of one another."""
    epsilon: float = 1.0
    """The paper's ε: δ = ε × simDev."""
    heterogeneity: float = 0.7
    """A group stops splitting once its spread is this share of its node's."""

    def __post_init__(self) -> None:
        for name, value in ("epsilon", self.epsilon), ("heterogeneity", self.heterogeneity):
            if not isinstance(value, Real) or not 0 < float(value) <= 1:
                raise QueryError(f"{name} is {value!r}; give a number above 0, up to 1")

    @classmethod
    def load(cls, txn: Reader) -> "Settings":
        data = txn.get(layout.SETTINGS, b"trees")
        return cls() if data is None else cls(**unpack(data))

    def save(self, txn: Writer) -> None:
        txn.put(layout.SETTINGS, b"trees", pack(vars(self)))
