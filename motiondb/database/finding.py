"""`MotionDB`'s methods that search inside long takes."""

from motiondb.database.handle import Handle


class Finding(Handle):
    pass
