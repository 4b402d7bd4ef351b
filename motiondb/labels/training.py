"""Fitting a store's model, and refitting it when stale. Only saving takes the writers' lock."""

import threading
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from motiondb import layout
from motiondb.errors import BusyError, ModelError
from motiondb.index import state
from motiondb.labels import detector, folds, stored
from motiondb.labels.dynemes import Codebook
from motiondb.labels.examples import (
    Examples,
    Meter,
    Stored,
    fingerprint,
    listed,
    parts_of,
    read,
    unchanged,
)
from motiondb.labels.features import stored_samples
from motiondb.labels.model import LANDMARKS, Model
from motiondb.labels.options import Options
from motiondb.labels.results import Training
from motiondb.labels.stored import Status
from motiondb.labels.trained import Trained
from motiondb.progress import Progress
from motiondb.store import Store, Writer

Histograms = dict[tuple[int, bytes], bytes]
"""By row and digest."""

QUICK_CLIPS, _QUICK_SVM_LABELS = LANDMARKS, 80
"""Up to these, a fit takes a few seconds."""


def train(store: Store, options: Options, progress: Progress | None) -> Training:
    with store.read() as txn:
        clips = listed(txn, options.by)
    examples = Examples.among(clips, options)
    meter = Meter(progress, len(clips) + 2 * len(examples.clips))
    trained, histograms = fit(store, options, examples, meter)
    histograms |= count_others(store, trained, clips, histograms, meter)
    stale = store.write(lambda txn: save(txn, options, trained, clips, histograms)).stale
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


def fit(
    store: Store,
    options: Options,
    examples: Examples,
    meter: Meter,
    codebook: Codebook | None = None,
) -> tuple[Trained, Histograms]:
    """The model, and the examples' histograms."""
    clips, found = examples.read(store, meter)
    labels, subjects = [each.label for each in clips], [each.subject for each in clips]
    step = min(len(clips), LANDMARKS) // 8
    model, histograms = Model.fit(
        options,
        examples.joints,
        found,
        labels,
        subjects,
        codebook=codebook,
        tick=lambda: meter.add(step),
    )
    landmarks = [clips[i] for i in model.landmarks]
    shown = [landmarks[i] for i in folds.balanced(model.classes, detector.MOST_EXAMPLES)]
    with store.read() as txn:
        shown = [each for each in shown if unchanged(txn, each.row, each.digest)]
        samples = list(stored_samples(txn, [each.row for each in shown]))
    if not shown:
        raise ModelError("the labelled clips were deleted during training; train again")
    classes = np.array([model.labels.index(each.label) for each in shown])
    finder = detector.Detector.fit(samples, classes, model.joints, len(model.labels))
    trained = Trained(model, finder, [x.row for x in landmarks], [x.digest for x in landmarks])
    return trained, _by_clip(clips, histograms)


def count_others(
    store: Store, trained: Trained, clips: Sequence[Stored], known: Histograms, meter: Meter
) -> Histograms:
    """The histograms of the `clips` that are not `known`."""
    model, needed = trained.model, parts_of(trained.model.joints)
    wanted = [each for each in clips if each.has(needed) and (each.row, each.digest) not in known]
    found: Histograms = {}
    for batch, features in read(store, wanted, model.joints):
        found |= _by_clip(batch, model.counted(features)["histograms"])
        meter.add(len(batch))
    return found


def _by_clip(clips: Sequence[Stored], histograms: np.ndarray) -> Histograms:
    return {(x.row, x.digest): bytes(h) for x, h in zip(clips, histograms, strict=True)}


def save(
    txn: Writer,
    options: Options,
    trained: Trained,
    then: Sequence[Stored],
    histograms: Histograms | None,
) -> Status:
    """Store a model that was fitted when the store held the clips `then`.

    `histograms` is None where the model is on the stored codebook, whose histograms then stay.
    """
    now, old = listed(txn, options.by), Status.load(txn)
    if histograms is not None:
        txn.clear(layout.MODEL)
        counter = stored.Counter(trained.model.joints, trained.model.codebook)
        counter.save(txn)
        needed = parts_of(counter.joints)
        for clip in (each for each in now if each.has(needed)):
            known = histograms.get((clip.row, clip.digest))  # None if it came during the fit
            counts = [known] if known else counter.histograms(txn, [clip.row])
            stored.put_histograms(txn, [clip.row], counts)
    learnt = fingerprint(then)
    stale = learnt != fingerprint(now)
    inherited = histograms is None and old is not None and old.traces
    status = Status(learnt, stale, traces=stale or inherited)
    status.save(txn)
    options.save(txn)
    txn.put(layout.MODEL, b"model", bytes(trained))
    return status


@dataclass
class _Cached:
    stamp: Hashable
    options: Options
    main: Trained
    by_parts: dict[int, Trained] = field(default_factory=dict)
    """For queries that lack one of the main model's parts, by the parts that they have."""


class Models:
    """Keeps a store's models in memory for as long as its labelled clips stay the same."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cached: _Cached | None = None
        self._lock = threading.Lock()

    def current(self, parts: int) -> Trained:
        """The model for a query with these parts."""
        with self._lock:
            cached = self._cached = self._fresh()
            needed = parts_of(cached.main.model.joints)
            if parts & needed == needed:
                return cached.main
            if parts not in cached.by_parts:
                with self._store.read() as txn:
                    clips = listed(txn, cached.options.by)
                examples = Examples.among(clips, cached.options, within=parts, most=QUICK_CLIPS)
                fitted = fit(self._store, cached.options, examples, Meter(None, 0))
                cached.by_parts[parts] = fitted[0]
            return cached.by_parts[parts]

    def _fresh(self) -> _Cached:
        with self._store.read() as txn:
            generation = state.load(txn).generation  # also refuses another release's model
            status = Status.load(txn)
            stamp = status.token if status else ("no model", generation)
            if self._cached is not None and self._cached.stamp == stamp:
                return self._cached
            if (options := Options.load(txn)) is None:
                raise ModelError("the store has no model yet; run `motiondb train` (db.train())")
            if status is not None and not status.stale:
                return _Cached(stamp, options, Trained.load(txn))
            clips, counter = listed(txn, options.by), stored.Counter.load(txn)
        trained, saved = self._refit(options, clips, status, counter)
        return _Cached(saved.token if saved and not saved.stale else stamp, options, trained)

    def _refit(
        self,
        options: Options,
        clips: list[Stored],
        status: Status | None,
        counter: stored.Counter | None,
    ) -> tuple[Trained, Status | None]:
        """The model, and its status if it could be saved."""
        store, meter = self._store, Meter(None, 0)
        examples = Examples.among(clips, options)
        pairwise = options.method == "svm" and len({x.label for x in clips}) > _QUICK_SVM_LABELS
        if pairwise or len(examples.clips) > QUICK_CLIPS:
            raise ModelError(
                f"the model is stale, and refitting it to {len(examples.clips):,} clips takes "
                "more than a few seconds; run `motiondb train` (db.train())"
            )
        # New dynemes call for a new histogram of every clip, so a large store keeps its own.
        kept = counter if counter and counter.joints == examples.joints else None
        large = len(clips) > QUICK_CLIPS
        codebook = kept.codebook if kept and large else None
        trained, counts = fit(store, options, examples, meter, codebook)
        if store.readonly or (large and not codebook):
            return trained, None
        if not codebook:
            counts |= count_others(store, trained, clips, counts, meter)

        def commit(txn: Writer) -> Status | None:
            if Status.load(txn) != status:  # Someone else has changed a label, or trained.
                return None
            return save(txn, options, trained, clips, None if codebook else counts)

        try:
            return trained, store.write(commit)
        except BusyError:
            return trained, None
