"""Cross-validation on a store's clips: the accuracy, and a review of given and missing labels.

Everything is fitted inside each fold.
"""

from collections.abc import Collection, Iterator
from numbers import Integral

import numpy as np

from motiondb.body.selection import Selection
from motiondb.errors import ModelError, QueryError
from motiondb.labels import folds
from motiondb.labels.examples import EVERY_PART, Examples, Meter, Stored, UnfitError, listed, read
from motiondb.labels.features import rows_of
from motiondb.labels.model import Model, Outcome
from motiondb.labels.options import Options
from motiondb.labels.results import UNKNOWN, Evaluation, Prediction, Review
from motiondb.labels.training import Models
from motiondb.progress import Progress
from motiondb.store import Store

_BATCH, _FOLDS = 256, 5
_SURE, _UNLIKELY = 0.8, 0.05
"""A label looks wrong when another is this sure, and it is this unlikely itself."""


def evaluate(
    store: Store, options: Options, most_folds: int | None, progress: Progress | None
) -> Evaluation:
    if most_folds is not None and (not isinstance(most_folds, Integral) or most_folds < 2):
        raise QueryError(f"folds is {most_folds!r}; give a whole number, 2 or more")
    examples = Examples.of(store, options)
    if not examples.repeated:
        raise ModelError("every class has one clip, so none can be held out; label more clips")
    fold_of, grouped = examples.folds(most_folds)
    meter = Meter(progress, len(fold_of) * (1 + (count := len(set(fold_of.values())))))
    clips = [each for each, _ in _cross_validate(examples, fold_of, meter)]
    meter.finish()

    labels, given = folds.numbered([each.label or "" for each in clips])
    places = {label: place for place, label in enumerate(labels)}
    taken = np.array([len(labels) if x.unknown else places[x.predicted] for x in clips])
    confusion = np.zeros((len(labels), len(labels) + 1), np.int64)
    np.add.at(confusion, (given, taken), 1)
    recalls = confusion.diagonal() / confusion.sum(axis=1)
    return Evaluation(
        method=options.method,
        parts=list(Selection(examples.joints).parts),
        folds=count,
        grouped=grouped,
        accuracy=float(confusion.trace() / confusion.sum()),
        per_class=dict(zip(labels, recalls.tolist(), strict=True)),
        labels=labels,
        predicted=[*labels, UNKNOWN],
        confusion=confusion,
        lacking=len(examples.lacking),
        clips=sorted(clips, key=lambda each: each.name),
    )


def _cross_validate(
    examples: Examples, fold_of: dict[Stored, int], meter: Meter
) -> Iterator[tuple[Prediction, float]]:
    """Each clip's prediction without its fold, and the confidence that its given label got."""
    clips, found = examples.read(meter)
    assigned = np.array([fold_of[each] for each in clips])
    for fold in np.unique(assigned):
        seen, held = np.flatnonzero(assigned != fold), np.flatnonzero(assigned == fold)
        known = [clips[i] for i in seen]
        if len({each.label for each in known}) < 2:  # There is nothing to learn.
            yield from ((Prediction(clips[i].name, clips[i].label, *Outcome()), 0) for i in held)
            continue
        model = Model.fit(examples.options, examples.joints, known, rows_of(found, seen))
        for batch in np.split(held, range(_BATCH, len(held), _BATCH)):
            for i, decision in zip(batch, model.predict(rows_of(found, batch)), strict=True):
                name, label = clips[i].name, clips[i].label
                chances = dict(zip(model.labels, decision.confidences, strict=True))
                yield Prediction(name, label, *decision.outcome), chances.get(label, 0)
        meter.add(len(clips))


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
        wanted = [x for x in listed(txn, models.options.by) if rows is None or x.row in rows]
    unlabelled = [each for each in wanted if not each.label]
    names = {each.name for each in wanted if each.label}
    examples = Examples.of(store, models.options) if suspects and names else None
    checks = len(examples.clips) * (1 + _FOLDS) if examples else 0
    meter = Meter(progress, len(unlabelled) + checks)

    found, proposals = Review(), {}
    for parts in {each.parts for each in unlabelled}:
        alike = [each for each in unlabelled if each.parts == parts]
        try:
            model = models.current(parts).model
        except UnfitError:
            found.lacking += len(alike)
            continue
        for batch, features in read(store, alike, model.joints, meter):
            for clip, decision in zip(batch, model.predict(features), strict=True):
                proposals[clip] = Prediction(clip.name, None, *decision.outcome)
    found += sorted(proposals.values(), key=lambda each: each.name)

    if examples and examples.repeated:
        trial = _cross_validate(examples, examples.folds(_FOLDS)[0], meter)
        checked = [(each, chance) for each, chance in trial if each.name in names]
        wrong = [x for x, chance in checked if x.confidence >= _SURE and chance <= _UNLIKELY]
        found += sorted(wrong, key=lambda each: -each.confidence)
        found.checked = len(checked)
    meter.finish()
    return found, proposals
