"""`MotionDB`'s methods that find copies."""

from motiondb.database.handle import Handle


class Deduplicating(Handle):
    pass
