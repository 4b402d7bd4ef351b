"""The sizes past which input is refused. Each lies well above real use."""

from motiondb.errors import FormatError, MotionDBError

MAX_FRAMES = 10_000_000  # an hour at 240 Hz is 864,000
MAX_POINTS = 4_096
MAX_SAMPLES = 250_000_000  # frames × points
MAX_DEPTH = 256  # joints from a skeleton's root to a tip
MAX_FRAMES_PER_KEY = 500  # of a take's densest curve, so that a tiny file cannot ask for hours
MAX_KEY_BYTES = 1 << 30  # of a scene's curves
MAX_EXPANDED_BYTES = 1 << 30  # of a .gz, .npz or .xlsx file
MAX_EXPANSION = 100  # times its size, beyond the first 32 MB
MAX_SHEET_CELLS = 10_000_000  # of a workbook
MAX_FBX_MEMORY = 4 << 30
MAX_FBX_SECONDS = 15  # and 4 more for each megabyte
MAX_NAME_BYTES = 500
MAX_META_BYTES = 65_536  # one clip's label and metadata together
MAX_META_KEY_BYTES = 255


def check_size(frames: int, points: int, error: type[MotionDBError] = FormatError) -> None:
    """Refuse a recording for its stated or real size, before memory is spent on it."""
    for count, limit, what in (
        (frames, MAX_FRAMES, "frames"),
        (points, MAX_POINTS, "points"),
        (frames * points, MAX_SAMPLES, "samples (frames × points)"),
    ):
        if count > limit:
            raise error(
                f"{min(count, 10**18):,} {what} pass the limit of {limit:,}; split the recording, "
                "or correct the count if it is wrong"
            )


def check_expansion(expanded: int, compressed: int) -> None:
    if expanded > (limit := min(MAX_EXPANDED_BYTES, (32 << 20) + MAX_EXPANSION * compressed)):
        raise FormatError(
            f"it expands past the limit of {limit:,} bytes; if it is sound, expand or split it"
        )


def check_keys(size: int) -> None:
    if size > MAX_KEY_BYTES:
        raise FormatError(
            f"its keys pass the limit of {MAX_KEY_BYTES:,} bytes; export fewer or shorter takes"
        )


def check_depth(depth: int, error: type[MotionDBError] = FormatError) -> None:
    if depth > MAX_DEPTH:
        raise error(f"the skeleton is over {MAX_DEPTH} joints deep; remove its long chains")
