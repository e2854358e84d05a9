"""On a cluster, public entries commit to their shard's outbox, and are copied on from there."""

from collections import defaultdict
from typing import Any

from facestream.transport.connection.entries import following
from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Link
from facestream.transport.connection.script import Script

_RELAY = Script("relay")
_BATCH = 512


def relay(link: Link, shard: Shard) -> None:
    """Empty the outbox. It is always read from its start, so the order holds even if workers race."""
    while entries := link.call(shard.key, "XRANGE", shard.outbox, "-", "+", "COUNT", _BATCH):
        streams: defaultdict[str, list[Any]] = defaultdict(list)
        for entry, (_, stream, _, kept, *fields) in entries:
            streams[stream.decode()] += entry, kept, len(fields), *fields
        for stream, args in streams.items():
            _RELAY(link, [stream, link.keys.beside(stream, "relayed")], [shard.outbox, *args])
        link.call(shard.key, "XTRIM", shard.outbox, "MINID", following(entries[-1][0]))
        if len(entries) < _BATCH:
            return
