"""The one loop of the stages after feed: take a batch, work on it, commit."""

import contextlib
import gc
import logging
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from facestream.detector.cascade import Cascade
from facestream.errors import describe
from facestream.runtime.stage.settings import LoadedSettings, SettingsCache
from facestream.runtime.worker import Worker
from facestream.stages.messages import Candidates, Changes, Dropped, Region
from facestream.transport.connection.entries import Entry
from facestream.transport.connection.link import TROUBLE
from facestream.transport.control.records import FeedRecord, read_feed_records
from facestream.transport.queues.dead import MAX_ATTEMPTS, bury
from facestream.transport.queues.group_queue import GroupQueue
from facestream.transport.queues.partition_queue import MAX_BATCH, PartitionQueue
from facestream.transport.queues.pixels import Expired, Pixels, fetch_ahead
from facestream.transport.queues.routing import Body, Envelope, forward, open_entry
from facestream.transport.queues.transaction import Transaction

log = logging.getLogger(__name__)

#: A batch is about this much work: enough to spread the cost of its round trips, and little enough to leave
#: the rest to other replicas.
BATCH_SECONDS = 0.01

Value = TypeVar("Value")


class Task(NamedTuple):
    entry: Entry
    transaction: Transaction
    envelope: Envelope


class Stage(ABC):
    """Joins one stage to its queue."""

    accepts: tuple[type, ...]
    queue: GroupQueue | PartitionQueue

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.name = worker.member.stage
        self.settings = SettingsCache(worker.link)
        self._frame_seconds = BATCH_SECONDS

    @abstractmethod
    def tend(self) -> None:
        """Chores, after each heartbeat."""

    @abstractmethod
    def process(self, tasks: list[Task], now: float) -> None:
        """Add each task's outcome to its transaction."""

    def serve(self) -> None:
        worker = self.worker
        gc.freeze()  # else a full collection of what the imports made holds a frame up
        while not worker.stopping.is_set():
            worker.alive()
            try:
                if worker.has_beaten():
                    self.tend()
                self._work(self.queue.take(self._batch_size(), 1))
            except TROUBLE as error:
                self.queue.reset()
                worker.pause(error)
        with contextlib.suppress(*TROUBLE):
            while entries := self.queue.take(0, 0):
                self._work(entries)
        self.queue.reset()

    def attempt(
        self, transaction: Transaction, envelope: Envelope, work: Callable[[LoadedSettings], Value]
    ) -> Value | Dropped:
        """Do a frame's work. Whatever goes wrong in it costs only that frame."""
        try:
            return work(self.settings.load(transaction.shard, envelope.settings))
        except Expired:
            return self.drop(envelope, "expired")
        except TROUBLE:
            raise
        except Exception as error:
            return self.drop(envelope, "failed", describe(error))

    def drop(self, envelope: Envelope, reason: str, error: str = "") -> Dropped:
        return Dropped(envelope.frame, self.name, reason, error)

    def cascade(self, transaction: Transaction, settings: LoadedSettings) -> Cascade:
        cascade = self.settings.cascade(transaction.shard, settings)
        self.worker.metrics.networks = cascade.counts
        return cascade

    def send_on(self, tasks: list[Task]) -> None:
        now, place = self.worker.clock.now(), self.worker.layout.partition
        for _, transaction, envelope in tasks:
            forward(transaction, place(envelope.camera), envelope, now)

    def _batch_size(self) -> int:
        return max(1, min(MAX_BATCH, int(BATCH_SECONDS / self._frame_seconds)))

    def _work(self, entries: list[Entry]) -> None:
        if not entries:
            return
        started, now = time.perf_counter(), self.worker.clock.now()
        self.process([task for entry in entries if (task := self._open(entry, now))], now)
        self.queue.commit(0 if self.worker.stopping.is_set() else self._batch_size())
        seconds = time.perf_counter() - started
        self.worker.metrics.worked(seconds, len(entries))
        # One slow batch, such as the one that loads the networks, is soon forgotten.
        self._frame_seconds = (min(self._frame_seconds, BATCH_SECONDS) + seconds / len(entries)) / 2

    def _open(self, entry: Entry, now: float) -> Task | None:
        transaction, envelope = self.queue.transaction(entry), open_entry(entry.fields)
        place = self.worker.layout.partition
        if isinstance(envelope, Envelope) and not self.queue.is_home(entry, place(envelope.camera)):
            envelope = "malformed: in another camera's partition"
        if isinstance(envelope, str):
            log.error("a dead letter: %s", envelope)
            bury(self.worker.link, transaction, self.name, "", envelope)
            return None
        if not isinstance(envelope.body, self.accepts):
            envelope.body = self.drop(
                envelope, "malformed", f"{type(envelope.body).__name__} is not for this stage"
            )
        elif entry.attempts > MAX_ATTEMPTS and envelope.frame:
            envelope.body = self.drop(envelope, "crashed", f"took a worker down {MAX_ATTEMPTS} times")
        self.worker.metrics.waited(now - envelope.sent_at)
        return Task(entry, transaction, envelope)


class StatelessStage(Stage):
    """A stage that looks at the searched region of a frame. Any replica can take any frame."""

    queue: GroupQueue
    #: How many times its age limit a live frame may have waited.
    patience = 1

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self.queue = GroupQueue(worker.link, worker.layout, self.name, worker.member.id, worker.bell)

    @abstractmethod
    def apply(self, task: Task, pixels: Pixels, settings: LoadedSettings) -> Body: ...

    def tend(self) -> None:
        self.queue.tend({peer.id for peer in self.worker.peers()})

    def process(self, tasks: list[Task], now: float) -> None:
        work: list[tuple[Task, Pixels, Region]] = []
        for task in tasks:
            envelope, body = task.envelope, task.envelope.body
            changes = body.changes if isinstance(body, Candidates) else body
            if isinstance(changes, Changes) and envelope.is_stale(now, self.patience):
                envelope.body = self.drop(envelope, "stale")
            elif isinstance(changes, Changes):
                pixels = Pixels(self.worker.link, task.transaction.shard, envelope, changes.frame.size)
                work.append((task, pixels, changes.region or (0, 0, 0, 0)))
        fetch_ahead(self.worker.link, [(pixels, region[1], region[3]) for _, pixels, region in work])
        for task, pixels, _ in work:
            task.envelope.body = self.attempt(
                task.transaction, task.envelope, partial(self.apply, task, pixels)
            )
        self.send_on(tasks)


class StatefulStage(Stage):
    """A stage that keeps state for each camera, and so has each partition to itself."""

    queue: PartitionQueue

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self.queue = PartitionQueue(
            worker.link, worker.layout, self.name, worker.member.id, worker.bell, self.on_load
        )

    @abstractmethod
    def on_load(self, partition: int, saved: Mapping[str, bytes] | None) -> None:
        """A partition has been taken, with this state for each camera; or, with None, let go."""

    def share_partitions(self) -> dict[str, FeedRecord]:
        """Hold an even share of the live cameras, and of the other partitions. Returns the held cameras.

        Files carry no weight, so that starting one never moves another.
        """
        worker, place = self.worker, self.worker.layout.partition
        records = read_feed_records(worker.link, worker.layout.shards)
        live = Counter(str(place(name)) for name, each in records.items() if each.live and not each.is_over)
        others = {str(partition): 1 for partition in worker.layout.partitions if str(partition) not in live}
        peers = [peer.id for peer in worker.peers()]
        mine = set(map(int, worker.leases.claim(worker.member.id, (live, peers), (others, peers))))
        self.queue.hold(mine)
        held = {name: record for name, record in records.items() if place(name) in mine}
        worker.metrics.keep({name for name, record in held.items() if record.phase != "removed"})
        return held
