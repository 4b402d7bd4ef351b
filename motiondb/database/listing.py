"""`MotionDB`'s methods that tell what is stored."""

from collections.abc import Iterator, Mapping

import numpy as np

from motiondb import catalog
from motiondb.catalog import Clip
from motiondb.database.handle import Handle
from motiondb.database.summary import Summary, summarise
from motiondb.motion import Motion
from motiondb.query.filters import Where, matching


class Listing(Handle):
    def __len__(self) -> int:
        with self._store.read() as txn:
            return catalog.count(txn)

    def __contains__(self, name: object) -> bool:
        with self._store.read() as txn:
            return catalog.find(txn, name) is not None

    def __iter__(self) -> Iterator[str]:
        """The clips' names, in order."""
        with self._store.read() as txn:
            return iter(catalog.names(txn))

    def get(self, name: str) -> Motion:
        """The motion as it was stored."""
        with self._store.read() as txn:
            return catalog.motion(txn, catalog.row_of(txn, name))

    def clip(self, name: str) -> Clip:
        """A clip's label, metadata, length and parts, without its frames."""
        with self._store.read() as txn:
            return catalog.record(txn, catalog.row_of(txn, name)).clip

    def clips(self, *, where: Where = None) -> list[Clip]:
        """The same for every clip that passes `where`, by name."""
        if where is not None and (not isinstance(where, Mapping) or where):
            with self._snapshots.latest() as snapshot:
                rows = np.flatnonzero(matching(snapshot, where)).tolist()
                clips = [catalog.record(snapshot.txn, row).clip for row in rows]
        else:
            with self._store.read() as txn:
                clips = [record.clip for _, record in catalog.records(txn)]
        return sorted(clips, key=lambda clip: clip.name)

    def info(self) -> Summary:
        """How much is stored, and the state of the index."""
        with self._snapshots.latest() as snapshot:
            return summarise(self._store, snapshot)
