"""The whole pipeline at one moment, for `facestream status`, the page and the metrics."""

import math
from collections.abc import Sequence

import msgspec
from msgspec import Struct, field

from facestream.transport.connection.keys import STAGES, Layout
from facestream.transport.connection.link import Link
from facestream.transport.control.members import (
    Heartbeat,
    Percentiles,
    check_version,
    find_layout,
    read_heartbeats,
)
from facestream.transport.control.records import (
    ArbitrateRecord,
    FeedRecord,
    read_arbitrate_records,
    read_camera_settings,
    read_feed_records,
)
from facestream.transport.control.summary import read_summary
from facestream.transport.queues.backlog import backlogs, memory_bytes

#: Queues stay short up to about this share of a stage's capacity, so workers are counted to keep under it.
TARGET_UTILISATION = 0.7

#: Frames offered for each one served, beyond what the rates' own jitter explains.
_OVERLOAD = 1.25
#: When next to nothing is served, the ratio says little of what serving everything would take.
_MAX_OVERLOAD = 20

Polygon = list[tuple[float, float]]


class StageStatus(Struct, frozen=True):
    name: str
    workers: int
    needed: int
    backlog: int
    rate: float  # frames a second
    utilisation: float  # 0 to 1, the mean of its workers
    wait: Percentiles | None
    processing: Percentiles | None


class WorkerStatus(Struct, frozen=True):
    stage: str  # a stage, "sink", or "run" for a supervisor
    id: str
    host: str
    pid: int
    site: str | None
    run: str | None
    address: str | None  # of its metrics
    rate: float
    utilisation: float


class Drops(Struct, frozen=True):
    stage: str
    reason: str
    frames: int


class Areas(Struct, frozen=True):
    masks: list[Polygon] = field(default_factory=list)
    zones: dict[str, Polygon] = field(default_factory=dict)


class CameraStatus(Struct, frozen=True):
    """`received` is the sum of `finished`, `dropped` and `in_flight`."""

    name: str
    state: str  # starting, up, down, ended, failed, stopped, or unattended: no feeder has it
    detail: str
    live: bool
    feeder: str | None
    fps: float  # results a second
    received_fps: float
    received: int
    finished: int
    dropped: int
    in_flight: int
    drops: list[Drops]
    masks: list[Polygon]
    zones: dict[str, Polygon]


class Status(Struct, frozen=True):
    version: int
    at: float  # UTC seconds
    partitions: int
    stages: list[StageStatus]
    limiting: str | None
    latency: Percentiles | None  # from capture to result
    workers: list[WorkerStatus]
    cameras: list[CameraStatus]
    used_memory_bytes: int
    max_memory_bytes: int  # 0 for no limit
    dead_letters: int
    wants_sink: bool  # the settings have sinks or snapshots


def read_status(link: Link, areas: dict[str, Areas] | None = None) -> Status:
    """A caller that asks often keeps `areas` for it: they lie beside each camera's background picture."""
    check_version(link)
    layout = find_layout(link)
    now, beats = read_heartbeats(link)
    summary = read_summary(link)
    cameras = _cameras(link, layout, summary.cameras, now, {} if areas is None else areas)
    live = [camera for camera in cameras if camera.live]
    offered, served = sum(camera.received_fps for camera in live), sum(camera.fps for camera in live)
    overload = max(1.0, offered / max(served, offered / _MAX_OVERLOAD)) if offered else 1.0
    waiting = backlogs(link, layout)
    stages = [
        _stage(
            name,
            [beat for beat in beats if beat.member.stage == name],
            waiting.get(name, 0),
            overload,
        )
        for name in STAGES
    ]
    memory = memory_bytes(link)
    return Status(
        version=1,
        at=now,
        partitions=len(layout.partitions),
        stages=stages,
        limiting=_limiting(stages, cameras, overload),
        latency=_combined([(beat.latency, beat.rate) for beat in beats]),
        workers=[_worker(beat) for beat in sorted(beats, key=lambda beat: beat.member)],
        cameras=cameras,
        used_memory_bytes=sum(used for used, _ in memory),
        max_memory_bytes=sum(limit for _, limit in memory),
        dead_letters=link.call(link.keys.dead, "XLEN", link.keys.dead),
        wants_sink=summary.wants_sink,
    )


def _stage(name: str, beats: Sequence[Heartbeat], backlog: int, overload: float) -> StageStatus:
    busy = sum(beat.utilisation for beat in beats)
    return StageStatus(
        name=name,
        workers=len(beats),
        needed=max(1, math.ceil(busy * overload / TARGET_UTILISATION)),
        backlog=backlog + sum(beat.backlog_frames for beat in beats),
        rate=round(sum(beat.rate for beat in beats), 1),
        utilisation=round(busy / max(1, len(beats)), 3),
        wait=_combined([(beat.wait, beat.rate) for beat in beats]),
        processing=_combined([(beat.processing, beat.rate) for beat in beats]),
    )


def _limiting(stages: Sequence[StageStatus], cameras: Sequence[CameraStatus], overload: float) -> str | None:
    unfed = any(camera.state == "unattended" for camera in cameras)
    for stage in stages:
        if not stage.workers and (unfed if stage.name == "feed" else stage.backlog):
            return stage.name
    busiest = max(stages, key=lambda stage: stage.utilisation)
    return busiest.name if busiest.utilisation >= TARGET_UTILISATION or overload > _OVERLOAD else None


def _combined(parts: Sequence[tuple[Percentiles | None, float]]) -> Percentiles | None:
    """The workers' medians, weighted by their rates, and the worst of their tails."""
    known = [(spread, rate) for spread, rate in parts if spread and rate]
    if not known:
        return None
    median = sum(spread.p50_seconds * rate for spread, rate in known) / sum(rate for _, rate in known)
    return Percentiles(round(median, 6), round(max(spread.p99_seconds for spread, _ in known), 6))


def _worker(beat: Heartbeat) -> WorkerStatus:
    member = beat.member
    place = beat.host, beat.pid, member.site or None, member.run or None, beat.address
    return WorkerStatus(member.stage, member.id, *place, round(beat.rate, 1), round(beat.utilisation, 3))


def _cameras(
    link: Link, layout: Layout, listed: Sequence[str], now: float, areas: dict[str, Areas]
) -> list[CameraStatus]:
    # Tallies first: a frame is then never seen to finish before it is seen to enter.
    tallies = read_arbitrate_records(link, layout.shards)
    gates = {
        name: gate for name, gate in read_feed_records(link, layout.shards).items() if gate.phase != "removed"
    }
    for name in listed:
        gates.setdefault(name, FeedRecord())
    users = {gate.settings: name for name, gate in gates.items() if gate.settings}
    for digest in areas.keys() - users.keys():
        del areas[digest]
    for digest in users.keys() - areas.keys():
        if profile := read_camera_settings(link, layout.shard(layout.partition(users[digest])), digest):
            areas[digest] = msgspec.json.decode(profile.camera, type=Areas)
    return [
        _camera(name, gate, tallies.get(name, ArbitrateRecord()), areas.get(gate.settings) or Areas(), now)
        for name, gate in sorted(gates.items())
    ]


def _camera(name: str, gate: FeedRecord, tally: ArbitrateRecord, areas: Areas, now: float) -> CameraStatus:
    counts = {f"feed {reason}": frames for reason, frames in gate.dropped.items()} | tally.dropped
    drops = [Drops(*cause.partition(" ")[::2], frames) for cause, frames in sorted(counts.items())]
    attended = gate.is_attended(now)
    return CameraStatus(
        name=name,
        state=gate.phase if attended or gate.is_over else "unattended",
        detail=gate.detail,
        live=gate.live,
        feeder=gate.owner if attended else None,
        fps=round(gate.finished_fps, 1) if attended else 0,
        received_fps=round(gate.received_fps, 1) if attended else 0,
        received=gate.received,
        finished=tally.finished,
        dropped=sum(counts.values()),
        in_flight=gate.next - tally.settled,
        drops=drops,
        masks=areas.masks,
        zones=areas.zones,
    )
