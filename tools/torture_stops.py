"""Stopping a writer at a random moment, and seeing that all it acknowledged is there."""

import multiprocessing
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from motiondb import Motion, MotionDB
from motiondb.demo import ACTIONS, perform
from motiondb.errors import StoreError
from motiondb.labels.options import Options
from motiondb.motion import codec

WAYS = ("kill", "ctrl-c", "full-disk")
KINDS = ("insert", "delete", "reindex", "train", "compact")
PROCESSES = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
"""A forked child starts with its kernels loaded."""

Step = tuple[str, Any]
Held = dict[str, Any]
"""What a store holds: which content under each name, and the last options given to it."""

_CONTENTS, _FEWEST, _MOST = 24, 12, 24
_AFTERWARDS: Step = ("insert", {"afterwards": 0})


@cache
def _content(number: int) -> Motion:
    return perform(ACTIONS[number % 3], performer=number // 3, fps=15)


def _do(db: MotionDB, kind: str, given: Any) -> None:
    if kind == "insert":
        motions = [_content(number).replace(name=name) for name, number in given.items()]
        assert not db.insert_many(motions, replace=True).failed
    elif kind == "delete":
        db.delete(*given)
    elif kind == "reindex":
        db.reindex(epsilon=given)
    elif kind == "train":
        db.train(dynemes=given)
    else:
        db.compact()


def _after(held: Held, kind: str, given: Any) -> Held:
    if kind == "delete":
        return {name: value for name, value in held.items() if name not in given}
    return held | (given if kind == "insert" else {} if kind == "compact" else {kind: given})


def _held_by(db: MotionDB) -> Held:
    def identity(motion: Motion) -> tuple[bytes, str]:
        return codec.encode(motion), repr((motion.label, motion.meta))

    numbers = {identity(_content(number)): number for number in range(_CONTENTS)}
    with db._store.read() as txn:
        trained = {"train": options.dynemes} if (options := Options.load(txn)) else {}
    clips = {name: numbers.get(identity(db.get(name))) for name in db}
    return clips | trained | {"reindex": db.info().settings.epsilon}


def _step(kind: str, held: Held, chance: random.Random) -> Step:
    # The first clips stay, so that there is always something to train on.
    loose = sorted(name for name in held if name.startswith("clip"))
    if kind == "delete" and loose:
        return kind, chance.sample(loose, chance.randint(1, min(len(loose), 4)))
    if kind in ("insert", "delete"):
        names = [f"clip {chance.randrange(_MOST)}" for _ in range(chance.choice([1, 1, 6]))]
        return "insert", {name: chance.randrange(_CONTENTS) for name in names}
    return kind, chance.uniform(0.5, 1) if kind == "reindex" else chance.randint(8, 16)


@contextmanager
def _short_of_space(path: Path, room: float, fill: bool) -> Iterator[None]:
    """Leave `room` times the store's size free: on its disk if `fill`, or else under a limit."""
    size = (path / "data.mdb").stat().st_size
    if fill:
        ballast = path.with_name("ballast")
        ballast.write_bytes(bytes(max(0, shutil.disk_usage(path).free - int(room * size))))
        try:
            yield
        finally:
            ballast.unlink()
    else:
        import resource

        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int((0.5 + room) * size), before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


def _write(path: Path, steps: list[Step], pipe: Connection, room: float | None, fill: bool) -> None:
    """The child. It acknowledges each step, and if it outlives the stop, writes once more."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with MotionDB.open(path) as db:
        if room is None:
            with suppress(KeyboardInterrupt):
                for step in steps:
                    pipe.send("begun")
                    _do(db, *step)
                    pipe.send("done")
                while True:
                    time.sleep(0.01)
        else:
            db.compact()  # or free pages would take every write
            try:
                with _short_of_space(path, room, fill):
                    for step in steps:
                        pipe.send("begun")
                        _do(db, *step)
                        pipe.send("done")
            except StoreError as error:
                # A write that the limit cuts short is an I/O error on a disk that has room.
                cut_short = not fill and "Input/output error; check the disk" in str(error)
                assert cut_short or "the disk is full" in str(error), error
        _do(db, *_AFTERWARDS)


def _stop(
    path: Path, steps: list[Step], way: str, moment: float, fill: bool
) -> tuple[Counter[str], int | None]:
    """What the child said, and its exit status. `moment` is in seconds, or else the room."""
    ours, theirs = PROCESSES.Pipe(duplex=False)
    room = moment if way == "full-disk" else None
    child = PROCESSES.Process(target=_write, args=(path, steps, theirs, room, fill))
    child.start()
    theirs.close()
    said: Counter[str] = Counter()
    with suppress(EOFError):
        while room is None and said["begun"] < 2:
            said[ours.recv()] += 1
        if room is None:
            time.sleep(moment)
        if way == "kill":
            child.kill()
        # Python drops a Ctrl-C that lands in a finaliser; the user then presses it again.
        for _ in range(12):
            if way == "ctrl-c":
                os.kill(child.pid or 0, signal.SIGINT)
            child.join(5)
            if not child.is_alive():
                break
    child.kill()
    child.join()
    with suppress(EOFError, OSError), ours:
        while True:
            said[ours.recv()] += 1
    return said, child.exitcode


def run(folder: Path, way: str, rounds: int, seed: int, *, fill: bool = False) -> Counter[str]:
    """Stop one store's writer `rounds` times in the middle of a step. Counts the outcomes."""
    path, chance = folder / "stopped.mdb", random.Random(seed)
    seconds = {}
    with MotionDB.open(path) as db:
        _do(db, "insert", {f"first {number}": number for number in range(_FEWEST)})
        for kind in KINDS * 2:  # the first time round loads the code
            step, start = _step(kind, _held_by(db), chance), time.perf_counter()
            _do(db, *step)
            seconds[kind] = time.perf_counter() - start
        held = _held_by(db)

    tally: Counter[str] = Counter()
    stops: Counter[str] = Counter()
    while stops.total() < rounds and not any(each.startswith("FAILED") for each in tally):
        full = way == "full-disk"
        aim = KINDS[tally.total() % len(KINDS)] if full else min(KINDS, key=stops.__getitem__)
        steps, states = [], [held]
        for kind in [aim] * 3 if full else [chance.choice(KINDS[:2]), aim]:
            steps.append(_step(kind, states[-1], chance))
            states.append(_after(states[-1], *steps[-1]))
        moment = chance.random() ** 4 if full else chance.uniform(0, seconds[aim])
        said, status = _stop(path, steps, way, moment, fill)

        done, within = said["done"], said["begun"] > said["done"]
        allowed = states[done : done + 1 + within]
        if way != "kill":
            allowed = [_after(each, *_AFTERWARDS) for each in allowed]
        with MotionDB.open(path) as db:
            held, found = _held_by(db), db.check()
            if "afterwards" in db:
                db.delete("afterwards")
        if way != "kill" and status:
            tally[f"FAILED: the writer could not go on (status {status})"] += 1
        if held not in allowed:
            tally["FAILED: a write was lost, or half made"] += 1
        if not found.ok:
            tally[f"FAILED: {found.problems[0]}"] += 1
        held.pop("afterwards", None)
        seconds[aim] *= 1.1 if within else 0.7  # so that the stops span the step, to its very end
        if within:
            stops[steps[done][0]] += 1
        tally[f"stopped in {steps[done][0]}" if within else "finished before the stop"] += 1
    return tally
