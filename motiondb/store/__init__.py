"""Tables of checksummed bytes in LMDB, with transactions. Nothing here knows of motion."""

from motiondb.store.packing import pack, row_key, unpack
from motiondb.store.store import Store
from motiondb.store.transaction import Reader, Writer

__all__ = ["Reader", "Store", "Writer", "pack", "row_key", "unpack"]
