"""Trying each camera for a few seconds: what it sends, what it costs, and which faces it shows."""

import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from statistics import median

import cv2

from facestream.config import Camera, Config
from facestream.detector.cascade import Cascade
from facestream.detector.grey import Image
from facestream.detector.pyramid import Pyramid
from facestream.detector.spots import to_logit
from facestream.errors import SourceError, describe
from facestream.offline.drawing import annotate
from facestream.offline.replay import replay
from facestream.sources import Shot, read
from facestream.sources.connecting import connect
from facestream.sources.display import Display, Orientation
from facestream.sources.packets import Packet, Video
from facestream.stages.areas import contains
from facestream.stages.messages import Face

_AT_ONCE = 16
#: A stream is watched this much longer, if need be, to see its second key frame.
_KEY_FRAME_SECONDS = 6.0
#: At most so many frames, spread over the time, are searched again: for smaller faces, and turned.
_SECOND_LOOKS, _LOOK_SECONDS, _LOOK_LINES = 24, 0.5, 1080
#: The smallest face that the networks find without enlarging the picture.
_SMALLEST_FACE_PX = 16
#: A second look counts only a face that scores this, since it searches far more than the pipeline does.
_SURE_SCORE = 0.85


@dataclass
class Report:
    """Costs are in cores: CPU seconds for each second of video. One frame alone gives no rate or cost."""

    camera: Camera
    codec: str = ""
    size: tuple[int, int] = (0, 0)
    seconds: float = 0
    rate: float = 0
    analysed_rate: float = 0
    key_interval_seconds: float | None = None  # None if no two key frames came, and 0 if all frames are
    has_key_frames: bool = False  # it is a stream of packets, and no series of pictures
    decoding: float = 0
    key_frame_decoding: float = 0
    analysis: float = 0
    damaged: int = 0
    has_ended: bool = False  # before the time was up
    #: The side of each track's face, on each frame.
    face_sides_px: dict[int, list[float]] = field(default_factory=dict)
    #: The largest face that is missed for being under `min_face`.
    missed_px: float = 0
    #: A further turn, in degrees clockwise, that shows more faces.
    better_turn: int = 0
    #: The frame with the most faces, drawn on.
    picture: Image | None = None

    @property
    def cores(self) -> float:
        return self.decoding + self.analysis

    @property
    def min_face_px(self) -> float:
        return self.camera.min_face_px(self.size[1], self.camera.live)


def probe_all(config: Config, seconds: float) -> Iterator[tuple[str, Report | SourceError | str]]:
    """For each camera in order: its report, why it failed, or why it was not tried."""
    cv2.setNumThreads(1)  # so that a thread's CPU time is all of its work
    stop = threading.Event()

    def attempt(camera: Camera) -> Report | SourceError | str:
        if camera.source is None:
            return "takes its pictures from Redis"
        try:
            return probe(camera, Cascade(config.detector), seconds, stop)
        except Exception as error:
            fault = error if isinstance(error, SourceError) else SourceError(f"failed with {describe(error)}")
            return (
                f"not readable from here, but tied to site {camera.site}: {fault}" if camera.site else fault
            )

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            yield from zip(config.cameras, pool.map(attempt, config.cameras.values()), strict=True)
        finally:
            stop.set()  # after Ctrl-C too, the pool waits for its threads


def probe(camera: Camera, cascade: Cascade, seconds: float, stop: threading.Event) -> Report:
    report, meter = Report(camera), _Meter(camera, stop)
    looks: list[Image] = []
    best: tuple[Shot, list[Face]] | None = None
    started, deadline = None, 0.0
    with closing(meter.shots()) as shots:
        for count, step in enumerate(replay(shots, "probe", camera, cascade)):
            shot, faces = step.shot, step.outcome.result.faces
            report.codec, report.size, report.seconds = shot.codec, shot.size, shot.time
            if started is None:
                # Connecting, loading the networks and the first whole search happen only once.
                started, meter.cpu_seconds, meter.frames = time.thread_time(), 0.0, 0
            elif shot.time:
                report.rate, report.analysed_rate = meter.frames / shot.time, count / shot.time
                report.decoding = meter.cpu_seconds / shot.time
                report.analysis = (time.thread_time() - started - meter.cpu_seconds) / shot.time
            for face in faces:
                report.face_sides_px.setdefault(face.track or 0, []).append(
                    (face.box[2] * face.box[3]) ** 0.5
                )
            if best is None or len(faces) > len(best[1]) or not best[1]:
                best = shot, faces
            if shot.time >= deadline and len(looks) < _SECOND_LOOKS:
                looks.append(shot.grey(min(1.0, _LOOK_LINES / min(shot.size))).copy())
                deadline += max(_LOOK_SECONDS, seconds / _SECOND_LOOKS)
            if shot.time >= seconds + _KEY_FRAME_SECONDS or (
                shot.time >= seconds and not meter.awaits_key_frame
            ):
                break
        else:
            report.has_ended = True
    if best is None or stop.is_set():
        raise SourceError("it ended before any frame could be decoded")
    meter.fill(report)
    report.picture = annotate(best[0].colour(), best[1], camera)
    _look_again(report, looks, cascade)
    return report


class _Meter:
    """Reads a source as the pipeline does, without standby, and counts its frames and their cost."""

    def __init__(self, camera: Camera, stop: threading.Event) -> None:
        self._camera, self._stop = camera.model_copy(update={"standby": False}), stop
        self.frames, self.cpu_seconds, self.damaged = 0, 0.0, 0
        #: The stamp of each, and the CPU seconds that it took.
        self.key_frames: list[tuple[float | None, float]] = []
        self._stamps: list[float | None] = []

    def shots(self) -> Generator[Shot, None, None]:
        started = time.thread_time()
        with closing(self._decoded()) as shots:
            for shot in shots:
                self.cpu_seconds += time.thread_time() - started
                yield shot
                started = time.thread_time()

    @property
    def key_interval_seconds(self) -> float | None:
        return _interval([stamp for stamp, _ in self.key_frames])

    @property
    def awaits_key_frame(self) -> bool:
        return bool(self.key_frames) and self.key_interval_seconds is None

    def fill(self, report: Report) -> None:
        report.damaged, report.has_key_frames = self.damaged, bool(self.key_frames)
        if period := _interval(self._stamps):
            report.rate = 1 / period
        if (interval := self.key_interval_seconds) is not None:
            report.key_interval_seconds = 0 if len(self.key_frames) == len(self._stamps) else interval
            report.key_frame_decoding = min(cost for _, cost in self.key_frames) / interval

    def _decoded(self) -> Generator[Shot, None, None]:
        camera, decoder = self._camera, None
        for item in (connect if camera.live else read)(camera, self._stop, self._damage):
            if self._stop.is_set():
                return
            if isinstance(item, Video):
                from facestream.sources.sampling import LiveDecoder

                decoder = LiveDecoder(item, camera, self._damage)
                continue
            self.frames += 1
            if not isinstance(item, Packet):
                yield item
            elif decoder:
                started = time.thread_time()
                decoder.packets.append(item)
                shots = [shot for shot in decoder.take() if isinstance(shot, Shot)]
                self._stamps.append(item.stamp)
                if item.data.is_keyframe:
                    self.key_frames.append((item.stamp, time.thread_time() - started))
                yield from shots

    def _damage(self, _message: str) -> None:
        self.damaged += 1


def _interval(stamps: list[float | None]) -> float | None:
    """The usual step, which a pause or a stray stamp does not move."""
    known = sorted(stamp for stamp in stamps if stamp is not None)
    # Over several at a time, since frames may come in bursts.
    span = max(1, len(known) // 4)
    steps = [(later - earlier) / span for earlier, later in zip(known, known[span:], strict=False)]
    return (median(steps) or None) if steps else None


def _look_again(report: Report, greys: list[Image], cascade: Cascade) -> None:
    """Search some frames for faces under `min_face`, and every other way up."""
    min_face_px, masks = report.min_face_px, report.camera.masks
    # Beside faces that are found, far smaller ones are in the distance, and of no interest.
    least_px = min_face_px / 2 if report.face_sides_px else 0
    evidence = {degrees: list[float]() for degrees in (0, 90, 180, 270)}
    for grey in greys:
        height, width = grey.shape
        scale, threshold = width / report.size[0], to_logit(_SURE_SCORE)
        spots = cascade.detect(Pyramid(grey), max(_SMALLEST_FACE_PX, least_px * scale), threshold)
        for x, y, side, _ in spots.tolist():
            if side / scale < min_face_px and not any(
                contains(mask, x / width, y / height) for mask in masks
            ):
                report.missed_px = max(report.missed_px, side / scale)
        for degrees, scores in evidence.items():
            turned = Display.of((width, height), Orientation().turned(degrees)).show(grey)
            scores += cascade.detect(Pyramid(turned), min_face_px * scale, threshold)[:, 3].tolist()
    degrees = max(evidence, key=lambda each: sum(evidence[each]))
    # Clearly more than as it is, and more than one chance hit among several frames.
    if sum(evidence[degrees]) > 2 * sum(evidence[0]) and len(evidence[degrees]) >= min(2, len(greys)):
        report.better_turn = degrees
