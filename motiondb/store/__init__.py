"""Tables of checksummed bytes in LMDB, with transactions. Nothing here knows of motion."""

from motiondb.store.packing import pack, row_key, unpack
from motiondb.store.store import Rewritten, Store
from motiondb.store.transaction import Reader, Writer
from motiondb.store.verification import Damage

__all__ = ["Damage", "Reader", "Rewritten", "Store", "Writer", "pack", "row_key", "unpack"]
