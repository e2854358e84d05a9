"""A file's background, which difference commits with the frames that made it."""

from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Link
from facestream.transport.queues.transaction import Transaction

#: It is a picture too, so it expires.
_KEPT_SECONDS = 60


def save(transaction: Transaction, camera: str, background: bytes) -> None:
    transaction.do("SET", transaction.shard.background(camera), background, "EX", _KEPT_SECONDS)


def load(link: Link, shard: Shard, camera: str) -> bytes | None:
    background: bytes | None = link.call(shard.key, "GET", shard.background(camera))
    return background
