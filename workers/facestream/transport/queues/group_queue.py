"""The queue of a stage that keeps no state: one stream a shard, shared by a consumer group."""

from collections import deque
from collections.abc import Collection
from functools import partial

from redis.exceptions import ResponseError

from facestream.transport.connection.entries import Entry
from facestream.transport.connection.keys import Layout
from facestream.transport.connection.link import Command, Link, pairs
from facestream.transport.connection.reader import BLOCK_MS, Bell, Reader
from facestream.transport.queues.transaction import Transaction, commit

GROUP = "workers"

#: Of two workers that reach for a dead one's entry, the second finds it freshly claimed.
_CLAIM_IDLE_MS = 200
_ORPHANS_AT_ONCE = 256


class GroupQueue:
    def __init__(self, link: Link, layout: Layout, stage: str, worker: str, bell: Bell) -> None:
        self._link = link
        self._layout = layout
        self._worker = worker
        self._streams = [shard.stream(stage, index) for index, shard in enumerate(layout.shards)]
        self._reader: Reader[int] = Reader(link, bell)
        self._batches: deque[list[Entry]] = deque()
        self._orphans: deque[tuple[int, bytes, int]] = deque()  # shard, entry, deliveries to record
        self._transactions: list[Transaction] = []
        self._joined = False
        self._lives = 0

    @property
    def _consumer(self) -> str:
        return f"{self._worker}/{self._lives}"

    def reset(self) -> None:
        """Start again under a new name, so that all that was sent to the old one is reclaimed."""
        self._lives += 1
        self._reader.reset()
        self._batches.clear()
        self._orphans.clear()
        self._transactions = []
        self._joined = False

    def tend(self, living: Collection[str]) -> None:
        """Find what dead workers left pending, and forget those that left nothing.

        XAUTOCLAIM judges by idle time alone, and would take a slow frame from a worker that is busy with it.
        """
        self._join()
        if self._orphans:
            return
        groups = self._link.gather([("XINFO", "CONSUMERS", stream, GROUP) for stream in self._streams])
        for index, consumers in enumerate(groups):
            for consumer in map(pairs, consumers):
                name = consumer[b"name"].decode(errors="replace")
                worker = name.rpartition("/")[0]
                if name == self._consumer or (worker != self._worker and worker in living):
                    continue
                if consumer[b"pending"]:
                    # Only a worker's death counts against an entry; an outage of Redis does not.
                    self._adopt(index, name, attempts=int(worker != self._worker))
                else:
                    transaction = Transaction(self._layout.shards[index])
                    transaction.guard(0, "XPENDING", self._streams[index], GROUP, "-", "+", 1, name)
                    transaction.do("XGROUP", "DELCONSUMER", self._streams[index], GROUP, name)
                    commit(self._link, [transaction])

    def take(self, count: int, seconds: float) -> list[Entry]:
        """A batch from one shard, or a reclaimed entry by itself. A count of 0 asks for nothing new."""
        self._join()
        while count and self._orphans:
            if entries := self._claim(*self._orphans.popleft()):
                return entries
        if not self._batches:
            for index, stream in enumerate(self._streams if count else ()):
                self._reader.read(index, stream, self._read(index, count))
            for index, reply in self._reader.wait(seconds):
                if isinstance(reply, Exception):
                    raise reply
                if reply:
                    self._batches.append([Entry(entry, fields, index) for entry, fields in reply[0][1]])
        return self._batches.popleft() if self._batches else []

    def is_home(self, entry: Entry, partition: int) -> bool:
        return self._layout.shard(partition) is self._layout.shard(entry.partition)

    def transaction(self, entry: Entry) -> Transaction:
        """Of all the workers that ever hold an entry, only the first to acknowledge it sends anything on."""
        transaction, stream = (
            Transaction(self._layout.shards[entry.partition]),
            self._streams[entry.partition],
        )
        transaction.guard(1, "XACK", stream, GROUP, entry.id)
        transaction.do("XDEL", stream, entry.id)
        self._transactions.append(transaction)
        return transaction

    def commit(self, next_count: int = 0) -> None:
        """Commit the batch, and if nothing else is waiting here, ask for the next with the same write."""
        transactions, self._transactions, ask = self._transactions, [], None
        if transactions and next_count and not self._batches and not self._orphans:
            index = self._layout.shards.index(transactions[0].shard)
            ask = partial(
                self._reader.ask_then_read, index, self._streams[index], [self._read(index, next_count)]
            )
        commit(self._link, transactions, ask)

    def _read(self, index: int, count: int) -> Command:
        group, stream = ("GROUP", GROUP, self._consumer), self._streams[index]
        return "XREADGROUP", *group, "COUNT", count, "BLOCK", BLOCK_MS, "STREAMS", stream, ">"

    def _join(self) -> None:
        for shard, stream in () if self._joined else zip(self._layout.shards, self._streams, strict=True):
            transaction = Transaction(shard)
            transaction.force()
            transaction.do("XGROUP", "CREATE", stream, GROUP, 0, "MKSTREAM")
            try:
                commit(self._link, [transaction])
            except ResponseError as error:
                if "BUSYGROUP" not in str(error):
                    raise
        self._joined = True

    def _adopt(self, index: int, consumer: str, attempts: int) -> None:
        stream = self._streams[index]
        pending = self._link.call(stream, "XPENDING", stream, GROUP, "-", "+", _ORPHANS_AT_ONCE, consumer)
        self._orphans += ((index, entry, deliveries + attempts) for entry, _, _, deliveries in pending)

    def _claim(self, index: int, entry: bytes, deliveries: int) -> list[Entry]:
        stream = self._streams[index]
        claim = ("XCLAIM", stream, GROUP, self._consumer, _CLAIM_IDLE_MS, entry, "RETRYCOUNT", deliveries)
        return [Entry(entry, fields, index, deliveries - 1) for _, fields in self._link.call(stream, *claim)]
