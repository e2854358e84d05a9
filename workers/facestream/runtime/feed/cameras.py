"""A feeder's open cameras, kept in step with its assignment."""

import logging
import time

from facestream.runtime.feed.assignment import Plan, Plans
from facestream.runtime.feed.camera import CameraFeed
from facestream.runtime.feed.captures import Break
from facestream.runtime.feed.inboxes import Inboxes
from facestream.runtime.feed.readers import FileReader, InboxReader, LiveReader
from facestream.runtime.feed.window import Window
from facestream.runtime.worker import Worker
from facestream.transport.control.members import BEAT_SECONDS
from facestream.transport.queues.dead import MAX_ATTEMPTS
from facestream.transport.queues.feeding import keep_blobs, keep_pixels, read_records
from facestream.transport.streams import faces
from facestream.transport.streams.preview import Previews

log = logging.getLogger(__name__)

#: Each open file holds a decoder and a buffer of frames.
MAX_OPEN_FILES = 4


class Cameras:
    def __init__(self, worker: Worker, window: Window, inboxes: Inboxes, previews: Previews) -> None:
        self.open: dict[str, CameraFeed] = {}
        self.live: dict[CameraFeed, LiveReader] = {}
        self.files: dict[CameraFeed, FileReader] = {}
        self.posted: dict[CameraFeed, InboxReader] = {}
        #: Those whose end is still to be committed.
        self.closing: set[CameraFeed] = set()
        self._worker, self._window, self._inboxes, self._previews = worker, window, inboxes, previews
        self._not_before: dict[str, float] = {}
        self._contested: set[str] = set()

    def reconcile(self, plans: Plans, now: float, *, live_too: bool) -> None:
        for name, feed in list(self.open.items()):
            plan = plans.mine.get(name)
            if feed in self.closing:
                if not (feed.buffer or feed.has_news or feed.pending):
                    self.remove(feed)
            elif plan is feed.plan:
                continue
            elif plan and plan.job == feed.plan.job and plan.camera.source_key == feed.plan.camera.source_key:
                keep_blobs(self._worker.link, self._worker.layout, {name: plan.blobs})
                feed.configure(plan)
            elif name in plans.known:  # it is opened again, here or by another feeder
                self.remove(feed)
            elif feed.plan.listed or feed.plan.is_own:
                self.close(feed, "removed")
            else:
                feed.count_trimmed(-feed.record.entries)  # its inbox has expired, and may come back
                self.close(feed, "stopped")
        closed = {
            name: plan
            for name, plan in plans.mine.items()
            if name not in self.open and now >= self._not_before.get(name, 0)
        }
        files = [name for name, plan in closed.items() if not plan.camera.live]
        reading = sum(not feed.record.live and not feed.record.is_over for feed in self.open.values())
        names = [name for name, plan in closed.items() if plan.camera.live and live_too]
        self._open({name: closed[name] for name in names + files[: max(0, MAX_OPEN_FILES - reading)]}, now)
        self._worker.metrics.keep(plans.mine)

    def start_reading(self, feed: CameraFeed) -> None:
        """For a camera whose record has just become this feeder's."""
        if feed in self.closing or feed.record.is_over or feed.buffer:
            return
        args = self._worker, feed, self._window, self._previews
        if feed.plan.camera.kind == "redis":
            self.posted[feed] = InboxReader(*args)
            self._inboxes.add(feed)
        elif feed.plan.camera.live:
            self.live[feed] = LiveReader(*args)
        else:
            self.files[feed] = FileReader(*args)

    def stop_reading(self, feed: CameraFeed) -> None:
        self._inboxes.remove(feed)
        for readers in self.live, self.files, self.posted:
            if reader := readers.pop(feed, None):
                reader.close()

    def close(self, feed: CameraFeed, reason: str) -> None:
        self.stop_reading(feed)
        self.closing.add(feed)
        feed.close(reason)

    def remove(self, feed: CameraFeed) -> None:
        self.stop_reading(feed)
        self.closing.discard(feed)
        self._window.forget(feed.name)
        feed.buffer.clear()
        del self.open[feed.name]

    def lose(self, feed: CameraFeed, now: float) -> None:
        """Its record is not as this feeder left it: Redis has lost data, or another feeder has the camera."""
        self.remove(feed)
        self._not_before[feed.name] = now + 2 * BEAT_SECONDS  # by then the assignment knows which

    def renew(self) -> None:
        link, layout = self._worker.link, self._worker.layout
        keep_blobs(link, layout, {name: feed.plan.blobs for name, feed in self.open.items()})
        flights = ((name, each) for name, flights in self._window.flights.items() for each in flights)
        keep_pixels(
            link, layout, [(name, each.pixels) for name, each in flights if each.is_lossless and each.pixels]
        )

    def stop_sources(self, seconds: float) -> None:
        """A thread that is inside a decoder when the interpreter exits can abort the process."""
        sources, deadline = [reader.source for reader in self.live.values()], time.monotonic() + seconds
        for feed in self.open.values():
            self.stop_reading(feed)
        for source in sources:
            source.join(max(0, deadline - time.monotonic()))

    def _open(self, plans: dict[str, Plan], now: float) -> None:
        if not plans:
            return
        worker, me = self._worker, self._worker.member
        keep_blobs(worker.link, worker.layout, {name: plan.blobs for name, plan in plans.items()})
        records = read_records(worker.link, worker.layout, list(plans))
        for (name, plan), (stored, arbitrated) in zip(plans.items(), records, strict=True):
            feed = CameraFeed(name, plan, self._window, stored, arbitrated)
            record, is_leased = feed.record, bool(me.run) or not plan.is_own
            takes_over = is_leased and record.job == plan.job
            if record.is_attended(now) and record.owner != me.id and not takes_over:
                if name not in self._contested:
                    log.warning(
                        "%s is being fed by another process; waiting for it", name, extra={"camera": name}
                    )
                self._contested.add(name)
                continue
            self._contested.discard(name)
            self._not_before.pop(name, None)
            if takes_over and not record.live and record.phase in ("ended", "failed"):
                self.open[name] = feed  # the file has been fed
            elif self._may_start(feed):
                if plan.camera.crops or plan.camera.snapshots:
                    feed.best_faces.resume(faces.unfinished(worker.link, worker.layout, name))
                self.open[name] = feed
                feed.start(me.id, now)
                worker.metrics.expect(name)

    def _may_start(self, feed: CameraFeed) -> bool:
        """Files that were open when a feeder died are resumed one by one, to find the one that killed it."""
        record = feed.record
        is_orphan = record.job == feed.plan.job and all(
            peer.id != record.owner for peer in self._worker.peers()
        )
        if record.live or record.is_over or not is_orphan:
            return True
        if any(other.record.attempts for other in self.open.values()):
            return False
        record.attempts += 1
        if record.attempts > MAX_ATTEMPTS:
            frame = record.next - record.first if record.open else 0
            cause = f"reading it took a feeder down {record.attempts} times, soon after frame {frame}"
            feed.put([Break("ended", f"{feed.name}: {cause}")])
        return True
