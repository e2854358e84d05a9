"""What passes between a `facestream run` and the rest: its files' lines of output, and requests to scale."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from facestream.transport.connection.entries import following
from facestream.transport.connection.keys import Layout, Shard
from facestream.transport.connection.link import Link, pairs
from facestream.transport.connection.reader import BLOCK_MS, Bell, Reader
from facestream.transport.queues.transaction import Transaction

#: A file's last line has this for its frame, and for its text the reason why the file failed, if it did.
END = -1

_KEPT_SECONDS = 120
_READ_COUNT = 512


class Line(NamedTuple):
    camera: str
    frame: int | None  # None for a line from the public stream
    text: bytes


def post_lines(transaction: Transaction, run: str, lines: Sequence[Line]) -> None:
    """A file's lines wait in a stream of their own, which no retention limit trims."""
    key = transaction.shard.lines(run)
    for camera, frame, text in lines:
        transaction.do("XADD", key, "*", "camera", camera, "frame", frame, "text", text)
    transaction.do("EXPIRE", key, _KEPT_SECONDS)


def lines_waiting(link: Link, layout: Layout, run: str) -> int:
    return sum(link.gather([("XLEN", shard.lines(run)) for shard in layout.shards]))


def keep_lines(link: Link, layout: Layout, run: str, seconds: int = _KEPT_SECONDS) -> None:
    link.gather([("EXPIRE", shard.lines(run), seconds) for shard in layout.shards])


class LineReader:
    """Reads a run's files' lines and, if asked, every result that is published from now on."""

    def __init__(
        self, link: Link, layout: Layout, run: str, bell: Bell, *, files: bool, public: bool
    ) -> None:
        self._link = link
        self._run = run
        self._reader: Reader[Shard | None] = Reader(link, bell)
        self._cursors: dict[Shard | None, bytes] = dict.fromkeys(layout.shards if files else (), b"0")
        if public:
            newest = link.call(link.keys.results, "XREVRANGE", link.keys.results, "+", "-", "COUNT", 1)
            self._cursors[None] = newest[0][0] if newest else b"0"

    def reset(self) -> None:
        self._reader.reset()

    def read(self, seconds: float) -> Iterator[list[Line]]:
        """Batches of lines. A file's are removed when the next is asked for, which lets its feeder go on."""
        for shard, cursor in self._cursors.items():
            key = self._key(shard)
            self._reader.read(
                shard, key, ("XREAD", "COUNT", _READ_COUNT, "BLOCK", BLOCK_MS, "STREAMS", key, cursor)
            )
        for shard, reply in self._reader.wait(seconds):
            if isinstance(reply, Exception):
                raise reply
            if reply:
                entries = reply[0][1]
                yield [_line(pairs(fields)) for _, fields in entries]
                self._cursors[shard] = entries[-1][0]
                if shard:
                    self._link.call(shard.key, "XTRIM", self._key(shard), "MINID", following(entries[-1][0]))

    def _key(self, shard: Shard | None) -> str:
        return shard.lines(self._run) if shard else self._link.keys.results


def _line(fields: dict[bytes, bytes]) -> Line:
    camera = fields.get(b"camera", b"").decode(errors="replace")
    if b"frame" in fields:
        return Line(camera, int(fields[b"frame"]), fields[b"text"])
    return Line(camera, None, fields.get(b"json", b""))


def request_replicas(link: Link, run: str, replicas: Mapping[str, int]) -> None:
    key = link.keys.control("replicas", run)
    requests = [("RPUSH", key, f"{stage} {count}") for stage, count in replicas.items()]
    link.batch(key, [*requests, ("EXPIRE", key, _KEPT_SECONDS)])


def take_replicas(link: Link, run: str) -> dict[str, int]:
    key = link.keys.control("replicas", run)
    requests = (request.decode().partition(" ") for request in link.call(key, "LPOP", key, 64) or ())
    return {stage: int(count) for stage, _, count in requests}
