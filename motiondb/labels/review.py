"""Proposals for the unlabelled clips, and the given labels that look wrong."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from motiondb.index.descriptors import gather
from motiondb.labels import evaluation, evidence, stored
from motiondb.labels.examples import (
    EVERY_PART,
    Examples,
    Meter,
    Stored,
    UnfitError,
    listed,
    read,
    still,
)
from motiondb.labels.model import Model
from motiondb.labels.options import Options
from motiondb.labels.results import Prediction, Review
from motiondb.labels.serving import Models
from motiondb.labels.trained import outcome
from motiondb.progress import Progress
from motiondb.store import Store

_FOLDS = 5
_SURE, _UNLIKELY = 0.8, 0.05
"""A label looks wrong when another is this sure, and it is this unlikely itself."""
_BATCH = 256


def review(
    store: Store,
    models: Models,
    rows: Collection[int] | None,
    *,
    suspects: bool,
    progress: Progress | None,
) -> tuple[Review, dict[Stored, Prediction]]:
    """The review of the clips in `rows`, or of all; and its proposals again, by clip."""
    models.current(EVERY_PART)
    with store.read() as txn:
        options = Options.load(txn) or Options()
        clips = listed(txn, options.by)
    wanted = [each for each in clips if rows is None or each.row in rows]
    unlabelled = [each for each in wanted if not each.label]
    names = {each.name for each in wanted if each.label}
    examples = Examples.among(clips, options)
    checking = suspects and names and len({x.label for x in examples.clips}) < len(examples.clips)
    checks = evaluation.work(examples, _FOLDS) if checking else 0
    meter = Meter(progress, len(unlabelled) + checks)

    proposals, lacking = _proposals(store, models, unlabelled, meter)
    found = Review(sorted(proposals.values(), key=lambda each: each.name))
    found.lacking = lacking
    if checking:
        trial = evaluation.cross_validate(store, options, examples, _FOLDS, meter)
        wrong = [
            each
            for each, chance in zip(trial.predictions, trial.chances, strict=True)
            if each.name in names and each.confidence >= _SURE and chance <= _UNLIKELY
        ]
        found.extend(sorted(wrong, key=lambda each: -each.confidence))
        found.checked = sum(each.name in names for each in trial.predictions)
    meter.finish()
    return found, proposals


def _proposals(
    store: Store, models: Models, clips: Sequence[Stored], meter: Meter
) -> tuple[dict[Stored, Prediction], int]:
    by_parts = defaultdict(list)
    for clip in clips:
        by_parts[clip.parts].append(clip)
    proposals, lacking = {}, 0
    for parts, alike in by_parts.items():
        try:
            model = models.current(parts).model
        except UnfitError:
            lacking += len(alike)
            continue
        for batch, found in _evidence(store, model, alike):
            verdicts = model.judge(found)
            for at, clip in enumerate(batch):
                proposals[clip] = Prediction(clip.name, None, *outcome(model, verdicts, at))
            meter.add(len(batch))
    return proposals, lacking


def _evidence(
    store: Store, model: Model, clips: Sequence[Stored]
) -> Iterator[tuple[list[Stored], evidence.Evidence]]:
    for start in range(0, len(clips), _BATCH):
        batch = clips[start : start + _BATCH]
        kept, found = _from_store(store, model, batch) or _from_motions(store, model, batch)
        if kept:
            yield kept, found


def _from_store(
    store: Store, model: Model, clips: Sequence[Stored]
) -> tuple[list[Stored], evidence.Evidence] | None:
    """The paper's classifiers need no motion, if the stored histograms are on their codebook."""
    if model.method == "auto":
        return None
    with store.read() as txn:
        counter = stored.Counter.load(txn)
        if not counter or not np.array_equal(counter.codebook.centres, model.codebook.centres):
            return None
        kept = [each for each in clips if still(txn, each.row, each.digest)]
        rows = np.array([each.row for each in kept], np.int64)
        histograms = np.array([bytearray(stored.histogram(txn, row)) for row in rows.tolist()])
        descriptors = gather(txn, rows)
    return kept, {"histograms": histograms, "descriptors": descriptors}


def _from_motions(
    store: Store, model: Model, clips: Sequence[Stored]
) -> tuple[list[Stored], evidence.Evidence]:
    kept, found = read(store, clips, model.joints, model.method, Meter(None, 0))
    return kept, model.counted(found) if kept else found
