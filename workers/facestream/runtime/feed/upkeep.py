"""What a feeder asks Redis now and then. It has a thread, so that on a slow link no frame waits for it."""

import itertools
import math
import threading
import time
from collections import deque

from facestream.runtime.feed.assignment import Assignment
from facestream.runtime.feed.window import LEAST_FRAMES, Window
from facestream.runtime.worker import Worker
from facestream.transport.connection.keys import STAGES
from facestream.transport.connection.link import TROUBLE
from facestream.transport.control.members import BEAT_SECONDS
from facestream.transport.queues.backlog import backlogs, memory_bytes, others_frame_bytes
from facestream.transport.streams import faces
from facestream.transport.streams.preview import Previews

#: Nothing enters while the stages' streams hold this many entries. Only a stage without workers gets there.
MAX_BACKLOG = 10_000

#: Frames take at most this share of a server's `maxmemory`: its clients' buffers hold copies of them.
_SERVER_SHARE = 0.25
#: New inboxes are looked for at every step, leases at every second one, and the rest at every eighth.
_STEP_SECONDS = BEAT_SECONDS / 2


class Upkeep(threading.Thread):
    def __init__(self, worker: Worker, window: Window, previews: Previews) -> None:
        super().__init__(name="upkeep", daemon=True)
        self.assignment = Assignment(worker)
        #: Set when the assignment has changed, for the loop to clear.
        self.has_news = False
        self._worker, self._window, self._previews = worker, window, previews
        self._server_bytes = math.inf
        self._round_trips: deque[float] = deque(maxlen=16)

    def run(self) -> None:
        worker = self._worker
        for step in itertools.count():
            try:
                if step % 8 == 0:
                    self._measure_server()
                if self.assignment.discover() or step % 2 == 0:
                    self._size_window()
                    self._previews.poll()
                    if self.assignment.update():
                        self.has_news = True
                        worker.bell.ring()
            except TROUBLE as error:
                worker.pause(error)
            if worker.stopping.wait(_STEP_SECONDS):
                return

    def trim_faces(self) -> None:
        limits = self._worker.config.limits
        faces.trim(self._worker.link, self._worker.clock.now(), limits.faces_mb * 2**20, limits.faces_seconds)

    def _measure_server(self) -> None:
        link = self._worker.link
        limits = [limit or math.inf for _, limit in memory_bytes(link)] or [math.inf]
        is_backlogged = sum(backlogs(link, self._worker.layout).values()) >= MAX_BACKLOG
        self._server_bytes = 0 if is_backlogged else _SERVER_SHARE * min(limits) * len(limits)
        if any(plan.camera.crops or plan.camera.snapshots for plan in self.assignment.plans.mine.values()):
            self.trim_faces()

    def _size_window(self) -> None:
        """The memory for frames is the pipeline's. A feeder takes an even share, of what the others leave."""
        worker, window = self._worker, self._window
        feeders, asked_at = [peer.id for peer in worker.peers()] or [worker.member.id], time.monotonic()
        others_bytes = others_frame_bytes(worker.link, worker.member.id, window.size_bytes, feeders)
        self._round_trips.append(time.monotonic() - asked_at)
        limits = (worker.own or worker.settings).config.limits
        total_bytes = min(
            worker.config.limits.frame_memory_mb * 2**20, limits.frame_memory_mb * 2**20, self._server_bytes
        )
        window.budget_bytes = min(total_bytes / len(feeders), total_bytes - others_bytes)
        window.max_age_seconds, window.round_trip_seconds = limits.max_age_seconds, min(self._round_trips)
        workers = sum(member.stage in STAGES[1:] for member in worker.members)
        window.least_frames = max(LEAST_FRAMES, workers // len(feeders))
