"""The streams to which any Redis client adds pictures."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from facestream.transport.connection.entries import following, ordinal
from facestream.transport.connection.link import Command, Link, Node, pairs
from facestream.transport.connection.reader import BLOCK_MS

#: An inbox holds pixels, so it expires this long after its last picture has been taken.
INBOX_SECONDS = 60
#: The length that producers keep an inbox to: with MAXLEN, or, if they want no loss, by waiting.
INBOX_LENGTH = 8

_READ_COUNT = 16
_SCAN_COUNT = 2000


class Posting(NamedTuple):
    entry: bytes
    image: bytes | None
    id: bytes | None
    at: bytes | None
    lossless: bool


class Inbox:
    """Counts as it reads, so that what a producer's MAXLEN trims unread is known exactly."""

    def __init__(self, link: Link, camera: str, position: bytes, entries: int) -> None:
        self.key = link.keys.inbox(camera)
        self.cursor = position
        #: An audit has found a new stream in the old one's place, and has moved the cursor back.
        self.is_replaced = False
        #: Its producer waits for its entries to be taken.
        self.is_lossless = False
        self._counted = entries
        # An entry, and how many were added up to it.
        self._checkpoint: tuple[tuple[int, int], int] | None = None

    def read_command(self) -> Command:
        return "XREAD", "COUNT", _READ_COUNT, "BLOCK", BLOCK_MS, "STREAMS", self.key, self.cursor

    def receive(self, reply: Any) -> tuple[list[Posting], int]:
        """A read's entries, and a correction to the count: entries trimmed unread, if it is positive."""
        postings, correction = [], 0
        for entry, flat in reply[0][1] if reply else ():
            if self._checkpoint and ordinal(entry) > self._checkpoint[0]:
                correction += self._pass_checkpoint()
            self.cursor = entry
            self._counted += 1
            fields = pairs(flat)
            self.is_lossless = fields.get(b"lossless", b"0").lower() not in (b"", b"0", b"false", b"no")
            postings.append(
                Posting(entry, fields.get(b"image"), fields.get(b"id"), fields.get(b"at"), self.is_lossless)
            )
        if self._checkpoint and ordinal(self.cursor) == self._checkpoint[0]:
            correction += self._pass_checkpoint()
        return postings, correction

    def trim_command(self, position: bytes) -> Command:
        return "XTRIM", self.key, "MINID", following(position)

    def audit(self, info: Any) -> int:
        """Take the reply to XINFO STREAM, and return a correction as `receive` does."""
        facts = {} if isinstance(info, Exception) else pairs(info)
        last, added = facts.get(b"last-generated-id", b"0-0"), facts.get(b"entries-added", 0)
        if ordinal(last) < ordinal(self.cursor):  # the stream has expired, or been deleted
            self.cursor, self._checkpoint, self.is_replaced = b"0-0", None, True
            self._counted, correction = 0, -self._counted
            return correction
        self._checkpoint = self._checkpoint or (ordinal(last), added)
        return self._pass_checkpoint() if self._checkpoint[0] == ordinal(self.cursor) else 0

    def _pass_checkpoint(self) -> int:
        assert self._checkpoint
        added, self._checkpoint = self._checkpoint[1], None
        self._counted, correction = added, added - self._counted
        return correction


def trim(link: Link, inboxes: Sequence[tuple[Inbox, bytes]]) -> None:
    """Remove each inbox's entries up to a position."""
    link.gather([inbox.trim_command(position) for inbox, position in inboxes], lenient=True)


def audit(link: Link, inboxes: Sequence[tuple[Inbox, bytes, bool]]) -> list[int]:
    """Trim each inbox to its committed position, renew it if it is in use, and correct its count."""
    # Trimmed first, because XINFO sends the first and last entries whole.
    commands = [inbox.trim_command(position) for inbox, position, _ in inboxes]
    commands += [
        ("EXPIRE", inbox.key, INBOX_SECONDS, *([] if used else ["NX"])) for inbox, _, used in inboxes
    ]
    asks = [("XINFO", "STREAM", inbox.key) for inbox, _, _ in inboxes]
    infos = link.gather([*commands, *asks], lenient=True)[len(commands) :]
    for info in infos:
        if isinstance(info, ResponseError) and not any(
            word in str(info) for word in ("no such key", "WRONGTYPE")
        ):
            raise info
    return [inbox.audit(info) for (inbox, _, _), info in zip(inboxes, infos, strict=True)]


def restrain(link: Link, keys: Collection[bytes]) -> None:
    """Bound the inboxes that no feeder will read."""
    for key in keys:
        bounds: list[Command] = [("XTRIM", key, "MAXLEN", INBOX_LENGTH), ("EXPIRE", key, INBOX_SECONDS, "NX")]
        link.ask(link.node(key), bounds, lenient=True)


class Discovery:
    """Finds inboxes a step at a time, so that a server with millions of other keys is not held up."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.stem = link.keys.inbox("").encode()
        self._cursors: dict[Node, bytes] = {}
        self._finding: dict[Node, set[bytes]] = {}
        self._found: dict[Node, set[bytes]] = {}

    def step(self) -> set[bytes]:
        """The keys of the inboxes known so far."""
        keys: set[bytes] = set()
        for node in self._link.nodes():
            scan = ("SCAN", self._cursors.get(node, b"0"), "MATCH", self.stem + b"*", "COUNT", _SCAN_COUNT)
            self._cursors[node], found = self._link.ask(node, [(*scan, "TYPE", "stream")])[0]
            self._finding.setdefault(node, set()).update(found)
            if self._cursors[node] == b"0":
                self._found[node] = self._finding.pop(node)
            keys |= self._found.get(node, set()) | self._finding.get(node, set())
        return keys
