"""`train`, `classify`, `label`, `annotate` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options
from motiondb.cli.output import (
    emit,
    emit_facts,
    note,
    note_lacking,
    progress,
    say,
    write_page,
)
from motiondb.cli.stores import open_store, store_command
from motiondb.labels import DYNEMES
from motiondb.wording import counted, some

if TYPE_CHECKING:
    from motiondb import MotionDB
    from motiondb.labels.results import Evaluation

_MOST_MATRIX_LABELS = 30


_model_options = options.together(
    click.option(
        "--method",
        default="auto",
        metavar="METHOD",
        help="auto (the default); or on dynemes alone, svm or src (sparse representation).",
    ),
    options.parts("Learn only these, named as for search. By default, all that most clips have."),
    click.option(
        "--dynemes", type=int, default=DYNEMES, metavar="N", help=f"Key postures ({DYNEMES})."
    ),
    click.option("--by", metavar="KEY", help="The metadata that names performers (subject)."),
)


@store_command(writable=True)
@_model_options
@options.json_option
def train(db: "MotionDB", as_json: bool, **settings: Any) -> None:
    """Learn the stored clips' labels, and keep the model in the store.

    \b
    Examples:
      motiondb train lab.mdb
      motiondb train lab.mdb --part legs --by patient
    """
    with progress("Training") as report:
        done = db.train(progress=report, **settings)
    if as_json:
        emit([done], "json")
    else:
        basis = "on held-out subjects" if done.grouped else "on held-out clips, not subjects"
        emit_facts(
            {
                "clips": f"{done.clips:,}",
                "labels": some([f"{name} ({count:,})" for name, count in done.labels.items()], 30),
                "parts": ", ".join(done.parts),
                "method": f"{done.method}, {done.dynemes} dynemes",
                "accuracy": None if done.accuracy is None else f"about {done.accuracy:.0%} {basis}",
            }
        )
    note_lacking(done.lacking)
    if done.left_out:
        note(f"No clip of {some(done.left_out)} has those parts, so the model does not know it.")
    if done.stale:
        note("Labelled clips changed meanwhile, so the model is stale already.")


@store_command()
@options.output_options
@options.query_options
def classify(db: "MotionDB", query: options.Query, form: str) -> None:
    """Name the action in FILE, or in a stored clip.

    A motion that is unlike every class is "unknown". A stale model is refitted for the answer, if
    that takes a few seconds; `train` keeps the new one.

    \b
    Examples:
      motiondb classify lab.mdb new.c3d
      motiondb classify lab.mdb take.bvh --frames 120:300 --json
    """
    found = db.classify(query.load(db))
    if form == "json":
        emit([found], form)
        return
    others = [f"{each.label} {each.confidence:.2f}" for each in found.runners_up]
    if form == "csv":
        nearest = [each.name for each in found.examples]
        emit([vars(found) | {"runners_up": others, "examples": nearest}], form)
        return
    emit_facts(
        {
            "label": "unknown: unlike every class" if found.unknown else found.label,
            "confidence": None if found.unknown else f"{found.confidence:.2f}",
            "nearest" if found.unknown else "runners-up": ", ".join(others),
            "parts": ", ".join(found.parts),
        }
    )
    say()
    emit(found.examples, form, ["name", "label", "distance:.3f"])


@click.command()
@options.store_argument
@options.where_option
@click.option("--dry-run", is_flag=True, help="Only print the proposals; do not keep them.")
@click.option("--no-suspects", is_flag=True, help="Do not check the given labels, which is slow.")
@options.output_options
def label(store: Path, where: Any, dry_run: bool, no_suspects: bool, form: str) -> None:
    """Propose labels for the clips that have none, and list given labels that look wrong.

    A proposal is kept apart from the label, which never changes: `list --csv` shows it, and
    `--where predicted_label=walk` finds it.

    \b
    Examples:
      motiondb label lab.mdb
      motiondb label lab.mdb --where subject=s9 --dry-run --csv
    """
    from motiondb.labels.results import Prediction

    with open_store(store, writable=not dry_run) as db, progress("Labelling") as report:
        found = db.label(where=where, suspects=not no_suspects, save=not dry_run, progress=report)
    proposals, suspects = found.proposals, found.suspects
    if form != "table":
        emit(found, form, kind=Prediction)
    else:
        blank = {"predicted": "(unknown)", "confidence": None}
        rows = [vars(each) | (blank if each.unknown else {}) for each in proposals]
        emit(rows, form, ["name", "predicted", "confidence:.2f"])
        if proposals and suspects:
            say()
        emit(suspects, form, ["name", "label", "predicted", "confidence:.2f"])
    unknown = sum(each.unknown for each in proposals)
    rest = f"; {counted(unknown, 'clip')} unlike every class" if unknown else ""
    proposed = f"Proposed {counted(len(proposals) - unknown, 'label')}{rest}."
    note(proposed if proposals or found.lacking else "No clip lacks a label.")
    if found.checked:
        note(f"Checked {counted(found.checked, 'given label')}: {len(suspects):,} in doubt.")
    note_lacking(found.lacking)


@store_command()
@options.html_option
@options.output_options
@options.query_options
def annotate(db: "MotionDB", query: options.Query, html: Path | None, form: str) -> None:
    """Mark the actions in a long take: FILE, or a stored clip.

    Frames count from the take's first, which is 0, and stop is excluded.

    \b
    Examples:
      motiondb annotate lab.mdb session.c3d
      motiondb annotate lab.mdb --name takes/day2 --html timeline.html
    """
    from motiondb.labels.results import Range

    with progress("Annotating") as report:
        found = db.annotate(query.load(db), progress=report)
    first, fps = (query.frames and query.frames.start) or 0, found.motion.fps
    if html:
        from motiondb import view

        write_page(html, view.timeline_page(found.motion, found, skipped=first))
    rows = [vars(x) | {"start": first + x.start, "stop": first + x.stop} for x in found]
    if form == "table":
        rows = [x | {"from_s": x["start"] / fps, "to_s": x["stop"] / fps} for x in rows]
    columns = ["label", "start", "stop", "from_s:.2f", "to_s:.2f", "confidence:.2f"]
    emit(rows, form, columns, kind=Range)
    if not found:
        note("Nothing was recognised.")


@store_command()
@_model_options
@click.option("--folds", type=int, metavar="N", help="Group the subjects into N folds, for speed.")
@options.html_option
@options.output_options
def evaluate(db: "MotionDB", html: Path | None, form: str, **settings: Any) -> None:
    """Measure how well the labels are predicted for performers left out of training.

    Each subject is left out in turn. The stored model is neither used nor changed. --csv prints
    each clip's prediction.

    \b
    Examples:
      motiondb evaluate lab.mdb --html confusion.html
      motiondb evaluate lab.mdb --method svm --part legs --folds 5
    """
    with progress("Evaluating") as report:
        found = db.evaluate(progress=report, **settings)
    if html:
        from motiondb import view

        write_page(html, view.evaluation_page(found))
    if form == "table":
        _print_evaluation(found)
    else:
        emit([found] if form == "json" else found.clips, form)
    if not found.grouped:
        note(
            "No subjects could be held out, so expect less on new performers; "
            "give the clips a subject, or name the key with --by."
        )
    note_lacking(found.lacking)


def _print_evaluation(found: "Evaluation") -> None:
    counts = found.confusion
    emit_facts(
        {
            "accuracy": f"{found.accuracy:.1%} ({counts.trace():,} of {counts.sum():,})",
            "folds": f"{found.folds}, by {'subject' if found.grouped else 'clip'}",
            "method": found.method,
            "parts": ", ".join(found.parts),
        }
    )
    say()
    rows = []
    for i, name in enumerate(found.labels):
        wrong = [j for j in (-counts[i]).argsort(kind="stable") if counts[i, j] and j != i]
        taken = some([f"{found.predicted[j]} ({counts[i, j]})" for j in wrong], 3)
        row = {"label": name, "clips": counts[i].sum(), "accuracy": found.per_class[name]}
        rows.append({"#": i + 1, **row, "taken for": taken})
    emit(rows, "table", ["#", "label", "clips:,", "accuracy:.1%", "taken for"])
    if len(rows) > _MOST_MATRIX_LABELS:
        note("The confusion matrix is too wide for a terminal; --html and --json have it.")
        return
    say("", "Rows are given labels, columns predicted ones, and ? is unknown.")
    heads = [*map(str, range(1, len(rows) + 1)), "?"]
    width = 1 + len(str(max(counts.max(), len(rows))))
    for head, cells in zip(["", *heads], [heads, *counts.tolist()], strict=False):
        say("".join(str(cell or ".").rjust(width) for cell in [head or " ", *cells]))
