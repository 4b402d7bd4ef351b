"""`MotionDB`'s methods that compare two motions."""

from motiondb.database.handle import Handle


class Comparing(Handle):
    pass
