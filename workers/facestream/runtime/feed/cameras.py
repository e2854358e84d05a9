"""A feeder's open lanes, kept in step with its roster."""

import logging
import threading
import time
from collections import deque
from functools import partial

from facestream.runtime.feed.assignment import Roster
from facestream.runtime.feed.camera import Lane
from facestream.runtime.feed.plan import Plan
from facestream.runtime.feed.readers import SourceTap
from facestream.runtime.monitoring.metrics import Metrics
from facestream.runtime.worker import Worker
from facestream.transport.control.members import BEAT_SECONDS
from facestream.transport.queues.gates import keep_blobs, keep_pixels
from facestream.transport.streams.preview import Previews

log = logging.getLogger(__name__)

#: Each open file holds a decoder and a tray of frames.
MAX_OPEN_FILES = 4


class Lanes:
    def __init__(self, worker: Worker, roster: Roster) -> None:
        self.open: dict[str, Lane] = {}
        #: Names of lanes whose source has put something in the tray.
        self.rung: deque[str] = deque()
        self._worker, self._roster = worker, roster
        self._previews, self._searching = Previews(worker.link), Metrics("difference")
        self._closing: set[str] = set()
        self._not_before: dict[str, float] = {}
        self._contested: set[str] = set()

    def reconcile(self, now: float, *, live_too: bool) -> None:
        plans = self._roster.plans
        for name, lane in list(self.open.items()):
            if name in self._closing:
                if not lane.tray and not lane.entrance.pending:
                    self._remove(name)
            elif name not in plans:
                if name in self._roster.shared or name in self._roster.own:
                    self._remove(name)  # another feeder carries on
                elif name not in lane.plan.settings.config.cameras:
                    lane.correct(-lane.gate.entries)  # its inbox has expired, and may come back
                    self.close(name, "stopped")
                else:
                    self.close(name, "removed")
            elif plans[name].job != lane.plan.job:
                self.close(name, "changed")
        files = sum(not lane.gate.live and not lane.gate.is_over for lane in self.open.values())
        for name, plan in plans.items():
            if name in self.open or now < self._not_before.get(name, 0):
                continue
            if live_too if plan.camera.live else files < MAX_OPEN_FILES:
                files += self._start(name, plan, now) and not plan.camera.live

    def close(self, name: str, reason: str | None) -> None:
        self.open[name].stop(reason)
        self._closing.add(name)
        self.rung.append(name)

    def lose(self, name: str, now: float) -> None:
        """The gate is not as this feeder left it: Redis has lost data, or another feeder has the camera."""
        self._remove(name)
        self._not_before[name] = now + 2 * BEAT_SECONDS  # by then the roster knows which

    def stop_sources(self) -> None:
        """A thread that is inside OpenCV when the interpreter exits aborts the process."""
        taps = [thread for thread in threading.enumerate() if isinstance(thread, SourceTap)]
        for tap in taps:
            tap.stop.set()
        deadline = time.monotonic() + 1
        for tap in taps:
            tap.join(max(0, deadline - time.monotonic()))

    def renew(self) -> None:
        lanes = self.open.values()
        keep_blobs(
            self._worker.link,
            {(each.entrance.shard, k): v for each in lanes for k, v in each.plan.blobs.items()},
        )
        waiting = (
            (lane.entrance.shard, flight.pixels)
            for lane in lanes
            for flight in lane.allowance.flights
            if flight.expires_at is None
        )
        keep_pixels(self._worker.link, list(waiting))

    def _start(self, name: str, plan: Plan, now: float) -> bool:
        worker = self._worker
        lane = Lane(worker, name, plan, self._previews, self._searching)
        gate, leased = lane.gate, bool(worker.member.run) or name not in self._roster.own
        taking_over = leased and gate.job == plan.job
        if gate.is_attended(now) and gate.owner != worker.member.id and not taking_over:
            if name not in self._contested:
                log.warning(
                    "%s is being fed by another process; waiting for it", name, extra={"camera": name}
                )
            self._contested.add(name)
            self._not_before[name] = now + BEAT_SECONDS
            return False
        self._contested.discard(name)
        self._not_before.pop(name, None)
        keep_blobs(worker.link, {(lane.entrance.shard, digest): blob for digest, blob in plan.blobs.items()})
        if plan.camera.changes_only and self._searching not in worker.all_metrics:
            worker.all_metrics.append(self._searching)
        self.open[name] = lane
        if taking_over and gate.phase in ("ended", "failed"):
            return False  # the file has been fed
        lane.start(partial(self._ring, name), now)
        self.rung.append(name)
        return True

    def _ring(self, name: str) -> None:
        self.rung.append(name)
        self._worker.bell.ring()

    def _remove(self, name: str) -> None:
        self.open.pop(name).stop(None)
        self._closing.discard(name)
        for metrics in self._worker.all_metrics:
            metrics.keep(self._roster.plans)
