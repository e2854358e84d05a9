"""Blocking reads, many at once. One read cannot span a cluster's slots, so each has its own connection."""

import contextlib
import selectors
import socket
import time
from collections.abc import Hashable, Sequence
from typing import Any, Generic, TypeVar

from redis import exceptions
from redis.connection import AbstractConnection

from facestream.transport.connection.link import TIMEOUT_SECONDS, Command, Link, accepted, receive, send

#: How long a read blocks. Its empty answer is what shows that an idle connection still works.
BLOCK_MS = 2000

Name = TypeVar("Name", bound=Hashable)


class Bell:
    """Ends a reader's wait from another thread or a signal handler."""

    def __init__(self) -> None:
        self.ear, self._clapper = socket.socketpair()
        self._clapper.setblocking(False)

    def ring(self) -> None:
        with contextlib.suppress(BlockingIOError):  # it is ringing already
            self._clapper.send(b"!")


class Reader(Generic[Name]):
    def __init__(self, link: Link, bell: Bell) -> None:
        self._link = link
        self._bell = bell
        self._selector = selectors.DefaultSelector()
        self._selector.register(bell.ear, selectors.EVENT_READ)
        self._connections: dict[Name, tuple[AbstractConnection, int]] = {}
        self._deadlines: dict[Name, float] = {}  # of the reads under way, oldest first
        self._replies: dict[Name, int] = {}  # how many each of them gives
        self._answered: list[Name] = []

    def read(self, name: Name, key: str, *read: Command) -> None:
        """Start a read, unless one of this name is under way. Of several commands, the last one answers."""
        if name not in self._deadlines:
            self._send(name, key, (), read)

    def ask_then_read(
        self, name: Name, key: str, read: Sequence[Command], commands: Sequence[Command]
    ) -> list[Any]:
        """Replies to `commands`. The next read travels with them, which spares Redis a wake-up."""
        if name in self._deadlines:
            return self._link.batch(key, commands)
        sent_bytes = self._send(name, key, commands, read)
        connection = self._connections[name][0]
        replies = receive(connection, len(commands), sent_bytes)
        if connection.can_read(0):  # its answer may have been taken off the socket with the others
            self._answered.append(name)
        return accepted(replies)

    def wait(self, seconds: float) -> list[tuple[Name, Any]]:
        """The reads that have ended, each with its reply or the error with which Redis refused it."""
        ended, self._answered, replies = self._answered, [], []
        for ready, _ in self._selector.select(0 if ended else seconds):
            if ready.fileobj is self._bell.ear:
                self._bell.ear.recv(4096)
            elif ready.data not in ended:
                ended.append(ready.data)
        for name in ended:
            if self._deadlines.pop(name, None) is None:
                self.cancel(name)  # the server closed an idle connection
            else:
                replies.append((name, receive(self._connections[name][0], self._replies[name])[-1]))
        # A process that was itself paused wakes with an empty selection, and its answers still to be read.
        if next(iter(self._deadlines.values()), float("inf")) < time.monotonic():
            overdue = self._connections[next(iter(self._deadlines))][0]
            if not overdue.can_read(0):
                raise exceptions.TimeoutError("No answer in time")
        return replies

    def cancel(self, name: Name) -> None:
        self._deadlines.pop(name, None)
        self._replies.pop(name, None)
        self._answered = [other for other in self._answered if other != name]
        if name in self._connections:
            connection, descriptor = self._connections.pop(name)
            self._selector.unregister(descriptor)
            connection.disconnect()  # type: ignore[no-untyped-call]

    def reset(self) -> None:
        for name in list(self._connections):
            self.cancel(name)

    def _send(self, name: Name, key: str, asks: Sequence[Command], read: Sequence[Command]) -> int:
        commands, self._replies[name] = [*asks, *read], len(read)
        if name in self._connections:
            sent_bytes = send(self._connections[name][0], commands)
        else:
            connection = self._link.open(self._link.node(key))
            sent_bytes = send(connection, commands)
            self._connections[name] = connection, connection.fileno()
            self._selector.register(connection.fileno(), selectors.EVENT_READ, name)
        self._deadlines[name] = time.monotonic() + BLOCK_MS / 1000 + TIMEOUT_SECONDS
        return sent_bytes
