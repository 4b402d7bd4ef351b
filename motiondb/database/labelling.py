"""`MotionDB`'s methods for class labels. Their code is loaded when one is first called."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from motiondb.body.selection import PartSpec, part_bits
from motiondb.database.changes import Changes
from motiondb.database.handle import Handle
from motiondb.database.importing import Source
from motiondb.database.searching import as_motion
from motiondb.errors import StoreError
from motiondb.index import fields
from motiondb.labels import DYNEMES
from motiondb.labels.options import Options
from motiondb.labels.results import Classification, Evaluation, Review, Timeline, Training
from motiondb.motion import Motion
from motiondb.progress import Progress
from motiondb.query.filters import Where, matching
from motiondb.query.request import require_movement

if TYPE_CHECKING:
    from motiondb.labels.serving import Models
    from motiondb.labels.trained import Trained


class Labelling(Handle):
    def train(
        self,
        method: str = "auto",
        *,
        part: PartSpec = None,
        dynemes: int = DYNEMES,
        by: str | None = None,
        progress: Progress | None = None,
    ) -> Training:
        """Learn the labelled clips, and keep the model in the store.

        `method` is "auto", or the paper's "svm" or "src". `part` is as in `search`; by default the
        parts that most clips of each class have. `by` is the metadata that tells performers apart,
        by default "subject". Other threads and processes may change the store meanwhile.
        """
        from motiondb.labels.training import train

        options = self._options(method, part, dynemes, by)
        if self._store.readonly:
            raise StoreError(f"{self.path} is open read-only; open it for writing to train")
        return train(self._store, options, progress)

    def classify(self, query: Source) -> Classification:
        """The label of `query`, a Motion or a path; or "unknown", if it is unlike every class.

        A stale model is first refitted, where that takes a few seconds, and is otherwise an error.
        """
        trained, motion = self._trained_for(query)
        return trained.classify(self._store, motion)

    def annotate(self, query: Source, *, progress: Progress | None = None) -> Timeline:
        """The labelled ranges in a long take, a Motion or a path."""
        from motiondb.labels.timeline import annotate

        return annotate(*self._trained_for(query), progress)

    def label(
        self,
        *,
        where: Where = None,
        suspects: bool = True,
        save: bool = True,
        progress: Progress | None = None,
    ) -> Review:
        """Propose labels for the unlabelled clips, and list given labels that look wrong.

        With `save`, on a store that is open for writing, each proposal is kept as its clip's
        `predicted`; its `label` never changes. `suspects=False` skips the check of given labels,
        which costs five trainings.
        """
        from motiondb.labels.examples import still
        from motiondb.labels.review import review

        rows = None
        if where is not None:
            with self._snapshots.latest() as snapshot:
                rows = set(np.flatnonzero(matching(snapshot, where)).tolist())
        found, proposals = review(
            self._store, self._models, rows, suspects=suspects, progress=progress
        )

        def keep(changes: Changes) -> None:
            for clip, each in proposals.items():
                if still(changes.txn, clip.row, clip.digest):
                    changes.predict(
                        clip.row, None if each.unknown else each.predicted, each.confidence
                    )

        if save and proposals and not self._store.readonly:
            self._change(keep)
        return found

    def evaluate(
        self,
        method: str = "auto",
        *,
        part: PartSpec = None,
        dynemes: int = DYNEMES,
        by: str | None = None,
        folds: int | None = None,
        progress: Progress | None = None,
    ) -> Evaluation:
        """How well `train` with these options does on performers that it has not seen.

        Each subject is left out in turn; more than `folds` (50) are dealt into that many. Without
        subjects, each class is dealt into five folds. The stored model is neither used nor changed.
        """
        from motiondb.labels.evaluation import evaluate

        return evaluate(self._store, self._options(method, part, dynemes, by), folds, progress)

    @cached_property
    def _models(self) -> "Models":
        from motiondb.labels.serving import Models

        return Models(self._store)

    def _options(self, method: str, part: PartSpec, dynemes: int, by: str | None) -> Options:
        if by is not None:
            with self._store.read() as txn:
                fields.require(txn, by)
        return Options.checked(method, part, dynemes, by or "subject")

    def _trained_for(self, query: Source) -> tuple["Trained", Motion]:
        motion = as_motion(query)
        require_movement(motion, motion.name or "the query")
        return self._models.current(part_bits(motion.body.parts)), motion
