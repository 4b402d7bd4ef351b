"""Cross-validation on a store's own clips. Everything is fitted inside each fold."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from motiondb.body.selection import Selection
from motiondb.errors import ModelError, QueryError
from motiondb.labels import folds
from motiondb.labels.evidence import rows_of
from motiondb.labels.examples import Examples, Meter, Stored, listed
from motiondb.labels.model import Model
from motiondb.labels.options import Options
from motiondb.labels.results import UNKNOWN, Evaluation, Prediction
from motiondb.labels.trained import outcome
from motiondb.progress import Progress
from motiondb.store import Store

_BATCH = 512


class Trial(NamedTuple):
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
    meter = Meter(progress, work(examples, most_folds))
    trial = cross_validate(store, options, examples, most_folds, meter)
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


def work(examples: Examples, most_folds: int | None) -> int:
    """What `cross_validate` will add to its meter."""
    return len(examples.clips) * (1 + len(np.unique(_dealt(examples.clips, most_folds)[0])))


def cross_validate(
    store: Store, options: Options, examples: Examples, most_folds: int | None, meter: Meter
) -> Trial:
    clips, found = examples.read(store, options.method, meter)
    dealt, grouped = _dealt(clips, most_folds)
    if len({each.label for each in clips}) == len(clips):
        raise ModelError("every class has one clip, so none can be held out; label more clips")
    predictions = [Prediction(each.name, each.label, UNKNOWN, 0.0, True) for each in clips]
    chances = np.zeros(len(clips))
    for fold in np.unique(dealt):
        seen, held = np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)
        labels, subjects = [clips[i].label for i in seen], [clips[i].subject for i in seen]
        if len(set(labels)) > 1:  # Otherwise there is nothing to learn, and the fold is unknown.
            model, _ = Model.fit(options, examples.joints, rows_of(found, seen), labels, subjects)
            for batch in np.split(held, range(_BATCH, len(held), _BATCH)):
                verdicts = model.judge(model.counted(rows_of(found, batch)))
                for at, i in enumerate(batch):
                    name, label = clips[i].name, clips[i].label
                    predictions[i] = Prediction(name, label, *outcome(model, verdicts, at))
                    if label in model.labels:
                        chances[i] = verdicts.confidences[at, model.labels.index(label)]
        meter.add(len(clips))
    return Trial(predictions, chances, len(np.unique(dealt)), grouped)


def _dealt(clips: Sequence[Stored], most: int | None) -> tuple[np.ndarray, bool]:
    classes = folds.numbered([each.label for each in clips])[1]
    return folds.deal(classes, [each.subject for each in clips], most)
