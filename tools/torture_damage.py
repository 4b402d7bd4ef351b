"""Damaging copies of a store, and seeing that none misleads, and that `check` and repair cope."""

import random
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from motiondb import MotionDB, MotionDBError, layout
from motiondb.demo import ACTIONS, perform
from motiondb.errors import DamagedError
from motiondb.motion import codec
from motiondb.store import guard
from motiondb.store.pages import DataFile
from tools.torture_stops import PROCESSES

_REFUSED = "refused"


def spoil(data: bytes, page_size: int, chance: random.Random) -> bytearray:
    """A cut, a flipped bit (most often in a page's header), or a run of zeros or noise.

    Half the time it is in one of the few pages that hold LMDB's trees.
    """
    spoilt = bytearray(data)
    pages = range(0, len(data), page_size)
    of_trees = [
        page for page in pages if data[page + 10 : page + 12] in (b"\1\0", b"\2\0", b"\10\0")
    ]
    page = chance.choice(chance.choice([pages, of_trees]))
    kind = chance.randrange(6)
    if kind == 0:
        return spoilt[: chance.randrange(len(data))]
    if kind < 4:
        spoilt[page + chance.randrange((24, 160, page_size)[kind - 1])] ^= 1 << chance.randrange(8)
    else:
        size = chance.choice([16, 512, page_size])
        start = page + chance.randrange(page_size // size) * size
        spoilt[start : start + size] = bytes(size) if kind == 4 else chance.randbytes(size)
    return spoilt


def _build(path: Path) -> list[str]:
    """A store with a past, so that its free pages hold old values. Returns its names."""
    with MotionDB.open(path) as db:
        takes = [perform(each, performer=n, fps=10) for each in ACTIONS[:4] for n in range(10)]
        db.insert_many(takes)
        db.delete(takes[3].name, takes[14].name)
        db.insert(perform(ACTIONS[0], take=1, fps=10).replace(name=takes[5].name), replace=True)
        db.update(takes[7].name, rename="renamed", meta={"age": 30})
        db.train(dynemes=8)
        db.update("renamed", meta={"age": 31})
        return list(db)


def _whole(db: MotionDB, name: str) -> tuple[Any, ...]:
    motion = db.get(name)
    return codec.encode(motion), motion.label, motion.meta


def _table(db: MotionDB, table: str) -> list[tuple[bytes, bytes]]:
    with db._store.read() as txn:
        return list(txn.items(table))


def _answers(path: Path, names: list[str]) -> dict[str, Any]:
    """What the store says to every kind of question. It may refuse any."""
    query = perform(ACTIONS[1], performer=20)
    answers: dict[str, Any] = {}
    with suppress(DamagedError), MotionDB.open(path, readonly=True) as db:
        questions: dict[str, Callable[[], Any]] = {
            "names": lambda: list(db),
            "count": lambda: len(db),
            "has": lambda: [name in db for name in names],
            "clips": db.clips,
            "where": lambda: db.clips(where={"subject": {"ne": "synthetic-2"}}),
            "info": lambda: (db.info().labels, db.info().keys, db.info().trees),
            "search": lambda: list(db.search(query)),
            "tree": lambda: list(db.search(query, plan="tree", rank="kwas")),
            "find": lambda: list(db.find(query[:20])),
            "classify": lambda: repr(db.classify(query)),
            **{f"get {name}": partial(_whole, db, name) for name in names},
            **{f"table {table}": partial(_table, db, table) for table in layout.TABLES},
        }
        for question, ask in questions.items():
            try:
                answers[question] = ask()
            except DamagedError:
                answers[question] = _REFUSED
    return answers


def _read(path: Path, names: list[str], truth: dict[str, Any]) -> str:
    answers = _answers(path, names)
    if wrong := [key for key, answer in answers.items() if answer not in (_REFUSED, truth[key])]:
        return f"FAILED: a wrong answer to {wrong[0]}"
    return "right" if answers == truth else _REFUSED


def _check(path: Path, names: list[str], truth: dict[str, Any]) -> str:
    with MotionDB.open(path, allow_damaged=True) as db:
        if db.check().ok:
            return "sound"
        try:
            repaired = db.check(repair=True)
        except DamagedError:
            return "beyond repair"
        if not (repaired.ok and repaired.original):
            return f"FAILED: not repaired: {repaired.problems}"
        differing = {n for n in names if n not in db or _whole(db, n) != truth[f"get {n}"]}
        if differing <= {*repaired.damaged, *repaired.recovered} and set(db) <= set(names):
            return "repaired, naming each loss" if differing else "repaired without loss"
        return "repaired, with a warning" if repaired.doubts else "FAILED: a silent loss in repair"


def _serve(pipe: Connection, large: bool, trial: Callable[[], str]) -> None:
    if large:
        guard.SMALL_TABLE = 0
    try:
        pipe.send(trial())
    except MotionDBError as error:
        pipe.send(f"FAILED: {error}")


def _apart(trial: Callable[[], str], large: bool) -> str:
    """In a process of its own, in case it crashes."""
    ours, theirs = PROCESSES.Pipe(duplex=False)
    child = PROCESSES.Process(target=_serve, args=(theirs, large, trial))
    child.start()
    child.join(120)
    child.kill()
    child.join()
    with ours, theirs:
        if ours.poll():
            return ours.recv()
    return "FAILED: an error that is not motiondb's" if child.exitcode == 1 else "FAILED: crashed"


def run(folder: Path, rounds: int, seed: int, *, large: bool = False) -> Counter[str]:
    """Spoil copies until `rounds` have been hit where it matters. Counts the outcomes.

    With `large`, the tables are treated as a large store's, which are checked page by page.
    """
    names = _build(folder / "sound.mdb")
    truth = _answers(folder / "sound.mdb", names)
    with MotionDB.open(folder / "sound.mdb") as db:
        assert db.check().ok
    with closing(DataFile(folder / "sound.mdb", layout.FORMAT_VERSION)) as file:
        sound, page_size = (folder / "sound.mdb/data.mdb").read_bytes(), file.page_size

    tally: Counter[str] = Counter()
    path, hit = folder / "trial/spoilt.mdb", 0
    while hit < rounds:
        path.mkdir(parents=True)
        (path / "data.mdb").write_bytes(spoil(sound, page_size, random.Random(seed)))
        read = _apart(partial(_read, path, names, truth), large)
        checked = _apart(partial(_check, path, names, truth), large)
        shutil.rmtree(path.parent)
        if (read, checked) == ("right", "sound"):
            tally["hit unused bytes: every table and answer is unchanged"] += 1
        else:
            hit += 1
            failed = "FAILED" in read + checked or checked == "sound"
            outcome = f"reads: {read}; check: {checked}"
            tally[f"FAILED with seed {seed}: {outcome}" if failed else outcome] += 1
        seed += 1
    return tally
