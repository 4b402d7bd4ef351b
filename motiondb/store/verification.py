"""Finding damage in a file: in its root whenever it opens, and in all of it on request."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from motiondb.errors import StoreError
from motiondb.store.checksums import MAGIC, CommitRecord, TableChecksum, is_sound, seed_of
from motiondb.store.errors import Damage, damaged
from motiondb.store.folder import DATA, not_a_store
from motiondb.store.pages import META_PAGES, DataFile, Meta, Tree

MAX_TABLES = 128
BAD_CHECKSUM = "the value fails its checksum"
BAD_TABLE_CHECKSUM = "its values are not those that were committed"
_CUT_SHORT = f"{DATA} is cut short"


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


def last_commits(file: DataFile) -> list[Commit]:
    """The last two commits, the newest first. Refuses a foreign file and a newer format."""
    found = []
    foreign = len(file.metas) == META_PAGES or (not file.metas and file.is_other_engine())
    for meta in file.metas:
        faults: list[str] = []
        trees, commit_record = {}, None
        for record in islice(file.records(meta.main, faults.append), MAX_TABLES + 2):
            if record.is_table:
                trees[record.key.decode(errors="replace")] = Tree.decode(file.value(record))
            elif MAGIC in (record.key, file.read(record.offset, len(MAGIC))):
                foreign, value = False, file.value(record) if record.key == MAGIC else b""
                if (stored := CommitRecord.version_in(value)) > file.version:
                    raise StoreError(
                        f"{file.folder}: the store has format {stored}, newer than this "
                        f"motiondb's {file.version}; upgrade motiondb"
                    )
                commit_record = CommitRecord.decode(value)
        foreign &= not faults
        agrees = commit_record is None or commit_record.tables.keys() == trees.keys()
        found.append(Commit(meta, trees, commit_record, agrees and not faults))
    if foreign:
        if file.refresh():  # a writer has reused the pages meanwhile
            return last_commits(file)
        raise not_a_store(file.folder, "another program's LMDB database")
    return sorted(found, key=lambda commit: commit.number, reverse=True)


def current(file: DataFile) -> Commit:
    """The commit that LMDB will use, if it is safe to hand the file to LMDB."""
    found, reason = _newest(file)
    if reason:
        raise damaged(file.folder, reason)
    return found[0]


def _newest(file: DataFile) -> tuple[list[Commit], str | None]:
    while True:
        found = last_commits(file)
        reason = _fault_at_root(file, found)
        if reason is None or not file.refresh():  # or else a writer has moved on meanwhile
            return found, reason


def _fault_at_root(file: DataFile, found: list[Commit]) -> str | None:
    if file.pages <= META_PAGES:
        return _CUT_SHORT
    if len(found) < META_PAGES or any(m.free.page_size != file.page_size for m in file.metas):
        return "a meta page cannot be read"
    newest, previous = found
    meta = newest.meta
    if not newest.whole or newest.record is None:
        return _CUT_SHORT if meta.last_page >= file.pages else "the list of tables cannot be read"
    in_step = meta.commit == newest.number == previous.meta.commit + 1
    if not in_step or meta != file.metas[meta.commit % 2]:
        return "the meta pages disagree about the last commit"
    for table, tree in newest.trees.items():
        if meta.main.flags or tree.flags or tree.entries != newest.record.tables[table].values:
            return "the list of tables is damaged"
    return _CUT_SHORT if meta.last_page > 2 * file.pages + (1 << 20) else None


def fault_in_pages(file: DataFile, commit: Commit) -> str | None:
    """Each page must be counted once, and each one in use must lie within the file.

    Beside a writer, call it (and `verify`) during a read, which keeps the pages from being reused.
    """
    meta, faults = commit.meta, list[str]()
    free = file.load_free(meta)
    # A healthy file can be short too: LMDB does not write pages that a commit freed again.
    if meta.last_page >= file.pages and (free is None or 0 in file.free[file.pages :]):
        return _CUT_SHORT
    for tree in meta.free, meta.main:  # again, now that a page that is listed as free shows
        deque(file.records(tree, faults.append), maxlen=0)
    trees = meta.free, meta.main, *commit.trees.values()
    used = META_PAGES + sum(tree.branches + tree.leaves + tree.overflows for tree in trees)
    if faults or not free == file.free.count(1) == len(file.free) - used:
        return "the list of free pages is damaged"
    return None


def sound_values(
    file: DataFile, table: str, tree: Tree, expected: TableChecksum | None, found: list[Damage]
) -> Iterator[tuple[bytes, bytes]]:
    """The keys and framed values that pass their checksums. What is wrong is added to `found`."""
    seed, checksum, before = seed_of(table), TableChecksum(), len(found)

    def fault(reason: str) -> None:
        found.append(Damage(table, None, reason))

    for record in file.records(tree, fault):
        value = file.value(record)
        if not is_sound(seed, record.key, value):
            found.append(Damage(table, record.key, BAD_CHECKSUM))
            continue
        if record.is_table or file.spare_pages(record) != 0:
            fault(f"page {record.offset // file.page_size} is damaged")
        checksum = checksum.plus(value)
        yield record.key, value
    if len(found) == before and expected not in (None, checksum):
        fault(BAD_TABLE_CHECKSUM)


def damage_in(
    file: DataFile, table: str, tree: Tree, expected: TableChecksum | None
) -> list[Damage]:
    found: list[Damage] = []
    deque(sound_values(file, table, tree, expected, found), maxlen=0)
    return found


def verify(file: DataFile) -> list[Damage]:
    """The full check: every checksum, every tree, and the list of free pages."""
    commits, reason = _newest(file)
    reason = reason or fault_in_pages(file, commits[0])
    found = [Damage(None, None, reason)] if reason else []
    if commit := next((commit for commit in commits if commit.whole), None):
        for table, tree in commit.trees.items():
            found += damage_in(file, table, tree, commit.checksum(table))
    return found
