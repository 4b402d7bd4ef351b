"""`MotionDB`'s methods that compare two motions."""

from motiondb.body.selection import PartSpec
from motiondb.database.handle import Handle
from motiondb.database.importing import Source
from motiondb.database.searching import as_motion
from motiondb.query import compare as motions
from motiondb.query.comparison import Comparison


def compare(a: Source, b: Source, *, part: PartSpec = None, mirror: bool = False) -> Comparison:
    """Put two motions in step, and tell how each part, joint and anatomical angle differs.

    Each is a Motion or a path; a stored clip is `db.get(name)`. `part` is as in `search`, by
    default all that both have. With `mirror`, the left of `a` is compared with the right of `b`,
    which may be the same trial.
    """
    return motions.compare(as_motion(a), as_motion(b), part=part, mirror=mirror)


class Comparing(Handle):
    compare = staticmethod(compare)
