"""The sink worker. Each sink has its own thread, so a slow one delays neither detection nor another sink."""

import logging
import threading
import time
from typing import TYPE_CHECKING

from facestream.config import Config, Sink, Snapshots
from facestream.errors import FacestreamError, SettingError
from facestream.runtime.sink.delivery import MAX_RETRY_SECONDS, Delivery
from facestream.runtime.sink.snapshots import Keeper
from facestream.transport.connection.link import TROUBLE, Link
from facestream.transport.streams import snapshots

if TYPE_CHECKING:
    from facestream.runtime.worker import Worker

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
_TURN_SECONDS = 1.0
_STOP_SECONDS = 3.0


def drained(link: Link, config: Config) -> bool:
    """Whether every sink has delivered all that there is."""
    if snapshots.waiting(link):
        return False
    return all(Delivery(link, name, sink).done() for name, sink in config.sinks.items())


def serve(worker: "Worker") -> None:
    running: dict[str, _Job] = {}
    while not worker.stopping.is_set():
        worker.alive()
        jobs = _jobs(worker.config)
        mine = worker.share(list(jobs))
        for name, job in list(running.items()):
            if name not in mine or jobs.get(name) != job.settings:
                job.stop.set()
            # A successor waits for this, so that the two never deliver side by side.
            if not job.is_alive():
                del running[name]
        for name in (mine & jobs.keys()) - running.keys():
            running[name] = _Job(worker, name, jobs[name])
            running[name].start()
        worker.stopping.wait(_TURN_SECONDS)
    deadline = time.monotonic() + _STOP_SECONDS
    for job in running.values():
        job.stop.set()
    for job in running.values():
        job.join(max(0, deadline - time.monotonic()))


def _jobs(config: Config) -> dict[str, Sink | Snapshots]:
    # Snapshots may also come from a feeder's own cameras, which the published settings do not list.
    return {"snapshots": config.snapshots, **{f"sink {name}": sink for name, sink in config.sinks.items()}}


class _Job(threading.Thread):
    def __init__(self, worker: "Worker", name: str, settings: Sink | Snapshots) -> None:
        super().__init__(name=name, daemon=True)
        self.settings, self.stop = settings, threading.Event()
        self._worker = worker

    def run(self) -> None:
        link = self._worker.link
        work: Keeper | Delivery
        if isinstance(self.settings, Snapshots):
            work = Keeper(link, self.settings, lambda: self._worker.config.has_snapshots)
        else:
            work = Delivery(link, self.name.removeprefix("sink "), self.settings)
        try:
            self._repeat(work, link)
        finally:
            work.close()

    def _repeat(self, work: Keeper | Delivery, link: Link) -> None:
        delay, complaint = FIRST_RETRY_SECONDS, None
        while not self.stop.is_set():
            try:
                if work.step(_TURN_SECONDS) and complaint:
                    log.info("%s: delivering again", self.name)
                    complaint = None
                delay = FIRST_RETRY_SECONDS
            except TROUBLE:  # the worker reports the loss of Redis, once for all its sinks
                link.recover()
                self.stop.wait(FIRST_RETRY_SECONDS)
            except FacestreamError as error:
                if isinstance(error, SettingError):
                    work.close()
                if complaint != str(error):
                    log.warning("%s: %s; retrying", self.name, complaint := str(error))
                self.stop.wait(delay)
                delay = min(2 * delay, MAX_RETRY_SECONDS)
