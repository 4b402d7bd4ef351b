"""`inspect`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motiondb.cli import options
from motiondb.cli.listing import span
from motiondb.cli.output import emit, emit_facts, note, plain, say, some
from motiondb.errors import FormatError, MotionDBError
from motiondb.formats.files import atomic_write

if TYPE_CHECKING:
    from motiondb.body.rig import Rig

_MOST_EVENTS = 40


@click.command()
@click.argument("file", type=options.PATH)
@click.option(
    "--draft",
    type=options.PATH,
    metavar="FILE",
    help="Write a mapping file, to correct and then give with --mapping.",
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
    from motiondb.formats import parse, to_motion

    parsing = {key: reading.pop(key, None) for key in ("points", "skeleton", "take")}
    recording = parse(file, **parsing)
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
        motion = to_motion(recording, file, **reading)
    except MotionDBError:
        _show(facts, None, as_json=as_json)  # what it says helps to choose the missing option
        raise
    rig = motion.rig
    facts |= {"fps": motion.fps, "points": motion.points, "events": motion.events}
    if draft:
        if os.path.lexists(draft):
            raise FormatError(f"{draft}: it exists; choose another name for the draft")
        with atomic_write(draft) as mapping:
            mapping.write(rig.draft().encode())
        note(f"Wrote {draft}; correct it, then give it with --mapping.")
    _show(facts, rig, as_json=as_json)
    if rig.problem and not draft:
        note("--draft FILE writes a mapping file to fill in.")


def _show(facts: dict[str, Any], rig: "Rig | None", *, as_json: bool) -> None:
    if as_json:
        emit([{**facts, "rig": rig}], "json")
        return
    frames, fps = facts["frames"], facts["fps"]
    lines = {
        "file": facts["file"],
        "format": facts["format"],
        "take": facts["take"],
        "frames": span(frames, facts["first_frame"]),
        "rate": f"{fps:g} Hz, so {frames / fps:.2f} s" if fps else "not stated",
        "people": facts["people"],
        "points": len(facts["points"]),
        "warnings": "; ".join(facts["warnings"]),
    }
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
    emit_facts(lines | {"events": len(facts["events"]) or "none"})
    if rig and (found := rig.joints or rig.landmarks):
        say()
        joints = {
            joint: ", ".join(points) + (" (estimated)" if joint in rig.estimated else "")
            for joint, points in found.items()
        }
        emit_facts(joints)
    if events := facts["events"]:
        say()
        rows = [{**plain(event), "side": event.side or None} for event in events[:_MOST_EVENTS]]
        emit(rows, "table", ["frame", "label", "side"])
        if len(events) > _MOST_EVENTS:
            note(f"--json shows all {len(events):,} events.")
