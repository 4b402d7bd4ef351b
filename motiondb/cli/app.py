"""The command group: which commands there are, and how a failure becomes a line and a status."""

import atexit
import difflib
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import click

from motiondb.errors import MotionDBError
from motiondb.wording import printable

# Under each heading: the command, its module, and its line in the help.
SECTIONS = {
    "Start": [
        ("demo", "demo", "Try it out on a small synthetic library."),
        ("inspect", "describe", "Show how a file is read, and draft a mapping for it."),
        ("add", "add", "Store files or folders, creating the store if need be."),
        ("ui", "viewing", "Browse, search and label the clips in your browser."),
        ("shell", "shell", "Keep a store open and run commands on it."),
    ],
    "Ask": [
        ("search", "search", "Find the clips that move most like a query."),
        ("find", "search", "Find a query's movement inside longer takes."),
        ("overview", "explore", "Show groups of like clips, and the odd ones out."),
        ("embed", "explore", "Write the clips' vectors for other tools."),
        ("explain", "search", "Show what each stage of a search kept and cost."),
        ("compare", "viewing", "Show how a motion differs from another, or from a group."),
        ("show", "viewing", "Play a motion on a web page."),
        ("duplicates", "explore", "Find clips that are copies of one another."),
        ("list", "describe", "List the clips."),
        ("info", "describe", "Describe the store, or one clip."),
    ],
    "Label": [
        ("train", "labels", "Learn the stored clips' labels."),
        ("classify", "labels", "Name the action in a clip."),
        ("label", "labels", "Label the clips that have no label."),
        ("annotate", "labels", "Mark the actions in a long take."),
        ("evaluate", "labels", "Measure how well the labels are predicted."),
    ],
    "Change": [
        ("update", "editing", "Change labels, metadata or a name."),
        ("delete", "editing", "Remove clips."),
        ("export", "editing", "Write a stored motion to a file."),
        ("reindex", "editing", "Estimate the tolerances again and rebuild the index."),
    ],
    "Keep": [
        ("check", "upkeep", "Verify every stored value and the index."),
        ("backup", "upkeep", "Copy the store while it is in use."),
        ("compact", "upkeep", "Give unused space back to the disk."),
        ("merge", "add", "Add another store's clips."),
    ],
}
MODULES = {name: module for section in SECTIONS.values() for name, module, _ in section}
_INTERRUPTED, PIPE_CLOSED = 130, 141  # as a Unix shell reports those two signals

_ctrl_c = threading.Event()
"""Set when Ctrl-C is pressed, as an interrupted import or compilation raises some other error."""


class Commands(click.Group):
    """Imports a command's module only when the command is wanted."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the whole program."""
        # Searching numba's many objects for cycles, as they load and at exit, would take a
        # quarter of a one-off search's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _interrupt)
        # Python would print a traceback for a Ctrl-C that lands in a callback, or in its own exit.
        sys.unraisablehook = lambda x: None if _ctrl_c.is_set() else sys.__unraisablehook__(x)
        return self.main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in MODULES:
            members = vars(import_module(f"motiondb.cli.{MODULES[name]}")).values()
            return next(x for x in members if isinstance(x, click.Command) and x.name == name)
        if not ctx.resilient_parsing:
            near = difflib.get_close_matches(name.lower(), MODULES, n=1, cutoff=0.7)
            ctx.fail(f"There is no command {name!r}.{f' Did you mean {near[0]}?' if near else ''}")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        names, width = self.list_commands(ctx), max(map(len, MODULES))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(n.ljust(width), line) for n, _, line in section if n in names])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] in ([], ["help"], ["?"]):
            args = [*args[1:], "--help"]
        with _one_line_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_errors():
            return super().invoke(ctx)


@click.group("motiondb", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="motiondb")
def main() -> None:
    """A search engine for 3-D human motion.

    \b
    Examples:
      motiondb demo
      motiondb add lab.mdb trials/
      motiondb search lab.mdb walk.c3d --part left_leg
    """
    from motiondb.numeric import jit

    jit.compile_hooks[:] = [_say_compiling]


@cache
def _say_compiling() -> None:
    print("Compiling for this machine, which is slow the first time only...", file=sys.stderr)


def _interrupt(*_: object) -> None:
    _ctrl_c.set()
    raise KeyboardInterrupt


@contextmanager
def _one_line_errors() -> Iterator[None]:
    """Turn whatever the user or the system did wrong into a line on stderr, and click's Exit."""
    _ctrl_c.clear()
    try:
        yield
    except click.exceptions.Exit:
        raise
    except (Exception, KeyboardInterrupt) as error:
        line, status = _ending(error)
        try:
            sys.stdout.flush()
        except OSError:  # keep Python from failing on it again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        print(printable(line), file=sys.stderr, flush=True)
        raise click.exceptions.Exit(status) from None


def _ending(error: BaseException) -> tuple[str, int]:
    """The line and the status. A bug is raised again."""
    match error:
        case _ if _ctrl_c.is_set() or isinstance(error, KeyboardInterrupt | click.Abort):
            return "Interrupted.", _INTERRUPTED
        case click.UsageError():
            command = f"{error.ctx.command_path if error.ctx else ''} --help".strip()
            cause = " ".join(error.format_message().split())
            stop = "" if cause.endswith((".", "?", "?)")) else "."
            return f"Error: {cause}{stop} See `{command}`.", 2
        case MotionDBError() | click.ClickException():
            return f"Error: {error}", 1
        case BrokenPipeError():
            return "Stopped: the output was closed.", PIPE_CLOSED
        case OSError():
            place = error.filename or "the output"
            return f"Error: {place}: {error.strerror or error}; check the path and disk", 1
        case MemoryError():
            return "Error: out of memory; close other programs, or ask for less at once", 1
    raise error
