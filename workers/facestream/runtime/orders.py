"""What a supervisor tells its child, through the child's standard input.

The pipe then stays open, and its closing tells the child to stop: also when the supervisor is killed.
"""

import sys
import threading
from collections.abc import Callable

import msgspec
from msgspec import Struct

from facestream.transport.control.members import Member
from facestream.transport.control.records import pack
from facestream.transport.control.settings import Settings


class Orders(Struct, frozen=True):
    member: Member
    partitions: int
    config_path: str | None  # read only for the passwords that are typed in it
    own: Settings | None  # a feeder's sources from the command line

    def packed(self) -> bytes:
        body = pack(self)
        return len(body).to_bytes(8) + body


def read_orders() -> Orders:
    length = int.from_bytes(sys.stdin.buffer.read(8))
    body = sys.stdin.buffer.read(length)
    if not length or len(body) < length:
        raise SystemExit(0)  # the supervisor has gone already
    return msgspec.msgpack.decode(body, type=Orders)


def on_dismissal(action: Callable[[], None]) -> None:
    def wait() -> None:
        # Not through sys.stdin, whose lock this thread would still hold when the interpreter exits.
        with open(0, "rb", buffering=0, closefd=False) as pipe:
            pipe.read()
        action()

    threading.Thread(target=wait, name="lifeline", daemon=True).start()
