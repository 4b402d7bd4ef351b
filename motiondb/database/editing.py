"""`MotionDB`'s methods that add, change and remove clips."""

import dataclasses
import inspect
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from motiondb import catalog
from motiondb.database.changes import KEEP, Changes
from motiondb.database.handle import Handle
from motiondb.database.importing import Import, Source, relabelled
from motiondb.database.joining import join
from motiondb.database.prepared import Prepared
from motiondb.database.report import Report
from motiondb.database.sources import File
from motiondb.errors import ConflictError, QueryError
from motiondb.formats import read
from motiondb.formats.files import PathLike, naming
from motiondb.formats.sheet import read_sheet
from motiondb.index import fields
from motiondb.index.settings import Settings
from motiondb.motion import Motion
from motiondb.motion.metadata import clean_meta
from motiondb.progress import Progress, reporter

_OPTIONS = list(inspect.signature(read).parameters)[1:]


class Editing(Handle):
    def insert(self, source: Source, *, replace: bool = False, **options: Any) -> str:
        """Store a Motion or a file, durably, and return its name.

        `options` are those of `read`; name, label and meta apply to a Motion too. The same content
        under the same name changes nothing, nor does a file that is stored already.
        """
        _check_options(options, _OPTIONS)
        if isinstance(source, Motion):
            clips = [Prepared.of(relabelled(source, options))]
        elif options.get("name") is not None:
            clips = [Prepared.of(read(source, **options))]
        else:
            options.pop("name", None)
            with naming(source) as path:
                file = File(path, path.stem, options)
            clips = file.prepare()
        ((name, status, reason),) = self._change(lambda c: c.insert(clips, replace=replace))
        if status == "failed":
            raise ConflictError(reason)
        return name

    def insert_many(
        self,
        sources: Source | Iterable[Source],
        *,
        replace: bool = False,
        folder_labels: bool = False,
        sheet: PathLike | None = None,
        cycles: bool = False,
        executor: Executor | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Report:
        """Store Motions, files and folders. What fails is reported, and the rest goes in.

        `folder_labels` labels each file by the folder that it is in. `sheet` is a CSV of labels and
        metadata by file name. `cycles` stores a trial's gait cycles instead of the trial.
        `executor` does the reading and the features; by default threads do. `options` are those of
        `read`, except `name`.
        """
        _check_options(options, [option for option in _OPTIONS if option != "name"])
        rows = None if sheet is None else read_sheet(sheet)
        run = Import(self._store, options, replace, folder_labels, cycles)
        run.run(_several(sources), executor, reporter(progress))
        report = run.report
        if rows is not None:
            names = [*report.added, *(each.name for each in report.skipped)]
            report.updated, report.unmatched = self._change(lambda c: join(c, rows, names))
        elif report.added:
            self._change(lambda changes: changes.index.rebuild_if_stale(bulk=True))
        return report

    def update(
        self,
        name: str,
        *,
        label: str | None = KEEP,
        meta: Mapping[str, Any] | None = None,
        rename: str = KEEP,
    ) -> None:
        """Change a clip's label or name, or merge `meta` into its own. None removes a value."""
        self._change(
            lambda c: c.update(catalog.row_of(c.txn, name), name=rename, label=label, meta=meta)
        )

    def update_many(self, sheet: PathLike) -> Report:
        """Give the stored clips the labels and metadata in a CSV, joined by file name."""
        rows = read_sheet(sheet)
        updated, unmatched = self._change(lambda c: join(c, rows, catalog.names(c.txn)))
        return Report(updated=updated, unmatched=unmatched)

    def delete(self, *names: str) -> None:
        """Remove the clips, or none of them if a name is unknown."""
        self._change(lambda c: c.delete([catalog.row_of(c.txn, name) for name in names]))

    def reindex(
        self,
        *,
        similar: str | Iterable[str] | None = None,
        epsilon: float | None = None,
        heterogeneity: float | None = None,
    ) -> None:
        """Estimate the tolerances again, and rebuild the trees and sketches.

        Clips that agree on the keys `similar` count as repeats of one another; with no such sets,
        near neighbours do. `epsilon` scales the tolerances. A group stops splitting at
        `heterogeneity` times its node's spread. The store remembers all three.
        """
        keys = None if similar is None else list(_several(similar))
        given = {"similar": keys, "epsilon": epsilon, "heterogeneity": heterogeneity}
        chosen: dict[str, Any] = {key: value for key, value in given.items() if value is not None}

        def rebuild(changes: Changes) -> None:
            for key in keys or ():
                fields.require(changes.txn, key)
            dataclasses.replace(Settings.load(changes.txn), **chosen).save(changes.txn)
            changes.index.rebuild()

        self._change(rebuild)


def _several(given: Any) -> Iterable[Any]:
    one = isinstance(given, str | os.PathLike | Motion) or not np.iterable(given)
    return [given] if one else given


def _check_options(options: Mapping[str, Any], known: list[str]) -> None:
    """Up front, or a mistyped option would fail every file in turn."""
    for option, value in options.items():
        if option not in known and value is not None:
            raise QueryError(f"there is no option {option!r} here; choose from {', '.join(known)}")
    clean_meta(options.get("meta"))
