"""Every error that motiondb raises. Each message is one line: the cause, then the remedy."""


class MotionDBError(Exception):
    """The base of all the errors below."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(map(str.strip, message.splitlines())))  # a repr may span lines


class MotionError(MotionDBError):
    """A motion cannot be used: bad shape or values, too short, or no body among its points."""


class FormatError(MotionDBError):
    """A file cannot be read or written: missing, cut off, malformed, or in need of an option."""


class NotMotionError(FormatError):
    """A file holds something other than a motion. A folder import passes such files over."""


class QueryError(MotionDBError):
    """An argument makes no sense: an unknown part, plan or filter key, or a value out of range."""


class NotFoundError(MotionDBError):
    """The store has no clip of that name."""


class ConflictError(MotionDBError):
    """The name already stands for other content."""


class ModelError(MotionDBError):
    """The classifier is missing or stale, or cannot be trained on the stored labels."""


class StoreError(MotionDBError):
    """A store cannot be opened or changed: absent, closed, read-only, too new, or out of space."""


class BusyError(StoreError):
    """Another writer or user held the store for longer than the time-out."""


class DamagedError(StoreError):
    """Stored bytes fail their checksum, or the file is cut short."""
