"""Fitting a store's model, and refitting it when stale. Only saving takes the writers' lock."""

import threading
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress

from motiondb.errors import BusyError, ModelError
from motiondb.index import state
from motiondb.labels.examples import (
    EVERY_PART,
    LANDMARKS,
    Examples,
    Meter,
    fingerprint,
    listed,
    parts_of,
)
from motiondb.labels.options import Options
from motiondb.labels.results import Training
from motiondb.labels.stored import Status
from motiondb.labels.trained import Trained
from motiondb.progress import Progress
from motiondb.store import Store, Writer

_QUICK_SVM_LABELS = 80
"""Up to these, and up to `LANDMARKS` clips, a fit takes a few seconds."""


def train(store: Store, options: Options, progress: Progress | None) -> Training:
    examples = Examples.of(store, options)
    meter = Meter(progress, 2 * len(examples.clips))
    trained = Trained.fit(examples, meter)
    stale = store.write(lambda txn: _save(txn, trained, examples)).stale
    meter.finish()

    model, labels = trained.model, Counter(each.label for each in examples.clips)
    return Training(
        method=options.method,
        parts=list(model.selection.parts),
        dynemes=options.dynemes,
        clips=len(examples.clips),
        labels=dict(sorted(labels.items())),
        lacking=len(examples.lacking),
        left_out=sorted({each.label for each in examples.lacking} - labels.keys()),
        accuracy=model.accuracy,
        grouped=model.grouped,
        chosen=model.classifier.chosen,
        stale=stale,
    )


def _save(txn: Writer, trained: Trained, examples: Examples) -> Status:
    now = fingerprint(listed(txn, examples.options.by))
    status = Status(examples.fingerprint, stale=now != examples.fingerprint)
    for each in status, examples.options, trained:
        each.save(txn)
    return status


class Models:
    """Keeps a store's models in memory for as long as its labelled clips stay the same."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._stamp: Hashable = None
        self._by_parts: dict[int, Trained] = {}
        self.options = Options()
        """Those of the latest model."""

    def current(self, parts: int) -> Trained:
        """The store's model or, for a query that lacks one of its parts, one on these parts."""
        with self._lock:
            self._refresh()
            main = self._by_parts[EVERY_PART]
            if not parts_of(main.model.joints) & ~parts:
                return main
            if parts not in self._by_parts:
                examples = Examples.of(self._store, self.options, within=parts, most=LANDMARKS)
                self._by_parts[parts] = Trained.fit(examples, Meter(None, 0))
            return self._by_parts[parts]

    def _refresh(self) -> None:
        with self._store.read() as txn:
            generation = state.load(txn).generation  # also refuses another release's model
            status = Status.load(txn)
            stamp = status.token if status else ("no model", generation)
            if stamp == self._stamp:
                return
            if (options := Options.load(txn)) is None:
                raise ModelError("the store has no model yet; run `motiondb train` (db.train())")
            main = Trained.load(txn) if status and not status.stale else None
        if main is None:
            main, saved = self._refit(options, status)
            stamp = saved.token if saved and not saved.stale else stamp
        self._stamp, self._by_parts, self.options = stamp, {EVERY_PART: main}, options

    def _refit(self, options: Options, status: Status | None) -> tuple[Trained, Status | None]:
        """The model, and its status if it could be saved."""
        examples = Examples.of(self._store, options)
        count, labels = len(examples.clips), {each.label for each in examples.clips}
        if count > LANDMARKS or (options.method == "svm" and len(labels) > _QUICK_SVM_LABELS):
            raise ModelError(
                f"the model is stale, and refitting it to {count:,} clips takes "
                "more than a few seconds; run `motiondb train` (db.train())"
            )
        trained = Trained.fit(examples, Meter(None, 0))

        def commit(txn: Writer) -> Status | None:
            """Unless someone else has changed a label, or trained."""
            return _save(txn, trained, examples) if Status.load(txn) == status else None

        with suppress(BusyError):
            if not self._store.readonly:
                return trained, self._store.write(commit)
        return trained, None
