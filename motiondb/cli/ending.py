"""How a command ends when it goes wrong: in one line, and with an exit status."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from motiondb.cli.output import note
from motiondb.errors import MotionDBError

_INTERRUPTED, PIPE_CLOSED = 130, 141  # as a Unix shell reports those two signals

_pressed = threading.Event()
"""Whether Ctrl-C was pressed during the current command."""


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
