"""The control channel between a supervisor and its child: a socket that is the child's standard input.

Its closing tells the child that the whole run is stopping, and so does the supervisor's death.
"""

import contextlib
import queue
import socket
import threading
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from facestream.transport.control.members import Member
from facestream.transport.control.settings import Settings

_LENGTH_BYTES = 8


class Start(Struct, frozen=True, tag=True):
    """The first message."""

    member: Member
    partitions: int


class Update(Struct, frozen=True, tag=True):
    """The second message, and one more after each edit of the file."""

    own: Settings | None  # for a feeder: the run's cameras that are not the pipeline's
    secrets: dict[str, str]  # those typed in the file, as environment variables


class Retire(Struct, frozen=True, tag=True):
    """Stop, and leave the work to the others."""


class Stopping(Struct, frozen=True, tag=True):
    """The run is stopping, stage by stage. Work on until the channel closes, whatever signal comes."""


Message = Start | Update | Retire | Stopping


class ParentEnd:
    """Sends from a thread, so that a child that does not read cannot block its supervisor."""

    def __init__(self) -> None:
        self._socket, self.child_stdin = socket.socketpair()
        self._unsent: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        threading.Thread(target=self._send_all, name="channel", daemon=True).start()

    def send(self, message: Message) -> None:
        self._unsent.put(message)

    def child_has_started(self) -> bool:
        with contextlib.suppress(OSError):
            return bool(self._socket.recv(1, socket.MSG_DONTWAIT | socket.MSG_PEEK))
        return False

    def close(self) -> None:
        self._unsent.put(None)

    def _send_all(self) -> None:
        with self._socket:
            while (message := self._unsent.get()) is not None:
                body = msgspec.msgpack.encode(message)
                with contextlib.suppress(OSError):  # the child has died
                    self._socket.sendall(len(body).to_bytes(_LENGTH_BYTES) + body)


class ChildEnd:
    def __init__(self) -> None:
        # Not sys.stdin, whose lock a reading thread would still hold when the interpreter exits.
        self._socket = socket.fromfd(0, socket.AF_UNIX, socket.SOCK_STREAM)

    def messages(self) -> Iterator[Message]:
        with contextlib.suppress(OSError), self._socket.makefile("rb") as stream:
            while length := int.from_bytes(stream.read(_LENGTH_BYTES)):
                if len(body := stream.read(length)) < length:
                    return
                yield msgspec.msgpack.decode(body, type=Message)

    def say_started(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.send(b"!")
