"""The streams that any Redis client may use: pictures in, results and events out."""

import re
from typing import NamedTuple

from facestream.errors import SettingError
from facestream.transport.connection.entries import ordinal
from facestream.transport.connection.link import Link, pairs
from facestream.transport.streams.inboxes import INBOX_LENGTH, INBOX_SECONDS

START = "0-0"
PAGE = 500
#: A new sink starts this far back: it misses nothing that came while it started, and replays no history.
_NEW_SINK_SECONDS = 60
#: Ends the id of a cursor that has delivered nothing yet.
_NO_ENTRY = "-999999999"


class Entry(NamedTuple):
    id: str
    camera: str
    json: bytes

    @property
    def order(self) -> tuple[int, int]:
        return ordinal(self.id.encode())


def publish(link: Link, camera: str, image: bytes, picture_id: str | None, lossless: bool) -> str:
    """Add a picture to a camera's input stream, and return its entry's id."""
    key = link.keys.inbox(camera)
    add = ("XADD", key, "*", "lossless", 1) if lossless else ("XADD", key, "MAXLEN", INBOX_LENGTH, "*")
    fields = ("image", image) if picture_id is None else ("image", image, "id", picture_id)
    # The expiry holds even if no feeder ever sees this stream.
    entry_id: bytes = link.batch(key, [add + fields, ("EXPIRE", key, INBOX_SECONDS)])[0]
    return entry_id.decode()


def has_room(link: Link, camera: str) -> bool:
    """Whether a producer that wants no loss may add a picture. Asking keeps those that wait from expiring."""
    key = link.keys.inbox(camera)
    return int(link.batch(key, [("XLEN", key), ("EXPIRE", key, INBOX_SECONDS)])[0]) < INBOX_LENGTH


def latest(link: Link, key: str, count: int) -> list[Entry]:
    """The newest entries, oldest first."""
    return [_entry(*item) for item in reversed(link.call(key, "XREVRANGE", key, "+", "-", "COUNT", count))]


def last_id(link: Link, key: str) -> str:
    return next((entry.id for entry in latest(link, key, 1)), START)


def after(link: Link, key: str, entry_id: str, count: int = PAGE, block_seconds: float = 0) -> list[Entry]:
    block = ("BLOCK", max(1, round(block_seconds * 1000))) if block_seconds > 0 else ()
    reply = link.call(key, "XREAD", "COUNT", count, *block, "STREAMS", key, entry_id)
    return [_entry(*item) for item in reply[0][1]] if reply else []


def was_trimmed_after(link: Link, key: str, entry_id: str) -> bool:
    """Whether retention has removed a cursor's entry, and so perhaps some that followed it."""
    return not entry_id.endswith(_NO_ENTRY) and not link.call(key, "XRANGE", key, "-", entry_id, "COUNT", 1)


def check_id(entry_id: str) -> str:
    if not re.fullmatch(r"[0-9]{1,19}(-[0-9]{1,19})?", entry_id):
        raise SettingError(
            f"'{entry_id}' is no stream id: write one like 1767225600000-0, or 0 for the oldest"
        )
    return entry_id


def _entry(entry_id: bytes, flat: list[bytes]) -> Entry:
    fields = pairs(flat)
    return Entry(
        entry_id.decode(), fields.get(b"camera", b"").decode(errors="replace"), fields.get(b"json", b"{}")
    )


class Cursor:
    """How far a sink has delivered. It is kept in Redis, so that any sink worker can carry on from there."""

    def __init__(self, link: Link, stream: str, sink: str) -> None:
        self._link, self._sink = link, sink
        self._key = link.keys.beside(stream, "sinks")

    def load(self) -> str | None:
        stored: bytes | None = self._link.call(self._key, "HGET", self._key, self._sink)
        return None if stored is None else stored.decode()

    def begin(self) -> str:
        entry_id = f"{(int(self._link.call(self._key, 'TIME')[0]) - _NEW_SINK_SECONDS) * 1000}{_NO_ENTRY}"
        self.save(entry_id)
        return entry_id

    def save(self, entry_id: str) -> None:
        self._link.call(self._key, "HSET", self._key, self._sink, entry_id)
