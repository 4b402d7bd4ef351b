"""`MotionDB`'s methods that find copies."""

from typing import TYPE_CHECKING

from motiondb.database.handle import Handle
from motiondb.progress import Progress, reporter
from motiondb.query.filters import Where

if TYPE_CHECKING:
    from motiondb.query.duplicates.results import Groups


class Deduplicating(Handle):
    def duplicates(
        self, *, across: str | None = None, where: Where = None, progress: Progress | None = None
    ) -> "Groups":
        """Groups of clips that are the same recording, among those that pass `where`.

        A copy may be converted, resampled, cropped, mirrored, a little noisy, short of some parts
        or on another rig. With `across`, a metadata key such as "split" or "label", only the groups
        in which clips with different values share frames.
        """
        from motiondb.query.duplicates.report import duplicates

        with self._snapshots.latest() as snapshot:
            return duplicates(snapshot, across, where, reporter(progress))
