"""The streams that any Redis client may use: pictures in, results, events and faces out."""

import re
from typing import NamedTuple

from facestream.errors import SettingError
from facestream.times import START as START
from facestream.transport.connection.link import Link, pairs
from facestream.transport.streams.inboxes import INBOX_LENGTH, INBOX_SECONDS

PAGE = 500
#: Entries of the faces stream are a hundred times as large.
FACES_PAGE = 20


class Entry(NamedTuple):
    id: str
    camera: str
    json: bytes
    image: bytes = b""  # only on the faces stream


def publish(
    link: Link, camera: str, image: bytes, picture_id: str | None, lossless: bool, at: str | None = None
) -> str:
    """Add a picture to a camera's input stream, and return its entry's id."""
    key = link.keys.inbox(camera)
    add = ("XADD", key, "*", "lossless", 1) if lossless else ("XADD", key, "MAXLEN", INBOX_LENGTH, "*")
    given = {"image": image, "id": picture_id, "at": at}
    fields = tuple(part for field in given.items() if field[1] is not None for part in field)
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


def check_id(entry_id: str) -> str:
    if not re.fullmatch(r"[0-9]{1,19}(-[0-9]{1,19})?", entry_id):
        raise SettingError(
            f"'{entry_id}' is no stream id: write one like 1767225600000-0, or 0 for the oldest"
        )
    return entry_id


def _entry(entry_id: bytes, flat: list[bytes]) -> Entry:
    fields = pairs(flat)
    camera = fields.get(b"camera", b"").decode(errors="replace")
    return Entry(entry_id.decode(), camera, fields.get(b"json", b"{}"), fields.get(b"image", b""))
