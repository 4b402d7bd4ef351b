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
@click.argument("folder", type=options.PATH, default="motiondb-demo")
def demo(folder: Path) -> None:
    """Write a small library of synthetic clips, store them, and search them.

    Everything goes into FOLDER, by default motiondb-demo, which has to be new, empty, or from an
    earlier run.

    \b
    Example:
      motiondb demo
    """
    library, store, page = folder / "synthetic", folder / "demo.mdb", folder / "hits.html"
    kick, squat = folder / "kick.bvh", folder / "squat.bvh"
    with naming(folder), progress("Writing synthetic clips"):
        _claim(folder)
        _write(library, {"kick_left": kick, "squat": squat})
    try:
        _tour(library, store, kick, squat, page)
    except BrokenPipeError:  # as under `| head`: the store and the page are still wanted
        with Path(os.devnull).open("w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
            _tour(library, store, kick, squat, page)
        raise

    say()
    say("Next, try:")
    for words in (
        ("search", store, kick, "--part", "left_leg", "--mirror"),
        ("search", store, "--text", "sit down"),
        ("overview", store),
        ("train", store),
        ("classify", store, squat),
        ("shell", store),
        ("add", "my.mdb", "YOUR_FOLDER", "--folder-labels"),
        ("--help",),
    ):
        say(f"  {_line(*words)}")
    say()
    say("To see the clips play, and search them in your browser, start the app:")
    say(f"  {_line('ui', store)}")


def _tour(library: Path, store: Path, kick: Path, squat: Path, page: Path) -> None:
    say(f"{library} holds synthetic BVH clips: no person was recorded for them.")

    _show("Store them:", "add", store, library, "--sheet", library / "labels.csv")
    limb = "--part", "left_leg", "-k", "5"
    _show("Whose left leg moves as in this kick, by a new performer?", "search", store, kick, *limb)
    _show("And which whole bodies move like this squat?", "search", store, squat, "--html", page)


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
            draft = Path(scratch, library.name)
            rows = ["file,label,subject"]
            for path in write_library(draft, performers=_NEWCOMER):
                performer = path.stem.split("_")[-2]
                rows.append(f"{path.name},{path.parent.name},{performer}")
            (draft / "labels.csv").write_text("\n".join(rows) + "\n", "utf-8")
            draft.rename(library)
    for action, path in queries.items():
        if not path.exists():
            write(perform(action, performer=_NEWCOMER), path)


def _show(heading: str, *words: str | Path) -> None:
    """Print a command, and run it."""
    say()
    say(heading)
    say(f"$ {_line(*words)}")
    root = click.get_current_context().find_root()
    assert isinstance(root.command, click.Group)
    name, command, arguments = root.command.resolve_command(root, list(map(str, words)))
    assert command
    with command.make_context(name, arguments, parent=root) as ctx:
        command.invoke(ctx)


def _line(*words: str | Path) -> str:
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(["motiondb", *map(str, words)])
