"""Cross-validation on a store's clips: the accuracy, and a review of given and missing labels.

Everything is fitted inside each fold.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from motiondb.body.selection import Selection
from motiondb.errors import ModelError, QueryError
from motiondb.labels import folds
from motiondb.labels.examples import (
    EVERY_PART,
    Examples,
    Meter,
    Stored,
    UnfitError,
    listed,
    read,
)
from motiondb.labels.features import rows_of
from motiondb.labels.model import Model
from motiondb.labels.options import Options
from motiondb.labels.results import UNKNOWN, Evaluation, Prediction, Review
from motiondb.labels.trained import outcome
from motiondb.labels.training import Models
from motiondb.progress import Progress
from motiondb.store import Store

_BATCH = 256
_FOLDS = 5
_SURE, _UNLIKELY = 0.8, 0.05
"""A label looks wrong when another is this sure, and it is this unlikely itself."""


class _Trial(NamedTuple):
    predictions: list[Prediction]
    chances: np.ndarray
    """The confidence that each clip's given label got."""
    folds: int
    grouped: bool


def evaluate(
    store: Store, options: Options, most_folds: int | None, progress: Progress | None
) -> Evaluation:
    if most_folds is not None and (not isinstance(most_folds, Integral) or most_folds < 2):
        raise QueryError(f"folds is {most_folds!r}; give a whole number, 2 or more")
    with store.read() as txn:
        examples = Examples.among(listed(txn, options.by), options)
    meter = Meter(progress, _work(examples, most_folds))
    trial = _cross_validate(store, options, examples, most_folds, meter)
    meter.finish()

    labels, given = folds.numbered([each.label or "" for each in trial.predictions])
    places = {label: place for place, label in enumerate(labels)}
    taken = [len(labels) if x.unknown else places[x.predicted] for x in trial.predictions]
    confusion = np.zeros((len(labels), len(labels) + 1), np.int64)
    np.add.at(confusion, (given, np.array(taken)), 1)
    recalls = confusion.diagonal() / confusion.sum(axis=1)
    return Evaluation(
        method=options.method,
        parts=list(Selection(examples.joints).parts),
        folds=trial.folds,
        grouped=trial.grouped,
        accuracy=float(confusion.trace() / confusion.sum()),
        per_class=dict(zip(labels, recalls.tolist(), strict=True)),
        labels=labels,
        predicted=[*labels, UNKNOWN],
        confusion=confusion,
        lacking=len(examples.lacking),
        clips=sorted(trial.predictions, key=lambda each: each.name),
    )


def _work(examples: Examples, most_folds: int | None) -> int:
    """What `_cross_validate` will add to its meter."""
    return len(examples.clips) * (1 + len(np.unique(_assign_folds(examples.clips, most_folds)[0])))


def _cross_validate(
    store: Store, options: Options, examples: Examples, most_folds: int | None, meter: Meter
) -> _Trial:
    clips, found = examples.read(store, meter)
    fold_of, grouped = _assign_folds(clips, most_folds)
    if len({each.label for each in clips}) == len(clips):
        raise ModelError("every class has one clip, so none can be held out; label more clips")
    predictions = [Prediction(each.name, each.label, UNKNOWN, 0.0, True) for each in clips]
    chances = np.zeros(len(clips))
    for fold in np.unique(fold_of):
        seen, held = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        labels, subjects = [clips[i].label for i in seen], [clips[i].subject for i in seen]
        if len(set(labels)) > 1:  # Otherwise there is nothing to learn, and the fold is unknown.
            model, _ = Model.fit(options, examples.joints, rows_of(found, seen), labels, subjects)
            for batch in np.split(held, range(_BATCH, len(held), _BATCH)):
                decisions = model.predict(model.counted(rows_of(found, batch)))
                for at, i in enumerate(batch):
                    name, label = clips[i].name, clips[i].label
                    predictions[i] = Prediction(name, label, *outcome(model, decisions, at))
                    if label in model.labels:
                        chances[i] = decisions.confidences[at, model.labels.index(label)]
        meter.add(len(clips))
    return _Trial(predictions, chances, len(np.unique(fold_of)), grouped)


def _assign_folds(clips: Sequence[Stored], most: int | None) -> tuple[np.ndarray, bool]:
    classes = folds.numbered([each.label for each in clips])[1]
    return folds.assign(classes, [each.subject for each in clips], most)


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
    checks = _work(examples, _FOLDS) if checking else 0
    meter = Meter(progress, len(unlabelled) + checks)

    proposals, lacking = _proposals(store, models, unlabelled, meter)
    found = Review(sorted(proposals.values(), key=lambda each: each.name))
    found.lacking = lacking
    if checking:
        trial = _cross_validate(store, options, examples, _FOLDS, meter)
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
        for batch, found in read(store, alike, model.joints):
            decisions = model.predict(model.counted(found))
            for at, clip in enumerate(batch):
                proposals[clip] = Prediction(clip.name, None, *outcome(model, decisions, at))
            meter.add(len(batch))
    return proposals, lacking
