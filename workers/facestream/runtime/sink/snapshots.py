"""Snapshots: saving the crops that name a file."""

from collections.abc import Callable

import msgspec

from facestream.config import Snapshots
from facestream.sinks.album import Album
from facestream.transport.connection.link import Link
from facestream.transport.streams import cursors, public


class _Crop(msgspec.Struct):
    track_id: str = ""
    snapshot: str = ""


class SnapshotSaver:
    """Leaves the folder alone until snapshots are `expected` or one arrives: it may be another pipeline's."""

    def __init__(self, link: Link, settings: Snapshots, expected: Callable[[], bool]) -> None:
        self._link, self._settings, self._expected = link, settings, expected
        self._cursor = cursors.Cursor(link, link.keys.faces, cursors.SNAPSHOTS)
        self._album: Album | None = None

    def step(self, block_seconds: float) -> int:
        position = self._cursor.load() or public.START
        page = public.after(self._link, self._link.keys.faces, position, public.FACES_PAGE, block_seconds)
        wanted = [(entry, crop) for entry in page if (crop := _read(entry.json)).snapshot]
        if wanted or self._album or self._expected():
            self._album = self._album or Album(self._settings)
            self._album.prune()
            for entry, crop in wanted:
                # The album works the name out again, so that no entry can lead out of its folder.
                self._album.save(entry.camera, crop.track_id, entry.image)
        if page:
            self._cursor.save(page[-1].id)
        return len(page)

    def close(self) -> None:
        self._album = None


def _read(json: bytes) -> _Crop:
    try:
        return msgspec.json.decode(json, type=_Crop)
    except ValueError:
        return _Crop()
