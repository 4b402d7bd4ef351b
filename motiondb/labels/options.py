"""How a store's model is trained. They are kept with the truth, so they outlive the model."""

from dataclasses import dataclass
from numbers import Integral

from motiondb import layout
from motiondb.body.selection import PartSpec, select
from motiondb.errors import QueryError
from motiondb.labels import DYNEMES
from motiondb.store import Reader, Writer, pack, unpack

METHODS = ("auto", "svm", "src")
MOST_DYNEMES = 256


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    joints: tuple[int, ...] | None = None
    """None leaves the choice of parts to the stored clips."""
    dynemes: int = DYNEMES
    by: str = "subject"
    """The metadata that tells performers apart."""

    @classmethod
    def checked(cls, method: str, part: PartSpec, dynemes: int, by: str) -> "Options":
        if not isinstance(method, str) or method not in METHODS:
            raise QueryError(f"unknown method {method!r:.60}; choose from {', '.join(METHODS)}")
        if not isinstance(dynemes, Integral) or not 2 <= dynemes <= MOST_DYNEMES:
            raise QueryError(
                f"dynemes is {dynemes!r}; give a whole number from 2 to {MOST_DYNEMES}"
            )
        selection = None if part is None else select(part)
        if selection == select("pelvis"):
            raise QueryError("the pelvis alone has no posture; choose torso, or add a joint")
        return cls(method, selection.joints if selection else None, int(dynemes), by)

    @classmethod
    def load(cls, txn: Reader) -> "Options | None":
        """Those of the last training, if there was one."""
        if (data := txn.get(layout.SETTINGS, b"labels")) is None:
            return None
        method, joints, dynemes, by = unpack(data)
        return cls(method, joints and tuple(joints), dynemes, by)

    def save(self, txn: Writer) -> None:
        txn.put(layout.SETTINGS, b"labels", pack([self.method, self.joints, self.dynemes, self.by]))
