"""The queue of a stage that keeps state for each camera: one stream a partition, with one reader at a time.

A partition's state has a stamp that changes with every commit. A commit holds only if the stamp is the one
that this worker last saw: then what it has read since is unprocessed, and the state in its memory is true.
Committed entries are removed, so every read starts at the stream's beginning.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from dataclasses import dataclass

from facestream.transport.connection.entries import Entry, following, ordinal
from facestream.transport.connection.keys import Layout, Shard
from facestream.transport.connection.link import Link, pairs
from facestream.transport.connection.reader import BLOCK_MS, Bell, Reader
from facestream.transport.queues.commit import ABSENT, Unit, commit

MAX_BATCH = 64

# Fields of a partition's state that no camera's name can equal.
_STAMP, _TRIED = b"\0stamp", b"\0tried"
_READ_COUNT = 512


@dataclass
class _Partition:
    stamp: bytes | str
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
        self._stamps = (f"{worker}/{count}" for count in itertools.count())
        self._on_load = on_load
        self._reader: Reader[Shard] = Reader(link, bell)
        self._wanted: set[int] = set()
        self.held: dict[int, _Partition] = {}
        self._streams: dict[Shard, dict[bytes, int]] = {}
        self._backlog: deque[Entry] = deque()
        self._units: dict[int, Unit] = {}
        self._last: dict[int, bytes] = {}

    def reset(self) -> None:
        self._units, self._last = {}, {}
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
            self._read(seconds)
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

    def unit(self, entry: Entry) -> Unit:
        self._last[entry.partition] = entry.id
        return self.partition_unit(entry.partition)

    def partition_unit(self, partition: int) -> Unit:
        if partition not in self._units:
            self._units[partition] = Unit(self._layout.shard(partition))
        return self._units[partition]

    def save(self, partition: int, camera: str, state: bytes | None) -> None:
        command = ("HSET", self._state(partition), camera, state)
        self.partition_unit(partition).do(*(command if state else ("HDEL", *command[1:3])))

    def commit(self) -> None:
        units, last = self._units, self._last
        self._units, self._last = {}, {}
        for partition, unit in units.items():
            held, state, writes = self.held[partition], self._state(partition), unit.steps
            unit.steps = []
            unit.guard(held.stamp, "HGET", state, _STAMP)
            unit.do(
                "XTRIM",
                self._stream(partition),
                "MINID",
                following(last[partition]) if partition in last else 0,
            )
            held.stamp = next(self._stamps)
            unit.do("HSET", state, _STAMP, held.stamp)
            unit.steps += writes
        if not commit(self._link, list(units.values())):
            self._let_go([partition for partition, unit in units.items() if not unit.applied])

    def _read(self, seconds: float) -> None:
        for shard, streams in self._streams.items():
            read = (
                "XREAD",
                "COUNT",
                _READ_COUNT,
                "BLOCK",
                BLOCK_MS,
                "STREAMS",
                *streams,
                *"0" * len(streams),
            )
            self._reader.read(shard, shard.key, read)
        for shard, reply in self._reader.wait(seconds):
            if isinstance(reply, Exception):
                raise reply
            partitions = self._streams[shard]
            entries = [Entry(e[0], e[1], partitions[stream]) for stream, found in reply or () for e in found]
            self._backlog += entries if len(reply or ()) < 2 else sorted(entries, key=lambda e: ordinal(e.id))

    def _try_alone(self, entry: Entry) -> Entry:
        held, state = self.held[entry.partition], self._state(entry.partition)
        tried, _, before = held.tried.partition(b" ")
        attempts = int(before) + 1 if tried == entry.id else 1
        held.suspects -= 1
        unit = Unit(self._layout.shard(entry.partition))
        unit.guard(held.stamp, "HGET", state, _STAMP)
        unit.do("HDEL", state, _TRIED)  # for a full server's sake
        unit.do("HSET", state, _TRIED, b"%s %d" % (entry.id, attempts))
        commit(self._link, [unit])
        return entry._replace(attempts=attempts)

    def _load(self) -> None:
        if len(self.held) == len(self._wanted):
            return
        new = sorted(self._wanted - self.held.keys())
        states = self._link.gather([("HGETALL", self._state(partition)) for partition in new])
        lengths = self._link.gather([("XLEN", self._stream(partition)) for partition in new])
        for partition, state, length in zip(new, map(pairs, states), lengths, strict=True):
            stamp, tried = state.pop(_STAMP, ABSENT), state.pop(_TRIED, b"")
            self.held[partition] = _Partition(stamp, min(length, MAX_BATCH), tried)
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
        self._streams = defaultdict(dict)
        for partition in self.held:
            self._streams[self._layout.shard(partition)][self._stream(partition).encode()] = partition

    def _stream(self, partition: int) -> str:
        return self._layout.shard(partition).stream(self._stage, partition)

    def _state(self, partition: int) -> str:
        return self._layout.shard(partition).state(self._stage, partition)
