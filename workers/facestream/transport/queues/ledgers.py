"""Arbitrate's writes, other than its results."""

from collections.abc import Sequence

from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Link
from facestream.transport.control.records import ArbitrateRecord, FeedRecord, pack
from facestream.transport.queues.commit import Unit
from facestream.transport.queues.parcels import Ticket


def save_tally(unit: Unit, camera: str, tally: ArbitrateRecord) -> None:
    unit.do("HSET", unit.shard.tallies, camera, pack(tally))


def delete_pixels(unit: Unit, tickets: Sequence[Ticket]) -> None:
    keys = [unit.shard.pixels(ticket.pixels) for ticket in tickets if ticket.pixels]
    keys += [unit.shard.colour(ticket.pixels) for ticket in tickets if ticket.colour]
    if keys:
        unit.do("DEL", *keys)


def read_colour(link: Link, shard: Shard, ticket: Ticket) -> bytes | None:
    jpeg: bytes | None = link.call(shard.key, "GET", shard.colour(ticket.pixels))
    return jpeg


def forget(unit: Unit, camera: str, gate: FeedRecord) -> None:
    """Remove a camera's records, unless a feeder has come back to it. The unit must hold nothing else."""
    unit.guard(pack(gate), "HGET", unit.shard.gates, camera)
    unit.do("HDEL", unit.shard.gates, camera)
    unit.do("HDEL", unit.shard.tallies, camera)
