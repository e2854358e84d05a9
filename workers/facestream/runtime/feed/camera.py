"""One camera's way into the pipeline: from its tray, within its allowance, through its gate."""

import logging
import time
from collections.abc import Callable

import msgspec

from facestream.detector.grey import crop
from facestream.errors import SourceError
from facestream.runtime.feed.allowance import FILE_WINDOW, Allowance, Flight
from facestream.runtime.feed.buffer import Break, Capture, Tray
from facestream.runtime.feed.changes_only import Cropper
from facestream.runtime.feed.numbering import Numbering
from facestream.runtime.feed.plan import Plan
from facestream.runtime.feed.readers import SourceTap, unwrap
from facestream.runtime.monitoring.metrics import Metrics
from facestream.runtime.worker import Worker
from facestream.sources.pictures import Picture
from facestream.stages.messages import Changes, Frame
from facestream.transport.connection.keys import MESSAGE_VERSION
from facestream.transport.control.records import ArbitrateRecord, Phase
from facestream.transport.queues.commit import Unit
from facestream.transport.queues.dead import bury
from facestream.transport.queues.gates import Entrance
from facestream.transport.queues.parcels import PIXEL_LIFETIMES, SILENT_SECONDS, Ticket
from facestream.transport.streams.inboxes import Inbox
from facestream.transport.streams.preview import Previews

log = logging.getLogger(__name__)

#: A frame is not worth sending, if a newer one waits, once it would finish at this share of its age limit.
_WORTH_SHARE = 0.5
_RATE_SECONDS = 3.0
_PHASES: dict[str, Phase] = {"down": "down", "silent": "down", "ended": "ended", "removed": "removed"}


class Lane:
    def __init__(self, worker: Worker, name: str, plan: Plan, previews: Previews, searching: Metrics) -> None:
        """Reads the gate. Nothing is sent, or opened, before `start`."""
        self.name, self.plan, self.tray = name, plan, Tray()
        self._worker, self._previews, self._searching = worker, previews, searching
        self._limits = plan.settings.config.limits
        partition = worker.layout.partition(name)
        self.entrance = Entrance(worker.link, worker.layout.shard(partition), partition, name)
        self.gate = self.entrance.gate
        self.allowance = Allowance(plan.camera.live, self._limits.max_age_seconds)
        self.inbox: Inbox | None = None
        #: The inbox's producer waits for its entries to be taken.
        self.is_lossless = False
        #: The draft holds something that should be committed at once.
        self.has_news = False
        self.sent_at = 0.0
        self._cost_seconds = 0.0
        self._numbering = Numbering(name, plan.camera, self.gate)
        self._tap: SourceTap | None = None
        self._cropper: Cropper | None = None
        self._whole_sequence = -1
        self._counted = worker.clock.now(), self.gate.received, self.entrance.tally.finished

    def start(self, ring: Callable[[], None], now: float) -> None:
        gate, camera = self.gate, self.plan.camera
        if not self._numbering.can_carry_on(self.plan.job, now) and gate.open:
            self._end("restarted", "", now)
        gate.job, gate.settings, gate.owner = (
            self.plan.job,
            next(iter(self.plan.blobs)),
            self._worker.member.id,
        )
        gate.live, gate.phase, gate.detail = camera.live, "up" if gate.open else "starting", ""
        if not camera.live:
            for sequence in range(max(self.entrance.tally.settled, gate.next - FILE_WINDOW), gate.next):
                self.allowance.add(Flight(sequence, self._pixels_name(sequence), 0, None))
        if camera.changes_only:
            background = self.plan.settings.backgrounds.get(camera.background or "")
            self._cropper = Cropper(camera, Picture(background).grey() if background else None)
        self.has_news = True
        self._worker.metrics.expect(self.name)
        if camera.kind == "redis":
            self.inbox = Inbox(self._worker.link, self.name, gate.position, gate.entries)
        else:
            self._tap = SourceTap(self._worker, self.name, camera, self.tray, ring)
            self._tap.skip = gate.number if gate.open else 0
            self._tap.start()

    def stop(self, reason: str | None) -> None:
        """Take no more frames. With a reason, the next draft ends the camera; else it is handed over."""
        if self._tap:
            self._tap.stop.set()
        self.inbox, self.tray = None, Tray()
        if reason and (not self.gate.is_over or reason == "removed"):
            self.tray.put(Break(reason))

    def draft(self, now: float, budget_bytes: float, deadline: float, paced: bool = False) -> int:
        """Move frames from the tray into the next commit, while there is room and time. Returns how many."""
        self._numbering.drop("overload", self.tray.take_overflow())
        sent = 0
        while (item := self.tray.head()) is not None:
            if sent and self.inbox and time.perf_counter() > deadline:
                break
            if isinstance(item, Break):
                self._break(item, now)
            elif self._is_superseded(item, now, paced):
                self._numbering.drop("overload")
            elif self.allowance.has_room(budget_bytes) and budget_bytes:
                sent, self.sent_at = sent + 1, now
                self._send(item, now)
            else:
                break
            self.tray.pop()
            if isinstance(item, Capture) and item.entry:
                self.gate.position, self.gate.entries = item.entry, self.gate.entries + 1
        return sent

    def seal(self, now: float, *, touch: bool = False) -> Unit | None:
        """The unit to commit, if there is anything to say."""
        if self.entrance.pending or not (self.has_news or touch):
            return None
        gate, (then, received, finished) = self.gate, self._counted
        if now - then >= _RATE_SECONDS or (not gate.received_fps and now - then >= 1):
            self._counted = now, gate.received, self.entrance.tally.finished
            gate.received_fps = (gate.received - received) / (now - then)
            gate.finished_fps = (self.entrance.tally.finished - finished) / (now - then)
        gate.touched_at, self.has_news = now, False
        return self.entrance.seal()

    def observe(self, tally: ArbitrateRecord) -> bool:
        """Returns whether frames have left the pipeline."""
        self.entrance.tally = tally
        if tally.needs_whole and self._cropper and tally.settled > self._whole_sequence:
            self._cropper.restart()
            self._whole_sequence = self.gate.next
        return self.allowance.settle(tally.settled, tally.age_seconds)

    def correct(self, entries: int) -> None:
        """The inbox has had this many more entries than were read; fewer, if it was replaced."""
        self._numbering.drop("trimmed", entries)
        self.gate.entries += entries

    def tend(self, now: float) -> None:
        self.allowance.write_off(now)
        if not self.tray and not self.allowance.flights:
            quiet = now - self.gate.frame_at
            if quiet > self._limits.max_age_seconds:
                self.allowance.rest()
            # A source reports its own silence.
            if self.inbox and self.gate.open and quiet > max(SILENT_SECONDS, 3 / self.plan.camera.fps):
                self.tray.put(Break("silent", "no pictures are being sent"))

    def take_cost(self) -> float:
        """CPU seconds that the source's thread spent on the frames drafted since the last call."""
        seconds, self._cost_seconds = self._cost_seconds, 0.0
        return seconds

    @property
    def is_owed(self) -> bool:
        """Something that has been sent is not known to have come out."""
        tally = self.entrance.tally
        return (tally.settled, tally.ends) != (self.gate.next, self.gate.ends)

    def _is_superseded(self, capture: Capture, now: float, paced: bool) -> bool:
        if capture.lossless or len(self.tray) < 2:
            return False
        finished_age = now - capture.received_at + self.allowance.lag_seconds
        return paced or self.tray.is_full or finished_age > _WORTH_SHARE * self._limits.max_age_seconds

    def _send(self, capture: Capture, now: float) -> None:
        self.has_news = True
        try:
            shot, still = unwrap(capture, self.plan)
        except SourceError as error:
            self._numbering.drop("unreadable")
            fault = f"unreadable: entry {capture.echo['entry']}: {error}"
            bury(self._worker.link, self.entrance.unit, "feed", self.name, fault)
            return
        sequence, frame = self.gate.next, self._numbering.frame(capture, still, now)
        if shot and self._previews.offer(self.name, frame.epoch, frame.number, shot.colour):
            frame = msgspec.structs.replace(frame, shown=True)
        body: Frame | Changes = frame
        grey, region = still.grey, None
        if self._cropper:
            body, region = self._cropper.step(frame, grey)
            grey = crop(grey, region)
            self._searching.searched(body)
        max_age = None if capture.lossless else self._limits.max_age_seconds
        # For a frame that cannot go stale, the time in the tray says nothing of how busy the pipeline is.
        since = now if capture.lossless else capture.received_at
        name = self._pixels_name(sequence)
        ticket = Ticket(
            MESSAGE_VERSION,
            self.name,
            sequence,
            self.gate.settings,
            name,
            since,
            max_age,
            region,
            bool(still.jpeg),
        )
        self.entrance.store(ticket, grey.tobytes(), still.jpeg)
        self.entrance.send(ticket, body, self._worker.clock.now(), through_difference=not self._cropper)
        expires_at = max_age and now + PIXEL_LIFETIMES * max_age
        size_bytes = grey.size + len(still.jpeg or b"")
        self.allowance.add(Flight(sequence, name, size_bytes, expires_at, now - since))
        self._worker.metrics.waited(now - capture.received_at)
        self._cost_seconds += capture.cost_seconds

    def _break(self, item: Break, now: float) -> None:
        gate = self.gate
        if item.reason == "down" and (gate.phase, gate.detail) != ("down", item.detail):
            log.warning("%s is down: %s", self.name, item.detail, extra={"camera": self.name})
        if gate.open or item.reason == "ended":
            self._end(item.reason, item.detail if item.reason == "ended" else "", now)
        failed = item.reason == "ended" and item.detail
        gate.phase, gate.detail = "failed" if failed else _PHASES.get(item.reason, "stopped"), item.detail
        self.has_news = True

    def _end(self, reason: str, error: str, now: float) -> None:
        gate = self.gate
        max_age = self._limits.max_age_seconds if gate.live and not self.is_lossless else None
        ticket = Ticket(MESSAGE_VERSION, self.name, gate.next, gate.settings, "", now, max_age)
        through_difference = not self.plan.camera.changes_only
        self.entrance.send(
            ticket, self._numbering.end(reason, error), now, through_difference=through_difference
        )

    def _pixels_name(self, sequence: int) -> str:
        """A replaced feeder may still write pixels, so no two may write different ones to one key."""
        camera = self.plan.camera
        writer = self._worker.member.id if camera.live or camera.changes_only else self.gate.epoch
        return f"{self.name}:{writer}:{sequence}"
