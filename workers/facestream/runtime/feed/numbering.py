"""Numbering and timing a camera's frames. Everything here changes the draft of the camera's record."""

from msgspec.structs import replace

from facestream.config import Camera
from facestream.stages.messages import Ended, Frame
from facestream.transport.control.records import SILENT_SECONDS, ArbitrateRecord, FeedRecord

_RATE_SECONDS = 3.0


class Numbering:
    def __init__(self, record: FeedRecord) -> None:
        self._record = record
        self._source_time: float | None = None  # of the last frame, by its source's clock
        self._counted: tuple[float, int, int, int] | None = None

    def can_carry_on(self, job: str, camera: Camera, now: float) -> bool:
        """Whether another feeder's epoch can go on, and with it the camera's tracks."""
        record, silence_seconds = self._record, max(SILENT_SECONDS, camera.silence_seconds)
        return record.job == job and (not record.live or now - record.frame_at < silence_seconds)

    def is_continued_by(self, frame: Frame, camera: Camera) -> bool:
        """False for a producer's picture whose `at` shows it to be from another recording than the last."""
        last = self._record.at
        if not (self._record.open and frame.live):
            return True
        if frame.at is None or last is None:
            return frame.at is last
        return 0 <= frame.at - last <= camera.silence_seconds

    def number(self, frame: Frame, lossless: bool, camera: Camera, now: float) -> Frame:
        record = self._record
        if not record.open:
            # A replay of a recording gets the same epoch, and so the same ids. For anything else, the clock
            # makes the epoch new even to a Redis that has forgotten the last one.
            record.epoch = (
                max(record.epoch + 1, int(now * 1000)) if frame.at is None else round(frame.at * 1000)
            )
            record.first, record.time, record.searched_time = record.next, 0.0, None
        elif frame.live:
            record.time += self._step_seconds(frame, lossless, camera, now)
        if not frame.live:
            record.time = frame.time
        self._source_time, record.at = frame.time, frame.at
        index = record.received if frame.live else frame.index
        numbered = replace(frame, epoch=record.epoch, number=record.next, index=index, time=record.time)
        record.next += 1
        record.open, record.phase, record.detail, record.frame_at = True, "up", "", now
        return numbered

    def drop(self, reason: str, frames: int = 1) -> None:
        if frames > 0:
            self._record.dropped[reason] = self._record.dropped.get(reason, 0) + frames

    def end(self, reason: str, detail: str) -> Ended:
        record = self._record
        never_up = record.live and not record.open
        record.open, record.ends, record.end_reason = False, record.ends + 1, reason
        return Ended(record.ends, reason, detail, never_up)

    def measure_rates(self, arbitrated: ArbitrateRecord, silence_seconds: float, now: float) -> None:
        """From one frame to a later one, so that a slow camera's rates are steady too."""
        record, received = self._record, self._record.received
        counts = received, arbitrated.finished, received - record.next + sum(arbitrated.dropped.values())
        if self._counted is None:
            self._counted = (now, *counts) if record.frame_at == now else None
            return
        then, *before = self._counted
        has_news = record.frame_at == now or counts[2] > before[2]
        due_seconds = (
            (_RATE_SECONDS if record.received_fps else 1) if has_news else _RATE_SECONDS + silence_seconds
        )
        if now - then >= due_seconds:
            rates = [(new - old) / (now - then) for new, old in zip(counts, before, strict=True)]
            record.received_fps, record.finished_fps, record.dropped_fps = rates
            self._counted = now, *counts

    def _step_seconds(self, frame: Frame, lossless: bool, camera: Camera, now: float) -> float:
        """Video time advances by steps, so nothing that one frame does can hold back the later ones."""
        record = self._record
        if frame.at is not None and record.at is not None:
            return frame.at - record.at
        step = now - record.frame_at if self._source_time is None else frame.time - self._source_time
        # A producer that waits for us may replay a recording at any speed, so its frames are spaced at `fps`.
        return max(step, 1 / camera.fps if lossless else 0)
