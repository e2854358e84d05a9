"""A supervisor's child processes: as many of each stage as are wanted, restarted with back-off."""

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
from typing import IO

from facestream.errors import FacestreamError
from facestream.runtime.channel import Message, ParentEnd, Retire, Start, Update
from facestream.transport.control.members import Member

log = logging.getLogger(__name__)

#: A stage whose workers fail to start this often in a row will not recover.
MAX_FAILED_STARTS = 5
#: The same for workers that are killed soon after they have started. One frame can crash several in a row
#: before it becomes a dead letter.
MAX_EARLY_EXITS = 20
#: A worker that lives this long has started well, and is replaced at once.
_HEALTHY_SECONDS = 5.0
_FIRST_DELAY_SECONDS = 0.25
_MAX_DELAY_SECONDS = 2.0
_STOP_SECONDS = 5.0
_RETIRE_SECONDS = 30.0
_NOT_INHERITED = ("FACESTREAM_CONFIG", "FACESTREAM_METRICS", "FACESTREAM_WEB_TOKEN")


@dataclass
class Child:
    member: Member
    process: subprocess.Popen[bytes]
    channel: ParentEnd
    started_at: float
    retired_at: float | None = None


class Children:
    """`greet` makes a new child's first two messages from its stage."""

    def __init__(
        self, greet: Callable[[str], tuple[Start, Update]], environment: Mapping[str, str], relay_logs: bool
    ) -> None:
        self.wanted: dict[str, int] = {}
        self.running: list[Child] = []
        self._greet, self._environment, self._relay_logs = greet, environment, relay_logs
        self._early_exits: Counter[str] = Counter()
        self._failed_starts: Counter[str] = Counter()
        self._not_before: dict[str, float] = {}

    def reconcile(self) -> list[Member]:
        """Start and stop children until there are as many as are wanted. Returns those that have exited."""
        now = time.monotonic()
        exited = [child for child in self.running if child.process.poll() is not None]
        for child in exited:
            self.running.remove(child)
            if not child.retired_at:
                self._note_exit(child, now)
            child.channel.close()
        for stage, count in self.wanted.items():
            working = [each for each in self.running if each.member.stage == stage and not each.retired_at]
            for child in working[count:]:
                child.retired_at = now
                child.channel.send(Retire())
            if now >= self._not_before.get(stage, 0):
                self.running += (self._start(stage) for _ in range(count - len(working)))
        for child in self.running:
            if child.retired_at and now - child.retired_at > _RETIRE_SECONDS:
                child.process.kill()
        return [child.member for child in exited]

    def tell(self, message: Callable[[str], Message]) -> None:
        """Send each child the message for its stage."""
        for child in self.running:
            child.channel.send(message(child.member.stage))

    def stop(self, stages: Collection[str]) -> None:
        """Stop these stages for good, and wait until they have."""
        leaving = [child for child in self.running if child.member.stage in stages]
        for child in leaving:
            self.running.remove(child)
            child.channel.close()
            child.process.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + _STOP_SECONDS
        for child in leaving:
            try:
                child.process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.wait()

    def _start(self, stage: str) -> Child:
        start, update = self._greet(stage)
        inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        channel = ParentEnd()
        with channel.child_stdin:
            # A session of its own keeps Ctrl-C for the supervisor, which stops the stages in their order.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "facestream", "worker", stage, "--supervised"],
                stdin=channel.child_stdin.fileno(),
                stdout=None if stage == "sink" else 2,
                stderr=subprocess.PIPE if self._relay_logs else None,
                env=inherited | dict(self._environment),
                start_new_session=True,
            )
        channel.send(start)
        channel.send(update)
        if process.stderr:
            threading.Thread(target=_relay, args=(process.stderr,), name="log relay", daemon=True).start()
        return Child(start.member, process, channel, time.monotonic())

    def _note_exit(self, child: Child, now: float) -> None:
        stage, code = child.member.stage, child.process.returncode
        how = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
        started = child.channel.child_has_started()
        early = not started or now - child.started_at < _HEALTHY_SECONDS
        failed = not started or (early and code > 0)
        self._early_exits[stage] = self._early_exits[stage] + 1 if early else 0
        self._failed_starts[stage] = self._failed_starts[stage] + 1 if failed else 0
        replicas = max(1, self.wanted[stage])
        if (
            self._failed_starts[stage] >= MAX_FAILED_STARTS * replicas
            or self._early_exits[stage] >= MAX_EARLY_EXITS * replicas
        ):
            raise FacestreamError(f"the {stage} workers keep failing as they start: the last one {how}")
        repeats = (self._early_exits[stage] - 1) // replicas
        delay = min(_FIRST_DELAY_SECONDS * 2 ** min(repeats - 1, 8), _MAX_DELAY_SECONDS) if repeats > 0 else 0
        self._not_before[stage] = now + delay
        log.warning("a worker of %s %s; starting another%s", stage, how, f" in {delay:g} s" if delay else "")


def _relay(stream: IO[bytes]) -> None:
    """Through this process's own stream, a child's lines stay above the progress display."""
    with stream, contextlib.suppress(OSError):  # the terminal has gone
        for line in stream:
            sys.stderr.write(line.decode(errors="replace"))
