"""How many of a camera's frames may be in flight. This bounds memory and delay, and keeps cameras fair.

The window halves while frames take too long, down to one frame. Under overload every camera then has one
frame in the queues at a time, and the feeder's `Pace` gives each an equal share.
"""

from collections import deque
from typing import NamedTuple

LIVE_WINDOW = 8
#: A file's frames travel in batches, and its window keeps every stage supplied with one.
FILE_WINDOW = 64

#: The window shrinks when frames take more than this share of their age limit.
SLOW_SHARE = 0.2


class Flight(NamedTuple):
    sequence: int
    pixels: str
    size_bytes: int
    expires_at: float | None
    waited_seconds: float = 0  # of its age, before it was sent


class Allowance:
    def __init__(self, live: bool, max_age_seconds: float) -> None:
        self.flights: deque[Flight] = deque()
        #: How long the last frame took from the gate to its result.
        self.lag_seconds = 0.0
        self._live = self._yields = live
        self._slow_seconds = SLOW_SHARE * max_age_seconds
        self._window = self._widest = LIVE_WINDOW if live else FILE_WINDOW
        self._bytes = 0

    def make_way(self, live_cameras: bool) -> None:
        """A file takes its whole window only while there is no live camera for it to delay."""
        if not self._live and live_cameras != self._yields:
            self._yields, self._window = live_cameras, 1 if live_cameras else self._widest

    def has_room(self, budget_bytes: float) -> bool:
        """One frame is always allowed. The next is taken to be as large as the last."""
        if not self.flights:
            return True
        return len(self.flights) < self._window and self._bytes + self.flights[-1].size_bytes <= budget_bytes

    def add(self, flight: Flight) -> None:
        self.flights.append(flight)
        self._bytes += flight.size_bytes

    def settle(self, below: int, age_seconds: float) -> bool:
        """Arbitrate has dealt with the frames `below` a number. Returns whether that is news."""
        last = None
        while self.flights and self.flights[0].sequence < below:
            last = self.flights.popleft()
            self._bytes -= last.size_bytes
        if last is None:
            return False
        if self._yields:
            # Holding frames back makes them wait. If that counted as slowness, it would never end.
            self.lag_seconds = max(0, age_seconds - last.waited_seconds)
            slow = self.lag_seconds > self._slow_seconds
            self._window = max(1, self._window // 2) if slow else min(self._widest, self._window + 1)
        return True

    def write_off(self, now: float) -> None:
        """Frames whose pixels have expired take no memory, and may be lost. One more goes, to find out."""
        while self.flights and (expires_at := self.flights[0].expires_at) is not None and expires_at < now:
            self._bytes -= self.flights.popleft().size_bytes
            self._window = 1

    def rest(self) -> None:
        """The camera has been quiet, so what its last frame met says nothing about its next."""
        if self._live:
            self._window, self.lag_seconds = self._widest, 0.0
