"""The threads that work on pixels, so that the feeder's loop never waits for a decoder.

One thread does a whole tick's jobs, which wakes it once. Others join only while jobs are left waiting.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue

#: The loop commits what is done, and calls another thread, when a tick's jobs have taken this long.
SLICE_SECONDS = 0.02
#: A thread that has been at one job for this long makes way for another, even if the cores are all taken.
_SLOW_SECONDS = 0.1
_MAX_SLOW_THREADS = 4

#: It runs in a thread, never raises, and returns what the loop is to do with its outcome.
Job = Callable[[], Callable[[], None]]


class Decoders:
    def __init__(self, on_done: Callable[[], None]) -> None:
        self._on_done = on_done
        self._cores = (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        )
        self._jobs: deque[Job] = deque()
        self._done: deque[tuple[Callable[[], None], float]] = deque()
        self._calls: SimpleQueue[bool] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._busy_since: dict[int, float] = {}
        self._called_at = 0.0

    @property
    def has_backlog(self) -> bool:
        return bool(self._jobs)

    @property
    def is_idle(self) -> bool:
        return not (self._jobs or self._busy_since or self._done)

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def start(self) -> None:
        """Call a thread for the jobs that wait, unless those at work should be given more time."""
        now, busy = time.monotonic(), list(self._busy_since.values())
        if not self._jobs or (busy and now - min(self._called_at, max(busy)) < SLICE_SECONDS):
            return
        if len(busy) < self._cores + min(
            _MAX_SLOW_THREADS, sum(now - since > _SLOW_SECONDS for since in busy)
        ):
            if len(busy) == len(self._threads):
                # A daemon, because a decoder can block where no signal reaches it.
                self._threads.append(threading.Thread(target=self._serve, name="decoder", daemon=True))
                self._threads[-1].start()
            self._called_at = now
            self._calls.put(True)

    def collect(self) -> float:
        """Act on the jobs that are done, and return the time that they took."""
        total_seconds = 0.0
        while self._done:
            finish, seconds = self._done.popleft()
            finish()
            total_seconds += seconds
        return total_seconds

    def close(self, seconds: float) -> None:
        """A thread that is inside OpenCV when the interpreter exits aborts the process."""
        self._jobs.clear()
        deadline = time.monotonic() + seconds
        for _ in self._threads:
            self._calls.put(False)
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _serve(self) -> None:
        me = threading.get_ident()
        while self._calls.get():
            while True:
                try:
                    job = self._jobs.popleft()
                except IndexError:
                    break
                started = self._busy_since[me] = time.monotonic()
                self._done.append((job(), time.monotonic() - started))
            self._busy_since.pop(me, None)
            self._on_done()
