"""The sizes past which input is refused. Each lies well above real use."""

MAX_FRAMES = 10_000_000  # an hour at 240 Hz is 864,000
MAX_POINTS = 4_096
MAX_SAMPLES = 250_000_000  # frames × points
MAX_DEPTH = 256  # joints from a skeleton's root to a tip
MAX_NAME_BYTES = 500
MAX_META_BYTES = 65_536  # one clip's label and metadata together
MAX_META_KEY_BYTES = 255
