"""`list`, `info` and `inspect`: what a store, a clip or a file holds."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb import formats
from motiondb.cli import options
from motiondb.cli.output import emit, emit_facts, note, say
from motiondb.cli.stores import store_command
from motiondb.errors import FormatError, MotionDBError
from motiondb.formats.files import atomic_write
from motiondb.wording import size, some

if TYPE_CHECKING:
    from motiondb import MotionDB
    from motiondb.body.rig import Rig
    from motiondb.index.summary import Summary

_MOST_EVENTS = 40


@store_command("list")
@options.where_option
@click.option("--names", is_flag=True, help="Print only the names, one on each line.")
@options.output_options
def list_clips(db: "MotionDB", where: Any, names: bool, form: str) -> None:
    """List the clips by name, with their lengths, labels and metadata.

    \b
    Examples:
      motiondb list lab.mdb
      motiondb list lab.mdb --where 'label in walk,run' --where 'age>=40' --csv
    """
    from motiondb.catalog import Clip

    if names and form != "table":
        raise click.UsageError(f"give --names or --{form}, not both")
    clips = db.clips(where=where)
    if not names:
        emit(clips, form, ["name", "frames", "duration:.2f", "label", "predicted", "meta"], Clip)
    elif clips:
        say(*(clip.name for clip in clips))
    if not clips:
        note("No clip matches." if where else "The store is empty.")


@store_command()
@click.argument("name", required=False)
@options.output_options
def info(db: "MotionDB", name: str | None, form: str) -> None:
    """Describe the store, or the clip called NAME.

    \b
    Examples:
      motiondb info lab.mdb
      motiondb info lab.mdb trials/walk01 --json
    """
    clip = None if name is None else db.clip(options.full_name(db, name))
    if form != "table":
        emit([clip or db.info()], form)
    elif clip is None:
        _show_store(db.info())
    else:
        facts = {"name": clip.name, "label": clip.label}
        facts["predicted"] = clip.predicted and f"{clip.predicted} ({clip.confidence:.2f})"
        emit_facts(facts | _length(clip.frames, clip.first_frame, clip.fps) | {"parts": clip.parts})
        if clip.meta:
            say()
            emit_facts(clip.meta)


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


@click.command()
@click.argument("file", type=options.path)
@click.option(
    "--draft", type=options.path, metavar="FILE", help="Write a file to correct for --mapping."
)
@options.json_option
@options.read_options
def inspect(file: Path, draft: Path | None, as_json: bool, reading: dict[str, Any]) -> None:
    """Show how FILE is read: its frames, people, joints, gaps and events.

    It needs no store, and also works where no body can be found among the points.

    \b
    Examples:
      motiondb inspect walk.c3d
      motiondb inspect odd.trc --draft lab.toml
      motiondb inspect odd.trc --mapping lab.toml
    """
    if draft and os.path.lexists(draft):
        raise FormatError(f"{draft}: it exists; choose another name for the draft")
    parsing = {key: reading.pop(key, None) for key in ("points", "skeleton", "take")}
    recording = formats.parse(file, **parsing)
    facts: dict[str, Any] = {
        "file": str(file),
        "format": recording.format,
        "take": recording.take,
        "frames": len(recording.positions),
        "first_frame": recording.first_frame,
        "fps": recording.fps,
        "people": [name for name in recording.people if name],
        "points": recording.points,
        "events": recording.events,
        "warnings": recording.warnings,
    }
    try:
        motion = formats.to_motion(recording, file, **reading)
    except MotionDBError:
        _show_file(facts, None, as_json)  # which helps to choose the missing option
        raise
    if draft:
        with atomic_write(draft) as mapping:
            mapping.write(motion.rig.draft().encode())
        note(f"Wrote {draft}; correct it, then give it with --mapping.")
    facts.update(fps=motion.fps, points=motion.points, events=motion.events)
    _show_file(facts, motion.rig, as_json)
    if motion.rig.problem and not draft:
        note("--draft FILE writes a mapping file to fill in.")


def _show_file(facts: dict[str, Any], rig: "Rig | None", as_json: bool) -> None:
    if as_json:
        emit([facts | {"rig": rig}], "json")
        return
    frames, events = facts["frames"], facts["events"]
    lines = {key: facts[key] for key in ("file", "format", "take", "people")}
    lines |= _length(frames, facts["first_frame"], facts["fps"])
    lines |= {"points": len(facts["points"]), "warnings": "; ".join(facts["warnings"])}
    if rig:
        gaps = sorted(rig.gaps.items(), key=lambda gap: -gap[1])
        lost = some([f"{point} {count}" for point, count in gaps], 20)
        start, stop = rig.frames or (0, frames)
        lines |= {
            "units": rig.units or "unknown",
            "up": rig.up or "unknown",
            "parts": rig.parts or "none",
            "searched": f"frames {start}:{stop}" if stop - start < frames else None,
            "gaps": f"frames lost: {lost}" if gaps else "none",
            "unused": some(rig.unused, 200 if rig.problem else 30),
            "notes": " ".join(rig.notes),
            "problem": rig.problem,
        }
    emit_facts(lines | {"events": len(events) or "none"})
    if rig and (joints := rig.joints or rig.landmarks):
        say()
        marks = dict.fromkeys(rig.estimated, " (estimated)")
        emit_facts({x: ", ".join(points) + marks.get(x, "") for x, points in joints.items()})
    if events:
        say()
        emit(events[:_MOST_EVENTS], "table", ["frame", "label", "side"])
    if len(events) > _MOST_EVENTS:
        note(f"--json shows all {len(events):,} events.")


def _length(frames: int, first_frame: int, fps: float | None) -> dict[str, Any]:
    numbers = f", numbered {first_frame} to {first_frame + frames - 1} in the source"
    return {
        "frames": f"{frames}{numbers if first_frame else ''}",
        "rate": f"{fps:g} Hz, so {frames / fps:.2f} s" if fps else "not stated",
    }
