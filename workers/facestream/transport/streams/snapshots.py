"""Snapshots on their way from arbitrate to the sink worker that saves them."""

from collections.abc import Iterable
from typing import NamedTuple

from facestream.transport.connection.link import Command, Link

#: With no sink worker, the next snapshot trims those older than this, and the stream expires as long after.
WAIT_SECONDS = 300
_MAX_WAITING = 1000


class Waiting(NamedTuple):
    id: bytes
    camera: str
    track_id: str
    jpeg: bytes


def add(link: Link, camera: str, faces: Iterable[tuple[str, bytes]]) -> None:
    """One or more tracks' ids, each with its JPEG."""
    key = link.keys.named("snapshots")
    command = ("XADD", key, "MAXLEN", _MAX_WAITING, "*", "camera", camera)
    commands: list[Command] = [(*command, "track", track_id, "jpeg", jpeg) for track_id, jpeg in faces]
    entry_id = link.batch(key, [*commands, ("EXPIRE", key, WAIT_SECONDS)])[0]
    link.call(key, "XTRIM", key, "MINID", int(entry_id.split(b"-")[0]) - WAIT_SECONDS * 1000)


def take(link: Link, block_seconds: float) -> list[Waiting]:
    """The oldest snapshots. They stay until they are removed."""
    key = link.keys.named("snapshots")
    reply = link.call(key, "XREAD", "COUNT", 20, "BLOCK", round(block_seconds * 1000), "STREAMS", key, 0)
    entries = reply[0][1] if reply else []
    return [Waiting(entry_id, flat[1].decode(), flat[3].decode(), flat[5]) for entry_id, flat in entries]


def remove(link: Link, snapshot: Waiting) -> None:
    key = link.keys.named("snapshots")
    link.call(key, "XDEL", key, snapshot.id)


def waiting(link: Link) -> int:
    key = link.keys.named("snapshots")
    return int(link.call(key, "XLEN", key))
