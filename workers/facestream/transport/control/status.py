"""The whole pipeline at one moment, for `facestream status`, the page and the metrics."""

import math
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct, field

from facestream.transport.connection.keys import STAGES, STATEFUL_STAGES, Layout
from facestream.transport.connection.link import Link
from facestream.transport.control.capacity import Load, capacity
from facestream.transport.control.members import (
    Heartbeat,
    Percentiles,
    ProblemKind,
    SinkStatus,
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
from facestream.transport.control.summary import Summary, read_summary
from facestream.transport.queues.backlog import backlogs, memory_bytes

#: A server refuses writes only while it is over its limit, so a full one is mostly seen just under it.
_FULL_SHARE = 0.95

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
    epoch: int  # changes whenever its frames start again
    fps: float  # results a second
    received_fps: float
    dropped_share: float  # of its recent frames, 0 to 1
    received: int
    finished: int
    dropped: int
    in_flight: int
    drops: list[Drops]
    faces: int  # now, as its events tell: those that have entered and not left
    zone_faces: dict[str, int]
    masks: list[Polygon]
    zones: dict[str, Polygon]


class Problem(Struct, frozen=True, order=True):
    """Something that an operator must mend."""

    kind: ProblemKind
    subject: str  # the stage or the sink, if it is about one
    text: str  # a sentence, with the cause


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
    wants_sink: bool  # the settings need a sink worker
    dropped_share: float  # of the live cameras' recent frames, 0 to 1
    sinks: list[SinkStatus]
    problems: list[Problem]


def read_status(link: Link, areas: dict[str, Areas] | None = None) -> Status:
    """A caller that asks often keeps `areas` for it: they lie beside each camera's background picture."""
    check_version(link)
    layout = find_layout(link)
    now, beats = read_heartbeats(link)
    beats.sort(key=lambda beat: beat.member)
    summary, memory = read_summary(link), memory_bytes(link)
    cameras = _cameras(link, layout, summary.cameras, now, {} if areas is None else areas)
    stages, limiting = _stages(layout, summary, beats, cameras, backlogs(link, layout))
    sinks = sorted({sink.name: sink for beat in beats for sink in beat.sinks}.values(), key=lambda s: s.name)
    live = [camera for camera in cameras if camera.live]
    offered = sum(camera.received_fps for camera in live)
    dropped = sum(camera.received_fps * camera.dropped_share for camera in live)
    problems = {(each.kind, each.subject): each for each in _problems(summary, beats, stages, sinks, memory)}
    return Status(
        version=1,
        at=now,
        partitions=len(layout.partitions),
        stages=stages,
        limiting=limiting,
        latency=_combined([(beat.latency, beat.rate) for beat in beats]),
        workers=list(map(_worker, beats)),
        cameras=cameras,
        used_memory_bytes=sum(used for used, _ in memory),
        max_memory_bytes=sum(limit for _, limit in memory),
        dead_letters=link.call(link.keys.dead, "XLEN", link.keys.dead),
        wants_sink=summary.wants_sink,
        dropped_share=round(dropped / offered, 4) if offered else 0,
        sinks=sinks,
        problems=list(problems.values()),
    )


def _stages(
    layout: Layout,
    summary: Summary,
    beats: Sequence[Heartbeat],
    cameras: Sequence[CameraStatus],
    queued: dict[str, int],
) -> tuple[list[StageStatus], str | None]:
    """Each stage, and the name of the one that limits the pipeline."""
    workers = {name: [beat for beat in beats if beat.member.stage == name] for name in STAGES}
    fed = [camera for camera in cameras if camera.feeder]
    # One worker has the whole of a camera in feed, and of a partition in the stateful stages.
    most = {"feed": len(fed)} | dict.fromkeys(STATEFUL_STAGES, len({layout.partition(c.name) for c in fed}))
    loads = [
        Load(
            name,
            [beat.utilisation for beat in workers[name]],
            is_used=name != "difference" or summary.wants_difference,
            has_work=any(c.state == "unattended" for c in cameras) if name == "feed" else queued[name] > 0,
            max_workers=most.get(name, math.inf),
        )
        for name in STAGES
    ]
    live = [camera for camera in fed if camera.live]
    needed, limiting = capacity(loads, sum(c.received_fps for c in live), sum(c.fps for c in live))
    return [_stage(name, workers[name], needed[name], queued.get(name, 0)) for name in STAGES], limiting


def _stage(name: str, beats: Sequence[Heartbeat], needed: int, queued: int) -> StageStatus:
    return StageStatus(
        name=name,
        workers=len(beats),
        needed=needed,
        backlog=queued + sum(beat.backlog_frames for beat in beats),
        rate=round(sum(beat.rate for beat in beats), 1),
        utilisation=round(sum(beat.utilisation for beat in beats) / max(1, len(beats)), 3),
        wait=_combined([(beat.wait, beat.rate) for beat in beats]),
        processing=_combined([(beat.processing, beat.rate) for beat in beats]),
    )


def _problems(
    summary: Summary,
    beats: Sequence[Heartbeat],
    stages: Sequence[StageStatus],
    sinks: Sequence[SinkStatus],
    memory: Sequence[tuple[int, int]],
) -> Iterator[Problem]:
    """A later one of the same kind and subject says more than an earlier."""
    for stage in stages:
        if stage.needed and not stage.workers:
            yield Problem("no_worker", stage.name, f"No {stage.name} worker is running.")
    if summary.wants_sink and not any(beat.member.stage == "sink" for beat in beats):
        yield Problem("no_worker", "sink", "No sink worker is running, so nothing is delivered or recorded.")
    for beat in beats:
        yield from (Problem(kind, "", text) for kind, text in beat.problems.items())
    for used, limit in memory:
        if 0 < _FULL_SHARE * limit <= used:
            figures = f"{used / 2**20:,.0f} MB of its {limit / 2**20:,.0f} MB"
            yield Problem("redis_full", "", f"Redis is full, at {figures}: raise its maxmemory.")
    for sink in sinks:
        if sink.error:
            behind = f" It is {sink.lag_seconds:,.0f} s behind." if sink.lag_seconds >= 1 else ""
            text = f"The sink '{sink.name}' is failing: {sink.error.rstrip('.')}.{behind}"
            yield Problem("sink_failing", sink.name, text)


def _combined(parts: Sequence[tuple[Percentiles | None, float]]) -> Percentiles | None:
    """Near enough the percentiles of all the workers' frames: their medians' mean, and the worst tail."""
    known = [(times, rate) for times, rate in parts if times and rate]
    if not known:
        return None
    median = sum(times.p50_seconds * rate for times, rate in known) / sum(rate for _, rate in known)
    return Percentiles(round(median, 6), round(max(times.p99_seconds for times, _ in known), 6))


def _worker(beat: Heartbeat) -> WorkerStatus:
    member = beat.member
    place = beat.host, beat.pid, member.site or None, member.run or None, beat.address
    return WorkerStatus(member.stage, member.id, *place, round(beat.rate, 1), round(beat.utilisation, 3))


def _cameras(
    link: Link, layout: Layout, listed: Sequence[str], now: float, areas: dict[str, Areas]
) -> list[CameraStatus]:
    # Arbitrate's first: a frame is then never seen to finish before it is seen to enter.
    outcomes = read_arbitrate_records(link, layout.shards)
    names = set(listed)
    records = {name: FeedRecord() for name in listed} | {
        name: record
        for name, record in read_feed_records(link, layout.shards).items()
        # A camera that left the file while the pipeline was stopped has had no feeder to remove it.
        if record.phase != "removed" and (name in names or not record.listed)
    }
    users = {record.settings: name for name, record in records.items() if record.settings}
    for digest in areas.keys() - users.keys():
        del areas[digest]
    for digest in users.keys() - areas.keys():
        if settings := read_camera_settings(link, layout.shard(layout.partition(users[digest])), digest):
            areas[digest] = msgspec.json.decode(settings.camera, type=Areas)
    return [
        _camera(name, record, outcomes.get(name, ArbitrateRecord()), areas.get(record.settings, Areas()), now)
        for name, record in sorted(records.items())
    ]


def _camera(name: str, feed: FeedRecord, outcome: ArbitrateRecord, areas: Areas, now: float) -> CameraStatus:
    counts = {f"feed {reason}": frames for reason, frames in feed.dropped.items()} | outcome.dropped
    drops = [Drops(*cause.partition(" ")[::2], frames) for cause, frames in sorted(counts.items())]
    attended = feed.is_attended(now)
    settled_fps = feed.dropped_fps + feed.finished_fps
    return CameraStatus(
        name=name,
        state=feed.phase if attended or feed.is_over else "unattended",
        detail=feed.detail,
        live=feed.live,
        feeder=feed.owner if attended else None,
        epoch=feed.epoch,
        fps=round(feed.finished_fps, 3) if attended else 0,
        received_fps=round(feed.received_fps, 3) if attended else 0,
        dropped_share=round(feed.dropped_fps / settled_fps, 4) if attended and settled_fps else 0,
        received=feed.received,
        finished=outcome.finished,
        dropped=sum(counts.values()),
        in_flight=feed.next - outcome.settled,
        drops=drops,
        faces=outcome.faces,
        zone_faces={zone: outcome.zones.get(zone, 0) for zone in areas.zones},
        masks=areas.masks,
        zones=areas.zones,
    )
