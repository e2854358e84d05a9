"""Trying each camera for a few seconds: what it sends, what it costs, and which faces it shows."""

import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import cv2

from facestream.config import Camera, Config
from facestream.detector.cascade import Cascade
from facestream.detector.grey import Image, resize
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
#: So many frames, spread over the time, are searched again: for smaller faces, and turned.
_SECOND_LOOKS = 6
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

    def attempt(camera: Camera) -> Report | SourceError | str:
        if camera.source is None:
            return "takes its pictures from Redis"
        try:
            return probe(camera, Cascade(config.detector), seconds)
        except Exception as error:
            fault = error if isinstance(error, SourceError) else SourceError(f"failed with {describe(error)}")
            return (
                f"not readable from here, but tied to site {camera.site}: {fault}" if camera.site else fault
            )

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from zip(config.cameras, pool.map(attempt, config.cameras.values()), strict=True)


def probe(camera: Camera, cascade: Cascade, seconds: float) -> Report:
    report, meter = Report(camera), _Meter(camera)
    looks: list[Shot] = []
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
                looks.append(shot)
                deadline += seconds / _SECOND_LOOKS
            if shot.time >= seconds + _KEY_FRAME_SECONDS * (len(meter.key_frames) == 1):
                break
    if best is None:
        raise SourceError("it ended before any frame could be decoded")
    meter.fill(report)
    report.picture = annotate(best[0].colour(), best[1], camera)
    _look_again(report, looks, cascade)
    return report


class _Meter:
    """Reads a source as the pipeline does, without standby, and counts its frames and their cost."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera.model_copy(update={"standby": False})
        self.frames, self.cpu_seconds, self.damaged = 0, 0.0, 0
        #: The stamp of each, and the CPU seconds that it took.
        self.key_frames: list[tuple[float, float]] = []
        self._packets = 0

    def shots(self) -> Generator[Shot, None, None]:
        started = time.thread_time()
        with closing(self._decoded()) as shots:
            for shot in shots:
                self.cpu_seconds += time.thread_time() - started
                yield shot
                started = time.thread_time()

    def fill(self, report: Report) -> None:
        report.damaged, report.has_key_frames = self.damaged, bool(self.key_frames)
        if len(self.key_frames) > 1 and (span := self.key_frames[-1][0] - self.key_frames[0][0]) > 0:
            interval = span / (len(self.key_frames) - 1)
            report.key_interval_seconds = 0 if len(self.key_frames) == self._packets else interval
            report.key_frame_decoding = min(cost for _, cost in self.key_frames) / interval

    def _decoded(self) -> Generator[Shot, None, None]:
        camera, decoder = self._camera, None
        items = (
            connect(camera, threading.Event(), self._damage)
            if camera.live
            else read(camera, None, self._damage)
        )
        for item in items:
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
                self._packets += 1
                if item.data.is_keyframe:
                    stamp = (
                        item.stamp
                        if item.stamp is not None
                        else self.key_frames[-1][0]
                        if self.key_frames
                        else 0
                    )
                    self.key_frames.append((stamp, time.thread_time() - started))
                yield from shots

    def _damage(self, _message: str) -> None:
        self.damaged += 1


def _look_again(report: Report, shots: list[Shot], cascade: Cascade) -> None:
    """Search some frames for faces under `min_face`, and every other way up."""
    masks, smallest = report.camera.masks, report.min_face_px
    # Half of `min_face`, or as small as the picture shows. It is shrunk for that, as a frame is.
    scale = min(1.0, 2 * _SMALLEST_FACE_PX / smallest)
    greys = [resize(shot.grey(), scale) for shot in shots]

    def search(grey: Image, degrees: int) -> list[list[float]]:
        turned = Display.of((grey.shape[1], grey.shape[0]), Orientation().turned(degrees)).show(grey)
        spots = cascade.detect(Pyramid(turned), _SMALLEST_FACE_PX, to_logit(_SURE_SCORE))
        return [[x / turned.shape[1], y / turned.shape[0], side / scale] for x, y, side, _ in spots.tolist()]

    found = {
        degrees: [face for grey in greys for face in search(grey, degrees)] for degrees in (0, 90, 180, 270)
    }
    small = [
        side for x, y, side in found[0] if side < smallest and not any(contains(mask, x, y) for mask in masks)
    ]
    report.missed_px = max(small, default=0)
    degrees = max(found, key=lambda each: len(found[each]))
    # Clearly more than as it is, and more than one chance hit among several frames.
    if len(found[degrees]) > max(2 * len(found[0]), len(greys) > 1):
        report.better_turn = degrees
