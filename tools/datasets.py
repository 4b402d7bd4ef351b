"""The five labelled sets of real recordings, and the protocol that measures search on them."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from motiondb.motion import Motion

SETS = ("hdm05", "utd-mhad", "ui-prmd", "bandai", "utkinect")


def data_folder() -> Path:
    if not (folder := os.environ.get("MOTIONDB_DATA")):
        raise SystemExit("set MOTIONDB_DATA to the folder of real recordings")
    return Path(folder)


def load(name: str) -> list[Motion]:
    """A set's clips, each with its label and its `subject` in the metadata."""
    folder = data_folder() / name
    return _load_files(folder) if folder.is_dir() else load_packed(name)


def load_packed(name: str) -> list[Motion]:
    """The clips of a set that is packed into one .npz file."""
    with np.load(data_folder() / "arrays" / f"{name}.npz") as file:
        packed = dict(file)
    clips = np.split(packed["positions"], packed["starts"][1:-1])
    return [
        Motion(
            positions,
            points=packed["points"].tolist(),
            fps=float(packed["fps"]),
            name=str(packed["name"][i]),
            label=str(packed["label"][i]),
            meta={"subject": str(packed["subject"][i])},
        )
        for i, positions in enumerate(clips)
    ]


def _load_files(folder: Path) -> list[Motion]:
    from motiondb.formats import read

    with (folder / "labels.csv").open(encoding="utf-8", newline="") as file:
        return [
            read(folder / row["file"], label=row["label"], meta={"subject": row["subject"]})
            for row in csv.DictReader(file)
        ]


def halves(motions: Sequence[Motion]) -> tuple[list[Motion], list[Motion]]:
    """The clips in two halves that share no performer: sorted subjects, dealt alternately."""
    first = set(sorted({str(motion.meta["subject"]) for motion in motions})[::2])
    return (
        [motion for motion in motions if motion.meta["subject"] in first],
        [motion for motion in motions if motion.meta["subject"] not in first],
    )


def mean_average_precision(right: np.ndarray) -> float:
    """mAP of (queries, ranks) bools that say which hits, best first, are of the query's class."""
    precision = right.cumsum(axis=1) / np.arange(1, right.shape[1] + 1)
    return float(np.mean((precision * right).sum(axis=1) / np.maximum(right.sum(axis=1), 1)))


def arm_class(label: str, arm: str) -> str | None:
    """What `arm` ("left_arm" or "right_arm") does in a bandai class: "raise", "wave" or None."""
    if label.endswith(("both-hands", f"{arm.removesuffix('_arm')}-hand")):
        return label.split("-")[0]
    return None
