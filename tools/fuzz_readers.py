"""Feed the readers damaged files, and check that their time and memory grow linearly.

    python -m tools.fuzz_readers [--cases 20000] [--seed 0] [--files FILE...]

The damaged files are made from a sample of each format, or from the given files.

A case may give a result or a one-line MotionDBError that names the file. Anything else is printed
and makes the exit status 1: another exception, a numeric warning, over 20 s, or over 4 GB.
"""

import argparse
import faulthandler
import gzip
import io
import random
import re
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl

from motiondb import Motion, MotionDBError, read
from motiondb.demo import perform
from motiondb.formats import read_takes, write
from motiondb.formats.sheet import match, read_sheet
from motiondb.motion import Event
from tools import scene_samples

SECONDS, MEMORY = 20, 4 << 30
MOST_GROWTH = 25  # at ten times the size: linear gives 10, or more past a cache; quadratic 100

ASF = b""":units\n length 0.45\n angle deg\n:root\n order TX TY TZ RX RY RZ\n axis XYZ
 position 0 0 0\n:bonedata\n begin\n name one\n direction 0 1 0\n length 2\n axis 0 0 20 XYZ
 dof rx rz\n end\n begin\n name two\n direction 1 0 0\n length 3\n dof tx ry\n end
:hierarchy\n begin\n root one\n one two\n end\n"""
TOKENS = (
    *(b"0", b"-1", b"1e308", b"-1e308", b"1e-320", b"1e999", b"nan", b"1000000000", b"9" * 30),
    *(b"\n", b"\r", b"\t", b" ", b",", b";", b'"', b"{", b"}", b"#", b":", b"\xff", b"\0", b""),
    *("٣".encode(), "²".encode(), b"1_0", b"0e99999999999999999999", b"x", b"ROOT a {"),
)


def samples(folder: Path, frames: int) -> dict[str, bytes]:
    """A sound file of each kind, by name."""
    take = perform("walk", fps=frames / 2.8)
    events = [Event(1, "Foot Strike", "left")]
    motion = Motion(take.positions[:, :22], points=take.points[:22], fps=30, events=events)
    files = {}
    for name in ("a.bvh", "a.c3d", "a.trc", "a.csv", "a.npy", "a.glb"):
        write(take if name in ("a.bvh", "a.glb") else motion, folder / name)
        files[name] = (folder / name).read_bytes()
    rows = files["a.csv"].partition(b"\n")[2]
    names = [name.encode() for name in motion.points]
    poses, trans = scene_samples.smpl_poses(frames)
    book = openpyxl.Workbook()
    for row in [("file", "label"), *((f"s{n}.c3d", n / 4) for n in range(frames))]:
        book.active.append(row)
    long = (
        b"%d,%b,%.3f,%.3f,%.3f\n" % (frame, name, *place)
        for frame, pose in enumerate(motion.positions)
        for name, place in zip(names, pose, strict=True)
    )
    return files | {
        "a.gltf": scene_samples.gltf(take),
        "a.fbx": scene_samples.fbx(take),
        "a.npz": saved(partial(np.savez, poses=poses, trans=trans, mocap_framerate=60)),
        "features.npy": saved(partial(np.save, arr=np.full((frames, 263), 0.1, np.float32))),
        "people.npy": saved(
            partial(np.save, arr=np.stack([motion.positions.transpose(2, 0, 1)] * 2, 3))
        ),
        "a.skeleton": scene_samples.ntu([{"7": pose[:25] / 100} for pose in take.positions]),
        "long.csv": b"frame,joint,x,y,z\n" + b"".join(long),
        "bare.txt": rows.replace(b",", b" "),
        "a.csv.gz": gzip.compress(files["a.csv"], 1, mtime=0),
        "sheet.xlsx": saved(book.save),
        "nexus.csv": b"Events\n30\nAnn,Left,Foot Strike,0.1,\n\nTrajectories\n30\n,,%b\n"
        b"Frame,Sub Frame%b\n,%b\n%b" % (b",,,".join(names), b",X,Y,Z" * 22, b",cm" * 66, rows),
        "qualisys.tsv": b"NO_OF_FRAMES\t2\nFREQUENCY\t30\nEVENT\tLHS\t2\t0.1\nMARKER_NAMES\t%b\n%b"
        % (b"\t".join(names), rows.replace(b",", b"\t")),
        "a.amc": b":DEGREES\n"
        + b"".join(b"%d\nroot 1 2 3 4 5 6\none 7.5 8\ntwo 1e-3 9\n" % n for n in range(frames)),
        "b.asf": ASF,
        "sheet.csv": b"file;label;height;day\n"
        + b"".join(b"s%d/walk.c3d;walk;1,7%d;25/2/2024 9:30\n" % (n, n) for n in range(frames)),
    }


def saved(save: Callable[[io.BytesIO], object]) -> bytes:
    save(file := io.BytesIO())
    return file.getvalue()


def consume(path: Path) -> None:
    """Read `path` as its name suggests. It needs a sound a.asf and b.amc beside it."""
    if path.stem == "sheet":
        rows = read_sheet(path)
        match(rows, [row.file for row in rows])
    elif path.suffix == ".asf":
        read(path.with_suffix(".amc"), skeleton=path)
    else:
        fps = 30 if path.suffix == ".npy" or path.stem == "long" else None
        person = "2" if path.stem == "people" else None
        takes = [motion for _, motion in read_takes(path, points="smpl22", fps=fps, person=person)]
        if all(isinstance(motion, MotionDBError) for motion in takes):
            raise takes[0]


def furnish(folder: Path, frames: int) -> dict[str, bytes]:
    files = samples(folder, frames)
    (folder / "a.asf").write_bytes(ASF)
    (folder / "b.amc").write_bytes(files["a.amc"])
    return files


def damage(data: bytes, rng: random.Random) -> bytes:
    if data.startswith(b'{"') and rng.random() < 0.8:  # most damage to its bytes leaves no JSON
        values = (
            b"0",
            b"-1",
            b"3",
            b"1e308",
            b"1e9",
            b"2000000000",
            b"NaN",
            b"null",
            b"[]",
            b'"a"',
        )
        found = rng.choice(list(re.finditer(rb'(?<=[:,[] )[^"\s,[\]{}]+|(?<=: )"\w*"', data)))
        return data[: found.start()] + rng.choice(values) + data[found.end() :]
    for _ in range(rng.choice((1, 1, 2, 5))):
        at = rng.randrange(min(len(data), rng.choice((24, 300, 2000, len(data)))) + 1)
        span = rng.choice((1, 4, 40, 400))
        match rng.randrange(7):
            case 0:
                data = data[:at]
            case 1:
                data = data[:at] + data[at + span :]
            case 2:
                data = data[:at] + data[at : at + span] * rng.choice((1, 50)) + data[at:]
            case 3:
                data = data[:at] + rng.randbytes(1) + data[at + 1 :]
            case 4:
                data = data[:at] + rng.choice(TOKENS) + data[at:]
            case 5:
                data = data[:at] + re.sub(rb"[\w.-]+", rng.choice(TOKENS), data[at:], count=1)
            case _:
                lines = data.split(b"\n")
                lines.insert(rng.randrange(len(lines)), lines.pop(rng.randrange(len(lines))))
                data = b"\n".join(lines)
    return data


def fuzz(
    folder: Path, cases: int, seed: int, given: Sequence[Path] = ()
) -> tuple[Counter[str], list[str]]:
    """How many cases were read and refused, and a line for each fault."""
    files = {path.name: path.read_bytes() for path in given} or furnish(folder, 12)
    outcomes: Counter[str] = Counter()
    faults = []
    for case in range(cases):
        rng = random.Random(f"{seed}/{case}")
        name = rng.choice(list(files))
        source = rng.choice(list(files)) if rng.random() < 0.03 else name
        (folder / name).write_bytes(damage(files[source], rng))
        faulthandler.dump_traceback_later(SECONDS, exit=True, file=sys.__stderr__)
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                consume(folder / name)
            outcomes["read"] += 1
        except Exception as error:
            outcomes["refused"] += 1
            message = str(error)
            sound = message.startswith(str(folder)) and message.isprintable() and len(message) < 500
            if not (sound and isinstance(error, MotionDBError)):
                faults.append(f"case {case}, {name}: {error!r:.300}")
        finally:
            faulthandler.cancel_dump_traceback_later()
    return outcomes, faults


def growing(folder: Path, scale: int) -> Iterator[tuple[str, str, bytes]]:
    """A title, a name and the content of sound files and of floods, `scale` times as large."""
    for name, data in furnish(folder, 500 * scale).items():
        yield name, name, data
    for name, data in furnish(folder, 12).items():
        for flood in (b" ", b"\n", b",", b'"', b"1", b"a ", b"} ", b"1\n", b"a_x,"):
            for place, at in (("start", 0), ("header", data.find(b"\n", 60)), ("end", len(data))):
                filling = flood * (10_000 * scale)
                yield f"{name} with {flood!r} at its {place}", name, data[:at] + filling + data[at:]


def cost(path: Path) -> np.ndarray:
    """Seconds and peak bytes, each raised to a floor below which growth is noise."""
    seconds = []
    for traced in (False, False, True):
        if traced:
            tracemalloc.start()
        start = time.process_time()
        with suppress(MotionDBError):
            consume(path)
        seconds.append(time.process_time() - start)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([max(min(seconds), 1e-3), max(peak, 1e5)])


def linearity(folder: Path) -> list[str]:
    costs: dict[str, list[np.ndarray]] = {}
    for scale in (1, 10):
        for title, name, data in growing(folder, scale):
            (folder / name).write_bytes(data)
            costs.setdefault(title, []).append(cost(folder / name))
    growth = {title: large / small for title, (small, large) in costs.items()}
    seconds, memory = np.max(list(growth.values()), axis=0)
    print(
        f"{len(growth)} inputs at tenfold size: time ×{seconds:.1f}, memory ×{memory:.1f} at most"
    )
    return [
        f"{title}: time ×{times[0]:.0f}, memory ×{times[1]:.0f}"
        for title, times in growth.items()
        if times.max() > MOST_GROWTH
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--files", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    if sys.platform == "linux":  # elsewhere the check of linearity is what bounds memory
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    with tempfile.TemporaryDirectory() as folder:
        outcomes, faults = fuzz(Path(folder), options.cases, options.seed, options.files)
        print(
            f"{outcomes['read']:,} read, {outcomes['refused']:,} refused",
            *faults,
            sep="\n",
            flush=True,
        )
        slow = [] if options.files else linearity(Path(folder))
    print(*slow, sep="\n")
    sys.exit(bool(faults or slow))


if __name__ == "__main__":
    main()
