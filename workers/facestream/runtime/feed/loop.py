"""Feed's loop. On each tick it has its cameras' new packets decoded, and commits all their frames at once."""

import contextlib
import gc
import logging
import math
import time
from collections.abc import Callable, Iterator
from functools import partial

from facestream.runtime.feed import pictures, tick
from facestream.runtime.feed.camera import CameraFeed
from facestream.runtime.feed.cameras import Cameras
from facestream.runtime.feed.captures import Capture
from facestream.runtime.feed.decoders import SLICE_SECONDS, Decoders, Job
from facestream.runtime.feed.inboxes import Inboxes
from facestream.runtime.feed.upkeep import Upkeep
from facestream.runtime.feed.window import Window
from facestream.runtime.worker import Worker
from facestream.transport.connection.keys import STAGES
from facestream.transport.connection.link import TROUBLE
from facestream.transport.connection.server import is_out_of_memory
from facestream.transport.control.members import BEAT_SECONDS
from facestream.transport.control.runs import lines_waiting
from facestream.transport.queues.feeding import KEPT_SECONDS, Answer, Batch, exchange
from facestream.transport.streams.preview import Previews

log = logging.getLogger(__name__)

#: Files wait while this many of their lines wait to be written.
MAX_LINES = 512

#: A feeder that waits for room asks again no sooner than this.
_POLL_SECONDS = 0.002
#: Live cameras wait this long for the other stages to start, so that their first frames are not dropped.
_START_SECONDS = 5.0
#: A feeder that stops waits this long for its cameras' ends to be committed.
_STOP_SECONDS = 2.0
_RENEW_SECONDS = KEPT_SECONDS / 6


class Feeder:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._window, self._previews = worker, Window(), Previews(worker.link)
        self._inboxes, self._decoders = Inboxes(worker), Decoders(worker.bell.ring)
        self._upkeep = Upkeep(worker, self._window, self._previews)
        self.cameras = Cameras(worker, self._window, self._inboxes, self._previews)
        # Cameras with something to commit, in the order of their turns.
        self._queue: dict[CameraFeed, None] = {}
        self._tick_seconds = tick.LONGEST_SECONDS
        self._tick_at = self._renew_at = self._sent_at = 0.0
        # When to ask Redis what has come out, and when to stop waiting for the decoders.
        self._ask_at = self._slice_at = math.inf
        self._chores_are_due = self._lines_are_held = False
        self._patient_until = time.monotonic() + _START_SECONDS

    def serve(self, is_done: Callable[[], bool] = lambda: False) -> None:
        worker = self._worker
        gc.freeze()
        self._upkeep.start()
        while not worker.stopping.is_set() and not is_done():
            worker.alive()
            try:
                if worker.has_beaten() or self._upkeep.has_news or self._chores_are_due:
                    self._chores(worker.clock.now())
                self._turn()
            except TROUBLE as error:
                self._inboxes.reset()
                worker.pause(error)
                self._chores_are_due, self._renew_at = True, 0
        with contextlib.suppress(*TROUBLE):
            self._finish()
        self.cameras.stop_sources(1)
        self._decoders.close(1)
        pictures.stop()

    def _turn(self) -> None:
        """Wait for the tick, a picture, the decoders or the time to ask for room, and do what is due."""
        ticks = self.cameras.live or (self._queue and self.cameras.posted)
        wake_at = min(self._tick_at if ticks else math.inf, self._ask_at, self._slice_at)
        posted = self._inboxes.wait(min(max(0, wake_at - time.monotonic()), BEAT_SECONDS))
        self._queue |= dict.fromkeys(posted)
        started, now = time.monotonic(), self._worker.clock.now()
        if self._decoders.has_backlog and started < wake_at:
            return  # they have work, and what they have done so far can go with the rest
        decoding_seconds = self._decoders.collect()
        frames = self._commit(now) if decoding_seconds else 0
        # Somebody waits for the answer to a lossless picture, or to one with an id.
        is_awaited = any(each.lossless or each.frame.still for feed in posted for each in _captures(feed))
        if (is_tick := started >= self._tick_at) and (ticks or posted):
            self._tick_at = started + tick.following(now + _POLL_SECONDS, self._tick_seconds) - now
        self._decode(now, now - started, is_tick, is_tick or is_awaited or frames > 0)
        if not decoding_seconds and started >= self._ask_at:
            frames = self._commit(now)
            self._decode(now, now - started, is_tick=False, pictures_too=True)
        self._worker.metrics.worked(time.monotonic() - started + decoding_seconds, frames)

    def _decode(self, now: float, offset_seconds: float, is_tick: bool, pictures_too: bool) -> None:
        cameras, jobs = self.cameras, list[Job | None]()
        if is_tick:
            jobs += [reader.job(offset_seconds, self._enqueue) for reader in cameras.live.values()]
        if pictures_too and cameras.posted:
            jobs += self._picture_jobs(now)
        jobs += [reader.job(self._enqueue) for reader in cameras.files.values()]
        slice_at = time.monotonic() + SLICE_SECONDS
        for job in filter(None, jobs):
            self._decoders.submit(job)
            self._ask_at = max(self._ask_at, slice_at)  # the job's own commit will ask
        if self._decoders.has_backlog:
            self._slice_at = slice_at
            self._decoders.start()
        elif self._decoders.is_idle or time.monotonic() >= self._slice_at:
            self._slice_at = math.inf

    def _picture_jobs(self, now: float) -> Iterator[Job | None]:
        """For as many pictures as there is room for, of the cameras whose turn is next."""
        room, readers = self._window.room(now), self.cameras.posted
        waiting = [readers[feed] for feed in self._queue if feed in readers and not readers[feed].is_busy]
        # While cameras queue for the decoders, a turn is one picture, and so their shares are equal.
        most = 1 if self._decoders.has_backlog else max(1, room // max(1, len(waiting)))
        for reader in waiting:
            if job := room > 0 and reader.job(most, now, self._on_pictures):
                room -= most
                yield job
            else:  # it has no room, or a picture that needs no decoding
                self._ask_soon()

    def _enqueue(self, feed: CameraFeed) -> None:
        self._queue[feed] = None

    def _on_pictures(self, feed: CameraFeed) -> None:
        """Those that were passed over go. One that has just been decoded gets its chance, however slow."""
        feed.drop_late(self._window.too_late(self._worker.clock.now(), queued=True), keep_decoded=True)
        self._enqueue(feed)

    def _commit(self, now: float) -> int:
        """Send what there is room for, and learn what has come out. Returns the number of frames sent."""
        worker, window, cameras = self._worker, self._window, self.cameras
        self._queue = queue = {feed: None for feed in self._queue if cameras.open.get(feed.name) is feed}
        frames = window.share(queue, now, lambda feed: not (self._lines_are_held and feed.plan.run))
        too_late, batches, previews = window.too_late(now, queued=True), {}, []
        for feed in queue:
            if feed.buffer and not (feed in cameras.posted and cameras.posted[feed].is_busy):
                feed.drop_late(too_late)
            feed.send_breaks(now)
            if batch := feed.seal(now):
                batches[feed] = batch
                previews += feed.previews
                feed.previews.clear()
                for envelope, _ in batch.messages:
                    worker.metrics.waited(now - envelope.waiting_since)
        self._previews.store(previews)
        owed = {feed.name for feed in queue if feed.is_owed} | window.flights.keys()
        if batches or self._ask_at < math.inf or any(feed.is_ready for feed in queue):
            self._apply(batches, self._exchange(list(batches.values()), owed, now))
        self._queue = {feed: None for feed in queue if feed.buffer or feed.pending or self._awaits_end(feed)}
        self._ask_at, self._sent_at = math.inf, time.monotonic() if frames else self._sent_at
        if any(feed.pending or self._awaits_end(feed) or feed.is_ready for feed in self._queue):
            self._ask_soon()
        return frames

    def _exchange(self, batches: list[Batch], owed: set[str], now: float) -> Answer:
        link, layout = self._worker.link, self._worker.layout
        try:
            return exchange(link, layout, batches, owed, now, force=False)
        except TROUBLE as error:
            # Pictures leave an inbox only once they are committed, so to wait for memory could be for ever.
            if not (is_out_of_memory(error) and any(feed.fills_redis for feed in self.cameras.open.values())):
                raise
            self._worker.complain(error)
            return exchange(link, layout, batches, owed, now, force=True)

    def _apply(self, batches: dict[CameraFeed, Batch], answer: Answer) -> None:
        worker, cameras, now = self._worker, self.cameras, self._worker.clock.now()
        for feed in batches:
            was_claimed = feed.is_claimed
            if not feed.confirm(answer.stored[feed.name]):
                cameras.lose(feed, now)
            elif feed.is_claimed and not was_claimed:
                cameras.start_reading(feed)
            if feed.record.is_over and (feed in cameras.files or feed in cameras.closing):
                cameras.stop_reading(feed)
                self._chores_are_due = True  # the next file can start
        for name, arbitrated in answer.arbitrated.items():
            if name in cameras.open:
                cameras.open[name].observe(arbitrated)
                self._cut_faces(cameras.open[name])
        self._window.review(now)
        self._inboxes.release(batches)
        if any(batch.crops for batch in batches.values()):
            self._upkeep.trim_faces()
        if any(feed.plan.run for feed in cameras.files):
            self._lines_are_held = lines_waiting(worker.link, worker.layout, worker.member.run) >= MAX_LINES

    def _cut_faces(self, feed: CameraFeed) -> None:
        def finish() -> None:
            feed.best_faces.is_cutting = False
            self._cut_faces(feed)
            self._enqueue(feed)

        if cut := feed.best_faces.cutting(feed.plan.camera):
            self._decoders.submit(partial(_run, cut, finish))

    def _ask_soon(self) -> None:
        """The longer the pipeline takes, or has given no room, the less often it is asked."""
        now = time.monotonic()
        waited_seconds = max(self._window.delay_seconds, now - self._sent_at)
        pause_seconds = min(max(_POLL_SECONDS, waited_seconds / 4), tick.LONGEST_SECONDS)
        self._ask_at = min(self._ask_at, now + pause_seconds)

    def _awaits_end(self, feed: CameraFeed) -> bool:
        return feed.record.is_over and feed.is_owed and not feed.record.live

    def _chores(self, now: float) -> None:
        cameras, self._upkeep.has_news, self._chores_are_due = self.cameras, False, False
        cameras.reconcile(self._upkeep.assignment.plans, now, live_too=self._stages_are_ready())
        self._inboxes.audit(now)
        for feed in cameras.open.values():
            if feed in cameras.posted:
                feed.notice_silence(now)
            # Its record shows that its feeder lives.
            feed.has_news |= now - feed.record.touched_at > (
                _RENEW_SECONDS if feed.record.is_over else BEAT_SECONDS
            )
            if feed.has_news or feed.buffer or feed.pending:
                self._queue[feed], self._ask_at = None, 0
        for place, feed in enumerate(cameras.live):
            feed.place = place
        rates = [feed.plan.camera.fps for feed in (*cameras.live, *cameras.posted) if feed.record.open]
        self._tick_seconds = tick.length_seconds(rates, self._window.max_age_seconds)
        self._worker.metrics.backlog_frames = sum(len(feed.buffer) for feed in self._queue)
        if time.monotonic() >= self._renew_at:
            cameras.renew()
            self._renew_at = time.monotonic() + _RENEW_SECONDS

    def _finish(self) -> None:
        """End the cameras that nobody will take over."""
        worker, cameras = self._worker, self.cameras
        me, others = worker.member, [peer for peer in worker.peers() if peer.shared]
        # A supervisor replaces a feeder, unless it is itself stopping.
        replaced = bool(me.run) and not worker.is_last
        has_heir = replaced or any(peer != me and not (me.run and peer.run == me.run) for peer in others)
        for feed in list(cameras.open.values()):
            if worker.is_last if feed.plan.is_own else feed.record.live and not has_heir:
                cameras.close(feed, "stopped")
            else:
                cameras.stop_reading(feed)
                feed.buffer.clear()
        self._queue, self._ask_at = dict.fromkeys(cameras.open.values()), 0
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline and any(
            feed.buffer or feed.pending or feed.has_news for feed in self._queue
        ):
            self._turn()

    def _stages_are_ready(self) -> bool:
        if self._patient_until:
            plans = self._upkeep.assignment.plans.mine.values()
            missing = set(STAGES) - {member.stage for member in self._worker.members}
            if plans and all(plan.camera.changes_only for plan in plans):
                missing.discard("difference")
            if missing and time.monotonic() < self._patient_until:
                return False
            if missing:
                log.warning("no worker is running for %s", ", ".join(sorted(missing, key=STAGES.index)))
            self._patient_until = 0
        return True


def _captures(feed: CameraFeed) -> Iterator[Capture]:
    return (item for item in feed.buffer if isinstance(item, Capture))


def _run(work: Callable[[], None], finish: Callable[[], None]) -> Callable[[], None]:
    work()
    return finish
