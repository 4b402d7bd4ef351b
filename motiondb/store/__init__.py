"""Tables of checksummed bytes in LMDB, with transactions. Nothing here knows of motion.

`Store` is a handle on the process's one `Environment` for a folder, which begins transactions on an
`Engine`: LMDB with the file open. LMDB trusts the file, so `pages` reads it too, trusting nothing:
for the `guard` that goes ahead of LMDB, for `verification`, and for `rewrite`.
"""

from motiondb.store.errors import Damage
from motiondb.store.packing import pack, row_key, unpack
from motiondb.store.store import Rewritten, Store
from motiondb.store.transaction import Reader, Writer

__all__ = ["Damage", "Reader", "Rewritten", "Store", "Writer", "pack", "row_key", "unpack"]
