"""What Redis holds about each camera: feed's record, arbitrate's record, and its settings.

Each count is kept by the one stage that can know it, and is committed with the frames that it counts.
"""

from typing import Literal

import msgspec
from msgspec import Struct, field

from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Link, pairs
from facestream.transport.queues.transaction import Transaction

Phase = Literal["starting", "up", "down", "ended", "failed", "stopped", "removed"]

#: A feeder touches its cameras' records about once a second. One left alone for this long has no feeder.
UNATTENDED_SECONDS = 3.5
#: A live camera whose feeder has gone, or whose producer has stopped, is down after this long.
SILENT_SECONDS = 8

pack = msgspec.msgpack.encode


class FeedRecord(Struct, array_like=True):
    """Frames enter only with a compare-and-swap of this, so only one feeder's do."""

    job: str = ""  # the digest of the source: feeders with the same job take over from each other
    owner: str = ""
    live: bool = True
    listed: bool = False  # it is one of the published settings' cameras
    settings: str = ""  # the digest of the camera's settings
    phase: Phase = "starting"
    detail: str = ""  # why it is down, or has failed
    next: int = 0  # the number of the next frame
    dropped: dict[str, int] = field(default_factory=dict)  # by reason, before they got a number
    open: bool = False  # there have been frames since the last end
    ends: int = 0
    end_reason: str = ""
    # What another feeder needs to go on exactly where this one stopped:
    epoch: int = 0
    first: int = 0  # the number of the epoch's first frame
    time: float = 0.0  # the video time of the last frame
    at: float | None = None  # its true time, if it is a recording's
    size: tuple[int, int] = (0, 0)
    searched_time: float | None = None  # the video time of the last frame that was due a search
    position: bytes = b"0-0"  # the last entry taken from the camera's inbox
    entries: int = 0  # the inbox's entries that are accounted for
    attempts: int = 0  # feeders that have started on this part of a file after another had died on it
    frame_at: float = 0.0
    touched_at: float = 0.0
    # Over the last few seconds:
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


class Sighting(Struct, frozen=True, array_like=True):
    number: int  # the frame's
    track_id: str
    track: int
    box: tuple[float, float, float, float]
    score: float


class ArbitrateRecord(Struct, array_like=True):
    """What has become of a camera's frames. Feed reads it with each of its commits."""

    settled: int = 0  # every frame below this number has had its result or its drop
    finished: int = 0
    dropped: dict[str, int] = field(default_factory=dict)  # by "stage reason"
    ends: int = 0
    faces: int = 0  # tracks between their `face_entered` and `face_left`
    zones: dict[str, int] = field(default_factory=dict)  # the same for each zone
    following: bool = False  # there are tracks, so frames between searches need their pixels too
    needs_whole: bool = False  # the feeder sends only changes, and arbitrate has no picture to apply them to
    # For a camera with crops: the ids of `faces`, and where they were in frames that feed may still hold.
    track_ids: list[str] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)


class CameraSettings(Struct, frozen=True):
    """All that the stages need to know of a camera."""

    camera: str  # as JSON, without its source
    method: str  # as JSON, without the model's path
    model: str | None  # the digest of a blob of the model's files
    background: bytes | None  # a picture file
    run: str  # the `facestream run` that waits for the results, if any


unpack_feed_record = msgspec.msgpack.Decoder(FeedRecord).decode
unpack_arbitrate_record = msgspec.msgpack.Decoder(ArbitrateRecord).decode


def read_feed_records(link: Link, shards: list[Shard]) -> dict[str, FeedRecord]:
    hashes = link.gather([("HGETALL", shard.feed_records) for shard in shards])
    return {name.decode(): unpack_feed_record(each) for flat in hashes for name, each in pairs(flat).items()}


def read_arbitrate_records(link: Link, shards: list[Shard]) -> dict[str, ArbitrateRecord]:
    hashes = link.gather([("HGETALL", shard.arbitrate_records) for shard in shards])
    return {
        name.decode(): unpack_arbitrate_record(each) for flat in hashes for name, each in pairs(flat).items()
    }


def read_arbitrate_record(link: Link, shard: Shard, camera: str) -> ArbitrateRecord:
    packed = link.call(shard.key, "HGET", shard.arbitrate_records, camera)
    return unpack_arbitrate_record(packed) if packed else ArbitrateRecord()


def save_arbitrate_record(transaction: Transaction, camera: str, record: ArbitrateRecord) -> None:
    transaction.do("HSET", transaction.shard.arbitrate_records, camera, pack(record))


def forget(transaction: Transaction, camera: str, record: FeedRecord) -> None:
    """Remove a camera's records. If a feeder has come back to it, the whole transaction is refused."""
    transaction.guard(pack(record), "HGET", transaction.shard.feed_records, camera)
    transaction.do("HDEL", transaction.shard.feed_records, camera)
    transaction.do("HDEL", transaction.shard.arbitrate_records, camera)


def read_blob(link: Link, shard: Shard, digest: str) -> bytes | None:
    blob: bytes | None = link.call(shard.key, "GET", shard.blob(digest))
    return blob


def read_camera_settings(link: Link, shard: Shard, digest: str) -> CameraSettings | None:
    blob = read_blob(link, shard, digest)
    return msgspec.msgpack.decode(blob, type=CameraSettings) if blob else None
