"""The sink worker. Each sink has its own thread, so a slow one delays neither detection nor another sink."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

from facestream.config import Config, Sink
from facestream.errors import FacestreamError, SettingError
from facestream.runtime.sink.backlog import Backlog, EventBacklog, ResultBacklog
from facestream.runtime.sink.delivery import Delivery
from facestream.runtime.sink.recorder import Recorder
from facestream.runtime.sink.snapshots import SnapshotSaver
from facestream.sinks.outlet import DeliveryError
from facestream.transport.connection.link import TROUBLE, Link
from facestream.transport.control.members import SinkStatus
from facestream.transport.streams import cursors

if TYPE_CHECKING:
    from facestream.runtime.worker import Worker

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 10.0
_TURN_SECONDS = 0.5
_STOP_SECONDS = 3.0
#: The lease of all that uses this host's disk: the history, the sinks that it feeds, and snapshots. It sorts
#: after the sinks' leases, so those are the ones that move to a new worker.
_STORAGE = "storage"


class Work(Protocol):
    def step(self, block_seconds: float) -> int:
        """Do what is waiting, and return how many entries that was."""

    def close(self) -> None: ...


class _Job(NamedTuple):
    lease: str
    settings: object  # a job starts afresh when these change
    make: Callable[[], Work]


def drained(link: Link, config: Config) -> bool:
    """Whether the history, the snapshots and every sink have taken all that there is."""
    readers = [(link.keys.faces, cursors.SNAPSHOTS)]
    readers += [(link.keys.events, cursors.HISTORY)] * config.history.enabled
    readers += [(link.keys.named(sink.send), name) for name, sink in config.sinks.items()]
    return all(cursors.Cursor(link, *reader).is_at_end() for reader in readers)


def serve(worker: "Worker") -> None:
    recorder = Recorder(worker)
    running: dict[str, _Thread] = {}
    has_pipeline = False
    while not worker.stopping.is_set():
        worker.alive()
        # A worker that is alone and has no file may yet be told that the history is off, or lies elsewhere.
        has_pipeline |= worker.config != Config() or len(worker.peers()) < len(worker.members)
        jobs = _jobs(worker, recorder) if has_pipeline else {}
        mine = worker.share({job.lease for job in jobs.values()}) if jobs else set()
        jobs = {name: job for name, job in jobs.items() if job.lease in mine}
        for name, thread in list(running.items()):
            if name not in jobs or jobs[name].settings != thread.settings:
                thread.stop.set()
            # A successor waits for this, so that the two never deliver side by side.
            if not thread.is_alive():
                del running[name]
        for name in jobs.keys() - running.keys():
            running[name] = _Thread(worker.link, name, jobs[name])
            running[name].start()
        statuses = (thread.status(worker.clock.now()) for thread in running.values())
        worker.sinks = {status.name: status for status in statuses if status}
        worker.stopping.wait(_TURN_SECONDS)
    deadline = time.monotonic() + _STOP_SECONDS
    for thread in running.values():
        thread.stop.set()
    for thread in running.values():
        thread.join(max(0, deadline - time.monotonic()))


def _jobs(worker: "Worker", recorder: Recorder) -> dict[str, _Job]:
    link, config = worker.link, worker.config

    def delivery(name: str, sink: Sink) -> Delivery:
        backlog: Backlog = (
            EventBacklog(link, name, recorder, worker.clock.now)
            if sink.send == "events"
            else ResultBacklog(link, name, sink)
        )
        return Delivery(link, name, sink, backlog)

    # Snapshots may also come from a feeder's own cameras, which the published settings do not list.
    saver = partial(SnapshotSaver, link, config.snapshots, lambda: worker.config.has_snapshots)
    jobs = {"snapshots": _Job(_STORAGE, config.snapshots, saver)}
    if config.history.enabled or config.event_sinks:
        jobs["history"] = _Job(_STORAGE, None, lambda: recorder)
    for name, sink in config.sinks.items():
        lease = _STORAGE if sink.send == "events" else f"sink {name}"
        jobs[f"sink {name}"] = _Job(lease, sink, partial(delivery, name, sink))
    return jobs


class _Thread(threading.Thread):
    """Repeats a job's work, and backs off while it fails."""

    def __init__(self, link: Link, name: str, job: _Job) -> None:
        super().__init__(name=name, daemon=True)
        self.settings, self.stop = job.settings, threading.Event()
        self._link, self._work = link, job.make()
        self._failures, self._error = 0, ""

    def status(self, now: float) -> SinkStatus | None:
        if not isinstance(self._work, Delivery):
            return SinkStatus(self.name, 0, self._failures, self._error) if self._error else None
        lag = max(0, now - (self._work.waiting_since or now))
        return SinkStatus(self.name.removeprefix("sink "), lag, self._failures, self._error)

    def run(self) -> None:
        try:
            self._repeat()
        finally:
            self._work.close()

    def _repeat(self) -> None:
        delay = FIRST_RETRY_SECONDS
        while not self.stop.is_set():
            try:
                self._work.step(_TURN_SECONDS)
                if self._error:
                    log.info("%s: delivering again", self.name)
                delay, self._error = FIRST_RETRY_SECONDS, ""
            except TROUBLE:  # the worker reports the loss of Redis, once for all its sinks
                self._link.recover()
                self.stop.wait(FIRST_RETRY_SECONDS)
            except FacestreamError as error:
                if isinstance(error, SettingError):
                    self._work.close()
                if self._error != str(error):
                    log.warning("%s: %s; retrying", self.name, error)
                self._failures, self._error = self._failures + 1, str(error)
                self.stop.wait(max(delay, error.wait_seconds if isinstance(error, DeliveryError) else 0))
                delay = min(2 * delay, MAX_RETRY_SECONDS)
