"""Feed's commit: a camera's frames enter together with a compare-and-swap of its record.

So only one feeder's frames are accepted, and a batch whose answer was lost can simply be sent again.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from facestream.transport.connection.keys import Layout, Shard
from facestream.transport.connection.link import Command, Link
from facestream.transport.control.records import ArbitrateRecord, unpack_arbitrate_record
from facestream.transport.queues.routing import PIXEL_LIFETIMES, Envelope, forward
from facestream.transport.queues.transaction import ABSENT, Transaction, commit, commit_shard
from facestream.transport.streams import faces

#: How long a file's pixels, and any camera's settings, outlive the last feeder that renewed them.
KEPT_SECONDS = 120


@dataclass(slots=True)
class Batch:
    """One camera's part of a commit."""

    camera: str
    expected: bytes | None = None  # its record, as this feeder last saw it
    record: bytes = b""
    messages: list[tuple[Envelope, bytes]] = field(default_factory=list)  # each with its pixels, if any
    crops: list[faces.Entry] = field(default_factory=list)


class Answer(NamedTuple):
    stored: dict[str, bytes | None]  # the record that each batch's camera now has
    arbitrated: dict[str, ArbitrateRecord]


def read_records(
    link: Link, layout: Layout, cameras: Sequence[str]
) -> list[tuple[bytes | None, ArbitrateRecord]]:
    """Feed's record of each camera, as it is stored, and arbitrate's."""
    shards = [(camera, layout.shard_of(camera)) for camera in cameras]
    keys = [
        (key, camera) for camera, shard in shards for key in (shard.feed_records, shard.arbitrate_records)
    ]
    replies = link.gather([("HGET", *key) for key in keys])
    return [
        (stored, unpack_arbitrate_record(arbitrated) if arbitrated else ArbitrateRecord())
        for stored, arbitrated in zip(replies[::2], replies[1::2], strict=True)
    ]


def exchange(
    link: Link, layout: Layout, batches: Iterable[Batch], in_flight: Iterable[str], now: float, force: bool
) -> Answer:
    """Commit batches, and ask about the cameras with frames in flight: one round trip for each shard.

    With `force`, a full server takes the batches too.
    """
    shards: defaultdict[Shard, tuple[list[Batch], list[str]]] = defaultdict(lambda: ([], []))
    for batch in batches:
        shards[layout.shard_of(batch.camera)][0].append(batch)
    for camera in in_flight:
        shards[layout.shard_of(camera)][1].append(camera)
    answer = Answer({}, {})
    for shard, (own, cameras) in shards.items():
        stores: list[Command] = []
        transactions = [_transaction(link, layout, batch, stores, now, force) for batch in own]
        asks = [("HMGET", shard.arbitrate_records, *cameras)] if cameras else []
        replies = commit_shard(link, shard, transactions, stores, asks) if own else link.gather(asks)
        for camera, packed in zip(cameras, replies[0] if replies else (), strict=True):
            if packed:
                answer.arbitrated[camera] = unpack_arbitrate_record(packed)
        for batch, transaction in zip(own, transactions, strict=True):
            read = "HGET", shard.feed_records, batch.camera
            answer.stored[batch.camera] = batch.record if transaction.applied else link.call(shard.key, *read)
    return answer


def _transaction(
    link: Link, layout: Layout, batch: Batch, stores: list[Command], now: float, force: bool
) -> Transaction:
    """Pixels are added to `stores`, which go ahead of the script: Lua would copy them twice more."""
    partition = layout.partition(batch.camera)
    transaction = Transaction(shard := layout.shard(partition))
    transaction.guard(batch.expected or ABSENT, "HGET", shard.feed_records, batch.camera)
    transaction.do("HSET", shard.feed_records, batch.camera, batch.record)
    keys = []
    for envelope, pixels in batch.messages:
        if pixels:
            key, limit = shard.pixels(envelope.pixels), envelope.max_age_seconds
            store = (
                "SET",
                key,
                pixels,
                "PX",
                round(1000 * (PIXEL_LIFETIMES * limit if limit else KEPT_SECONDS)),
            )
            if force:
                transaction.do(*store)
            else:
                stores.append(store)
                keys.append(key)
        forward(transaction, partition, envelope, now)
    if keys:  # a full server may refuse the pixels and then find room for the rest
        transaction.guard(len(keys), "EXISTS", *keys)
    for crop in batch.crops:
        faces.publish(link, transaction, crop)
    if force:
        transaction.force()
    return transaction


def keep_blobs(link: Link, layout: Layout, blobs: Mapping[str, Mapping[str, bytes]]) -> None:
    """Renew each camera's settings and model, by digest, sending only those that Redis lacks."""
    found = {(layout.shard_of(name), digest): blob for name in blobs for digest, blob in blobs[name].items()}
    renewed = link.gather([("EXPIRE", shard.blob(digest), KEPT_SECONDS) for shard, digest in found])
    transactions = []
    for ((shard, digest), blob), is_there in zip(found.items(), renewed, strict=True):
        if not is_there:
            transactions.append(transaction := Transaction(shard))
            transaction.force()  # else an inbox that has filled the server could never be emptied
            transaction.do("SET", shard.blob(digest), blob, "EX", KEPT_SECONDS)
    commit(link, transactions)


def keep_pixels(link: Link, layout: Layout, frames: Iterable[tuple[str, str]]) -> None:
    """Renew pixels, each given by its camera and its name."""
    link.gather([("EXPIRE", layout.shard_of(camera).pixels(name), KEPT_SECONDS) for camera, name in frames])
