"""The metrics that no single worker knows. They come from Redis, so they are there when no worker is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from facestream.transport.control.members import ProblemKind
from facestream.transport.control.status import Status

Rows = Iterable[tuple[Sequence[str], float]]


class Exporter:
    """The pipeline's status as metrics; None stands for a Redis that does not answer."""

    def __init__(self, status: Status | None) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        yield _family("redis_up", "Whether Redis answers.", "", [((), self._status is not None)])
        if self._status is not None:
            yield from _server(self._status)
            yield from _stages(self._status)
            yield from _cameras(self._status)
            yield from _outputs(self._status)


def targets(status: Status) -> list[dict[str, Any]]:
    """The workers, for Prometheus's HTTP service discovery."""
    return [
        {"targets": [worker.address], "labels": {"worker": worker.stage}}
        for worker in status.workers
        if worker.address
    ]


def _server(status: Status) -> Iterator[Metric]:
    for name, text, value in (
        ("redis_memory_used_bytes", "Memory that Redis uses.", status.used_memory_bytes),
        ("redis_memory_max_bytes", "Redis's maxmemory; 0 for no limit.", status.max_memory_bytes),
        ("dead_letters", "Messages in the dead-letter stream.", status.dead_letters),
    ):
        yield _family(name, text, "", [((), value)])


def _stages(status: Status) -> Iterator[Metric]:
    alive = Counter(worker.stage for worker in status.workers)
    needed = {stage.name: stage.needed for stage in status.stages} | {"sink": int(status.wants_sink)}
    yield _family("workers", "Workers that are alive.", "stage", (([name], alive[name]) for name in needed))
    counts = (([name], count) for name, count in needed.items())
    yield _family("workers_needed", "Workers that the present load needs.", "stage", counts)
    for name, text, field in (
        ("backlog_frames", "Frames waiting for a stage, or in its hands.", "backlog"),
        ("utilisation_ratio", "Share of their time that a stage's workers are busy.", "utilisation"),
    ):
        yield _family(name, text, "stage", (([stage.name], getattr(stage, field)) for stage in status.stages))


def _cameras(status: Status) -> Iterator[Metric]:
    cameras = status.cameras
    up = (([camera.name], camera.state == "up") for camera in cameras if camera.live)
    yield _family("camera_up", "Whether a live camera sends frames.", "camera", up)
    received = (([camera.name], camera.received) for camera in cameras)
    yield _family("camera_frames_received_total", "Frames taken for analysis.", "camera", received)
    finished = (([camera.name], camera.finished) for camera in cameras)
    yield _family("camera_frames_finished_total", "Frames that gave a result.", "camera", finished)
    drops = (([c.name, drop.stage, drop.reason], drop.frames) for c in cameras for drop in c.drops)
    yield _family("camera_frames_dropped_total", "Frames that gave no result.", "camera stage reason", drops)
    faces = (([camera.name], camera.faces) for camera in cameras)
    yield _family("camera_faces_present", "Faces that have entered and not left.", "camera", faces)
    zones = (([c.name, zone], count) for c in cameras for zone, count in c.zone_faces.items())
    yield _family("zone_faces_present", "Faces that are in a zone now.", "camera zone", zones)


def _outputs(status: Status) -> Iterator[Metric]:
    for name, text, field in (
        ("sink_lag_seconds", "Age of the oldest entry that a sink has not delivered.", "lag_seconds"),
        ("sink_failures_total", "Failed attempts to deliver.", "failures"),
    ):
        yield _family(name, text, "sink", (([sink.name], getattr(sink, field)) for sink in status.sinks))
    failing = (([sink.name], bool(sink.error)) for sink in status.sinks)
    yield _family("sink_failing", "Whether a sink's last attempt failed.", "sink", failing)
    present = {problem.kind for problem in status.problems}
    kinds = (([kind], kind in present) for kind in get_args(ProblemKind))
    yield _family("problem", "Whether `facestream status` reports a problem of this kind.", "kind", kinds)


def _family(name: str, text: str, labels: str, rows: Rows) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"facestream_{name}", text, labels=labels.split())
    for values, number in rows:
        family.add_metric(values, number)
    return family
