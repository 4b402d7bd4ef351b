"""`MotionDB`'s methods that check, back up, compact and merge stores."""

from motiondb.database.handle import Handle


class Upkeep(Handle):
    pass
