"""Finding damage: quickly whenever a store opens, and in full on request."""

from collections import deque
from collections.abc import Container, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from motiondb.errors import StoreError
from motiondb.store.checksums import (
    CRC_BYTES,
    MAGIC,
    CommitRecord,
    TableChecksum,
    is_sound,
    seed_of,
)
from motiondb.store.errors import damaged
from motiondb.store.folder import DATA, not_a_store
from motiondb.store.pages import META_PAGES, DataFile, Meta, Tree

MAX_TABLES = 128
BAD_CHECKSUM = "the value fails its checksum"
BAD_TABLE_CHECKSUM = "its values are not those that were committed"
BAD_KEY_COUNTS = "the key counts of its pages do not add up"
_QUICK_CHECK_BUDGET = 5_000  # records and pages looked at when a store opens: about 10 ms


class Damage(NamedTuple):
    table: str | None  # None where the file as a whole is concerned
    key: bytes | None  # None where no single value is to blame
    reason: str

    def __str__(self) -> str:
        if self.table is None:
            return self.reason
        key = "" if self.key is None else f", key {self.key[:80]!r}"
        return f"table {self.table}{key}: {self.reason}"


class Commit(NamedTuple):
    """What one meta page leads to."""

    meta: Meta
    trees: dict[str, Tree]
    record: CommitRecord | None
    whole: bool  # the list of tables is readable, and agrees with any commit record

    @property
    def number(self) -> int:
        """From the commit record if possible, since the meta page has no checksum."""
        return self.record.commit if self.record else self.meta.commit

    def checksum(self, table: str) -> TableChecksum | None:
        return self.record.tables.get(table) if self.record else None


def last_commits(folder: Path, file: DataFile, version: int) -> list[Commit]:
    """The last two commits, the newest first. Refuses a foreign file and a newer format."""
    found = []
    ours, foreign = False, len(file.metas) == META_PAGES
    for meta in file.metas:
        faults: list[str] = []
        trees, commit_record = {}, None
        for record in islice(file.records(meta.main, faults.append), MAX_TABLES + 2):
            if record.is_table and record.inline:
                trees[record.key.decode(errors="replace")] = Tree.decode(record.inline)
            elif record.key == MAGIC or (record.inline or b"").startswith(MAGIC):
                ours = True
                value = file.value(record) if record.key == MAGIC else None
                if (stored := CommitRecord.version_in(value) or 0) > version:
                    raise StoreError(
                        f"{folder}: the store has format {stored}, newer than this motiondb's "
                        f"{version}; upgrade motiondb"
                    )
                commit_record = CommitRecord.decode(value)
        foreign &= not faults
        whole = not faults and (
            commit_record is None or commit_record.tables.keys() == trees.keys()
        )
        found.append(Commit(meta, trees, commit_record, whole))
    if (foreign and not ours) or (not found and file.is_other_engine()):
        if file.refresh():  # a writer has reused the pages meanwhile
            return last_commits(folder, file, version)
        raise not_a_store(folder, "another program's LMDB database")
    return sorted(found, key=lambda commit: commit.number, reverse=True)


def current(folder: Path, file: DataFile, version: int) -> Commit:
    """The commit that the engine will use, if it is safe to hand the file to the engine."""
    found, reason = _newest(folder, file, version)
    if reason:
        raise damaged(folder, reason)
    return found[0]


def _newest(folder: Path, file: DataFile, version: int) -> tuple[list[Commit], str | None]:
    while True:
        found = last_commits(folder, file, version)
        reason = _fault_at_root(file, found)
        if reason is None or not file.refresh():  # or else a writer has moved on meanwhile
            return found, reason


def _fault_at_root(file: DataFile, found: list[Commit]) -> str | None:
    if file.size < (META_PAGES + 1) * file.page_size:
        return f"{DATA} is cut short" if file.size else f"{DATA} is empty"
    if len(found) < META_PAGES or any(m.free.page_size != file.page_size for m in file.metas):
        return "a meta page cannot be read"
    newest, previous = found
    meta = newest.meta
    if not newest.whole or newest.record is None:
        cut = (meta.last_page + 1) * file.page_size > file.size
        return f"{DATA} is cut short" if cut else "the list of tables cannot be read"
    in_step = meta.commit == newest.number == previous.meta.commit + 1
    if not in_step or meta != file.metas[meta.commit % 2]:
        return "the meta pages disagree about the last commit"
    if meta.main.flags or any(tree.flags for tree in newest.trees.values()):
        return "the list of tables cannot be read"
    if meta.last_page > 2 * file.size // file.page_size + (1 << 20):
        return f"{DATA} is cut short"
    return None


def _fault_in_pages(file: DataFile, commit: Commit) -> str | None:
    """Each page must be counted once, and each one in use must lie within the file."""
    meta = commit.meta
    free = file.free_pages(meta)
    present = file.size // file.page_size
    # A healthy file can be short too: LMDB does not write pages that a commit freed again.
    absent = meta.last_page + 1 - present
    if absent > 0 and (free is None or (free >= present).sum() != absent):
        return f"{DATA} is cut short"
    used = sum(tree.pages for tree in (meta.free, meta.main, *commit.trees.values()))
    if free is None or META_PAGES + used + len(free) != meta.last_page + 1:
        return "the pages in use and the free pages do not add up"
    return None


def quick_check(folder: Path, version: int, sparse: Container[str]) -> dict[str, str]:
    """Check a store as it opens. Returns the tables that must not be read, and why.

    It covers the file's root and length, the key counts of all branch pages, and the whole
    structure of the smaller and the `sparse` tables.
    Beside a writer, call it (and `verify`) during a read, which keeps the pages from being reused.
    """
    broken = {}
    with DataFile(folder / DATA) as file:
        commit = current(folder, file, version)
        if reason := _fault_in_pages(file, commit):
            raise damaged(folder, reason)
        budget = _QUICK_CHECK_BUDGET
        for table, tree in sorted(commit.trees.items(), key=lambda item: item[1].entries):
            expected = commit.checksum(table)
            budget -= tree.entries + 3 * tree.leaves
            if expected is None or expected.values != tree.entries:
                broken[table] = "its count of values is wrong"
            elif budget < 0 and table in sparse:
                # The pages alone: a look at each value would take a minute from a cold disk.
                deque(file.records(tree, partial(broken.setdefault, table)), maxlen=0)
            elif budget < 0:
                if not file.counts_add_up(tree, leaves=False):
                    broken[table] = BAD_KEY_COUNTS
            else:
                faults: list[str] = []
                checksum = TableChecksum()
                for record in file.records(tree, faults.append):
                    checksum = checksum.plus(file.value(record, last=CRC_BYTES))
                if not faults and checksum != expected:  # one damaged value need not bar the rest
                    faults = [d.reason for d in _damage_in(file, commit, table) if d.key is None]
                if faults:
                    broken[table] = faults[0]
    return broken


def hides_keys(folder: Path, version: int, table: str) -> bool:
    """Whether the table's leaves hold other than its number of keys. Call it during a read."""
    with DataFile(folder / DATA) as file:
        tree = current(folder, file, version).trees.get(table)
        return tree is not None and not file.counts_add_up(tree, leaves=True)


def sound_values(
    file: DataFile, commit: Commit, table: str, found: list[Damage], free: Container[int] = ()
) -> Iterator[tuple[bytes, bytes]]:
    """The keys and framed values that pass their checksums. What is wrong is added to `found`."""
    seed, checksum, before = seed_of(table), TableChecksum(), len(found)

    def fault(reason: str) -> None:
        found.append(Damage(table, None, reason))

    for record in file.records(commit.trees[table], fault, free=free):
        value = file.value(record)
        if is_sound(seed, record.key, value) and not record.is_table:
            checksum = checksum.plus(value)
            yield record.key, value
        else:
            found.append(Damage(table, record.key, BAD_CHECKSUM))
    if len(found) == before and commit.checksum(table) not in (None, checksum):
        fault(BAD_TABLE_CHECKSUM)


def _damage_in(file: DataFile, commit: Commit, table: str) -> list[Damage]:
    found: list[Damage] = []
    deque(sound_values(file, commit, table, found), maxlen=0)
    return found


def readable(
    folder: Path, version: int, tables: Sequence[str]
) -> Iterator[tuple[str, bytes, bytes]]:
    """The table, key and payload of each value that can be reached and passes its checksum."""
    with DataFile(folder / DATA) as file:
        commit = next((each for each in last_commits(folder, file, version) if each.whole), None)
        for table in tables:
            if commit and table in commit.trees:
                for key, value in sound_values(file, commit, table, []):
                    yield table, key, value[:-CRC_BYTES]


def verify(folder: Path, version: int) -> list[Damage]:
    """The full check: every checksum, every tree, and the list of free pages."""
    from lmdb.verify import VerifyError
    from lmdb.verify import verify as verify_structure

    with DataFile(folder / DATA) as file:
        commits, reason = _newest(folder, file, version)
        reason = reason or _fault_in_pages(file, commits[0])
        found = [Damage(None, None, reason)] if reason else []
        commit = next((commit for commit in commits if commit.whole), None)
        if commit:
            for table in commit.trees:
                found += _damage_in(file, commit, table)
        # LMDB's verifier adds the check that no page is both free and in use. It takes the
        # file's size before it picks a commit, so a writer can trip it: ask again in that case.
        while not found:
            file.refresh()
            size = file.size
            try:
                problems = verify_structure(str(folder / DATA))
            except VerifyError as error:
                problems = [str(error)]
            if not (problems and file.refresh() and file.size != size):
                return [Damage(None, None, problem) for problem in problems]
    return found
