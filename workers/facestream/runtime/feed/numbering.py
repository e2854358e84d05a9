"""Numbering a camera's frames. Everything here changes the draft of the camera's gate."""

from facestream.config import Camera
from facestream.runtime.feed.buffer import Capture, Still
from facestream.stages.messages import Frame
from facestream.transport.control.records import FeedRecord
from facestream.transport.queues.parcels import SILENT_SECONDS, Ended


class Numbering:
    def __init__(self, name: str, camera: Camera, gate: FeedRecord) -> None:
        self._name, self._camera, self._gate = name, camera, gate
        self._offset_seconds: float | None = None

    def can_carry_on(self, job: str, now: float) -> bool:
        """Whether another feeder's epoch can go on, and with it the camera's tracks."""
        gate = self._gate
        return gate.open and gate.job == job and (not gate.live or now - gate.frame_at < SILENT_SECONDS)

    def frame(self, capture: Capture, still: Still, now: float) -> Frame:
        gate, live = self._gate, self._camera.live
        if not gate.open:
            # The clock makes an epoch new even to a Redis that has forgotten the last one.
            gate.epoch, gate.number, gate.time = max(gate.epoch + 1, int(now * 1000)), 0, 0.0
            self._offset_seconds = -capture.time if live else 0.0
        elif self._offset_seconds is None:
            self._offset_seconds = gate.time + now - gate.frame_at - capture.time if live else 0.0
        # A producer that waits for us may replay a recording at any speed, so its frames are spaced at `fps`.
        step = 1 / self._camera.fps if gate.open and live and capture.lossless else 0
        gate.time = max(gate.time + step, capture.time + self._offset_seconds)
        height, width = still.grey.shape
        frame = Frame(
            camera=self._name,
            epoch=gate.epoch,
            number=gate.number,
            source=capture.source,
            index=gate.received if live else capture.index,
            time=gate.time,
            received_at=capture.received_at,
            live=live,
            source_size=still.source_size,
            size=(width, height),
            still=(capture.is_picture and not live) or "id" in capture.echo,
            id=capture.echo.get("id"),
            entry=capture.echo.get("entry"),
        )
        gate.number += 1
        gate.next += 1
        gate.open, gate.phase, gate.detail, gate.frame_at = True, "up", "", now
        return frame

    def drop(self, reason: str, frames: int = 1) -> None:
        if frames > 0:
            self._gate.dropped[reason] = self._gate.dropped.get(reason, 0) + frames

    def end(self, reason: str, error: str = "") -> Ended:
        gate = self._gate
        gate.open, gate.ends, gate.end_reason = False, gate.ends + 1, reason
        return Ended(gate.ends, reason, error)
