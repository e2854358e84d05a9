"""The sink worker's part in snapshots: from Redis to their folder."""

from collections.abc import Callable

from facestream.config import Snapshots
from facestream.sinks.album import Album
from facestream.transport.connection.link import Link
from facestream.transport.streams import snapshots


class Keeper:
    """Leaves the folder alone until snapshots are `expected` or one arrives: it may be another pipeline's."""

    def __init__(self, link: Link, settings: Snapshots, expected: Callable[[], bool]) -> None:
        self._link, self._settings, self._expected = link, settings, expected
        self._album: Album | None = None

    def step(self, block_seconds: float) -> int:
        """Save what is waiting, and return how many."""
        taken = snapshots.take(self._link, block_seconds)
        if taken or self._album or self._expected():
            self._album = self._album or Album(self._settings)
            self._album.prune()
            for snapshot in taken:
                self._album.save(snapshot.camera, snapshot.track_id, snapshot.jpeg)
                snapshots.remove(self._link, snapshot)
        return len(taken)

    def close(self) -> None:
        self._album = None
