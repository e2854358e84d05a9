"""What every process of the pipeline has: a connection, a heartbeat, settings, metrics and a way to stop."""

import _thread
import contextlib
import logging
import secrets
import signal
import threading
import time
from collections.abc import Callable, Collection
from types import TracebackType
from typing import Self

from msgspec.structs import replace

from facestream.config import Config, ConfigFile
from facestream.errors import FacestreamError, SettingError, describe
from facestream.listening import split_address
from facestream.runtime.bundle import bundle
from facestream.runtime.monitoring.endpoints import Endpoints
from facestream.runtime.monitoring.heartbeat import RecentLoad
from facestream.runtime.monitoring.metrics import Metrics
from facestream.runtime.publisher import Publisher
from facestream.transport.connection.link import REFUSALS, TROUBLE, Link
from facestream.transport.connection.reader import Bell
from facestream.transport.connection.server import is_out_of_memory, require_fit
from facestream.transport.control import members, settings
from facestream.transport.control.leases import Leases
from facestream.transport.control.members import Heartbeat, Member, ProblemKind, SinkStatus
from facestream.transport.control.settings import Settings

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
#: A worker whose loop has not turned for this long stops its heartbeat, so that others take its work.
STUCK_SECONDS = 120
#: A full server refuses only some writes, so a refusal is reported for this long.
_FULL_SECONDS = 10


def new_id() -> str:
    return secrets.token_hex(4)


class Worker:
    """`file` is watched for edits: by `publisher`, or else for the passwords that are typed in it."""

    def __init__(
        self,
        link: Link,
        member: Member,
        *,
        file: ConfigFile | None = None,
        publisher: Publisher | None = None,
        metrics_address: str | None = None,
    ) -> None:
        self.link, self.member = link, member
        self.clock, self.bell, self.stopping = members.Clock(), Bell(), threading.Event()
        self.members: list[Member] = []
        #: The whole pipeline is stopping, so nobody will take this worker's cameras over.
        self.is_last = False
        self.metrics = Metrics(member.stage)
        #: What is wrong just now, each as a sentence with its cause, for `status`, the page and the alerts.
        self.problems: dict[ProblemKind, str] = {}
        #: The sinks that this worker delivers to, by name.
        self.sinks: dict[str, SinkStatus] = {}
        self._endpoints = None
        if member.stage != "run":
            self._endpoints = Endpoints(self.metrics, *split_address(metrics_address or "0"))
        self._load = RecentLoad(member, self.metrics, self._endpoints.address if self._endpoints else None)
        self._file, self._publisher = file, publisher
        #: What a signal to stop does.
        self.on_signal: Callable[[], None] = self.stop
        self.settings = self._defaults = bundle(Config())
        #: A feeder's cameras that are not the pipeline's: its command's sources. An edit may replace them.
        self.own: Settings | None = None
        self.leases = Leases(link, member.stage)
        self._beaten = threading.Event()
        self._failure: FacestreamError | None = None
        self._complaint: float | None = None  # when Redis last gave trouble, until it is known to be back
        self._full_until = 0.0
        self._alive_at = time.monotonic()
        self._leaving = threading.Event()
        self._heart = threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True)

    @property
    def config(self) -> Config:
        return self.settings.config

    def join(self, *, wait: bool, partitions: int | None = None, check_server: bool = True) -> bool:
        """Become one of the pipeline's workers. False if it was stopped while it waited for Redis."""
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # respect nohup
                # A handler may interrupt the holder of a lock that `stop` needs, such as an earlier handler.
                signal.signal(number, lambda *_: _thread.start_new_thread(self.on_signal, ()))
        threading.excepthook = self._on_thread_failure
        own = self._file.config if self._file else None
        while not self.stopping.is_set():
            self.alive()
            try:
                self.layout = members.find_layout(
                    self.link, partitions or (own.redis.partitions if own else None)
                )
                if check_server:
                    config = own or (settings.fetch(self.link) or self.settings).config
                    require_fit(self.link, config.redis.allow_persistence)
                self._beat()
            except TROUBLE as error:
                if not wait or isinstance(error, REFUSALS):
                    raise self.link.explain(error) from None
                self.pause(error)
            else:
                self._heart.start()
                return True
        return False

    def stop(self, failure: FacestreamError | None = None) -> None:
        self._failure = self._failure or failure
        self.stopping.set()
        self.bell.ring()

    def alive(self) -> None:
        self._alive_at = time.monotonic()
        if self._endpoints:
            self._endpoints.beat()

    def has_beaten(self) -> bool:
        """True once after each heartbeat: the time for a loop's chores."""
        if beaten := self._beaten.is_set():
            self._beaten.clear()
        return beaten

    def pause(self, error: Exception) -> None:
        """Wait a moment after TROUBLE, having said so once."""
        self.complain(error)
        self.stopping.wait(RETRY_SECONDS)
        self.link.recover()

    def peers(self) -> list[Member]:
        return [member for member in self.members if member.stage == self.member.stage]

    def share(self, names: Collection[str]) -> set[str]:
        """Spread names over this stage's workers, and return this one's: none while Redis is away."""
        try:
            return self.leases.claim(
                self.member.id, (dict.fromkeys(names, 1), [peer.id for peer in self.peers()])
            )
        except TROUBLE:
            return set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._leaving.set()
        if self._heart.is_alive():
            self._heart.join(1)  # else its last beat could follow the leaving
            with contextlib.suppress(*TROUBLE):
                if not self._heart.is_alive() and not self._complaint:
                    members.leave(self.link, self.member)
        if self._failure and not error:
            raise self._failure

    def _on_thread_failure(self, failure: threading.ExceptHookArgs) -> None:
        """A worker that lacks one of its threads would only seem to work."""
        if isinstance(error := failure.exc_value, FacestreamError):
            self.stop(error)
        elif error and failure.thread:
            self.stop(FacestreamError(f"unexpected {describe(error)}, in the thread '{failure.thread.name}'"))

    def _keep_beating(self) -> None:
        while not self._leaving.wait(members.BEAT_SECONDS):
            self._watch_file()
            if time.monotonic() - self._alive_at > STUCK_SECONDS:
                continue
            try:
                self._beat()
            except TROUBLE as error:
                self.complain(error)
                self.link.recover()

    def _beat(self) -> None:
        beat = members.beat(self.link, self.layout, self.clock, self._heartbeat())
        current = self.settings
        if self._publisher and (published := self._publisher.publish()):
            self.settings = published
            # At once, so that a second pipeline that is starting now learns of this one's file.
            members.beat(self.link, self.layout, self.clock, self._heartbeat())
        # Whoever knows the settings restores them after Redis has lost its data.
        elif beat.settings is None and current is not self._defaults:
            settings.publish(self.link, current)
        elif beat.settings not in (None, current.digest) and (fetched := settings.fetch(self.link)):
            _ = fetched.config  # raises now if this release cannot read them
            self.settings = fetched
        self.members = beat.members
        if self._complaint and time.monotonic() - self._complaint > 4 * RETRY_SECONDS:
            log.info("Redis at %s is back", self.link.address)
            self._complaint = None
        if self._endpoints:
            self._endpoints.ready = not self.stopping.is_set()
        self._beaten.set()
        self.bell.ring()

    def _heartbeat(self) -> Heartbeat:
        problems, publisher = self.problems.copy(), self._publisher  # other threads change them
        if publisher and publisher.problem:
            problems["edit_refused"] = publisher.problem
        if time.monotonic() < self._full_until:
            problems["redis_full"] = "Redis is full, and has just refused frames: raise its maxmemory."
        return replace(
            self._load.heartbeat(),
            problems=problems,
            sinks=list(self.sinks.copy().values()),
            file_digest=publisher.file_digest if publisher else "",
        )

    def _watch_file(self) -> None:
        if self._publisher:
            self._publisher.poll()
        elif self._file:
            with contextlib.suppress(SettingError):  # whoever publishes the file says so
                self._file.poll()

    def complain(self, error: Exception) -> None:
        if self._endpoints:
            self._endpoints.ready = False
        if self._complaint is None and not self.stopping.is_set():
            log.warning("%s; waiting", self.link.explain(error))
        if is_out_of_memory(error):
            self._full_until = time.monotonic() + _FULL_SECONDS
        self._complaint = time.monotonic()
