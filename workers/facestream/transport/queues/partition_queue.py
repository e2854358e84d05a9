"""The queue of a stage that keeps state for each camera: one stream a partition, with one reader at a time.

A partition's state has a fencing token that changes with every commit. A commit holds only if the token is
the one that this worker last saw: then what it has read since is unprocessed, and its state is true.
Committed entries are removed, so a partition's new reader starts at the stream's beginning.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from facestream.transport.connection.entries import Entry, following, ordinal
from facestream.transport.connection.keys import Layout, Shard
from facestream.transport.connection.link import Command, Link, pairs
from facestream.transport.connection.reader import BLOCK_MS, Bell, Reader
from facestream.transport.queues.transaction import ABSENT, Transaction, commit

MAX_BATCH = 64

# Fields of a partition's state that no camera's name can equal.
_TOKEN, _TRIED = b"\0token", b"\0tried"
_READ_COUNT = 512


@dataclass
class _Partition:
    token: bytes | str
    #: The last owner may have died of one of its first batch's entries, so these are tried one by one.
    suspects: int
    tried: bytes  # "entry attempts"


class PartitionQueue:
    """`on_load` gets a partition's stored state by camera when it is taken, and None when it is let go."""

    def __init__(
        self,
        link: Link,
        layout: Layout,
        stage: str,
        worker: str,
        bell: Bell,
        on_load: Callable[[int, dict[str, bytes] | None], None],
    ) -> None:
        self._link = link
        self._layout = layout
        self._stage = stage
        self._tokens = (f"{worker}/{count}" for count in itertools.count())
        self._on_load = on_load
        self._reader: Reader[Shard] = Reader(link, bell)
        self._wanted: set[int] = set()
        self.held: dict[int, _Partition] = {}
        self._partitions: dict[bytes, int] = {}  # by their stream
        self._cursors: dict[Shard, dict[bytes, bytes]] = {}  # the last entry read from each stream
        self._backlog: deque[Entry] = deque()
        self._transactions: dict[int, Transaction] = {}
        self._last: dict[int, bytes] = {}

    def reset(self) -> None:
        self._transactions, self._last = {}, {}
        self._let_go(list(self.held))

    def hold(self, partitions: Collection[int]) -> None:
        """Work on these partitions from now on."""
        self._wanted = set(partitions)
        self._let_go(self.held.keys() - self._wanted)
        self._load()

    def take(self, count: int, seconds: float) -> list[Entry]:
        """A batch from one shard. Everything waiting is read at once and served oldest first, to be fair."""
        if count and not self._backlog:
            self._load()
            self._fill(seconds)
        batch: list[Entry] = []
        while self._backlog and len(batch) < min(count, MAX_BATCH):
            entry = self._backlog[0]
            if batch and self._layout.shard(entry.partition) is not self._layout.shard(batch[0].partition):
                break
            if self.held[entry.partition].suspects:
                return batch or [self._try_alone(self._backlog.popleft())]
            batch.append(self._backlog.popleft())
        return batch

    def is_home(self, entry: Entry, partition: int) -> bool:
        return partition == entry.partition

    def transaction(self, entry: Entry) -> Transaction:
        self._last[entry.partition] = entry.id
        return self.partition_transaction(entry.partition)

    def partition_transaction(self, partition: int) -> Transaction:
        if partition not in self._transactions:
            self._transactions[partition] = Transaction(self._layout.shard(partition))
        return self._transactions[partition]

    def save(self, partition: int, camera: str, state: bytes | None) -> None:
        command = ("HSET", self._state(partition), camera, state)
        self.partition_transaction(partition).do(*(command if state else ("HDEL", *command[1:3])))

    def commit(self, next_count: int = 0) -> None:
        """Commit the batch, and if nothing else is waiting here, ask for the next with the same write."""
        transactions, last, ask = self._transactions, self._last, None
        self._transactions, self._last = {}, {}
        for partition, transaction in transactions.items():
            held, state, shard = self.held[partition], self._state(partition), transaction.shard
            transaction.guard(held.token, "HGET", state, _TOKEN)
            # Ahead of the other writes, since a full server accepts a script that starts by freeing memory.
            transaction.guard(
                "", "XTRIM", self._stream(partition), "MINID", following(last.get(partition, b"0"))
            )
            held.token = next(self._tokens)
            transaction.do("HSET", state, _TOKEN, held.token)
        if transactions and next_count and not self._backlog:
            ask = partial(self._reader.ask_then_read, shard, shard.key, self._read(shard))
        if not commit(self._link, list(transactions.values()), ask):
            self._let_go(
                [partition for partition, transaction in transactions.items() if not transaction.applied]
            )

    def _read(self, shard: Shard) -> list[Command]:
        """Redis 7.0 ends a blocked read with only one stream's entries, so another read fetches them all."""
        streams = "STREAMS", *self._cursors[shard], *self._cursors[shard].values()
        return [("XREAD", "COUNT", 1, "BLOCK", BLOCK_MS, *streams), ("XREAD", "COUNT", _READ_COUNT, *streams)]

    def _fill(self, seconds: float) -> None:
        for shard in self._cursors:
            self._reader.read(shard, shard.key, *self._read(shard))
        for shard, reply in self._reader.wait(seconds):
            if isinstance(reply, Exception):
                raise reply
            entries = []
            for stream, found in reply or ():
                self._cursors[shard][stream] = found[-1][0]
                entries += [Entry(entry, fields, self._partitions[stream]) for entry, fields in found]
            self._backlog += entries if len(reply or ()) < 2 else sorted(entries, key=lambda e: ordinal(e.id))

    def _try_alone(self, entry: Entry) -> Entry:
        held, state = self.held[entry.partition], self._state(entry.partition)
        tried, _, before = held.tried.partition(b" ")
        attempts = int(before) + 1 if tried == entry.id else 1
        held.suspects -= 1
        transaction = Transaction(self._layout.shard(entry.partition))
        transaction.force()
        transaction.guard(held.token, "HGET", state, _TOKEN)
        transaction.do("HSET", state, _TRIED, b"%s %d" % (entry.id, attempts))
        commit(self._link, [transaction])
        return entry._replace(attempts=attempts)

    def _load(self) -> None:
        if len(self.held) == len(self._wanted):
            return
        new = sorted(self._wanted - self.held.keys())
        states = self._link.gather([("HGETALL", self._state(partition)) for partition in new])
        lengths = self._link.gather([("XLEN", self._stream(partition)) for partition in new])
        for partition, state, length in zip(new, map(pairs, states), lengths, strict=True):
            token, tried = state.pop(_TOKEN, ABSENT), state.pop(_TRIED, b"")
            self.held[partition] = _Partition(token, min(length, MAX_BATCH), tried)
            self._on_load(partition, {camera.decode(): saved for camera, saved in state.items()})
        self._reread()

    def _let_go(self, partitions: Collection[int]) -> None:
        for partition in partitions:
            del self.held[partition]
            self._on_load(partition, None)
        if partitions:
            self._reread()

    def _reread(self) -> None:
        """Forget every read that began before the state now held was loaded."""
        self._reader.reset()
        self._backlog.clear()
        self._partitions = {self._stream(partition).encode(): partition for partition in self.held}
        self._cursors = defaultdict(dict)
        for stream, partition in self._partitions.items():
            self._cursors[self._layout.shard(partition)][stream] = b"0"

    def _stream(self, partition: int) -> str:
        return self._layout.shard(partition).stream(self._stage, partition)

    def _state(self, partition: int) -> str:
        return self._layout.shard(partition).state(self._stage, partition)
