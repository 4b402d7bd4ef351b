"""The model that answers a query: the stored one, or a refit where that is stale or unfit."""

import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from motiondb.errors import BusyError, ModelError
from motiondb.index import state
from motiondb.labels import training
from motiondb.labels.examples import Examples, Meter, Stored, listed, parts_of
from motiondb.labels.model import LANDMARKS
from motiondb.labels.options import Options
from motiondb.labels.stored import Counter, Status
from motiondb.labels.trained import Trained
from motiondb.store import Store, Writer

QUICK_CLIPS, _QUICK_FRAMES, _QUICK_SVM_LABELS = LANDMARKS, 2_000_000, 80
"""Up to these, a fit takes a few seconds."""


@dataclass
class _Held:
    stamp: Hashable
    options: Options
    main: Trained
    by_parts: dict[int, Trained] = field(default_factory=dict)
    """For queries that lack one of the main model's parts, by the parts that they have."""


class Models:
    """Keeps a store's models in memory for as long as its labelled clips stay the same."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: _Held | None = None
        self._lock = threading.Lock()

    def current(self, parts: int) -> Trained:
        """The model for a query with these parts."""
        with self._lock:
            held = self._held = self._fresh()
            needed = parts_of(held.main.model.joints)
            if parts & needed == needed:
                return held.main
            if parts not in held.by_parts:
                with self._store.read() as txn:
                    clips = listed(txn, held.options.by)
                examples = Examples.among(clips, held.options, within=parts, most=QUICK_CLIPS)
                fitted = training.fit(self._store, held.options, examples, Meter(None, 0))
                held.by_parts[parts] = fitted[0]
            return held.by_parts[parts]

    def _fresh(self) -> _Held:
        with self._store.read() as txn:
            generation = state.load(txn).generation  # also refuses another release's model
            status = Status.load(txn)
            stamp = status.token if status else ("no model", generation)
            if self._held is not None and self._held.stamp == stamp:
                return self._held
            if (options := Options.load(txn)) is None:
                raise ModelError("the store has no model yet; run `motiondb train` (db.train())")
            if status is not None and not status.stale:
                return _Held(stamp, options, Trained.load(txn))
            clips, counter = listed(txn, options.by), Counter.load(txn)
        trained, saved = self._refit(options, clips, status, counter)
        return _Held(saved.token if saved and not saved.stale else stamp, options, trained)

    def _refit(
        self, options: Options, clips: list[Stored], status: Status | None, counter: Counter | None
    ) -> tuple[Trained, Status | None]:
        """The model, and its status if it could be saved."""
        store, meter = self._store, Meter(None, 0)
        examples = Examples.among(clips, options)
        pairwise = options.method == "svm" and len({x.label for x in clips}) > _QUICK_SVM_LABELS
        if pairwise or not _quick(examples.clips):
            raise ModelError(
                f"the model is stale, and refitting it to {len(examples.clips):,} clips takes "
                "more than a few seconds; run `motiondb train` (db.train())"
            )
        # New dynemes call for a new histogram of every clip, so a large store keeps its own.
        kept = counter if counter and counter.joints == examples.joints else None
        codebook = kept.codebook if kept and not _quick(clips) else None
        trained, counts = training.fit(store, options, examples, meter, codebook)
        if store.readonly or not (codebook or _quick(clips)):
            return trained, None
        if not codebook:
            counts |= training.count_others(store, trained, clips, counts, meter)

        def commit(txn: Writer) -> Status | None:
            if Status.load(txn) != status:  # Someone else has changed a label, or trained.
                return None
            return training.save(txn, options, trained, clips, None if codebook else counts)

        try:
            return trained, store.write(commit)
        except BusyError:
            return trained, None


def _quick(clips: Sequence[Stored]) -> bool:
    return len(clips) <= QUICK_CLIPS and sum(each.frames for each in clips) <= _QUICK_FRAMES
