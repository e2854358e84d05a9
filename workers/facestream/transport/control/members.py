"""Which workers are alive, what time it is, and whether they all speak the same format."""

import time
from collections import deque
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct, field

from facestream.errors import RedisError
from facestream.transport.connection.keys import DEFAULT_PARTITIONS, MESSAGE_VERSION, Format, Layout
from facestream.transport.connection.link import Link
from facestream.transport.connection.script import Script
from facestream.transport.control.records import pack

BEAT_SECONDS = 0.7
#: A worker that has been silent for this long is dead, and its work moves at the others' next beat.
LEASE_SECONDS = 2.5
#: Settings may hold a background picture, so they expire as all pixels do.
SETTINGS_SECONDS = 3600

ProblemKind = Literal[
    "no_worker", "sink_failing", "history_unwritable", "snapshots_unwritable", "redis_full", "edit_refused"
]


class Member(Struct, frozen=True, array_like=True, order=True):
    """What the others must know of a worker to share work with it."""

    stage: str
    id: str
    site: str = ""
    run: str = ""  # the `facestream run` that started it
    shared: bool = True  # a feeder that takes the pipeline's cameras, and not only its own


class Percentiles(Struct, frozen=True):
    p50_seconds: float
    p99_seconds: float


class SinkStatus(Struct, frozen=True):
    name: str
    lag_seconds: float = 0.0  # the age of the oldest entry that it has not delivered; 0 if there is none
    failures: int = 0  # failed attempts since its worker started
    error: str = ""  # why its last attempt failed, until one succeeds; never holds a secret


class Heartbeat(Struct, frozen=True, array_like=True):
    """A worker's last few seconds."""

    member: Member
    host: str
    pid: int
    address: str | None  # of its metrics
    rate: float = 0.0
    utilisation: float = 0.0
    backlog_frames: int = 0  # that a feeder holds in memory
    wait: Percentiles | None = None
    processing: Percentiles | None = None
    latency: Percentiles | None = None
    problems: dict[ProblemKind, str] = field(default_factory=dict)
    sinks: list[SinkStatus] = field(default_factory=list)
    file_digest: str = ""  # of the configuration file that it has published


_BEAT = Script("beat")
_unpack_member = msgspec.msgpack.Decoder(Member).decode


class Clock:
    """Redis's clock, in UTC seconds. The host's own only measures the time since the last reading."""

    def __init__(self) -> None:
        self._readings: deque[tuple[float, float]] = deque(maxlen=8)
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self._offset

    def set(self, reply: list[bytes], asked_at: float, answered_at: float) -> None:
        # The quickest of the recent round trips gives the truest reading.
        offset = seconds(reply) - (asked_at + answered_at) / 2
        if abs(offset - self._offset) > answered_at - asked_at + 0.05:
            self._readings.clear()  # the server's clock has stepped, or another server answers
        self._readings.append((answered_at - asked_at, offset))
        self._offset = min(self._readings)[1]


class BeatReply(NamedTuple):
    members: list[Member]
    settings: str | None  # their digest


def seconds(reply: list[bytes]) -> float:
    """The reply to TIME."""
    return int(reply[0]) + int(reply[1]) / 1e6


def find_layout(link: Link, partitions: int | None = None) -> Layout:
    """The layout with this many partitions; by default, that of the pipeline in Redis."""
    if partitions is None:
        key = link.keys.control("format")
        stored = link.call(key, "GET", key)
        partitions = msgspec.json.decode(stored, type=Format).partitions if stored else DEFAULT_PARTITIONS
    return Layout(link.keys, partitions, link.clustered)


def beat(
    link: Link, layout: Layout, clock: Clock, heartbeat: Heartbeat, lease: float = LEASE_SECONDS
) -> BeatReply:
    """Renew a worker's lease. Raises RedisError if it does not fit the pipeline that is running."""
    keys = [link.keys.control(name) for name in ("members", "reports", "format", "settings")]
    ours = msgspec.json.encode(layout.format)
    args = [pack(heartbeat.member), round(lease * 1000), pack(heartbeat), ours, SETTINGS_SECONDS]
    asked_at = time.monotonic()
    now, members, theirs, digest = _BEAT(link, keys, args)[0]
    clock.set(now, asked_at, time.monotonic())
    if theirs != ours:
        raise RedisError(_misfit(msgspec.json.decode(theirs, type=Format), layout.format))
    return BeatReply(sorted(map(_unpack_member, members)), digest and digest.decode())


def leave(link: Link, member: Member) -> None:
    """Give up a lease at once, one's own or that of a child that has died."""
    members, heartbeats = link.keys.control("members"), link.keys.control("reports")
    link.batch(members, [("ZREM", members, pack(member)), ("HDEL", heartbeats, pack(member))])


def read_heartbeats(link: Link) -> tuple[float, list[Heartbeat]]:
    """Redis's time, and the living workers."""
    members, heartbeats = link.keys.control("members"), link.keys.control("reports")
    now = seconds(link.call(members, "TIME"))
    living = link.call(members, "ZRANGE", members, round(now * 1000), "+inf", "BYSCORE")
    packed = link.call(heartbeats, "HMGET", heartbeats, *living) if living else []
    return now, [msgspec.msgpack.decode(heartbeat, type=Heartbeat) for heartbeat in packed if heartbeat]


def check_version(link: Link) -> None:
    """For a reader, which has no heartbeat to tell it."""
    key = link.keys.control("format")
    if stored := link.call(key, "GET", key):
        theirs = msgspec.json.decode(stored, type=Format)
        if theirs.version != MESSAGE_VERSION:
            raise RedisError(_misfit(theirs, Format(MESSAGE_VERSION, theirs.partitions)))


def _misfit(theirs: Format, ours: Format) -> str:
    if theirs.version != ours.version:
        return (
            f"the running pipeline has message version {theirs.version}, this release {ours.version}: "
            "use the same release, or stop all its workers first"
        )
    return (
        f"the running pipeline has {theirs.partitions} partitions, and this worker has {ours.partitions}: "
        "change redis.partitions, or stop all its workers first"
    )
