"""Working out a stored clip's features again."""

import dataclasses

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import PARTS
from motiondb.catalog import Clip
from motiondb.errors import StoreError
from motiondb.features.descriptor import CHANNELS, WIDTH
from motiondb.features.points import PART_WIDTH
from motiondb.features.track import SPAN, Track, outline
from motiondb.index.entry import Entry
from motiondb.store import Reader, Writer


def describe(txn: Reader, row: int, clip: Clip) -> tuple[list[str], Entry]:
    """The clip's parts and features, as this release finds them.

    Another release may have found a body where this one finds none. Such a clip stays, with no
    parts, so that no query meets it.
    """
    try:
        body = catalog.motion(txn, row).body
        if len(body.joints) > 1:
            return list(body.parts), Entry.of(body)
    except (StoreError, MemoryError):
        raise
    except Exception:  # whatever the cause, one clip must not keep the store from opening
        pass
    samples = np.zeros((1, CHANNELS), np.int8)
    track = Track(samples, outline(samples, SPAN), 0, clip.frames, clip.fps)
    points = np.zeros((len(PARTS), PART_WIDTH), np.int16)
    return [], Entry(0, np.zeros(WIDTH, np.uint8), points, track)


def describe_anew(txn: Writer, row: int) -> tuple[Clip, Entry]:
    """The same, with the parts in the clip's record brought up to date."""
    old = catalog.record(txn, row)
    parts, entry = describe(txn, row, old.clip)
    clip = dataclasses.replace(old.clip, parts=parts)
    if clip != old.clip:
        catalog.rewrite(txn, row, old, dataclasses.replace(old, clip=clip))
    return clip, entry
