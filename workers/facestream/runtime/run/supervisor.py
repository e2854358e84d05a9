"""`facestream run`: one process that starts the others, keeps them going, and stops them in order."""

import contextlib
import logging
import select
import signal
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import BinaryIO

from facestream.config import Config, ConfigFile
from facestream.runtime.orders import Orders
from facestream.runtime.run.children import Crew
from facestream.runtime.run.collector import Collector
from facestream.runtime.run.private_server import PrivateServer
from facestream.runtime.run.progress import Progress
from facestream.runtime.sink import loop as sink
from facestream.runtime.worker import Worker, new_id
from facestream.transport.connection.keys import STAGES
from facestream.transport.connection.link import TROUBLE, Link
from facestream.transport.control import members, runs
from facestream.transport.control.members import Heartbeat, Member
from facestream.transport.control.settings import Settings
from facestream.transport.queues.backlog import backlogs

log = logging.getLogger(__name__)

#: Time for a child to start, during which the supervisor holds its lease for it.
_STARTING_SECONDS = 30
_DRAIN_SECONDS = 2
_SINK_SECONDS = 30


@dataclass(frozen=True)
class Run:
    """What to run."""

    config: Config
    file: ConfigFile | None
    from_command_line: bool  # the cameras are sources, and take the place of the file's
    replicas: Mapping[str, int]
    site: str
    output: BinaryIO | None
    on_terminal: bool
    environment: Mapping[str, str]  # for the children


class Supervisor:
    def __init__(self, run: Run, link: Link, server: PrivateServer | None) -> None:
        self._run, self._link, self._server = run, link, server
        cameras = run.config.cameras
        own = {name: camera for name, camera in cameras.items() if run.from_command_line or not camera.live}
        self._own = Settings.of(run.config.model_copy(update={"cameras": own})) if own else None
        self.files = [name for name, camera in cameras.items() if not camera.live]
        #: A run of files alone ends with them.
        self.is_live = len(self.files) < len(cameras) or not cameras
        self._id = new_id()
        self.worker = Worker(link, Member("run", self._id, run=self._id), file=run.file)
        try:
            alone = not members.read_heartbeats(link)[1]
        except TROUBLE as error:
            raise link.explain(error) from None
        #: A guest joins a running pipeline, and leaves its settings alone.
        self._is_guest = not alone and (run.from_command_line or not run.file)
        if not self._is_guest:
            self.worker.publish(run.config, self._published)
        self._crew = Crew(self._orders, run.environment, relay_logs=run.on_terminal)
        self._configured: Mapping[str, int] = {}
        self._reported: set[str] = set()

    def serve(self, announce: Callable[[], None]) -> Collector:
        """Returns when the files are done, or on a signal. Calls `announce` once there is a frame to see."""
        worker = self.worker
        signal.signal(signal.SIGCHLD, lambda *_: worker.bell.ring())
        with worker, contextlib.ExitStack() as stack:
            worker.join(wait=False, check_server=self._server is None)
            try:
                collector = Collector(worker, self.files, self._run.output, self.is_live)
                stack.callback(self._stop, collector)
                self._start()
            except TROUBLE as error:
                raise self._link.explain(error) from None
            collector.start()
            progress = Progress(worker, collector, self.is_live, self._run.on_terminal)
            stack.callback(progress.close)
            announced = False
            while not worker.stopping.is_set() and (self.is_live or len(collector.ended) < len(self.files)):
                if not announced and (self.is_live or any(collector.frames.values())):
                    announced = True
                    announce()
                self._tend(collector, progress)
                if select.select([worker.bell.ear], [], [], 1)[0]:
                    worker.bell.ear.recv(4096)
        return collector

    def _published(self, config: Config) -> Config:
        own = self._own.config.cameras if self._own else {}
        cameras = (
            {} if self._run.from_command_line else {n: c for n, c in config.cameras.items() if n not in own}
        )
        return config.model_copy(update={"cameras": cameras})

    def _orders(self, stage: str) -> Orders:
        feeds, shared = stage == "feed", self.is_live and not (self._is_guest and self._own)
        member = Member(stage, new_id(), self._run.site if feeds else "", self._id, shared)
        path = str(self._run.file.path) if self._run.file and stage in ("feed", "sink") else None
        return Orders(member, len(self.worker.layout.partitions), path, self._own if feeds else None)

    def _start(self) -> None:
        self._follow_config()
        self._crew.wanted |= self._run.replicas
        self._crew.tend()
        # With the leases settled before the first frame, no file's partition moves away from its background
        # picture, and so the results do not depend on the number of replicas.
        for child in self._crew.children if self.files else ():
            if child.member.stage in ("feed", "difference") and self._crew.wanted[child.member.stage] > 1:
                heartbeat = Heartbeat(child.member, "", child.process.pid, None)
                members.beat(self._link, self.worker.layout, self.worker.clock, heartbeat, _STARTING_SECONDS)

    def _follow_config(self) -> None:
        config = self._run.file.config if self._run.file else self._run.config
        counts = dict.fromkeys(STAGES, 1) | config.replicas | {"sink": int(config.needs_sink_worker)}
        # Only an edit overrides `--replicas` and `facestream scale`.
        self._crew.wanted |= {stage: n for stage, n in counts.items() if n != self._configured.get(stage)}
        self._configured = counts

    def _tend(self, collector: Collector, progress: Progress) -> None:
        worker = self.worker
        worker.alive()
        if self._server and self._server.revive():
            log.warning("the private Redis server died; starting another")
        self._follow_config()
        exited = self._crew.tend()
        with contextlib.suppress(*TROUBLE):  # the heartbeat reports it
            for member in exited:
                members.leave(self._link, member)
            if worker.has_beaten():
                if replicas := runs.take_replicas(self._link, self._id):
                    self._crew.wanted |= replicas
                    worker.bell.ring()
                if self.files:
                    runs.keep_lines(self._link, worker.layout, self._id)
            progress.update()
        self._report_failures(collector)

    def _report_failures(self, collector: Collector) -> None:
        for name, error in collector.ended.items():
            if error and name not in self._reported:
                self._reported.add(name)
                log.error("%s", error, extra={"camera": name})

    def _stop(self, collector: Collector) -> None:
        """Feed first, so that every frame that entered, and every track's end, still comes out."""
        worker, link = self.worker, self._link
        finished = not worker.stopping.is_set()
        self._crew.dismiss(["feed"])
        with contextlib.suppress(*TROUBLE):
            if not finished:
                _wait(lambda: not any(backlogs(link, worker.layout).values()), _DRAIN_SECONDS)
            if self._crew.wanted.get("sink"):
                seconds = _SINK_SECONDS if finished else _DRAIN_SECONDS

                def is_over() -> bool:
                    return sink.drained(link, worker.config) or (finished and worker.stopping.is_set())

                if not _wait(is_over, seconds):
                    log.warning("some sinks had not delivered everything after %d s", seconds)
        self._crew.dismiss([*STAGES, "sink"])
        if collector.is_alive():
            collector.finish()
        self._report_failures(collector)
        with contextlib.suppress(*TROUBLE):
            runs.keep_lines(link, worker.layout, self._id, 0)


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met
