"""`facestream run`: one process that starts the others, keeps them going, and stops them in order."""

import contextlib
import logging
import select
import signal
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import BinaryIO

from facestream.config import Camera, Config, ConfigFile
from facestream.errors import FacestreamError, SettingError
from facestream.runtime.bundle import bundle
from facestream.runtime.channel import Start, Stopping, Update
from facestream.runtime.publisher import Publisher
from facestream.runtime.run.children import Children
from facestream.runtime.run.output import ResultWriter
from facestream.runtime.run.private_server import PrivateServer
from facestream.runtime.run.progress import Progress
from facestream.runtime.sink import loop as sink
from facestream.runtime.worker import Worker, new_id
from facestream.transport.connection.keys import STAGES
from facestream.transport.connection.link import TROUBLE, Link
from facestream.transport.control import members, runs
from facestream.transport.control.members import Heartbeat, Member
from facestream.transport.control.settings import Settings
from facestream.transport.control.status import read_status
from facestream.transport.queues.backlog import backlogs

log = logging.getLogger(__name__)

#: Time for a child to start, during which the supervisor holds its lease for it.
_STARTING_SECONDS = 30
#: For the stages, and then for the sinks, after a signal. Docker kills what has not stopped after 10 s.
_DRAIN_SECONDS = 4
_LAPSE_SECONDS = 4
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
        self._id = new_id()
        self._follows_file = bool(run.file and not run.from_command_line)
        self._config = _with_history_if_dated(run.config)
        self._own = self._own_settings(run.config)
        #: The file's settings when they were last acted on.
        self._followed = run.file.config if run.file else None
        member = Member("run", self._id, run=self._id)
        # Only a run of a file's cameras sets the settings of a pipeline that is running already.
        publisher = Publisher(link, member, run.config, run.file, self._prepare, guest=not self._follows_file)
        self.worker = Worker(link, member, file=run.file, publisher=publisher)
        try:
            # What a run that was killed has left in Redis lapses within moments.
            if not _wait(lambda: not publisher.conflict() and not self._clash(), _LAPSE_SECONDS):
                raise SettingError(publisher.conflict() or self._clash() or "another run is starting")
            #: Its feeders take a share of the pipeline's cameras, besides the run's own.
            self._feeds_pipeline = not run.from_command_line or (self.is_live and publisher.is_alone())
        except TROUBLE as error:
            raise link.explain(error) from None
        self._children = Children(self._greet, run.environment, relay_logs=run.on_terminal)
        self._configured: Mapping[str, int] = {}
        self._reported: set[tuple[str, str]] = set()

    @property
    def is_live(self) -> bool:
        """Else the run has only files, and ends with them."""
        cameras = self._config.cameras.values()
        return not cameras or any(camera.live for camera in cameras)

    def serve(self, announce: Callable[[], None]) -> ResultWriter:
        """Returns when the files are done, or on a signal. Calls `announce` once there is a frame to see."""
        worker = self.worker
        signal.signal(signal.SIGCHLD, lambda *_: worker.bell.ring())
        with worker, contextlib.ExitStack() as stack:
            worker.join(wait=False, check_server=self._server is None)
            try:
                writer = self._writer()
                stack.callback(self._stop, writer)
                self._start(writer)
            except TROUBLE as error:
                raise self._link.explain(error) from None
            writer.start()
            progress = Progress(worker, writer, self._run.on_terminal)
            stack.callback(progress.close)
            announced = False
            while not worker.stopping.is_set() and (self.is_live or not writer.is_done):
                if not announced and (self.is_live or any(writer.frames.values())):
                    announced = True
                    announce()
                self._turn(writer, progress)
                if select.select([worker.bell.ear], [], [], 1)[0]:
                    worker.bell.ear.recv(4096)
        return writer

    def _is_own(self, camera: Camera) -> bool:
        """A run feeds its sources and its files itself. Any feeder may take the file's live cameras."""
        return self._run.from_command_line or not camera.live

    def _own_settings(self, config: Config) -> Settings | None:
        own = {name: camera for name, camera in config.cameras.items() if self._is_own(camera)}
        return bundle(config.model_copy(update={"cameras": own})) if own else None

    def _prepare(self, config: Config) -> Settings:
        """The settings to publish. Nothing changes if they are refused."""
        if self._run.from_command_line:
            config = config.model_copy(update={"cameras": self._run.config.cameras})
        is_edit, config = config is not self._run.config, _with_history_if_dated(config)
        shared = {name: camera for name, camera in config.cameras.items() if not self._is_own(camera)}
        published = bundle(config.model_copy(update={"cameras": shared}))
        if is_edit and not self._run.from_command_line:
            self._own = self._own_settings(config)
        self._config = config
        return published

    def _clash(self) -> str | None:
        """The complaint, if another's results would be taken for those of a live source."""
        if self._run.from_command_line and self._run.output and self.is_live and not self._server:
            for camera in read_status(self._link).cameras:
                if camera.feeder and (ours := self._config.cameras.get(camera.name)) and ours.live:
                    return f"this Redis has a camera called '{camera.name}' already: give --prefix NAME"
        return None

    def _writer(self) -> ResultWriter:
        def is_wanted(camera: str) -> bool:
            return camera in self._config.cameras if self._run.from_command_line else self.is_live

        files = self._follows_file or not all(camera.live for camera in self._config.cameras.values())
        live = self._follows_file or self.is_live
        return ResultWriter(self.worker, self._run.output, is_wanted if live else None, files=files)

    def _greet(self, stage: str) -> tuple[Start, Update]:
        site = self._run.site if stage == "feed" else ""
        member = Member(stage, new_id(), site, self._id, self._feeds_pipeline)
        return Start(member, len(self.worker.layout.partitions)), self._update(stage)

    def _update(self, stage: str) -> Update:
        secrets = self._run.file.secrets if self._run.file and stage in ("feed", "sink") else {}
        return Update(self._own if stage == "feed" else None, secrets)

    def _start(self, writer: ResultWriter) -> None:
        children, worker = self._children, self.worker
        self._apply_config(writer)
        children.wanted |= self._run.replicas
        children.reconcile()
        # With the leases settled before the first frame, no file's partition moves away from its background
        # picture, and so the results do not depend on the number of replicas.
        for child in children.running if writer.frames else ():
            if child.member.stage in ("feed", "difference") and children.wanted[child.member.stage] > 1:
                heartbeat = Heartbeat(child.member, "", child.process.pid, None)
                members.beat(self._link, worker.layout, worker.clock, heartbeat, _STARTING_SECONDS)

    def _apply_config(self, writer: ResultWriter) -> None:
        config = self._config
        writer.expect(config.cameras)
        self._children.tell(self._update)
        counts = dict.fromkeys(STAGES, 1) | config.replicas | {"sink": int(config.needs_sink_worker)}
        # Only an edit overrides `--replicas` and `facestream scale`.
        self._children.wanted |= {stage: n for stage, n in counts.items() if n != self._configured.get(stage)}
        self._configured = counts

    def _turn(self, writer: ResultWriter, progress: Progress) -> None:
        worker, file = self.worker, self._run.file
        worker.alive()
        if self._server and self._server.revive():
            log.warning("the private Redis server died; starting another")
        if file and file.config is not self._followed:
            self._followed = file.config
            self._apply_config(writer)
        exited = self._children.reconcile()
        with contextlib.suppress(*TROUBLE):  # the heartbeat reports it
            for member in exited:
                members.leave(self._link, member)
            if worker.has_beaten():
                if replicas := runs.take_replicas(self._link, self._id):
                    self._children.wanted |= replicas
                    worker.bell.ring()
                if writer.frames:
                    runs.keep_lines(self._link, worker.layout, self._id)
            progress.update(self.is_live)
        self._report_failures(writer)

    def _report_failures(self, writer: ResultWriter) -> None:
        for name, error in writer.ended.items():
            if error and (name, error) not in self._reported:
                self._reported.add((name, error))
                log.error("%s", error, extra={"camera": name})

    def _stop(self, writer: ResultWriter) -> None:
        """Feed first, so that every frame that entered, and every track's end, still comes out."""
        worker, link, children = self.worker, self._link, self._children
        finished = not worker.stopping.is_set() and not self.is_live and writer.is_done
        children.tell(lambda _: Stopping())
        children.stop(["feed"])
        with contextlib.suppress(*TROUBLE):
            if not finished:
                _wait(self._is_drained, _DRAIN_SECONDS)
            if children.wanted.get("sink"):
                seconds = _SINK_SECONDS if finished else _DRAIN_SECONDS

                def is_over() -> bool:
                    return sink.drained(link, worker.config) or (finished and worker.stopping.is_set())

                if not _wait(is_over, seconds):
                    self._report_undelivered(seconds, finished)
        children.stop([*STAGES, "sink"])
        if writer.is_alive():
            writer.finish()
        self._report_failures(writer)
        with contextlib.suppress(*TROUBLE):
            runs.keep_lines(link, worker.layout, self._id, 0)

    def _report_undelivered(self, seconds: float, finished: bool) -> None:
        problem = f"some sinks had not delivered everything after {seconds} s"
        unwritable = any(
            "history_unwritable" in beat.problems for beat in members.read_heartbeats(self._link)[1]
        )
        if self.worker.config.history.enabled and not unwritable:
            log.warning("%s; the history keeps their events for the next run", problem)
        elif finished and self._server:
            self.worker.stop(FacestreamError(problem))
        else:
            log.warning("%s", problem)

    def _is_drained(self) -> bool:
        """Whether all has come out that can: a stage without a worker will not move on."""
        waiting = [stage for stage, frames in backlogs(self._link, self.worker.layout).items() if frames]
        return not {member.stage for member in self.worker.members}.intersection(waiting)


def _with_history_if_dated(config: Config) -> Config:
    """Files whose time is unknown have no place in a history, so a run of those alone leaves it untouched."""
    cameras = config.cameras.values()
    return (
        config
        if not cameras or any(each.live or each.is_dated for each in cameras)
        else config.without_history()
    )


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met
