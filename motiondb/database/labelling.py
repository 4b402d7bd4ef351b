"""`MotionDB`'s methods for class labels."""

from motiondb.database.handle import Handle


class Labelling(Handle):
    pass
