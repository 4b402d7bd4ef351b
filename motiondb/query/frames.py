"""A range of frames that a user has asked for."""

from typing import TYPE_CHECKING

from motiondb.errors import QueryError

if TYPE_CHECKING:
    from motiondb.motion import Motion


def cut(motion: "Motion", frames: slice | None) -> "Motion":
    """Unlike a slice, a range that leaves the motion is an error."""
    if frames is None:
        return motion
    start, stop = frames.start or 0, len(motion) if frames.stop is None else frames.stop
    if not start < stop <= len(motion):
        raise QueryError(
            f"{motion.name} has no frames {start}:{stop}; give a range within 0:{len(motion)}"
        )
    return motion[start:stop]
