"""Tables of checksummed bytes in LMDB, with transactions. Nothing here knows of motion."""

from motiondb.store.errors import Damage
from motiondb.store.packing import pack, row_key, unpack
from motiondb.store.store import Rewritten, Store
from motiondb.store.transaction import Reader, Writer

__all__ = ["Damage", "Reader", "Rewritten", "Store", "Writer", "pack", "row_key", "unpack"]
