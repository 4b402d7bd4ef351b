"""Random operations on a store, against a plain dictionary and brute force."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from motiondb import MotionDB
from motiondb.body.selection import select
from motiondb.embedding.distance import Encoded
from motiondb.errors import ConflictError, NotFoundError
from motiondb.ingest.changes import derive_anew
from tests.clips import legs_only
from tests.database.support import CLIPS, contents, tamper, whole

CONTENTS = [*CLIPS[::2], legs_only(CLIPS[1]), legs_only(CLIPS[5])]
names = st.sampled_from(["a", "b", "B", "c/d", "é", "f g", "7", "a" * 500])
labels = st.sampled_from([None, "walk", "other"])
ages = st.sampled_from([None, 7, 30, 30.5])
motions = st.builds(
    lambda content, name, label, age: content.replace(name=name, label=label, meta={"age": age}),
    st.sampled_from(range(len(CONTENTS))).map(CONTENTS.__getitem__),
    names,
    labels,
    ages,
)


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.db = MotionDB.open(self.folder / "a.mdb")
        self.reader = MotionDB.open(self.db.path, readonly=True)
        self.held = {}

    def teardown(self):
        try:
            assert self.db.check().problems == []
        finally:
            self.db.close()
            self.reader.close()
            shutil.rmtree(self.folder)

    @initialize(batch=st.lists(motions, unique_by=lambda motion: motion.name))
    def stock(self, batch):
        assert len(self.db.insert_many(batch).added) == len(batch)
        self.held = {motion.name: motion for motion in batch}

    def put(self, motion):
        old = self.held.get(motion.name, motion)
        self.held[motion.name] = motion.replace(
            label=motion.label or old.label, meta=old.meta | motion.meta
        )

    @rule(motion=motions, replace=st.booleans())
    def insert(self, motion, replace):
        old = self.held.get(motion.name)
        if old is not None and not replace and whole(old)[3] != whole(motion)[3]:
            with pytest.raises(ConflictError):
                self.db.insert(motion)
        else:
            self.db.insert(motion, replace=replace)
            if replace or old is None:
                self.put(motion)

    @rule(doomed=st.lists(names, max_size=2))
    def delete(self, doomed):
        if self.held.keys() >= set(doomed):
            self.db.delete(*doomed)
            self.held = {name: each for name, each in self.held.items() if name not in doomed}
        else:
            with pytest.raises(NotFoundError):
                self.db.delete(*doomed)

    @precondition(lambda self: self.held)
    @rule(data=st.data(), new=names, label=labels, age=ages)
    def update(self, data, new, label, age):
        name = data.draw(st.sampled_from(sorted(self.held)))
        if new != name and new in self.held:
            with pytest.raises(ConflictError):
                self.db.update(name, rename=new, label=label)
        else:
            self.db.update(name, rename=new, label=label, meta={"age": age})
            self.held[new] = self.held.pop(name).replace(name=new, label=label, meta={"age": age})

    @rule(how=st.sampled_from(["reindex", "compact", "rebuild", "reopen"]))
    def keep_up(self, how):
        if how == "reopen":
            self.db.close()
            self.db = MotionDB.open(self.db.path)
        elif how == "rebuild":
            tamper(self.db.path, derive_anew)
        else:
            getattr(self.db, how)()
        assert self.db.check().problems == []

    @rule(motion=motions)
    def merge(self, motion):
        with MotionDB.open(tempfile.mkdtemp(dir=self.folder)) as other:
            other.insert(motion)
            assert not self.db.merge(other, replace=True).failed
        self.put(motion)

    @rule(query=motions, part=st.sampled_from(["legs", None]), older=st.booleans())
    def search(self, query, part, older):
        older &= any("age" in each.meta for each in self.held.values())
        selection = select(part, query.body.parts)
        wanted = Encoded.of(query.body, selection)
        expected = {
            name: wanted.distance_to(Encoded.of(each.body, selection))[0]
            for name, each in self.held.items()
            if {*selection.parts} <= {*each.body.parts}
            and not (older and each.meta.get("age", 0) < 30)
        }
        for plan in "auto", "exact":
            where = {"age": {"ge": 30}} if older else None
            hits = self.reader.search(query, part=part, where=where, plan=plan)
            assert {hit.name: hit.distance for hit in hits} == pytest.approx(expected, abs=1e-4)

    @invariant()
    def holds_the_same(self):
        assert sorted(contents(self.reader)) == sorted(map(whole, self.held.values()))
        assert len(self.db) == len(self.held)


TestMachine = Machine.TestCase
TestMachine.settings = settings(max_examples=6, stateful_step_count=20, phases=[Phase.generate])
