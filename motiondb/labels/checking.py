"""Whether the model and the clips agree."""

from motiondb import layout
from motiondb.labels.examples import fingerprint, listed
from motiondb.labels.options import Options
from motiondb.labels.stored import Status
from motiondb.labels.trained import Trained
from motiondb.store import Reader


def disagreements(txn: Reader) -> list[str]:
    """One line for each. A model that says that it is stale is none; `derive_anew` mends all."""
    if not txn.count(layout.MODEL):
        return []
    status, options = Status.load(txn), Options.load(txn)
    if not (status and options and txn.get(layout.MODEL, b"model")):
        return ["a piece of the model is missing"]
    Trained.load(txn)  # It raises if it cannot be read.
    if not status.stale and status.fingerprint != fingerprint(listed(txn, options.by)):
        return ["the model is not marked stale, yet the labelled clips have changed"]
    return []
