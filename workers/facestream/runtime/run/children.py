"""A supervisor's child processes."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from facestream.errors import FacestreamError
from facestream.runtime.orders import Orders
from facestream.transport.control.members import Member

log = logging.getLogger(__name__)

#: A stage whose workers exit by themselves this often in a row, each soon after its start, will not recover.
MAX_FALSE_STARTS = 5
_FALSE_START_SECONDS = 5.0
_STOP_SECONDS = 5.0


@dataclass
class Child:
    member: Member
    process: subprocess.Popen[bytes]
    started_at: float
    dismissed_at: float | None = None


class Crew:
    """`orders` makes a new child's orders from its stage."""

    def __init__(
        self, orders: Callable[[str], Orders], environment: Mapping[str, str], relay_logs: bool
    ) -> None:
        self.wanted: dict[str, int] = {}
        self.children: list[Child] = []
        self._orders, self._environment, self._relay_logs = orders, environment, relay_logs
        self._false_starts: Counter[str] = Counter()

    def tend(self) -> list[Member]:
        """Start and stop children until there are as many as are wanted. Returns those that have exited."""
        exited = [child for child in self.children if child.process.poll() is not None]
        for child in exited:
            self._bury(child)
        for stage, count in self.wanted.items():
            working = [
                child for child in self.children if child.member.stage == stage and not child.dismissed_at
            ]
            for child in working[count:]:
                child.dismissed_at = time.monotonic()
                child.process.terminate()
            self.children += (self._start(stage) for _ in range(count - len(working)))
        for child in self.children:
            if child.dismissed_at and time.monotonic() - child.dismissed_at > 6 * _STOP_SECONDS:
                child.process.kill()
        return [child.member for child in exited]

    def dismiss(self, stages: Collection[str]) -> None:
        """Stop these stages for good, and wait until they have."""
        leaving = [child for child in self.children if child.member.stage in stages]
        for child in leaving:
            self.children.remove(child)
            _hang_up(child)
        deadline = time.monotonic() + _STOP_SECONDS
        for child in leaving:
            try:
                child.process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.wait()

    def _start(self, stage: str) -> Child:
        orders = self._orders(stage)
        inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        # A session of its own keeps Ctrl-C for the supervisor, which stops the stages in their order.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "facestream", "worker", stage, "--supervised"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=None if stage == "sink" else 2,
            stderr=subprocess.PIPE if self._relay_logs else None,
            env=inherited | dict(self._environment),
            start_new_session=True,
        )
        threading.Thread(target=_converse, args=(process, orders.packed()), daemon=True).start()
        return Child(orders.member, process, time.monotonic())

    def _bury(self, child: Child) -> None:
        self.children.remove(child)
        _hang_up(child)
        if child.dismissed_at:
            return
        stage, code = child.member.stage, child.process.returncode
        false_start = code > 0 and time.monotonic() - child.started_at < _FALSE_START_SECONDS
        self._false_starts[stage] = self._false_starts[stage] + 1 if false_start else 0
        if self._false_starts[stage] >= MAX_FALSE_STARTS * max(1, self.wanted[stage]):
            raise FacestreamError(f"the {stage} workers keep exiting with status {code}")
        how = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
        log.warning("a worker of %s %s; starting another", stage, how)


_NOT_INHERITED = ("FACESTREAM_CONFIG", "FACESTREAM_METRICS", "FACESTREAM_WEB_TOKEN")


def _converse(process: subprocess.Popen[bytes], orders: bytes) -> None:
    assert process.stdin
    with contextlib.suppress(OSError, ValueError):  # the child has died, or been dismissed
        while orders:
            orders = orders[process.stdin.write(orders) :]
    if process.stderr:
        # Through this process's own stream, a child's lines stay above the progress display.
        with open(process.stderr.fileno(), errors="replace", closefd=False) as lines, process.stderr:
            for line in lines:
                sys.stderr.write(line)


def _hang_up(child: Child) -> None:
    assert child.process.stdin
    child.process.stdin.close()
    child.process.send_signal(signal.SIGCONT)
