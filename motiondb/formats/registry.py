"""The table of file formats. To add one, write its module and give it an entry here."""

import re
from importlib import import_module
from pathlib import PurePath
from types import ModuleType
from typing import NamedTuple


class Format(NamedTuple):
    """A format and its module in this package, which is imported on first use.

    The module defines `parse(path, *options) -> Recording`, or `takes(path) -> Takes` if a file
    holds several. If the format is written, it defines `write(motion, file)` for an open binary
    file. If reading needs other files, it defines `dependencies(path, *options) -> list[Path]`.
    """

    module_name: str
    suffixes: tuple[str, ...]
    options: tuple[str, ...] = ()
    """The options of `read` that the module is given. It never sees the others."""
    written_as: str | None = None
    """The suffix for which the module's `write` is called."""
    gzip: bool = True
    """Whether it is also read from a .gz file."""

    @property
    def module(self) -> ModuleType:
        return import_module(f"motiondb.formats.{self.module_name}")


FORMATS = (
    Format("acclaim", (".amc",), options=("skeleton",)),
    Format("bvh", (".bvh",), written_as=".bvh"),
    Format("fbx", (".fbx",), gzip=False),
    Format("gltf", (".glb", ".gltf", ".vrm", ".vrma"), written_as=".glb"),
    Format("c3d", (".c3d",), written_as=".c3d", gzip=False),
    Format("trc", (".trc",), written_as=".trc"),
    Format("table", (".csv", ".tsv", ".txt"), options=("points",), written_as=".csv"),
    Format("npy", (".npy",), options=("points",), written_as=".npy", gzip=False),
    Format("amass", (".npz",), gzip=False),
    Format("ntu", (".skeleton",)),
)
READERS = {suffix: entry for entry in FORMATS for suffix in entry.suffixes}
WRITERS = {entry.written_as: entry for entry in FORMATS if entry.written_as}
SUFFIXES = tuple(sorted([*READERS, ".gz"]))


def without_armature(take: str) -> str:
    """Blender names a take `Armature|Walk`."""
    return re.sub(r"[^/|]*\|", "", take)


def split_name(path: PurePath) -> tuple[str, str]:
    """A file's stem, and the suffix that names its format: `walk` and `.bvh` for walk.BVH.gz."""
    plain = PurePath(path.stem) if path.suffix.lower() == ".gz" else path
    return plain.stem, plain.suffix.lower()
