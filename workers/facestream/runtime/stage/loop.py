"""The one loop of the stages after feed: take a batch, work on it, commit."""

import contextlib
import gc
import logging
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from facestream.detector.cascade import Cascade
from facestream.runtime.stage.profiles import Profiles, Setup
from facestream.runtime.worker import BATCH_SECONDS, Worker
from facestream.transport.connection.entries import Entry
from facestream.transport.connection.link import TROUBLE
from facestream.transport.control.leases import Leases, balance
from facestream.transport.control.records import FeedRecord, read_feed_records
from facestream.transport.queues.commit import Unit
from facestream.transport.queues.dead import MAX_ATTEMPTS, bury
from facestream.transport.queues.group_queue import GroupQueue
from facestream.transport.queues.parcels import Body, Dropped, Ticket, open_entry
from facestream.transport.queues.partition_queue import MAX_BATCH, PartitionQueue
from facestream.transport.queues.pixels import Expired

log = logging.getLogger(__name__)

Value = TypeVar("Value")


@dataclass(slots=True)
class Job:
    entry: Entry
    unit: Unit
    ticket: Ticket
    body: Body


class Step(ABC):
    """Joins one stage to its queue."""

    accepts: tuple[type, ...]
    queue: GroupQueue | PartitionQueue

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.stage = worker.member.stage
        self.profiles = Profiles(worker.link)
        self._frame_seconds = BATCH_SECONDS

    @abstractmethod
    def tend(self) -> None:
        """Chores, after each heartbeat."""

    @abstractmethod
    def process(self, jobs: list[Job], now: float) -> None:
        """Add each job's outcome to its unit."""

    def serve(self) -> None:
        worker = self.worker
        gc.freeze()  # else a full collection of what the imports made holds a frame up
        while not worker.stopping.is_set():
            worker.alive()
            try:
                if worker.has_beaten():
                    self.tend()
                self._work(
                    self.queue.take(max(1, min(MAX_BATCH, int(BATCH_SECONDS / self._frame_seconds))), 1)
                )
            except TROUBLE as error:
                self.queue.reset()
                worker.pause(error)
        with contextlib.suppress(*TROUBLE):
            while entries := self.queue.take(0, 0):
                self._work(entries)
        self.queue.reset()

    def attempt(self, unit: Unit, ticket: Ticket, work: Callable[[Setup], Value]) -> Value | Dropped:
        """Do a frame's work. Whatever goes wrong in it costs only that frame."""
        try:
            return work(self.profiles.setup(unit.shard, ticket.profile))
        except Expired:
            return Dropped(self.stage, "expired")
        except TROUBLE:
            raise
        except Exception as error:
            return self.bury(unit, ticket, f"failed: {type(error).__name__}: {error}")

    def cascade(self, unit: Unit, setup: Setup) -> Cascade:
        cascade = self.profiles.cascade(unit.shard, setup)
        self.worker.metrics.networks = cascade.counts
        return cascade

    def bury(self, unit: Unit, ticket: Ticket | None, fault: str) -> Dropped:
        camera = ticket.camera if ticket else ""
        bury(self.worker.link, unit, self.stage, camera, fault)
        log.error("a dead letter%s: %s", camera and f" of {camera}", fault, extra={"camera": camera})
        return Dropped(self.stage, fault.partition(":")[0])

    def _work(self, entries: list[Entry]) -> None:
        if not entries:
            return
        started, now = time.perf_counter(), self.worker.clock.now()
        self.process([job for entry in entries if (job := self._open(entry, now))], now)
        self.queue.commit()
        seconds = time.perf_counter() - started
        self.worker.metrics.worked(seconds, len(entries))
        # One slow batch, such as the one that loads the networks, is soon forgotten.
        self._frame_seconds = (min(self._frame_seconds, BATCH_SECONDS) + seconds / len(entries)) / 2

    def _open(self, entry: Entry, now: float) -> Job | None:
        unit = self.queue.unit(entry)
        ticket, body, sent_at, fault = open_entry(entry.fields)
        if ticket and not self.queue.is_home(entry, self.worker.layout.partition(ticket.camera)):
            ticket, fault = None, "malformed: in another camera's partition"
        elif not fault and not isinstance(body, self.accepts):
            fault = f"malformed: {type(body).__name__} is not for this stage"
        elif entry.attempts > MAX_ATTEMPTS:
            fault = f"crashed: took a worker down {MAX_ATTEMPTS} times"
        if fault or ticket is None or body is None:
            body = self.bury(unit, ticket, fault)
            return Job(entry, unit, ticket, body) if ticket else None
        self.worker.metrics.waited(now - sent_at)
        return Job(entry, unit, ticket, body)


class PartitionStep(Step):
    """A stage that keeps state for each camera."""

    queue: PartitionQueue

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self.queue = PartitionQueue(
            worker.link, worker.layout, self.stage, worker.member.id, worker.bell, self.on_load
        )
        self._leases = Leases(worker.link, self.stage)

    @abstractmethod
    def on_load(self, partition: int, saved: Mapping[str, bytes] | None) -> None:
        """A partition has been taken, with this state for each camera; or, with None, let go."""

    def share_partitions(self) -> dict[str, FeedRecord]:
        """Hold an even share of the live cameras, and of the other partitions. Returns the held cameras.

        Files carry no weight, so that starting one never moves another away from its background picture.
        """
        worker, layout = self.worker, self.worker.layout
        gates, before = read_feed_records(worker.link, layout.shards), self._leases.read()
        live = Counter(
            str(layout.partition(name)) for name, gate in gates.items() if gate.live and not gate.is_over
        )
        others = {str(partition): 1 for partition in layout.partitions if str(partition) not in live}
        peers = [peer.id for peer in worker.peers()]
        owners = balance(before, live, peers) | balance(before, others, peers)
        mine = set(map(int, self._leases.settle(owners, worker.member.id)))
        self.queue.hold(mine)
        held = {name: gate for name, gate in gates.items() if layout.partition(name) in mine}
        worker.metrics.keep({name for name, gate in held.items() if gate.phase != "removed"})
        return held
