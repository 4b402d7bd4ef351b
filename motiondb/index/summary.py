"""What `info` tells of a store."""

from dataclasses import dataclass

import numpy as np

from motiondb import catalog, layout
from motiondb.body.canonical import PARTS
from motiondb.index import fields
from motiondb.index.settings import Settings
from motiondb.index.snapshot import Snapshot
from motiondb.store import Store


@dataclass(frozen=True)
class TreeSummary:
    clips: int
    groups: int
    """At the last level."""
    copies: float
    """Memberships for each clip."""


@dataclass(frozen=True)
class Summary:
    path: str
    format: int
    clips: int
    seconds: float
    """Of motion, in all."""
    bytes: int
    """On disk."""
    derived_bytes: int
    """Of all but the raw motions and their records."""
    labels: dict[str, int]
    """Clips by label."""
    keys: list[str]
    """That `where` can test."""
    settings: Settings
    trees: dict[str, TreeSummary]


def summarise(store: Store, snapshot: Snapshot) -> Summary:
    txn, clips = snapshot.txn, catalog.count(snapshot.txn)
    planted = snapshot.having(()).any()
    trees = {part: snapshot.tree(number) for number, part in enumerate(PARTS) if planted}
    return Summary(
        path=str(store.path),
        format=layout.FORMAT_VERSION,
        clips=clips,
        seconds=sum(value * count for value, count in _value_counts(snapshot, "duration").items()),
        bytes=store.size,
        derived_bytes=sum(txn.size(table) for table in layout.TABLES if table not in layout.TRUTH),
        labels=dict(sorted(_value_counts(snapshot, "label").items())),
        keys=fields.keys(txn),
        settings=Settings.load(txn),
        trees={
            part: TreeSummary(tree.count, len(tree.leaves), tree.copies / max(tree.count, 1))
            for part, tree in trees.items()
        },
    )


def _value_counts(snapshot: Snapshot, key: str) -> dict:
    field = snapshot.field(key)
    counts = np.bincount(field.codes).tolist()
    return {value: n for value, n in zip(field.values[1:], counts[1:], strict=False) if n}
