"""Letting a program, such as a notebook, go on after Ctrl-C."""

import inspect
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")


@contextmanager
def deferred() -> Iterator[None]:
    """Hold one Ctrl-C back until the block ends. A second one acts at once."""
    handler, caught = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def catch(*received: Any) -> None:
        caught.append(received)
        if len(caught) > 1:
            handler(*received)

    try:
        signal.signal(signal.SIGINT, catch)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            handler(*caught[0])


def interruptible(cls: type[T]) -> type[T]:
    """Make the methods that users call free their local variables when they are interrupted.

    Ctrl-C can land as a `with` block begins or ends, where Python skips its clean-up. A context
    manager that is a generator still cleans up when it is freed, but the traceback holds it, and a
    notebook keeps the traceback. Its transaction or lock would stay open.
    """
    for name, member in list(vars(cls).items()):
        if isinstance(member, classmethod):
            setattr(cls, name, classmethod(_freeing(member.__func__)))
        elif inspect.isfunction(member) and (name.endswith("__") or not name.startswith("_")):
            setattr(cls, name, _freeing(member))
    return cls


def _freeing(method: Callable[..., T]) -> Callable[..., T]:
    @wraps(method)
    def call(*args: Any, **kwargs: Any) -> T:
        try:
            return method(*args, **kwargs)
        except KeyboardInterrupt as interrupt:
            traceback.clear_frames(interrupt.__traceback__)
            raise

    return call
