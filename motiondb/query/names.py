"""Clips' names as people type them: shortened."""

from collections.abc import Callable
from itertools import product
from pathlib import PurePosixPath

from motiondb import catalog
from motiondb.errors import NotFoundError
from motiondb.formats import SUFFIXES, split_name
from motiondb.formats.registry import without_armature
from motiondb.store import Reader
from motiondb.wording import some

_LISTED = 5


def resolve(txn: Reader, typed: str) -> str:
    """The name of the clip called `typed`, or else of the only one that it abbreviates."""
    if catalog.find(txn, typed) is not None:
        return str(typed)
    end = "/" + without_suffix(str(typed).replace("\\", "/"))
    last = end.rpartition("/")[2].casefold()
    names = [name for name in catalog.names(txn) if last in name.casefold()]
    folds: list[Callable[[str], str]] = [str, str.casefold]
    for fold, forms in product(folds, (_own_forms, _file_forms)):
        matches = [x for x in names if any(fold(f"/{y}").endswith(fold(end)) for y in forms(x))]
        if len(matches) == 1:
            return matches[0]
        if matches:
            listed = some(matches, _LISTED)
            raise NotFoundError(f"{typed!r} fits {len(matches):,} clips; choose one of {listed}")
    raise catalog.not_found(txn, typed)


def _own_forms(name: str) -> list[str]:
    return [without_suffix(name), without_armature(name)]


def _file_forms(name: str) -> list[str]:
    """A take is named `file/take`."""
    return [without_suffix(name.rpartition("/")[0])]


def without_suffix(name: str) -> str:
    """`name` less the suffix of a motion file, if it ends in one."""
    last = name.rpartition("/")[2]
    stem, suffix = split_name(PurePosixPath(last))
    return name.removesuffix(last) + stem if suffix in SUFFIXES else name
