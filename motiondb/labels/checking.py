"""Whether the model, the histograms and the clips agree."""

import numpy as np

from motiondb import layout
from motiondb.labels.examples import Stored, fingerprint, listed, parts_of
from motiondb.labels.options import Options
from motiondb.labels.stored import HISTOGRAM, Counter, Status
from motiondb.labels.trained import Trained
from motiondb.store import Reader

_RECOUNTED = 256


def disagreements(txn: Reader) -> list[str]:
    """One line for each. A model that says that it is stale is none; `derive_anew` mends all.

    Every histogram is checked for its clip and its size, and a spread of them is counted again.
    """
    if not txn.count(layout.MODEL):
        return []
    status, counter, options = Status.load(txn), Counter.load(txn), Options.load(txn)
    if not (status and counter and options and txn.get(layout.MODEL, b"model")):
        return ["a piece of the model is missing"]
    clips, trained = listed(txn, options.by), Trained.load(txn)
    found = []
    if not np.array_equal(trained.model.codebook.centres, counter.codebook.centres):
        found.append("the model and the histograms are on different dynemes")
    if not status.stale and status.fingerprint != fingerprint(clips):
        found.append("the model is not marked stale, yet the labelled clips have changed")
    return found + _of_histograms(txn, counter, clips)


def _of_histograms(txn: Reader, counter: Counter, clips: list[Stored]) -> list[str]:
    kept = {int.from_bytes(key[1:]): data for key, data in txn.items(layout.MODEL, HISTOGRAM)}
    needed = parts_of(counter.joints)
    due = [each for each in clips if each.has(needed)]
    found = []
    for i, clip in enumerate(due):
        counts = np.frombuffer(kept.pop(clip.row, b""), np.uint8).astype(int)
        if len(counts) != len(counter.codebook.centres):
            found.append(f"{clip.name!r} has no histogram of the model's dynemes")
        elif i % -(-len(due) // _RECOUNTED) == 0:
            anew = np.frombuffer(counter.histograms(txn, [clip.row])[0], np.uint8)
            if np.abs(counts - anew).max() > 2:  # Machines round differently.
                found.append(f"the histogram of {clip.name!r} is not that of its motion")
    return found + [f"row {row} has a histogram, but no clip that needs one" for row in kept]
