"""Fitting a store's model. The writers' lock is taken only to save it."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from motiondb import catalog, layout
from motiondb.features.angles import thinned
from motiondb.labels import detector, folds, stored
from motiondb.labels.dynemes import Codebook
from motiondb.labels.examples import (
    Examples,
    Meter,
    Stored,
    bodies,
    fingerprint,
    listed,
    parts_of,
)
from motiondb.labels.model import LANDMARKS, Model
from motiondb.labels.options import Options
from motiondb.labels.results import Training
from motiondb.labels.trained import Trained
from motiondb.progress import Progress
from motiondb.store import Store, Writer

Histograms = dict[tuple[int, bytes], bytes]
"""By row and digest."""

_BATCH = 256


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
    clips, found = examples.read(store, options.method, meter)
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
    lessons = ((body, model.labels.index(clip.label)) for clip, body in bodies(store, shown))
    finder = detector.Detector.fit(lessons, model.joints, len(model.labels))
    trained = Trained(model, finder, [x.row for x in landmarks], [x.digest for x in landmarks])
    return trained, {(x.row, x.digest): bytes(h) for x, h in zip(clips, histograms, strict=True)}


def count_others(
    store: Store, trained: Trained, clips: Sequence[Stored], known: Histograms, meter: Meter
) -> Histograms:
    """The histograms of the `clips` that are not `known`."""
    counter, needed = _counter(trained), parts_of(trained.model.joints)
    wanted = [each for each in clips if each.has(needed) and (each.row, each.digest) not in known]
    read = ((clip, thinned(body)) for clip, body in bodies(store, wanted))
    found: Histograms = {}
    while batch := list(islice(read, _BATCH)):
        counts = counter.histograms({clip.row: body for clip, body in batch})
        found |= {(clip.row, clip.digest): counts[clip.row] for clip, _ in batch}
        meter.add(len(batch))
    return found


def save(
    txn: Writer,
    options: Options,
    trained: Trained,
    then: Sequence[Stored],
    histograms: Histograms | None,
) -> stored.Status:
    """Store a model that was fitted when the store held the clips `then`.

    `histograms` is None where the model is on the stored codebook, whose histograms then stay.
    """
    now, old = listed(txn, options.by), stored.Status.load(txn)
    if histograms is not None:
        txn.clear(layout.MODEL)
        _counter(trained).save(txn)
        _put_histograms(txn, trained, now, histograms)
    learnt = fingerprint(then)
    stale = learnt != fingerprint(now)
    inherited = histograms is None and old is not None and old.traces
    status = stored.Status(learnt, stale, traces=stale or inherited)
    status.save(txn)
    options.save(txn)
    txn.put(layout.MODEL, b"model", bytes(trained))
    return status


def _put_histograms(
    txn: Writer, trained: Trained, clips: Sequence[Stored], known: Histograms
) -> None:
    counter, needed = _counter(trained), parts_of(trained.model.joints)
    for clip in clips:
        if (counts := known.get((clip.row, clip.digest))) is not None:
            stored.put_histograms(txn, {clip.row: counts})
        elif clip.has(needed):  # It came while the model was being fitted.
            body = thinned(catalog.motion(txn, clip.row).body)
            stored.put_histograms(txn, counter.histograms({clip.row: body}))


def _counter(trained: Trained) -> stored.Counter:
    return stored.Counter(trained.model.joints, trained.model.codebook)
