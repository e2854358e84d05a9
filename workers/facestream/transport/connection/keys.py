"""The name of every key.

Cameras hash to partitions, and partitions lie in shards. A shard's keys share one hash tag, so one script
commits work for many cameras at once. A single server has one shard; a cluster has enough to fill its nodes.
"""

import itertools
from binascii import crc32
from dataclasses import dataclass

from msgspec import Struct
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

DEFAULT_PARTITIONS = 16
#: Raised whenever workers of two releases could misread each other's messages or state.
MESSAGE_VERSION = 3

STAGES = ("feed", "difference", "scan", "verify", "arbitrate")
#: These keep state for each camera, so each partition has one reader. Replicas of the others share a queue.
STATEFUL_STAGES = ("difference", "arbitrate")

_CLUSTER_SHARDS = 12  # divides evenly among two, three, four or six masters


@dataclass(frozen=True)
class Keys:
    """The keys that lie outside the shards."""

    prefix: str

    def named(self, *parts: str) -> str:
        return ":".join((self.prefix, *parts))

    def beside(self, key: str, name: str) -> str:
        """A key in the same cluster slot as `key`."""
        return self.named(name, f"{{{key}}}")

    def control(self, *parts: str) -> str:
        """Workers, leases and settings: one slot, so that a heartbeat is one call."""
        return self.named("{control}", *parts)

    def inbox(self, camera: str) -> str:
        return self.named("in", camera)

    @property
    def results(self) -> str:
        return self.named("results")

    @property
    def events(self) -> str:
        return self.named("events")

    @property
    def faces(self) -> str:
        return self.named("faces")

    @property
    def dead(self) -> str:
        return self.named("dead")


class Shard:
    def __init__(self, stem: str) -> None:
        self.key = stem
        self.feed_records = f"{stem}:records:feed"
        self.arbitrate_records = f"{stem}:records:arbitrate"
        self.outbox = f"{stem}:outbox"

    def stream(self, stage: str, partition: int) -> str:
        return f"{self.key}:{stage}:{partition}" if stage in STATEFUL_STAGES else f"{self.key}:{stage}"

    def state(self, stage: str, partition: int) -> str:
        return f"{self.key}:state:{stage}:{partition}"

    def pixels(self, name: str) -> str:
        return f"{self.key}:pixels:{name}"

    def background(self, camera: str) -> str:
        return f"{self.key}:background:{camera}"

    def best_faces(self, camera: str) -> str:
        return f"{self.key}:best:{camera}"

    def blob(self, digest: str) -> str:
        return f"{self.key}:blob:{digest}"

    def lines(self, run: str) -> str:
        return f"{self.key}:lines:{run}"


class Format(Struct, frozen=True):
    """What all workers of a pipeline must agree on."""

    version: int
    partitions: int


class Layout:
    def __init__(self, keys: Keys, partitions: int, clustered: bool) -> None:
        self.format = Format(MESSAGE_VERSION, partitions)
        self.partitions = range(partitions)
        count = min(partitions, _CLUSTER_SHARDS) if clustered else 1
        # The format is in every name, so what an earlier pipeline left behind is never misread.
        stem = keys.named(f"v{MESSAGE_VERSION}p{partitions}")
        self.shards = [Shard(f"{stem}:{{{_tag(index, count)}}}") for index in range(count)]

    def partition(self, camera: str) -> int:
        return crc32(camera.encode()) % len(self.partitions)

    def shard(self, partition: int) -> Shard:
        return self.shards[partition % len(self.shards)]

    def shard_of(self, camera: str) -> Shard:
        return self.shard(self.partition(camera))

    def streams(self, stage: str) -> list[str]:
        return list(dict.fromkeys(self.shard(p).stream(stage, p) for p in self.partitions))


def _tag(index: int, count: int) -> int:
    """A hash tag in the `index`th of `count` equal runs of slots, which is how clusters hand slots out."""
    return next(
        tag for tag in itertools.count() if key_slot(b"%d" % tag) * count // REDIS_CLUSTER_HASH_SLOTS == index
    )
