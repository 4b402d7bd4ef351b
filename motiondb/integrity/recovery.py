"""Pairing each raw motion with its record, and saving what can be saved where that fails."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from motiondb import layout
from motiondb.catalog import Clip, Record, digest
from motiondb.index import fields
from motiondb.motion import codec
from motiondb.store import Reader, Store, Writer, row_key

_NOT_META = ("label", "duration", "predicted_label")


@dataclass
class Pairing:
    """Rows, by what they hold."""

    whole: dict[int, Record] = field(default_factory=dict)
    lost: dict[int, str] = field(default_factory=dict)
    """The names of the clips whose motion is gone."""
    orphans: list[int] = field(default_factory=list)
    """Motions without their record."""
    namesakes: list[int] = field(default_factory=list)
    """Whole clips that have the name of an earlier one."""

    @classmethod
    def of(cls, txn: Reader) -> "Pairing":
        self, names = cls(), set()
        unpaired = {int.from_bytes(key): _parsed(data) for key, data in txn.items(layout.RECORDS)}
        for key, data in txn.items(layout.MOTIONS):
            record = unpaired.get(row := int.from_bytes(key))
            if record is None or record.digest != digest(data):
                self.orphans.append(row)
                continue
            if record.clip.name in names:
                self.namesakes.append(row)
            names.add(record.clip.name)
            self.whole[row] = record
            del unpaired[row]
        self.lost = {row: record.clip.name for row, record in unpaired.items() if record}
        held = {*self.whole, *self.orphans}
        for row, name in _listed(txn).items():
            if row not in held and name not in names:
                self.lost.setdefault(row, name)
        for row in unpaired.keys() - held:
            self.lost.setdefault(row, f"row {row}")
        return self

    def problems(self) -> list[str]:
        return [
            *(f"the motion of {name!r} is missing" for name in self.lost.values()),
            *(f"the motion in row {row} has lost its record" for row in self.orphans),
            *(f"two clips are named {self.whole[row].clip.name!r}" for row in self.namesakes),
        ]


def unreadable(store: Store) -> list[str]:
    """The names of the clips whose motion a damaged file does not give."""
    names: dict[bytes, str] = {}
    for table, key, data in store.readable(layout.NAMES, layout.RECORDS, layout.MOTIONS):
        if table == layout.NAMES:
            names[data] = key.decode(errors="replace")
        elif table == layout.MOTIONS:
            names.pop(key, None)
        elif record := _parsed(data):
            names[key] = record.clip.name
    return sorted(names.values())


def mend(txn: Writer) -> tuple[list[str], list[str]]:
    """Leave only whole clips, under distinct names. Returns the names lost, and those recovered.

    A motion whose record is gone takes its name, label and metadata from the look-up tables and
    the filters' copies, as far as those have survived. `derive_anew` must follow.
    """
    pairing, listed = Pairing.of(txn), _listed(txn)
    lost, recovered = list(pairing.lost.values()), []
    for row in pairing.lost:
        txn.delete(layout.RECORDS, row_key(row))

    # Where a record is there but is another motion's, so is all else that the row has.
    values: dict[int, dict[str, Any]] = {row: {} for row in pairing.orphans}
    for key in fields.keys(txn) if values else ():
        for row, value in fields.items(txn, key):
            if row in values and row not in pairing.lost:
                values[row][key] = value
    records = {row: pairing.whole[row] for row in pairing.namesakes}
    for row in pairing.orphans:
        name = None if row in pairing.lost else listed.get(row)
        try:
            records[row] = _record_of(txn.get(layout.MOTIONS, row_key(row)), name, values[row])
        except Exception:  # its checksum is right, yet it is no motion
            lost += [] if row in pairing.lost else [name or f"row {row}"]
            txn.delete(layout.MOTIONS, row_key(row))
            txn.delete(layout.RECORDS, row_key(row))

    taken = {record.clip.name for record in pairing.whole.values()}
    for row, record in records.items():
        name = record.clip.name
        if name in taken:
            others = (f"{name[:100]} (recovered {number})" for number in count(1))
            name = next(other for other in others if other not in taken)
        taken.add(name)
        recovered.append(name)
        renamed = replace(record, clip=replace(record.clip, name=name))
        txn.put(layout.RECORDS, row_key(row), bytes(renamed))
    return sorted(lost), sorted(recovered)


def _record_of(encoded: Any, name: str | None, values: dict[str, Any]) -> Record:
    meta = {key: value for key, value in values.items() if key not in _NOT_META}
    motion, content = codec.decode(encoded, label=values.get("label"), meta=meta), digest(encoded)
    return Record(Clip.of(motion, name or f"recovered-{content.hex()[:12]}", []), content)


def _parsed(data: bytes) -> Record | None:
    with suppress(ValueError, TypeError):
        return Record.from_bytes(data)
    return None


def _listed(txn: Reader) -> dict[int, str]:
    """The names by row, as the look-up table has them."""
    return {int.from_bytes(row): name.decode() for name, row in txn.items(layout.NAMES)}
