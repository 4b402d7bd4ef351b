"""A clip made ready to store: all the work that needs no store, and so can run anywhere."""

import hashlib
from dataclasses import dataclass

from motiondb.body.canonical import Body
from motiondb.catalog import Clip, Record
from motiondb.errors import MotionError
from motiondb.features.angles import thinned
from motiondb.formats.cycles import gait_cycles
from motiondb.index.entry import Entry
from motiondb.motion import Motion, codec


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


@dataclass
class Prepared:
    record: Record
    encoded: bytes
    entry: Entry
    postures: Body
    """The few frames that its histogram counts, should the store have dynemes."""
    from_file: bool = False

    @classmethod
    def of(cls, motion: Motion) -> "Prepared":
        """A motion with no name is named after its content."""
        body = motion.body
        if len(body.joints) < 2:
            raise MotionError("the clip has only one frame with a body in it; a motion needs two")
        encoded = codec.encode(motion)
        content = digest(encoded)
        clip = Clip(
            name=motion.name or f"clip-{content.hex()[:12]}",
            label=motion.label,
            meta=motion.meta,
            frames=len(motion),
            fps=motion.fps,
            first_frame=motion.first_frame,
            duration=motion.duration,
            parts=list(body.parts),
        )
        return cls(Record(clip, content), encoded, Entry.of(body), thinned(body))

    @classmethod
    def all_of(cls, motion: Motion, *, cycles: bool) -> list["Prepared"]:
        """The motion as one clip, or as one for each gait cycle."""
        return [cls.of(each) for each in (gait_cycles(motion) if cycles else [motion])]
