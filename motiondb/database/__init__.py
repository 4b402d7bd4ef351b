"""`MotionDB`: a thin front. Each method owns a transaction and hands the work on."""

from motiondb.database.comparing import Comparing
from motiondb.database.deduplicating import Deduplicating
from motiondb.database.editing import Editing
from motiondb.database.finding import Finding
from motiondb.database.labelling import Labelling
from motiondb.database.searching import Searching
from motiondb.database.upkeep import Upkeep

__all__ = ["MotionDB"]


class MotionDB(Editing, Searching, Finding, Comparing, Deduplicating, Labelling, Upkeep):
    """A store of motions. Threads may share one, and it pickles as its path."""
