"""What Redis holds about each camera."""

from typing import Literal

import msgspec
from msgspec import Struct, field

from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Link, pairs

Phase = Literal["starting", "up", "down", "ended", "failed", "stopped", "removed"]

#: A feeder touches its cameras' gates about once a second. One left alone for this long has no feeder.
UNATTENDED_SECONDS = 3.5

pack = msgspec.msgpack.encode


class FeedRecord(Struct, array_like=True):
    """Feed's record of a camera. Frames enter only with a swap of it, so only one feeder's do."""

    job: str = ""  # feeders with the same job take over from each other
    owner: str = ""
    live: bool = True
    listed: bool = False  # it is one of the published settings' cameras
    settings: str = ""  # the digest of the camera's settings
    phase: Phase = "starting"
    detail: str = ""  # why it is down, or has failed
    next: int = 0  # the sequence number of the next frame; unlike `number`, it runs on across epochs
    epoch: int = 0
    number: int = 0
    time: float = 0.0  # the video time of the last frame
    open: bool = False  # there have been frames since the last end
    ends: int = 0
    end_reason: str = ""
    dropped: dict[str, int] = field(default_factory=dict)  # by reason, before they entered
    position: bytes = b"0-0"  # the last entry taken from the camera's inbox
    entries: int = 0  # the inbox's entries that are accounted for
    frame_at: float = 0.0
    touched_at: float = 0.0
    received_fps: float = 0.0
    finished_fps: float = 0.0
    dropped_fps: float = 0.0  # at any stage

    @property
    def received(self) -> int:
        return self.next + sum(self.dropped.values())

    @property
    def is_over(self) -> bool:
        return self.phase in ("ended", "failed", "stopped", "removed")

    def is_attended(self, now: float) -> bool:
        return not self.is_over and now - self.touched_at < UNATTENDED_SECONDS


class ArbitrateRecord(Struct, array_like=True):
    """Arbitrate's record of a camera, committed with its results."""

    settled: int = 0  # every frame below this sequence number has had its result or its drop
    finished: int = 0
    dropped: dict[str, int] = field(default_factory=dict)  # by "stage reason"
    ends: int = 0
    faces: int = 0  # tracks between their `face_entered` and `face_left`
    zones: dict[str, int] = field(default_factory=dict)  # the same for each zone
    age_seconds: float = 0.0  # of the last frame, when it was settled
    needs_whole: bool = False  # the feeder sends only changes, and arbitrate has no picture to apply them to


class CameraSettings(Struct, frozen=True):
    """All that the stages need to know of a camera."""

    camera: str  # as JSON, without its source
    method: str  # as JSON, without the model's path
    model: str | None  # the digest of a blob of the model's files
    background: bytes | None  # a picture file
    run: str  # the `facestream run` that waits for the results, if any


unpack_gate = msgspec.msgpack.Decoder(FeedRecord).decode
unpack_tally = msgspec.msgpack.Decoder(ArbitrateRecord).decode


def read_feed_records(link: Link, shards: list[Shard]) -> dict[str, FeedRecord]:
    hashes = link.gather([("HGETALL", shard.gates) for shard in shards])
    return {name.decode(): unpack_gate(gate) for flat in hashes for name, gate in pairs(flat).items()}


def read_arbitrate_records(link: Link, shards: list[Shard]) -> dict[str, ArbitrateRecord]:
    hashes = link.gather([("HGETALL", shard.tallies) for shard in shards])
    return {name.decode(): unpack_tally(tally) for flat in hashes for name, tally in pairs(flat).items()}


def read_blob(link: Link, shard: Shard, digest: str) -> bytes | None:
    blob: bytes | None = link.call(shard.key, "GET", shard.blob(digest))
    return blob


def read_camera_settings(link: Link, shard: Shard, digest: str) -> CameraSettings | None:
    blob = read_blob(link, shard, digest)
    return msgspec.msgpack.decode(blob, type=CameraSettings) if blob else None
