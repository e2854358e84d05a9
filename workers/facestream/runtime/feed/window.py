"""Backpressure: one cap on a feeder's frames in flight, which its cameras fill in turn.

The cap is the number of frames sent in the last half second that have already come out, and a few more.
While the pipeline keeps up, nearly all have, and the cap is never reached. When it does not, its queues hold
about a quarter of a second's work, whatever its speed and whatever the link's.
"""

import heapq
import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

#: A frame that has come out makes room for another until this share of the age limit after it was sent.
_CREDIT_SHARE = 0.5
#: The same for a frame that can wait. It is shorter, so that files make way for live cameras.
_LOSSLESS_CREDIT_SECONDS = 0.25
#: The cap when nothing has come out. It is enough to keep one worker of each stage busy.
LEAST_FRAMES = 4
#: A live frame is worth sending while it can still come out within this share of its age limit.
_WORTH_SHARE = 0.6


class Flight(NamedTuple):
    number: int
    sent_at: float
    pixels: str
    size_bytes: int
    expires_at: float  # of its pixels; infinite for a frame that waits for as long as it takes

    @property
    def is_lossless(self) -> bool:
        return self.expires_at == math.inf


class Sender(Protocol):
    name: str

    def send_next(self, now: float) -> bool: ...


Camera = TypeVar("Camera", bound=Sender)


class Window:
    def __init__(self, max_age_seconds: float = 1) -> None:
        self.max_age_seconds = max_age_seconds
        self.least_frames = LEAST_FRAMES
        #: Nothing is sent while the frames in flight take this much.
        self.budget_bytes = math.inf
        #: The link's own delay, there and back. It is no sign of overload.
        self.round_trip_seconds = 0.0
        #: By camera, for those that have any.
        self.flights: dict[str, deque[Flight]] = {}
        self.size_bytes = 0
        #: How long the oldest frame had been in flight when the feeder last asked.
        self.delay_seconds = 0.0
        self._credits: list[float] = []  # a heap of the times at which they lapse
        self._frames = 0
        self._stuck: set[str] = set()

    @property
    def age_limit_seconds(self) -> float:
        """A far feeder's frame waits for the commit before its own too, and that is not held against it."""
        return self.max_age_seconds + 2 * self.round_trip_seconds

    def room(self, now: float) -> int:
        while self._credits and self._credits[0] < now:
            heapq.heappop(self._credits)
        if self.size_bytes >= self.budget_bytes:
            return 0
        return max(0, self.least_frames + len(self._credits) - self._frames)

    def share(self, queue: dict[Camera, None], now: float, may_send: Callable[[Camera], bool]) -> int:
        """Send one frame of each camera in turn, while there is room. One that sends goes to the back."""
        ready, sent = deque(filter(may_send, queue)), 0
        while ready and self.room(now):
            camera = ready.popleft()
            if camera.name not in self._stuck and camera.send_next(now):
                queue[camera] = queue.pop(camera)
                ready.append(camera)
                sent += 1
        return sent

    def too_late(self, now: float, *, queued: bool) -> float:
        """Live frames that arrived before this are not worth decoding, or if `queued`, not worth sending."""
        worth_seconds = _WORTH_SHARE * self.max_age_seconds + 2 * self.round_trip_seconds
        if queued:  # it is sent when there is room, and then the queues are as long as the cap lets them be
            worth_seconds -= max(
                self.delay_seconds, 0 if self.room(now) else _CREDIT_SHARE * self.max_age_seconds / 2
            )
        return now - worth_seconds

    def add(self, camera: str, flight: Flight) -> None:
        self.flights.setdefault(camera, deque()).append(flight)
        self._frames += camera not in self._stuck
        self.size_bytes += flight.size_bytes

    def settle(self, camera: str, below: int) -> None:
        """Arbitrate has dealt with a camera's frames below this number. `review` must follow."""
        flights = self.flights.get(camera, deque())
        while flights and flights[0].number < below:
            flight = flights.popleft()
            self.size_bytes -= flight.size_bytes
            seconds = max(
                0 if flight.is_lossless else _CREDIT_SHARE * self.max_age_seconds, _LOSSLESS_CREDIT_SECONDS
            )
            heapq.heappush(self._credits, flight.sent_at + seconds + 4 * self.round_trip_seconds)

    def forget(self, camera: str) -> None:
        self.size_bytes -= sum(flight.size_bytes for flight in self.flights.pop(camera, ()))

    def review(self, now: float) -> None:
        """After news from arbitrate. A camera whose frames are stuck leaves its room to the others."""
        self._frames, self.delay_seconds, self._stuck = 0, 0, set()
        for camera, flights in list(self.flights.items()):
            while flights and flights[0].expires_at < now:  # these take no memory, and may be lost
                self.size_bytes -= flights.popleft().size_bytes
            if not flights:
                del self.flights[camera]
            elif (delay := now - flights[0].sent_at) > max(
                self.max_age_seconds, 1
            ) + 4 * self.round_trip_seconds:
                self._stuck.add(camera)
            else:
                self._frames += len(flights)
                self.delay_seconds = max(self.delay_seconds, delay)
