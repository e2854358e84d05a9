"""One camera's way into the pipeline: its frames wait in a buffer, and leave it in batches.

Every frame that is put in gets a number or is counted as dropped. This knows no clock, thread or server.
"""

import logging
import math
from collections import deque
from collections.abc import Iterable

from msgspec.structs import replace

from facestream.detector.grey import Image, crop
from facestream.runtime.feed import tick
from facestream.runtime.feed.assignment import Plan
from facestream.runtime.feed.captures import Break, Capture, prepare
from facestream.runtime.feed.changes_only import ChangeFinder
from facestream.runtime.feed.crops import BestFaces
from facestream.runtime.feed.numbering import Numbering
from facestream.runtime.feed.window import Flight, Window
from facestream.sources import Skipped
from facestream.stages import tiles
from facestream.stages.difference import is_due, is_unrelated
from facestream.stages.messages import Changes, Dropped, Frame, Thumbnail
from facestream.transport.control.records import ArbitrateRecord, FeedRecord, Phase, pack, unpack_feed_record
from facestream.transport.queues.feeding import Batch
from facestream.transport.queues.routing import PIXEL_LIFETIMES, Body, Envelope

log = logging.getLogger(__name__)

_MAX_BUFFER_FRAMES = 64
_MAX_BUFFER_BYTES = 32 * 2**20
#: A file that has come this far since a feeder died on it was not the cause.
_PROOF_FRAMES = 2 * _MAX_BUFFER_FRAMES
#: A producer that sends a picture this rarely, or more often, is waited for at its own rate.
_MAX_INTERVAL_SECONDS = 60
_PHASES: dict[str, Phase] = {"down": "down", "silent": "down", "ended": "ended", "removed": "removed"}


class CameraFeed:
    def __init__(
        self, name: str, plan: Plan, window: Window, stored: bytes | None, arbitrated: ArbitrateRecord
    ) -> None:
        self.name, self.plan, self.arbitrated = name, plan, arbitrated
        #: The draft of the record that the next batch stores.
        self.record = unpack_feed_record(stored) if stored else FeedRecord()
        self.buffer: deque[Capture | Break] = deque()
        self.best_faces = BestFaces()
        #: The batch that has been sent, until it is known to be applied.
        self.pending: Batch | None = None
        #: The inbox's last entry whose frame, or drop, is known to be committed.
        self.position = self._pending_position = self.record.position
        #: This feeder's first batch has been applied, so the camera is its own.
        self.is_claimed = False
        #: There is something to commit at once.
        self.has_news = False
        #: JPEGs for the page, each with its frame.
        self.previews: list[tuple[Frame, bytes]] = []
        self._window, self._numbering = window, Numbering(self.record)
        self._batch = Batch(name, stored)
        self._changes: ChangeFinder | None = None
        self._last_search = self._resumed_at = self.record.next - 1
        self._last_means: Image | None = None
        self._lossless = not plan.camera.live
        self._started_at = self._interval_seconds = 0.0
        #: A live source's place among its feeder's, and when its next search is due by Redis's clock.
        self.place: int | None = None
        self.search_at = -math.inf

    def start(self, owner: str, now: float) -> None:
        record, plan = self.record, self.plan
        if record.open and not self._numbering.can_carry_on(plan.job, plan.camera, now):
            self._end("restarted" if record.job == plan.job else "changed", "", now)
        if not (record.phase == "down" and record.job == plan.job):  # else it has been reported
            record.phase, record.detail = "up" if record.open else "starting", ""
        record.job, record.owner, record.live, self._started_at = plan.job, owner, plan.camera.live, now
        self.configure(plan)
        if not record.live:
            for number in range(self.arbitrated.settled, record.next):
                self._window.add(self.name, Flight(number, now, self._pixels_name(number), 0, math.inf))

    def configure(self, plan: Plan) -> None:
        """Take new settings for the same source. Frames from here on are analysed with them."""
        self.plan, self.has_news = plan, True
        self.record.settings, self.record.listed = plan.digest, plan.listed
        self._changes = ChangeFinder(plan) if plan.camera.changes_only else None

    def put(self, items: Iterable[Capture | Break | Skipped]) -> None:
        for item in items:
            last = self.buffer[-1] if self.buffer else None
            if isinstance(item, Skipped):
                self._numbering.drop("overload", item.frames)
            elif isinstance(item, Break) and isinstance(last, Break) and last.reason == item.reason:
                last.detail = item.detail
            else:
                self.buffer.append(item)

    def count_trimmed(self, entries: int) -> None:
        """The inbox has had this many more entries than were read; fewer, if it was replaced."""
        self._numbering.drop("trimmed", entries)
        self.record.entries += entries

    def close(self, reason: str) -> None:
        """Take no more frames, and end the camera with the next batch."""
        self.buffer.clear()
        if not self.record.is_over or reason == "removed":
            self.buffer.append(Break(reason))

    @property
    def is_full(self) -> bool:
        sizes = (item.size_bytes for item in self.buffer if isinstance(item, Capture))
        return len(self.buffer) >= _MAX_BUFFER_FRAMES or sum(sizes) >= _MAX_BUFFER_BYTES

    @property
    def is_ready(self) -> bool:
        """The next thing in the buffer needs no decoding."""
        return bool(self.buffer) and (isinstance(head := self.buffer[0], Break) or head.is_decoded)

    @property
    def fills_redis(self) -> bool:
        """Its inbox may hold pictures that only a commit can remove."""
        has_pictures = self.buffer or (self.pending and self.pending.messages) or not self.is_claimed
        return self.plan.camera.kind == "redis" and bool(has_pictures)

    @property
    def is_quiet(self) -> bool:
        """Arbitrate has no track, and no search that could start one: frames until the next hold no face."""
        arbitrated = self.arbitrated
        return not (arbitrated.following or self._changes) and arbitrated.settled > self._last_search

    @property
    def is_owed(self) -> bool:
        """Something that has been sent is not known to have come out."""
        return (self.arbitrated.settled, self.arbitrated.ends) != (self.record.next, self.record.ends)

    def send_next(self, now: float) -> bool:
        """Add the oldest frame to the next batch, if it is ready."""
        self.send_breaks(now)
        capture = self.buffer[0] if self.buffer else None
        if (
            not isinstance(capture, Capture)
            or not capture.is_decoded
            or self.pending
            or self.best_faces.is_full
        ):
            return False
        if not capture.fault and not self._numbering.is_continued_by(capture.frame, self.plan.camera):
            self.buffer.appendleft(Break("ended"))
            return self.send_next(now) if self._can_break() else False
        self._pop()
        self._send(capture, now)
        return True

    def send_breaks(self, now: float) -> None:
        """An end takes no room, so it waits for no turn."""
        while self.buffer and isinstance(item := self.buffer[0], Break) and self._can_break():
            self.buffer.popleft()
            self._break(item, now)

    def drop_late(self, arrived_before: float, *, keep_decoded: bool = False) -> None:
        """Drop waiting live frames that are too late, or too many, as long as a newer one can go instead."""
        while len(self.buffer) > 1 and isinstance(oldest := self.buffer[0], Capture) and not oldest.lossless:
            if keep_decoded and oldest.is_decoded:
                return
            if oldest.waiting_since >= arrived_before and not self.is_full:
                return
            self._pop()
            self._numbering.drop("overload")

    def notice_silence(self, now: float) -> None:
        """For a camera that is fed by XADD. A source reports its own silence."""
        record = self.record
        quiet_seconds = now - (record.frame_at if record.open else self._started_at)
        if quiet_seconds > self._silence_seconds and not self.buffer and record.phase in ("starting", "up"):
            self.put([Break("silent", "no pictures are being sent")])

    def seal(self, now: float) -> Batch | None:
        """The batch to commit, if there is anything to say. Until it is answered, it is the same one."""
        if self.pending is None:
            self._batch.crops += self.best_faces.take()
            if self.has_news or self._batch.crops:
                self._numbering.measure_rates(self.arbitrated, self._silence_seconds, now)
                self.record.touched_at, self.has_news = now, False
                self._batch.record, self._pending_position = pack(self.record), self.record.position
                self.pending, self._batch = self._batch, Batch(self.name, self._batch.record)
        return self.pending

    def confirm(self, stored: bytes | None) -> bool:
        """Take the record that Redis has after a commit. False if it is another feeder's, or is gone."""
        assert self.pending
        if stored == self.pending.record:
            self.pending, self.position, self.is_claimed = None, self._pending_position, True
        return self.pending is None or stored == self.pending.expected

    def observe(self, arbitrated: ArbitrateRecord) -> None:
        self.arbitrated = arbitrated
        self._window.settle(self.name, arbitrated.settled)
        self.best_faces.observe(arbitrated)
        if self._changes and arbitrated.needs_whole:
            self._changes.send_whole(arbitrated.settled)

    @property
    def _silence_seconds(self) -> float:
        camera = self.plan.camera
        return camera.timeout_seconds or max(camera.silence_seconds, 3 * self._interval_seconds)

    def _can_break(self) -> bool:
        """Faces are cut from frames that have come out, and the end waits for the last of them."""
        awaited = self.best_faces.holds_frames and self.name in self._window.flights
        return not (self.pending or awaited or self.best_faces.has_work)

    def _pop(self) -> None:
        capture = self.buffer.popleft()
        if isinstance(capture, Capture) and capture.frame.entry:
            self.record.position = capture.frame.entry.encode()
            self.record.entries += 1

    def _send(self, capture: Capture, now: float) -> None:
        record, camera, self._lossless = self.record, self.plan.camera, capture.lossless
        interval = now - record.frame_at
        self._interval_seconds = interval if interval <= _MAX_INTERVAL_SECONDS else 0
        if capture.fault and record.open:  # it has no true time to give
            capture.frame = replace(capture.frame, at=record.at)
        frame = self._numbering.number(capture.frame, capture.lossless, camera, now)
        due = frame.still or frame.size != record.size or is_due(frame.time, record.searched_time, camera)
        if not (capture.grey is not None or capture.fault) and (due or not self.is_quiet):
            prepare(capture, camera)
            frame = replace(frame, size=capture.frame.size)
        if capture.preview:
            self.previews.append((frame := replace(frame, shown=True), capture.preview))
        envelope = self._envelope(frame.number, Changes(frame, b"", None), now)
        if not capture.lossless:
            envelope.waiting_since = capture.waiting_since
        pixels = b""
        if capture.fault:
            envelope.body = Dropped(frame, "feed", *capture.fault)
        elif capture.grey is not None:
            pixels = self._address(envelope, frame, capture.grey, due, capture.is_picture)
        if envelope.pixels and capture.original is not None and (camera.crops or camera.snapshots):
            self.best_faces.hold(frame, capture.original, capture.size_bytes)
        self._batch.messages.append((envelope, pixels))
        expires_at = now + PIXEL_LIFETIMES * (envelope.max_age_seconds or math.inf)
        self._window.add(self.name, Flight(frame.number, now, envelope.pixels, len(pixels), expires_at))
        if frame.number - self._resumed_at > _PROOF_FRAMES:
            record.attempts = 0
        self.has_news = True

    def _address(self, envelope: Envelope, frame: Frame, grey: Image, due: bool, is_picture: bool) -> bytes:
        """Give an envelope the body for its first stage. Returns the pixels that any stage will read."""
        if frame.still:
            envelope.body, self._last_search = Changes(frame, b"", (0, 0, *frame.size)), frame.number
        else:
            means = tiles.means(grey) if due or is_picture else None
            if is_picture and means is not None:
                due = due or self._last_means is None or is_unrelated(means, self._last_means)
                self._last_means = means
            if due and means is not None:
                self.record.searched_time, self.record.size = frame.time, frame.size
                envelope.body, self._last_search = Thumbnail(frame, means.tobytes()), frame.number
                if self.place is not None:
                    self._align_search(frame)
            elif self.is_quiet:
                return b""
            if self._changes:
                envelope.body, envelope.region = self._changes.step(frame, grey, means if due else None)
                grey = crop(grey, envelope.region)
        envelope.pixels = self._pixels_name(frame.number)
        return grey.tobytes()

    def _align_search(self, frame: Frame) -> None:
        """Searches go by video time, so moving the last one's moves the next to where the tick wants it."""
        self.search_at = tick.next_search(frame.received_at, camera := self.plan.camera, self.place or 0)
        self.record.searched_time = (
            frame.time + self.search_at - frame.received_at - camera.search_interval_seconds
        )

    def _break(self, item: Break, now: float) -> None:
        record = self.record
        goes_down = _PHASES.get(item.reason) == "down"
        if item.reason == "down" and (record.phase, record.detail) != ("down", item.detail):
            log.warning("%s is down: %s", self.name, item.detail, extra={"camera": self.name})
        if (
            record.open
            or (item.reason == "ended" and not record.live)
            or (goes_down and record.phase != "down")
        ):
            self._end(item.reason, item.detail, now)
        failed = item.reason == "ended" and item.detail
        record.phase, record.detail = "failed" if failed else _PHASES.get(item.reason, "stopped"), item.detail
        record.attempts, self.has_news = 0, True

    def _end(self, reason: str, detail: str, now: float) -> None:
        self._batch.crops += self.best_faces.finish()
        self._batch.messages.append(
            (self._envelope(self.record.next, self._numbering.end(reason, detail), now), b"")
        )

    def _envelope(self, number: int, body: Body, now: float) -> Envelope:
        max_age_seconds = None if self._lossless else self._window.age_limit_seconds
        settings, acknowledged = self.record.settings, self.arbitrated.settled
        return Envelope(self.name, number, settings, body, now, max_age_seconds, acknowledged=acknowledged)

    def _pixels_name(self, number: int) -> str:
        """A replaced feeder may still write pixels, so no two may write different ones to one key."""
        record = self.record
        writer = record.owner if record.live or self._changes else f"{record.epoch}:{record.settings}"
        return f"{self.name}:{writer}:{number}"
