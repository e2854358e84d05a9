"""Pictures from XADD are decoded in child processes, so one that kills its decoder costs only itself."""

import contextlib
import importlib
import os
import signal
import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar, cast

from facestream.config import Camera
from facestream.errors import FacestreamError, SourceError, describe
from facestream.sources import Shot
from facestream.sources.pictures import Picture

#: The largest picture that is allowed takes a few seconds.
_TIMEOUT_SECONDS = 60
#: A child may also die of something else, so a picture gets a second one.
_ATTEMPTS = 2
#: With a second child ready, a huge picture keeps nobody waiting for one to start.
_LEAST_CHILDREN = 2

Value = TypeVar("Value")


class CrashError(FacestreamError):
    """A picture took its decoder down."""


class _Child:
    """It exits when this end of its socket is closed, also by the feeder's death."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = sys.executable, "-P", "-m", __spec__.name
            self.process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=2, start_new_session=True)
        self.connection = Connection(ours.detach())

    def close(self) -> None:
        self.connection.close()
        self.process.kill()
        self.process.wait()


_idle: deque[_Child] = deque()
_started = threading.Event()


def start() -> None:
    """Have children ready, so that the first pictures do not grow old while they start."""
    if _started.is_set():
        return
    _started.set()
    for child in [_Child() for _ in range(_LEAST_CHILDREN)]:
        with contextlib.suppress(OSError, EOFError):
            child.connection.send(None)
            child.connection.recv()
            _idle.append(child)


def stop() -> None:
    while _idle:
        _idle.pop().close()


def apply(
    work: Callable[..., Value], original: Shot | bytes, camera: Camera, still: bool, *args: Any
) -> Value:
    """`work(shot, camera, still, *args)`: here for a source's frame, and in a child for a picture's bytes."""
    if isinstance(original, Shot):
        return work(original, camera, still, *args)
    for _ in range(_ATTEMPTS):
        try:
            child = _idle.pop()
        except IndexError:
            child = _Child()
        with contextlib.suppress(OSError, EOFError):
            child.connection.send((work, original, camera, still, args))
            if child.connection.poll(_TIMEOUT_SECONDS):
                answer = child.connection.recv()
                _idle.append(child)
                if isinstance(answer, FacestreamError):
                    raise answer
                return cast(Value, answer)
        child.close()
    raise CrashError(f"took its decoder down {_ATTEMPTS} times")


def _serve() -> None:
    importlib.import_module("facestream.runtime.feed.captures")  # the work that it will be sent
    # A service manager signals every process at once, and the feeder still has pictures to finish.
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    with Connection(os.dup(0)) as feeder, contextlib.suppress(OSError, EOFError):
        while True:
            if (request := feeder.recv()) is None:
                feeder.send(None)
                continue
            work, content, camera, still, args = request
            try:
                answer = work(Picture(content, camera, draft=not still), camera, still, *args)
            except SourceError as error:
                answer = SourceError(str(error))
            except Exception as error:
                answer = SourceError(describe(error))
            feeder.send(answer)


if __name__ == "__main__":
    _serve()
