"""Feed's side of a shard: frames enter together with a swap of their camera's gate."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Command, Link
from facestream.transport.control.records import ArbitrateRecord, FeedRecord, pack, unpack_gate, unpack_tally
from facestream.transport.queues.commit import ABSENT, Unit
from facestream.transport.queues.parcels import PIXEL_LIFETIMES, Body, Ticket, forward

#: How long a file's pixels, and any camera's profile, outlive the last feeder that renewed them.
KEPT_SECONDS = 120


class Entrance:
    """One camera's gate. `gate` is the feeder's draft, and `seal` makes the unit that stores it."""

    def __init__(self, link: Link, shard: Shard, partition: int, camera: str) -> None:
        self.shard = shard
        self._link = link
        self._partition = partition
        self._camera = camera
        self._stored, tally = link.batch(
            shard.key, [("HGET", key, camera) for key in (shard.gates, shard.tallies)]
        )
        self.gate = unpack_gate(self._stored) if self._stored else FeedRecord()
        self.tally = unpack_tally(tally) if tally else ArbitrateRecord()
        #: The inbox's last entry whose frame, or drop, is known to be committed.
        self.position = self._sealed_position = self.gate.position
        #: Sealed, and not yet known to be applied.
        self.pending: Unit | None = None
        self._sealed = b""
        self.unit = Unit(shard)
        self._needed: list[str] = []

    def send(self, ticket: Ticket, body: Body, now: float, *, through_difference: bool) -> None:
        forward(self.unit, self._partition, ticket, body, now, fed=through_difference)

    def store(self, ticket: Ticket, grey: bytes, colour: bytes | None) -> None:
        lifetime = (
            KEPT_SECONDS if ticket.max_age_seconds is None else PIXEL_LIFETIMES * ticket.max_age_seconds
        )
        for key, value in (
            (self.shard.pixels(ticket.pixels), grey),
            (self.shard.colour(ticket.pixels), colour),
        ):
            if value:
                self.unit.before.append(("SET", key, value, "PX", round(1000 * lifetime)))
                self._needed.append(key)

    def seal(self) -> Unit:
        unit, writes = self.unit, self.unit.steps
        self._sealed, self._sealed_position, unit.steps = pack(self.gate), self.gate.position, []
        unit.guard(self._stored or ABSENT, "HGET", self.shard.gates, self._camera)
        if self._needed:  # a full server may have refused the pixels and then found room for the rest
            unit.guard(len(self._needed), "EXISTS", *self._needed)
        unit.do("HSET", self.shard.gates, self._camera, self._sealed)
        unit.steps += writes
        unit.after.append(self._accept)
        self.pending, self.unit, self._needed = unit, Unit(self.shard), []
        return unit

    def resolve(self) -> Literal["applied", "again", "lost"]:
        """The fate of a commit that failed or went unanswered. Only the very same unit may be sent again."""
        found = self._link.call(self.shard.key, "HGET", self.shard.gates, self._camera)
        if found == self._sealed:
            self._accept()
            return "applied"
        return "again" if found == self._stored else "lost"

    def _accept(self) -> None:
        self._stored, self.position, self.pending = self._sealed, self._sealed_position, None


def watch_tallies(link: Link, cameras: Iterable[tuple[Shard, str]]) -> dict[str, ArbitrateRecord]:
    names = defaultdict(list)
    for shard, camera in cameras:
        names[shard].append(camera)
    replies = link.gather([("HMGET", shard.tallies, *own) for shard, own in names.items()])
    found = (
        pair
        for own, reply in zip(names.values(), replies, strict=True)
        for pair in zip(own, reply, strict=True)
    )
    return {camera: unpack_tally(tally) for camera, tally in found if tally}


def keep_blobs(link: Link, blobs: Mapping[tuple[Shard, str], bytes]) -> None:
    """Renew profiles and models, sending only those that Redis lacks."""
    keys = {shard.blob(digest): blob for (shard, digest), blob in blobs.items()}
    renewed = link.gather([("EXPIRE", key, KEPT_SECONDS) for key in keys])
    missing = [key for key, found in zip(keys, renewed, strict=True) if not found]
    link.gather([("SET", key, keys[key], "EX", KEPT_SECONDS) for key in missing])


def keep_pixels(link: Link, frames: Sequence[tuple[Shard, str]]) -> None:
    keys = (key for shard, name in frames for key in (shard.pixels(name), shard.colour(name)))
    commands: list[Command] = [("EXPIRE", key, KEPT_SECONDS) for key in keys]
    link.gather(commands)
