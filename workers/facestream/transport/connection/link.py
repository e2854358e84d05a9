"""The connection to a Redis server or cluster.

Nothing is ever retried here: a repeated XADD is a repeated frame. Callers catch TROUBLE and start again from
what Redis holds. The hot path packs commands itself, at a third of the cost of redis-py's client objects.
"""

import contextlib
import os
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import hiredis
import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection, parse_url
from redis.crc import key_slot
from redis.retry import Retry

from facestream.errors import RedisError, SettingError
from facestream.names import DEFAULT_PREFIX
from facestream.transport.connection.keys import Keys

Command = tuple[Any, ...]
Ask = Callable[[Sequence[Command]], list[Any]]  # sends commands together, and returns their replies
Node = tuple[str, int] | None  # None is the address in the URL

TIMEOUT_SECONDS = 3.0
TROUBLE = (exceptions.RedisError, exceptions.RedisClusterException)
#: The kinds of TROUBLE that waiting does not cure.
REFUSALS = (exceptions.AuthenticationError, exceptions.NoPermissionError)
#: The TROUBLE from a primary that has become a replica. The command has changed nothing.
DEMOTED = exceptions.ReadOnlyError

#: The timeout applies to each piece of this size, so a narrow link is not taken for a dead one.
_PIECE_BYTES = 2**18
#: What has been sent may still lie in buffers on the way. Its reply is waited for at this rate.
_SLOWEST_BYTES_A_SECOND = 250_000
#: A server, or a proxy, may have closed a connection that has been idle for longer.
_TRUSTED_SECONDS = 0.9


class Selectable(AbstractConnection):
    """A connection that a selector can wait on. `_connect` is the abstract method that makes its socket."""

    def _connect(self) -> socket.socket:
        stream: socket.socket = super()._connect()  # type: ignore[no-untyped-call,safe-super]
        self._descriptor = stream.fileno()
        return stream

    def fileno(self) -> int:
        return self._descriptor


@cache
def _selectable(kind: type[AbstractConnection]) -> type[Selectable]:
    """`kind` is the URL's: TCP, TLS or a unix socket."""
    return type(kind.__name__, (Selectable, kind), {})


class Link:
    """Safe to share between threads."""

    def __init__(self, url: str, prefix: str = DEFAULT_PREFIX) -> None:
        self.keys = Keys(prefix)
        self._options = _options(url)
        self.address: str = self._options.get("path") or "{host}:{port}".format(**self._options)
        self._slots: list[tuple[int, int, Node]] | None = None  # empty for a single server
        self._known: list[Node] = [None]
        self._idle: defaultdict[Node, list[tuple[Selectable, float]]] = defaultdict(list)

    @property
    def clustered(self) -> bool:
        return bool(self._topology())

    def nodes(self) -> list[Node]:
        return list(dict.fromkeys(node for _, _, node in self._topology())) or [None]

    def node(self, key: str | bytes) -> Node:
        if not (slots := self._topology()):
            return None
        slot = key_slot(key.encode() if isinstance(key, str) else key)
        return next((node for first, last, node in slots if first <= slot <= last), slots[0][2])

    def call(self, key: str, *command: Any) -> Any:
        """One command's raw reply. `key` only chooses the node."""
        return self.ask(self.node(key), [command])[0]

    def batch(self, key: str, commands: Sequence[Command]) -> list[Any]:
        return self.ask(self.node(key), commands)

    def gather(self, commands: Sequence[Command], *, lenient: bool = False) -> list[Any]:
        """Replies to commands whose keys may lie anywhere, in one round trip for each node."""
        if not self.clustered:
            return self.ask(None, commands, lenient=lenient)
        places = defaultdict(list)
        for index, command in enumerate(commands):
            places[self.node(command[2 if command[0] in ("XINFO", "XGROUP") else 1])].append(index)
        replies: dict[int, Any] = {}
        for node, indices in places.items():
            answers = self.ask(node, [commands[index] for index in indices], lenient=lenient)
            replies.update(zip(indices, answers, strict=True))
        return [replies[index] for index in range(len(commands))]

    def ask(self, node: Node, commands: Sequence[Command], *, lenient: bool = False) -> list[Any]:
        """If `lenient`, a refused command's error takes the place of its reply."""
        if not commands:
            return []
        connection = self._borrow(node)
        try:
            replies = receive(connection, len(commands), send(connection, commands))
        except BaseException:
            connection.disconnect()  # type: ignore[no-untyped-call]
            self._idle.pop(node, None)  # what broke this connection broke those too
            raise
        self._idle[node].append((connection, time.monotonic()))
        for reply in replies:
            if isinstance(reply, exceptions.ReadOnlyError):  # a primary that has been demoted
                self._idle.pop(node, None)
                raise reply
        return replies if lenient else accepted(replies)

    def open(self, node: Node) -> Selectable:
        """A connection of the caller's own, for a read that blocks."""
        options = self._node_options(node)
        return _selectable(options.pop("connection_class", redis.Connection))(**options)

    def recover(self) -> None:
        """After TROUBLE: connect afresh, since another server may have the address, and find the slots."""
        self._idle.clear()  # connections close when they are collected
        if self._slots:
            with contextlib.suppress(*TROUBLE):
                self._survey()

    def explain(self, error: Exception) -> RedisError:
        cause = str(error).partition("\n")[0].rstrip(".")
        if isinstance(error, exceptions.AuthenticationError):
            return RedisError(f"Redis at {self.address} wants another user name or password")
        if isinstance(error, exceptions.ResponseError):
            return RedisError(f"Redis at {self.address} refused a command: {cause}")
        return RedisError(f"cannot reach Redis at {self.address}: {cause.rpartition('. ')[2]}")

    def close(self) -> None:
        self._idle.clear()

    def info(self, node: Node, section: str) -> dict[str, str]:
        """A section of INFO. Empty if this user may not ask."""
        text = self.ask(node, [("INFO", section)], lenient=True)[0]
        lines = text.decode(errors="replace").splitlines() if isinstance(text, bytes) else ()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def _borrow(self, node: Node) -> Selectable:
        with contextlib.suppress(IndexError, exceptions.ConnectionError):
            connection, used_at = self._idle[node].pop()
            if time.monotonic() - used_at < _TRUSTED_SECONDS or not connection.can_read(0):
                return connection
        return self.open(node)

    def _topology(self) -> list[tuple[int, int, Node]]:
        return self._survey() if self._slots is None else self._slots

    def _survey(self) -> list[tuple[int, int, Node]]:
        for tries_left in reversed(range(len(self._known))):
            node = self._known[0]
            try:
                return self._read_slots(node)
            except TROUBLE:
                self._known = [*self._known[1:], node]
                if not tries_left:
                    raise
        raise AssertionError("the URL's own node is always known")

    def _read_slots(self, asked: Node) -> list[tuple[int, int, Node]]:
        if b"cluster" not in self.ask(asked, [("HELLO", 2)])[0]:
            self._slots = []
            return self._slots

        def node(entry: Sequence[Any]) -> Node:
            # A node that does not know its own address means "the host that you asked".
            return (entry[0] or b"").decode() or (asked[0] if asked else self._options["host"]), entry[1]

        ranges = self.ask(asked, [("CLUSTER", "SLOTS")])[0]
        if not ranges:
            raise exceptions.ResponseError("the cluster has no slots assigned")
        members: Iterable[Node] = (node(entry) for _, _, *entries in ranges for entry in entries)
        self._known = list(dict.fromkeys([asked, *members, None]))
        self._slots = [(first, last, node(master)) for first, last, master, *_ in sorted(ranges)]
        return self._slots

    def _node_options(self, node: Node) -> dict[str, Any]:
        return self._options | ({"host": node[0], "port": node[1]} if node else {})


def connect(url: str, prefix: str = DEFAULT_PREFIX, *, lazily: bool = False) -> Link:
    link = Link(url, prefix)
    if not lazily:
        try:
            link.nodes()
        except TROUBLE as error:
            raise link.explain(error) from None
    return link


def send(connection: AbstractConnection, commands: Sequence[Command]) -> int:
    """Returns the number of bytes."""
    packed = memoryview(b"".join(map(hiredis.pack_command, commands)))
    pieces = [packed[start : start + _PIECE_BYTES] for start in range(0, len(packed), _PIECE_BYTES)]
    connection.send_packed_command(pieces, check_health=False)  # type: ignore[no-untyped-call]
    return len(packed)


def receive(connection: AbstractConnection, count: int, sent_bytes: int = 0) -> list[Any]:
    """The next replies. The error with which Redis refused a command takes its reply's place."""
    replies = []
    for _ in range(count):
        if sent_bytes > 4 * _PIECE_BYTES:
            connection.can_read(sent_bytes / _SLOWEST_BYTES_A_SECOND)
        try:
            replies.append(connection.read_response())
        except exceptions.ResponseError as error:
            replies.append(error)
    return replies


def accepted(replies: list[Any]) -> list[Any]:
    """The same replies, or the first refusal among them raised."""
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies


def pairs(flat: Sequence[Any]) -> dict[Any, Any]:
    """A hash, or an entry's fields, from the flat list in which Redis sends them."""
    return dict(zip(flat[::2], flat[1::2], strict=True))


def _options(url: str) -> dict[str, Any]:
    # No error repeats the URL, or what a parser says of it: either may hold the password.
    malformed = SettingError(
        "a Redis URL looks like redis://host:6379, rediss://user:password@host:6379 or unix:///path; "
        "percent-encode the password, or give it in FACESTREAM_REDIS_PASSWORD"
    )
    try:
        options: dict[str, Any] = parse_url(url.strip())  # type: ignore[no-untyped-call]
    except ValueError:
        raise malformed from None
    if "path" not in options:
        if ("@" in url and not options.keys() & {"username", "password"}) or "host" not in options:
            raise malformed
        options.setdefault("port", 6379)
    if password := os.environ.get("FACESTREAM_REDIS_PASSWORD"):
        options.setdefault("password", password)
    options |= {
        "protocol": 2,
        "retry": Retry(NoBackoff(), 0),
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        # Else each connection looks the library's version up on disk, and announces it in two commands.
        "driver_info": None,
    }
    try:
        plain = dict(options)
        plain.pop("connection_class", redis.Connection)(**plain)
    except (TypeError, *TROUBLE):
        raise SettingError("the Redis URL has an option that redis-py does not know") from None
    return options
