"""Draw recordings' canonical bodies on one sheet, to check by eye that they were mapped right.

    python -m tools.draw_bodies FILE_OR_FOLDER... --out bodies.png

Each body is shown from the front, and from its right so that it faces right. The left side is red
and the right side blue, so from the front red is on the viewer's right. Grey dots are the source's
own points.
"""

import argparse
from itertools import islice
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from motiondb import Motion, MotionDBError
from motiondb.body.canonical import JOINTS, PARENTS
from motiondb.body.coordinates import to_canonical
from motiondb.formats import SUFFIXES, read_takes

COLOURS = {"left": "tab:red", "right": "tab:blue"}
COLUMNS = 7


def draw(axes: Axes, motion: Motion, share: float) -> None:
    """The pose `share` of the way through `motion`."""
    body, system = motion.body, motion._fit().coordinates
    assert system is not None
    frame = round(share * (len(body.joints) - 1))
    joints = body.joints[frame]
    points = to_canonical(motion.positions[body.start + frame].astype(np.float32), system)
    first, second = (12, 16) if np.isfinite(joints[0, 0]) else (4, 8)
    left = (joints[first] - joints[second]) * [1, 0, 1]
    left /= np.linalg.norm(left)
    origin = (joints[first] + joints[second]) / 2
    for across, shift in ((left, -0.6), (np.cross(left, [0, 1, 0]), 0.6)):
        view = np.stack([across, [0, 1, 0]], axis=1)
        flat = (joints - origin) @ view + [shift, 0]
        axes.scatter(*((points - origin) @ view + [shift, 0]).T, s=3, color="0.6")
        for joint, parent in list(enumerate(PARENTS))[1:]:
            colour = COLOURS.get(JOINTS[joint].split("_")[0], "black")
            axes.plot(*flat[[parent, joint]].T, color=colour, linewidth=1.2)
    axes.set(xlim=(-1.3, 1.3), ylim=(-1.1, 1.1), aspect="equal")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, default=Path("bodies.png"))
    parser.add_argument("--at", type=float, default=0.5, help="how far through, from 0 to 1")
    parser.add_argument("--every", type=int, default=1, help="draw every nth take of a file")
    arguments = parser.parse_args()
    files = [
        file
        for path in arguments.paths
        for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if file.suffix.lower() in SUFFIXES
    ]
    motions = []
    for file in files:
        try:
            for _, motion in islice(read_takes(file), 0, None, arguments.every):
                if isinstance(motion, Motion) and motion.parts:
                    motions.append(motion)
                else:
                    print(f"{file}: {motion.rig.problem}" if isinstance(motion, Motion) else motion)
        except MotionDBError as error:
            print(error)
    rows = max(-(-len(motions) // COLUMNS), 1)
    figure, grid = plt.subplots(rows, COLUMNS, figsize=(2.8 * COLUMNS, 2.7 * rows))
    for axes in grid.flat:
        axes.axis("off")
    for axes, motion in zip(grid.flat, motions, strict=False):
        draw(axes, motion, arguments.at)
        hand = ", left-handed" if motion.rig.left_handed else ""
        title = f"{motion.name[-32:]}\n{motion.units or 'no unit'}, {motion.up} up{hand}"
        axes.set_title(title, fontsize=9, parse_math=False)
    figure.tight_layout(pad=0.3)
    figure.savefig(arguments.out, dpi=100)


if __name__ == "__main__":
    main()
