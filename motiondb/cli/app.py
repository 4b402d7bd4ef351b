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

from motiondb.cli.output import note
from motiondb.errors import MotionDBError

# Under each heading: the command, its module, and its line in the help.
SECTIONS = {
    "Start": [
        ("demo", "demo", "Try it out on a small synthetic library."),
        ("inspect", "inspect", "Show how a file is read, and draft a mapping for it."),
        ("add", "add", "Store files or folders, creating the store if need be."),
        ("ui", "ui", "Browse, search and label the clips in your browser."),
        ("shell", "shell", "Keep a store open and run commands on it."),
    ],
    "Ask": [
        ("search", "search", "Find the clips that move most like a query."),
        ("find", "search", "Find a query's movement inside longer takes."),
        ("overview", "overview", "Show groups of like clips, and the odd ones out."),
        ("embed", "search", "Write the clips' vectors for other tools."),
        ("explain", "search", "Show what each stage of a search kept and cost."),
        ("compare", "viewing", "Show how a motion differs from another, or from a group."),
        ("show", "viewing", "Play a motion on a web page."),
        ("duplicates", "duplicates", "Find clips that are copies of one another."),
        ("list", "listing", "List the clips."),
        ("info", "listing", "Describe the store, or one clip."),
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
        ("export", "export", "Write a stored motion to a file."),
        ("reindex", "editing", "Estimate the tolerances again and rebuild the index."),
    ],
    "Keep": [
        ("check", "upkeep", "Verify every stored value and the index."),
        ("backup", "upkeep", "Copy the store while it is in use."),
        ("compact", "upkeep", "Give unused space back to the disk."),
        ("merge", "upkeep", "Add another store's clips."),
    ],
}
MODULES = {name: module for section in SECTIONS.values() for name, module, _ in section}
_INTERRUPTED, PIPE_CLOSED = 130, 141  # as a Unix shell reports those two signals

_pressed = threading.Event()
"""Whether Ctrl-C was pressed during the current command."""


class Commands(click.Group):
    """Imports a command's module only when the command is wanted."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the whole program."""
        # Searching numba's many objects for cycles, as they load and at exit, would take a
        # quarter of a one-off search's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        return self.main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        module = import_module(f"motiondb.cli.{MODULES[cmd_name]}")
        commands = (each for each in vars(module).values() if isinstance(each, click.Command))
        return next(each for each in commands if each.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in MODULES and not ctx.resilient_parsing:
            close = difflib.get_close_matches(args[0].lower(), MODULES, n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise click.UsageError(f"There is no command {args[0]!r}.{hint}", ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), line) for name, _, line in section])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with one_line_errors():
            return super().parse_args(ctx, args or ["--help"])

    def invoke(self, ctx: click.Context) -> Any:
        with one_line_errors():
            return super().invoke(ctx)


@cache
def _say_compiling() -> None:
    note("Compiling for this machine, which takes some seconds the first time only...")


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


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Turn whatever the user or the system did wrong into a line on stderr, and click's Exit."""
    _watch_ctrl_c()
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if (ending := _ending(error)) is None:
            raise
        note(ending[0])
        raise click.exceptions.Exit(ending[1]) from None
    finally:
        _pressed.clear()


def _ending(error: BaseException) -> tuple[str, int] | None:
    """The line and the status; None for click's own Exit, and for a bug."""
    match error:
        case click.exceptions.Exit():
            return None
        # An interrupted import or compilation fails with some other error.
        case _ if _pressed.is_set() or isinstance(error, KeyboardInterrupt | click.Abort):
            return "Interrupted.", _INTERRUPTED
        case click.UsageError():
            command = f"{error.ctx.command_path if error.ctx else ''} --help".strip()
            cause = " ".join(error.format_message().split())
            return f"Error: {cause}{'' if cause[-1] in '.?)' else '.'} See `{command}`.", 2
        case MotionDBError() | click.ClickException():
            return f"Error: {error}", 1
        case BrokenPipeError():
            _drop_output()
            return "Stopped: the output was closed.", PIPE_CLOSED
        case OSError():
            _drop_output()
            place = error.filename or "the output"
            return f"Error: {place}: {error.strerror or error}; check the path and disk", 1
        case MemoryError():
            return "Error: out of memory; close other programs, or ask for less at once", 1
    return None


def _watch_ctrl_c() -> None:
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return
    report = sys.unraisablehook

    def interrupt(*_: object) -> None:
        _pressed.set()
        raise KeyboardInterrupt

    def unraisable(failure: Any) -> None:
        """Python prints a traceback for a Ctrl-C that lands in a callback, or in its own exit."""
        if failure.exc_type is not KeyboardInterrupt:
            report(failure)

    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = unraisable


def _drop_output() -> None:
    """If stdout takes no more, keep Python from failing on it again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
