"""Which commands there are."""

import atexit
import difflib
import gc
from functools import cache
from importlib import import_module
from typing import Any

import click

from motiondb.cli.ending import one_line_errors
from motiondb.cli.output import note

# Under each heading: the command, its module, and its line in the help.
SECTIONS = {
    "Start": [
        ("demo", "demo", "Try it out on a small synthetic library."),
        ("inspect", "inspecting", "Show how a file is read, and draft a mapping for it."),
        ("add", "adding", "Store files or folders, creating the store if need be."),
        ("shell", "shell", "Keep a store open and run commands on it."),
    ],
    "Ask": [
        ("search", "searching", "Find the clips that move most like a query."),
        ("find", "find", "Find a query's movement inside longer takes."),
        ("explain", "searching", "Show what each stage of a search kept and cost."),
        ("compare", "viewing", "Show where two motions differ."),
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
        ("export", "exporting", "Write a stored motion to a file."),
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
