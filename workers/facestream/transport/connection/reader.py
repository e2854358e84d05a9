"""Blocking reads, many at once. One read cannot span a cluster's slots, so each has its own connection."""

import contextlib
import selectors
import socket
import time
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

from redis import exceptions
from redis.connection import AbstractConnection

from facestream.transport.connection.link import TIMEOUT_SECONDS, Command, Link, receive, send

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

    def read(self, name: Name, key: str, command: Command) -> None:
        """Start a read, unless one of this name is under way."""
        if name in self._deadlines:
            return
        if name in self._connections:
            send(self._connections[name][0], [command])
        else:
            connection = self._link.open(self._link.node(key))
            send(connection, [command])
            self._connections[name] = connection, connection.fileno()
            self._selector.register(connection.fileno(), selectors.EVENT_READ, name)
        self._deadlines[name] = time.monotonic() + BLOCK_MS / 1000 + TIMEOUT_SECONDS

    def wait(self, seconds: float) -> list[tuple[Name, Any]]:
        """The reads that have ended, each with its reply or the error with which Redis refused it."""
        replies = []
        for ready, _ in self._selector.select(seconds):
            if ready.fileobj is self._bell.ear:
                self._bell.ear.recv(4096)
            elif self._deadlines.pop(ready.data, None) is None:
                self.cancel(ready.data)  # the server closed an idle connection
            else:
                try:
                    replies.append((ready.data, receive(self._connections[ready.data][0])))
                except exceptions.ResponseError as error:
                    replies.append((ready.data, error))
        # A process that was itself paused wakes with an empty selection, and its answers still to be read.
        if next(iter(self._deadlines.values()), float("inf")) < time.monotonic():
            overdue = self._connections[next(iter(self._deadlines))][0]
            if not overdue.can_read(0):
                raise exceptions.TimeoutError("No answer in time")
        return replies

    def cancel(self, name: Name) -> None:
        self._deadlines.pop(name, None)
        if name in self._connections:
            connection, descriptor = self._connections.pop(name)
            self._selector.unregister(descriptor)
            connection.disconnect()  # type: ignore[no-untyped-call]

    def reset(self) -> None:
        for name in list(self._connections):
            self.cancel(name)
