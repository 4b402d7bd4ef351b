"""The page of an evaluation: which labels are taken for which."""

import numpy as np

from motiondb.labels.results import Evaluation
from motiondb.view.markup import MOST_ROWS, Markup, dotted, note, section, short, table, tag
from motiondb.view.page import page
from motiondb.wording import counted

_MOST_LABELS, _MOST_MISTAKES, _SHADES = 60, 10, 5
_ROOMY = 16  # more labels than this get small cells


def evaluation_page(evaluation: Evaluation) -> str:
    labels, counts = evaluation.labels, np.asarray(evaluation.confusion)
    right, clips, called = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    wrong = counts.copy()
    np.fill_diagonal(wrong, 0)
    worst = np.argsort(-wrong.sum(axis=1), kind="stable")

    pairs = np.argwhere(wrong)
    pairs = pairs[np.argsort(-wrong[tuple(pairs.T)], kind="stable")[:_MOST_MISTAKES]]
    mistakes = [(labels[i], evaluation.predicted[j], wrong[i, j]) for i, j in pairs]
    rows = (
        (labels[i], clips[i], right[i], _share(right[i], clips[i]), _share(right[i], called[i]))
        for i in np.sort(worst[:MOST_ROWS])
    )
    return page(
        f"Accuracy {evaluation.accuracy:.1%}",
        dotted(
            counted(int(clips.sum()), "clip"),
            counted(len(labels), "label"),
            counted(evaluation.folds, "fold"),
            f"method {evaluation.method}",
            evaluation.lacking and f"{evaluation.lacking:,} left out for lack of a part",
        ),
        note(
            "Each fold holds out whole subjects."
            if evaluation.grouped
            else "The folds do not hold out whole subjects, so expect less on new people."
        ),
        _matrix(evaluation, counts, sorted(worst[:_MOST_LABELS].tolist())),
        section("Commonest mistakes", table(("Label", "Taken for", "Clips"), mistakes, text=(0, 1)))
        if mistakes
        else None,
        section(
            "Labels", table(("Label", "Clips", "Right", "Recall", "Precision"), rows, text=(0,))
        ),
        data=None,
    )


def _matrix(evaluation: Evaluation, counts: np.ndarray, shown: list[int]) -> Markup:
    labels, predicted = evaluation.labels, evaluation.predicted
    columns = [*shown, *range(len(labels), len(predicted))]

    def cell(i: int, j: int) -> Markup:
        if not counts[i, j]:
            return tag("td")
        shade = int(np.ceil(_SHADES * counts[i, j] / counts[i].sum()))
        taken = f"{short(labels[i], 60)} taken for {short(predicted[j], 60)}"
        return tag(
            "td",
            counts[i, j],
            class_=f"{'right' if i == j else 'wrong'} shade-{shade}",
            title=f"{taken}: {counts[i, j]} of {counts[i].sum()}",
        )

    def heading(label: str, scope: str) -> Markup:
        return tag("th", tag("span", short(label, 32)), scope=scope, title=label)

    head = tag("tr", tag("th"), *(heading(predicted[j], "col") for j in columns))
    rows = (tag("tr", heading(labels[i], "row"), *(cell(i, j) for j in columns)) for i in shown)
    style = "matrix dense" if len(shown) > _ROOMY else "matrix"
    grid = tag("table", tag("thead", head), tag("tbody", *rows), class_=style)
    text = "Each row is a true label, and each column what its clips were taken for."
    if len(shown) < len(labels):
        text += f" These are the {len(shown)} labels with the most mistakes."
    return section("Confusion matrix", note(text), tag("div", grid, class_="scroll"))


def _share(some: int, of: int) -> str:
    return f"{some / of:.0%}" if of else "–"
