"""`demo`."""

import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import click

from motiondb.cli import options
from motiondb.cli.app import main
from motiondb.cli.output import progress, say
from motiondb.errors import FormatError
from motiondb.formats.files import atomic_write, naming

# Also the sign by which the folder is known as the demo's own.
_README = """\
`motiondb demo` wrote this folder. Its clips are synthetic: no person was recorded for them.
Delete it when you are done.
"""
_NEWCOMER = 4  # the first performer who is not in the library


@click.command()
@click.argument("folder", type=options.path, default="motiondb-demo")
def demo(folder: Path) -> None:
    """Write a small library of synthetic clips, store them, and search them.

    Everything goes into FOLDER, by default motiondb-demo, which has to be new, empty, or from an
    earlier run.

    \b
    Example:
      motiondb demo
    """
    store, kick, squat = folder / "demo.mdb", folder / "kick.bvh", folder / "squat.bvh"
    library, page = folder / "synthetic", folder / "hits.html"
    with naming(folder), progress("Writing synthetic clips"):
        _claim(folder)
        _write(library, {"kick_left": kick, "squat": squat})
    leg = "--part", "left_leg"
    tour: dict[str, list[str | Path]] = {
        "Store them:": ["add", store, library, "--pattern", "{label}/{label}_{subject}_*"],
        "Whose left leg moves as in this new kick?": ["search", store, kick, *leg, "-k", "5"],
        "And which whole bodies move like this squat?": ["search", store, squat, "--html", page],
    }
    try:
        say(f"{library} holds synthetic BVH clips: no person was recorded for them.")
        _run(tour)
    except BrokenPipeError:  # as under `| head`: the store and the page are still wanted
        with Path(os.devnull).open("w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
            _run(tour)
        raise
    say(
        "",
        "Next, try:",
        f"  {_line('search', store, kick, *leg, '--mirror')}",
        f"  {_line('search', store, '--text', 'sit down')}",
        f"  {_line('overview', store)}",
        f"  {_line('train', store)}",
        f"  {_line('classify', store, squat)}",
        f"  {_line('shell', store)}",
        "  motiondb add my.mdb YOUR_FOLDER --folder-labels",
        "  motiondb --help",
        "",
        "To see the clips play, and search them in your browser, start the app:",
        f"  {_line('ui', store)}",
    )


def _run(tour: dict[str, list[str | Path]]) -> None:
    """Print each heading and its command, and run that."""
    root = click.get_current_context().find_root()
    for heading, words in tour.items():
        say("", heading, f"$ {_line(*words)}")
        name, command, arguments = main.resolve_command(root, [*map(str, words)])
        assert command
        with command.make_context(name, arguments, parent=root) as ctx:
            command.invoke(ctx)


def _claim(folder: Path) -> None:
    sign = folder / "README.txt"
    if sign.is_file() and sign.read_text("utf-8", errors="replace") == _README:
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FormatError("it holds other things; name a new folder, as in `motiondb demo try`")
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_write(sign) as file:
        file.write(_README.encode())


def _write(library: Path, queries: dict[str, Path]) -> None:
    """Only what is missing, so that whatever the user has changed stays."""
    from motiondb.demo import perform, write_library
    from motiondb.formats import write

    if not library.exists():
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            write_library(draft := Path(scratch, library.name), performers=_NEWCOMER)
            draft.rename(library)
    for action, path in queries.items():
        if not path.exists():
            write(perform(action, performer=_NEWCOMER), path)


def _line(*words: str | Path) -> str:
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(["motiondb", *map(str, words)])
