"""What one worker measures about itself.

The counts are plain numbers, turned into Prometheus's format only when it asks: the client library's own
metrics take a lock and search their labels and buckets on every frame, at ten times the cost.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prometheus_client import Metric

    from facestream.stages.messages import Changes, Event, Result

#: Upper bounds. Most frames cost a stage less than a millisecond, so that is where the steps are finest.
BUCKETS_SECONDS = (
    *(0.0001, 0.0002, 0.0003, 0.0005, 0.00075),
    *(0.001, 0.0015, 0.002, 0.003, 0.005, 0.0075),
    *(0.01, 0.015, 0.02, 0.03, 0.05, 0.075),
    *(0.1, 0.25, 0.5, 1.0, 2.5, 10.0),
)

_CAMERA_COUNTERS = {
    "pixels": "Pixels of the frames that were analysed.",
    "searched_pixels": "Pixels that were searched for new faces.",
    "faces": "Faces in results; a face counts once in each frame.",
    "face_entries": "Tracks that stayed long enough to raise face_entered.",
    "reconnects": "Times that the source was opened again.",
    "damaged_packets": "Packets and pictures that could not be decoded.",
}


class Histogram:
    def __init__(self) -> None:
        self.counts = [0] * (len(BUCKETS_SECONDS) + 1)
        self.total = 0.0

    @property
    def count(self) -> int:
        return sum(self.counts)

    def observe(self, seconds: float, times: int = 1) -> None:
        # An estimate of Redis's clock can run a little behind it.
        seconds = max(seconds, 0.0)
        self.counts[bisect_left(BUCKETS_SECONDS, seconds)] += times
        self.total += seconds * times


def quantile(counts: Sequence[int], share: float) -> float | None:
    """The time that `share` of a histogram's `counts` lie under, interpolated as Prometheus does."""
    rank = share * sum(counts)
    if rank <= 0:
        return None
    lower = 0.0
    for upper, count in zip(BUCKETS_SECONDS, counts, strict=False):
        if rank <= count:
            return lower + (upper - lower) * rank / count
        rank -= count
        lower = upper
    return lower


class Metrics:
    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.wait = Histogram()
        self.processing = Histogram()
        self.latency = Histogram()
        self.busy_seconds = 0.0
        #: Frames that wait in a feeder's memory. The other stages' backlogs are in Redis.
        self.backlog_frames = 0
        #: Windows that each network was given, and that it passed.
        self.networks: Mapping[str, Sequence[int]] = {}
        self._cameras: dict[str, Counter[str]] = {name: Counter() for name in _CAMERA_COUNTERS}
        self._zone_entries: Counter[tuple[str, str]] = Counter()

    def waited(self, seconds: float) -> None:
        self.wait.observe(seconds)

    def worked(self, seconds: float, frames: int = 1) -> None:
        self.busy_seconds += seconds
        if frames:
            self.processing.observe(seconds / frames, frames)

    def searched(self, changes: Changes) -> None:
        frame = changes.frame
        left, top, right, bottom = changes.region or (0, 0, 0, 0)
        self._cameras["pixels"][frame.camera] += frame.size[0] * frame.size[1]
        self._cameras["searched_pixels"][frame.camera] += (right - left) * (bottom - top)

    def finished(self, result: Result, events: Iterable[Event], latency_seconds: float | None) -> None:
        camera = result.camera or ""
        if latency_seconds is not None:
            self.latency.observe(latency_seconds)
        self._cameras["faces"][camera] += len(result.faces)
        entries = 0
        for event in events:
            if event.type == "face_entered":
                entries += 1
            elif event.type == "zone_entered":
                self._zone_entries[camera, event.zone or ""] += 1
        self._cameras["face_entries"][camera] += entries

    def expect(self, camera: str, zones: Iterable[str] = ()) -> None:
        """Start a camera's rare counts at zero: Prometheus sees no increase in a series that appears at 1."""
        if self.stage == "feed":
            self._cameras["reconnects"][camera] += 0
            self._cameras["damaged_packets"][camera] += 0
        for zone in zones:
            self._zone_entries[camera, zone] += 0

    def reconnected(self, camera: str) -> None:
        self._cameras["reconnects"][camera] += 1

    def damaged(self, camera: str, packets: int = 1) -> None:
        self._cameras["damaged_packets"][camera] += packets

    def keep(self, cameras: Collection[str]) -> None:
        """Forget the series of every other camera."""
        for counter in self._cameras.values():
            for camera in [camera for camera in list(counter) if camera not in cameras]:
                del counter[camera]
        for key in [key for key in list(self._zone_entries) if key[0] not in cameras]:
            del self._zone_entries[key]


class Collector:
    """Reads a worker's metrics from the scraping thread, so it copies whatever the worker may resize."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def collect(self) -> Iterator[Metric]:
        from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

        metrics, stage = self._metrics, self._metrics.stage

        def histogram(name: str, text: str, values: Histogram) -> Metric:
            family = HistogramMetricFamily(f"facestream_{name}_seconds", text, labels=["stage"])
            bounds = [*map(str, BUCKETS_SECONDS), "+Inf"]
            buckets = list(zip(bounds, accumulate(values.counts.copy()), strict=True))
            family.add_metric([stage], buckets, values.total)
            return family

        def counter(name: str, text: str, labels: str, rows: Iterable[tuple[Sequence[str], float]]) -> Metric:
            family = CounterMetricFamily(f"facestream_{name}", text, labels=labels.split())
            for values, count in rows:
                family.add_metric(values, count)
            return family

        yield histogram("queue_wait", "Time that a frame waited for a stage.", metrics.wait)
        yield histogram("processing", "Time that a stage spent on a frame.", metrics.processing)
        if stage == "arbitrate":
            yield histogram(
                "latency", "Time from the capture of a live frame to its result.", metrics.latency
            )
        busy = [([stage], metrics.busy_seconds)]
        yield counter(
            "busy_seconds", "Time spent working; its rate is the worker's utilisation.", "stage", busy
        )
        for column, (name, text) in enumerate([("in", "was given"), ("out", "passed")]):
            windows = (
                ([stage, network], totals[column]) for network, totals in dict(metrics.networks).items()
            )
            yield counter(
                f"network_candidates_{name}", f"Windows that a network {text}.", "stage network", windows
            )
        for name, text in _CAMERA_COUNTERS.items():
            counts = (([camera], count) for camera, count in dict(metrics._cameras[name]).items())
            yield counter(f"camera_{name}", text, "camera", counts)
        zones = dict(metrics._zone_entries).items()
        yield counter("camera_zone_entries", "Tracks that entered a zone.", "camera zone", zones)
