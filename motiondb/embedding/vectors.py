"""`embed`: motions as unit vectors, for other tools."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from motiondb.body.selection import PartSpec, Selection, select
from motiondb.embedding import model
from motiondb.features.frame import body_track
from motiondb.formats.sources import Source, as_list, as_motion
from motiondb.numeric.parallel import map_chunks


def embed(
    motions: Iterable[Source], part: PartSpec = None, *, executor: Executor | None = None
) -> np.ndarray:
    """(n, d) float32 unit vectors for Motions or paths; the same in any store.

    d is 128 for the whole body, and otherwise 64 for each part that `part` touches. By default a
    part that a motion lacks is taken to stand still. The work runs on all cores, or on `executor`.
    """
    work = partial(_codes, None if part is None else select(part))
    codes = np.array(map_chunks(work, as_list(motions, "embed"), executor), np.int8)
    width = sum(model.SIZES[view] for view in model.views_of(select(part)))
    return as_unit_vectors(codes.reshape(-1, width))


def as_unit_vectors(codes: np.ndarray) -> np.ndarray:
    """(n, d) float32, from the (n, d) int8 codes of one view, or of several side by side."""
    vectors = codes.astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _codes(selection: Selection | None, sources: Sequence[Source]) -> list[np.ndarray]:
    inputs = []
    for motion in map(as_motion, sources):
        body = motion.body
        if selection:
            selection.require(body.parts, motion.name or "a motion")
        inputs.append(model.Input.of(body_track(body), body.fps, body.parts))
    return [*model.encode(inputs, model.views_of(selection or select(None)))]
