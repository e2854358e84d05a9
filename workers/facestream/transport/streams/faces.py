"""Writing the stream of each track's best face, and keeping it within its bounds."""

from typing import NamedTuple

import msgspec

from facestream.stages.messages import Crop
from facestream.transport.connection.keys import Layout
from facestream.transport.connection.link import Link
from facestream.transport.control.records import pack
from facestream.transport.queues.transaction import Transaction

#: A limit in entries, which `trim` always reaches first.
_KEPT = 10**6
#: A track's best face is also kept for this long for a feeder that takes its camera over.
_BEST_SECONDS = 600


class Entry(NamedTuple):
    crop: Crop
    jpeg: bytes


def publish(link: Link, transaction: Transaction, entry: Entry) -> None:
    crop, key = entry.crop, transaction.shard.best_faces(entry.crop.camera)
    transaction.publish(
        link, link.keys.faces, _KEPT, crop.camera, msgspec.json.encode(crop), "image", entry.jpeg
    )
    if crop.kind == "final":
        transaction.do("HDEL", key, crop.track_id)
    else:
        transaction.do("HSET", key, crop.track_id, pack(entry))
        transaction.do("EXPIRE", key, _BEST_SECONDS)


def unfinished(link: Link, layout: Layout, camera: str) -> list[Entry]:
    """The best face of each of a camera's tracks that has not had its final one."""
    key = layout.shard_of(camera).best_faces(camera)
    return [msgspec.msgpack.decode(packed, type=Entry) for packed in link.call(key, "HVALS", key)]


def trim(link: Link, now: float, max_bytes: float, max_seconds: float) -> None:
    """The whole stream expires too, so that no face outlives a pipeline that has stopped."""
    key = link.keys.faces
    step = "XTRIM", key, "MINID", max(0, round((now - max_seconds) * 1000))
    measure = (
        ("XLEN", key),
        ("MEMORY", "USAGE", key, "SAMPLES", 0),
        ("PEXPIRE", key, round(1000 * max_seconds)),
    )
    while True:
        _, length, used_bytes, _ = link.batch(key, [step, *measure])
        if not length or used_bytes <= max_bytes:
            return
        step = "XTRIM", key, "MAXLEN", int(length * max_bytes / used_bytes)
