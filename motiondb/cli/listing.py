"""`list` and `info`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options
from motiondb.cli.output import emit, emit_facts, note, say, some
from motiondb.cli.stores import full_name, open_store
from motiondb.wording import size

if TYPE_CHECKING:
    from motiondb.catalog import Clip
    from motiondb.index.summary import Summary


@click.command("list")
@options.store_argument
@options.where_option
@click.option("--names", is_flag=True, help="Print only the names, one on each line.")
@options.output_options
def list_clips(store: Path, where: Any, names: bool, form: str) -> None:
    """List the clips by name, with their lengths, labels and metadata.

    \b
    Examples:
      motiondb list lab.mdb
      motiondb list lab.mdb --where 'label in walk,run' --where 'age>=40' --csv
    """
    from motiondb.catalog import Clip

    if names and form != "table":
        raise click.UsageError(f"give --names or --{form}, not both")
    with open_store(store) as db:
        clips = db.clips(where=where)
    if names:
        for clip in clips:
            say(clip.name)
    else:
        columns = ["name", "frames", "duration:.2f", "label", "predicted", "meta"]
        emit(clips, form, columns, kind=Clip)
    if not clips:
        note("No clip matches." if where else "The store is empty.")


@click.command()
@options.store_argument
@click.argument("name", required=False)
@options.output_options
def info(store: Path, name: str | None, form: str) -> None:
    """Describe the store, or the clip called NAME.

    \b
    Examples:
      motiondb info lab.mdb
      motiondb info lab.mdb trials/walk01 --json
    """
    with open_store(store) as db:
        name = None if name is None else full_name(db, name)
        if form != "table":
            emit([db.info() if name is None else db.clip(name)], form)
        elif name is None:
            _show_store(db.info())
        else:
            _show_clip(db.clip(name))


def _show_store(summary: "Summary") -> None:
    minutes, seconds = divmod(round(summary.seconds), 60)
    hours = f"{minutes // 60:,} h " if minutes >= 60 else ""
    labels = sorted(summary.labels.items(), key=lambda item: -item[1])
    settings = summary.settings
    emit_facts(
        {
            "store": summary.path,
            "format": summary.format,
            "clips": f"{summary.clips:,}",
            "motion": f"{hours}{minutes % 60} min {seconds} s",
            "size": f"{size(summary.bytes)}, of which the index is {size(summary.derived_bytes)}",
            "labels": some([f"{label} ({count:,})" for label, count in labels], 30),
            "unlabelled": summary.clips - sum(summary.labels.values()) or None,
            "keys": summary.keys,
            "settings": f"similar {','.join(settings.similar) or 'none'}, "
            f"epsilon {settings.epsilon:g}, heterogeneity {settings.heterogeneity:g}",
        }
    )
    if summary.trees:
        say()
        trees = [{"tree": part, **vars(tree)} for part, tree in summary.trees.items()]
        emit(trees, "table", ["tree", "clips:,", "groups:,", "copies:.1f"])


def _show_clip(clip: "Clip") -> None:
    emit_facts(
        {
            "name": clip.name,
            "label": clip.label,
            "predicted": clip.predicted,
            "confidence": None if clip.confidence is None else f"{clip.confidence:.2f}",
            "frames": span(clip.frames, clip.first_frame),
            "rate": f"{clip.fps:g} Hz",
            "duration": f"{clip.duration:.2f} s",
            "parts": clip.parts,
        }
    )
    if clip.meta:
        say()
        emit_facts(clip.meta)


def span(frames: int, first_frame: int) -> str:
    """How many frames there are, and how the source numbers them, if not from 0."""
    numbers = f", numbered {first_frame} to {first_frame + frames - 1} in the source"
    return f"{frames}{numbers if first_frame else ''}"
