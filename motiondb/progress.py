"""How long work tells its caller how far it has come."""

from collections.abc import Callable

from motiondb.errors import QueryError

Progress = Callable[[int, int | None], object]
"""Called with the work done and the total, if that is known."""


def reporter(progress: Progress | None) -> Progress:
    """What a user gave as `progress`, as something to call."""
    if progress is not None and not callable(progress):
        raise QueryError(
            f"progress is a {type(progress).__name__}; "
            "give a function of the work done and the total, such as print"
        )
    return progress or (lambda _done, _total: None)
