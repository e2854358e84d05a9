"""A folder of snapshots, kept within its limits."""

import time
from collections import OrderedDict

from facestream.config import Snapshots
from facestream.names import SNAPSHOT_SUFFIX, snapshot_name
from facestream.sinks.outlet import DeliveryError


class Album:
    """Each track has one file. A better picture of it replaces the one before."""

    def __init__(self, settings: Snapshots) -> None:
        self._settings = settings
        found = sorted((path.stat().st_mtime, path) for path in settings.folder.glob(f"*/*{SNAPSHOT_SUFFIX}"))
        # Oldest first. A plain dict finds its first item by stepping over all that were deleted before it.
        self._saved_at = OrderedDict((path, seconds) for seconds, path in found)

    def save(self, camera: str, track_id: str, jpeg: bytes) -> None:
        path = self._settings.folder / snapshot_name(camera, track_id)
        # Renamed into place, so that no reader sees half a picture. Retention finds one that a crash leaves.
        partial = path.with_name(f".partial{SNAPSHOT_SUFFIX}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(jpeg)
            partial.replace(path)
        except OSError as error:
            raise DeliveryError(f"{path.parent}: {error.strerror}") from None
        self._saved_at.pop(path, None)
        self._saved_at[path] = time.time()
        self.prune()

    def prune(self) -> None:
        oldest_allowed = time.time() - self._settings.keep_days * 86_400
        while self._saved_at:
            path, seconds = next(iter(self._saved_at.items()))
            if seconds >= oldest_allowed and len(self._saved_at) <= self._settings.max_files:
                return
            del self._saved_at[path]
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise DeliveryError(f"{path}: cannot be deleted: {error.strerror}") from None
