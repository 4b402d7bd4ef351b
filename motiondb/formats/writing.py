"""Former home of these names."""

from motiondb.formats.dispatch import write
from motiondb.formats.registry import WRITERS

__all__ = ["WRITERS", "write"]
