"""Trying each camera for a few seconds, to say what it sends and what it will cost."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import cv2

from facestream.config import Camera, Config
from facestream.detector.cascade import Cascade
from facestream.errors import SourceError
from facestream.offline.replay import replay
from facestream.sources import Shot
from facestream.sources.reader import unsampled
from facestream.sources.timing import sample

_VIDEO_SECONDS = 3.0
_AT_ONCE = 16


@dataclass
class Report:
    """Costs are in cores: CPU seconds for each second of video. One frame alone gives no rate or cost."""

    live: bool
    codec: str = ""
    size: tuple[int, int] = (0, 0)
    rate: float = 0
    analysed_rate: float = 0
    min_face_px: float = 0
    decoding: float = 0
    analysis: float = 0

    @property
    def cores(self) -> float:
        return self.decoding + self.analysis

    def __str__(self) -> str:
        picture = f"{self.codec} {self.size[0]}x{self.size[1]}"
        if not self.rate:
            return f"{picture}, one frame"
        return (
            f"{picture} at {self.rate:.3g} fps; {self.analysed_rate:.3g} a second analysed, "
            f"for faces from {self.min_face_px:.0f} px; {self.cores:.1%} of a core "
            f"(decoding {self.decoding:.1%}, analysis {self.analysis:.1%})"
        )


def probe_all(config: Config) -> Iterator[tuple[str, Report | SourceError | str]]:
    """For each camera in order: its report, why it failed, or why it was not tried."""
    cv2.setNumThreads(1)  # so that a thread's CPU time is all of its work

    def attempt(camera: Camera) -> Report | SourceError | str:
        if camera.source is None:
            return "takes its pictures from Redis"
        try:
            return _probe(camera, Cascade(config.detector))
        except SourceError as error:
            return (
                f"not readable from here, but tied to site {camera.site}: {error}" if camera.site else error
            )

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from zip(config.cameras, pool.map(attempt, config.cameras.values()), strict=True)


def _probe(camera: Camera, cascade: Cascade) -> Report:
    report, frames, decoding = Report(camera.live), 0, 0.0

    def timed(shots: Iterator[Shot]) -> Iterator[Shot]:
        nonlocal frames, decoding
        started = time.thread_time()
        for shot in shots:
            frames, decoding = shot.index, decoding + time.thread_time() - started
            yield shot
            started = time.thread_time()

    start = None
    with closing(unsampled(camera, threading.Event(), lambda message: None)) as source:
        shots = sample(timed(source), camera.fps) if camera.live else timed(source)
        for count, step in enumerate(replay(shots, "probe", camera, cascade)):
            shot, now = step.shot, time.thread_time()
            report.codec, report.size = shot.codec, shot.size
            report.min_face_px = camera.min_face_px(shot.size[1], camera.live)
            if start is None:
                # Connecting, loading the networks and the first whole search happen only once.
                start, decoding = now, 0.0
            elif shot.time:
                report.rate, report.analysed_rate = frames / shot.time, count / shot.time
                report.decoding, report.analysis = decoding / shot.time, (now - start - decoding) / shot.time
            if shot.time >= _VIDEO_SECONDS:
                break
    return report
