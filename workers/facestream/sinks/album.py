"""A folder of snapshots, kept within its limits."""

import hashlib
import re
import time
from collections import OrderedDict
from urllib.parse import quote

from facestream.config import Snapshots
from facestream.sinks.outlet import DeliveryError

#: Retention deletes only files with this ending, so a folder that holds other pictures loses none of them.
SUFFIX = ".face.jpg"


class Album:
    """Track door:17:3 is FOLDER/door/17-3.face.jpg. A better picture of it replaces the one before."""

    def __init__(self, settings: Snapshots) -> None:
        self._settings = settings
        found = sorted((path.stat().st_mtime, path) for path in settings.folder.glob(f"*/*{SUFFIX}"))
        # Oldest first. A plain dict finds its first item by stepping over all that were deleted before it.
        self._saved_at = OrderedDict((path, seconds) for seconds, path in found)

    def save(self, camera: str, track_id: str, jpeg: bytes) -> None:
        track = track_id.removeprefix(f"{camera}:").replace(":", "-")
        path = self._settings.folder / file_name(camera) / (file_name(track) + SUFFIX)
        # Renamed into place, so that no reader sees half a picture. Retention finds one that a crash leaves.
        partial = path.with_name(f".partial{SUFFIX}")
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


def file_name(name: str) -> str:
    """One path component for any name: what a file system would misread is percent-encoded."""
    safe = re.sub(r"^\.|[%/\\:*?\"<>|]", lambda mark: quote(mark[0], safe="").replace(".", "%2E"), name)
    if len(safe.encode()) <= 200:
        return safe
    return safe.encode()[:180].decode(errors="ignore") + hashlib.sha256(name.encode()).hexdigest()[:16]
