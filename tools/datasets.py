"""The labelled sets of real recordings, and the protocols that measure search on them."""

import csv
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from motiondb.motion import Motion

SETS = ("hdm05", "utd-mhad", "ui-prmd", "bandai", "utkinect")
TEST_SETS = ("utd-mhad", "utkinect", "bandai", "n-ucla")
"""Nothing that ships is trained on these, nor on bandai-1."""


def data_folder() -> Path:
    if not (folder := os.environ.get("MOTIONDB_DATA")):
        raise SystemExit("set MOTIONDB_DATA to the folder of real recordings")
    return Path(folder)


@cache
def load(name: str) -> list[Motion]:
    """A set's clips, each with its label and its `subject` in the metadata."""
    folder = data_folder() / name
    return _load_files(folder) if folder.is_dir() else load_packed(name)


def load_packed(name: str) -> list[Motion]:
    """The clips of a set that is packed into one .npz file, but for any that hold two people."""
    with np.load(data_folder() / "arrays" / f"{name}.npz") as file:
        packed = dict(file)
    clips = np.split(packed["positions"], packed["starts"][1:-1])
    options = {"points": packed["points"].tolist(), "fps": float(packed["fps"])}
    return [
        Motion(
            positions,
            name=str(packed["name"][i]),
            label=str(packed["label"][i]),
            meta={"subject": str(packed["subject"][i])},
            **options,
        )
        for i, positions in enumerate(clips)
        # Asked of a copy, or benchmarks would time queries whose body has been found already.
        if "alternate" not in str(Motion(positions, **options).rig.problem)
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


def listed() -> list[Motion]:
    """The clips of actions.csv, labelled with their action if any, and with their `lab`."""
    with (data_folder() / "actions.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    clips = {(name, m.name): m for name in {row["set"] for row in rows} for m in load(name)}
    return [
        clips[row["set"], row["name"]].replace(
            name=f"clip {n}",
            label=row["action"] or None,
            meta={"lab": row["set"].removesuffix("-1")},
        )
        for n, row in enumerate(rows)
    ]


def across_labs() -> Iterator[tuple[list[Motion], list[Motion]]]:
    """For each test set: the other labs' clips, and its own whose action has ten among them."""
    clips = listed()
    for lab in TEST_SETS:
        stored = [clip for clip in clips if clip.meta["lab"] != lab]
        counts = Counter(clip.label for clip in stored if clip.label)
        yield stored, [m for m in clips if m.meta["lab"] == lab and counts[m.label] >= 10]


def average_precision(right: np.ndarray) -> np.ndarray:
    """For each row of (queries, ranks) bools, which say which hits, best first, are right."""
    precision = right.cumsum(axis=1) / np.arange(1, right.shape[1] + 1)
    return (precision * right).sum(axis=1) / np.maximum(right.sum(axis=1), 1)


def calibration_error(scores: Sequence[float], right: Sequence[bool]) -> float:
    """The gap between the mean score and the share right, over ten bins, weighted by size."""
    bins = np.minimum(10 * np.array(scores), 9).astype(int)
    return float(np.abs(np.bincount(bins, np.subtract(scores, right))).sum() / len(bins))


def arm_class(label: str, arm: str) -> str | None:
    """What `arm` ("left_arm" or "right_arm") does in a bandai class: "raise", "wave" or None."""
    if label.endswith(("both-hands", f"{arm.removesuffix('_arm')}-hand")):
        return label.split("-")[0]
    return None
