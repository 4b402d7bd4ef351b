"""`export`."""

import os
from pathlib import Path

import click

from motiondb.cli import options
from motiondb.cli.output import note, say
from motiondb.cli.stores import full_name, open_store
from motiondb.errors import FormatError
from motiondb.wording import counted


@click.command()
@options.store_argument
@click.argument("name")
@click.argument("file", type=click.Path(readable=False), default=".")
@options.frames_option
@click.option("--format", "kind", metavar="FORMAT", help="bvh, glb, c3d, trc, csv or npy.")
@click.option("--force", is_flag=True, help="Overwrite the file if it exists.")
def export(
    store: Path, name: str, file: str, frames: slice | None, kind: str | None, force: bool
) -> None:
    """Write the clip called NAME, or some of its frames, to a file.

    FILE's suffix chooses the format. Without one, it is BVH on the original rig where the clip
    has a rig, and otherwise C3D. In a folder, by default the current one, the file is named after
    the clip. For BVH and GLB, a clip without a rig gets a plain one.

    \b
    Examples:
      motiondb export lab.mdb library/kick03
      motiondb export lab.mdb kick03 kick.glb
      motiondb export lab.mdb trials/walk01 stride.trc --frames 120:230
    """
    from motiondb.formats import write
    from motiondb.query.export import file_stem, suffix_of

    with open_store(store) as db:
        whole = db.get(full_name(db, name))
    motion = options.cut(whole, frames)
    suffix = suffix_of(kind or ("bvh" if motion.skeleton else "c3d"))
    target = options.PATH.convert(file, None, None)
    if file.endswith(("/", os.sep)):
        target.mkdir(parents=True, exist_ok=True)
    if target.is_dir():
        start = motion.first_frame - whole.first_frame
        part = f"_{start}-{start + len(motion)}" if frames else ""
        target /= f"{file_stem(name.rstrip('/').rpartition('/')[2])}{part}{suffix}"
    elif not target.suffix:
        target = target.with_suffix(suffix)
    elif kind and target.suffix.lower() != suffix:
        raise click.UsageError(f"--format {kind} disagrees with the name {target}; leave one out")
    if os.path.lexists(target) and not force:
        raise FormatError(f"{target} exists; choose another name, or overwrite it with --force")
    write(motion, target)
    say(f"Wrote {target}: {counted(len(motion), 'frame')} at {motion.fps:g} Hz.")
    if target.suffix.lower() == ".npy":
        note(f"An array names no points. They are: {','.join(motion.points)}")
