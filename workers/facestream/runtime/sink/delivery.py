"""One sink's work: read a public stream, deliver, and only then move the cursor."""

import itertools
import logging
import time
from collections import deque

from facestream.config import JsonlSink, Sink, WebhookSink
from facestream.errors import SettingError
from facestream.sinks.outlet import Outlet, RefusalError
from facestream.transport.connection.link import Link
from facestream.transport.queues import dead
from facestream.transport.streams import public
from facestream.transport.streams.public import Entry

log = logging.getLogger(__name__)

MAX_RETRY_SECONDS = 10.0


class _Queue:
    """A sink's entries after a position, read a page at a time however few it delivers at once."""

    def __init__(self, link: Link, stream: str, sink: Sink, position: str) -> None:
        self._link, self._stream, self._cameras = link, stream, frozenset(sink.cameras)
        self.read_to = position
        self.entries: deque[Entry] = deque()

    def fill(self, block_seconds: float) -> bool:
        """Read on if nothing is left, and say whether the stream had more."""
        if self.entries:
            return False
        page = public.after(self._link, self._stream, self.read_to, block_seconds=block_seconds)
        self.entries.extend(entry for entry in page if not self._cameras or entry.camera in self._cameras)
        self.read_to = page[-1].id if page else self.read_to
        return bool(page)


class Delivery:
    """A refused entry is given up only once the receiver has taken a later one, and still refuses it.

    Until then the fault may be the sink's: many receivers answer a wrong secret as they do a wrong entry.
    """

    def __init__(self, link: Link, name: str, sink: Sink) -> None:
        self._link, self._name, self._sink = link, name, sink
        self._stream = link.keys.events if sink.send == "events" else link.keys.results
        self._cursor = public.Cursor(link, self._stream, name)
        self._outlet: Outlet | None = None
        self._queue: _Queue | None = None
        self._untried: _Queue | None = None  # what follows a refused entry
        self._retry_at = 0.0
        self._taken: Entry | None = None  # out of turn

    def step(self, block_seconds: float) -> int:
        """Deliver one batch, and return how many lines it held."""
        queue = self._queue = self._queue or self._after(self._cursor.load() or self._cursor.begin())
        outlet = self._outlet = self._outlet or _open(self._sink)
        outlet.check()
        before = queue.read_to
        if queue.fill(block_seconds):
            if public.was_trimmed_after(self._link, self._stream, before):
                log.warning("sink %s fell behind what Redis keeps, and may have missed some", self._name)
            if not queue.entries:
                self._cursor.save(queue.read_to)
        if self._untried and not self._untried.entries:
            self._untried.fill(block_seconds)
            if not self._untried.entries and time.monotonic() < self._retry_at:
                return 0
        batch = list(itertools.islice(queue.entries, outlet.batch))
        if not batch or not self._settle(outlet, batch):
            return 0
        for _ in batch:
            queue.entries.popleft()
        self._cursor.save(batch[-1].id if queue.entries else queue.read_to)
        return len(batch)

    def done(self) -> bool:
        position = self._cursor.load()
        return position is not None and not public.after(self._link, self._stream, position, 1)

    def close(self) -> None:
        if self._outlet:
            self._outlet.close()
        self._outlet = None

    def _after(self, position: str) -> _Queue:
        return _Queue(self._link, self._stream, self._sink, position)

    def _settle(self, outlet: Outlet, batch: list[Entry]) -> bool:
        """Whether the batch is done with. Only an outlet that takes one line at a time refuses."""
        first = batch[0]
        if self._taken and first.order >= self._taken.order:
            taken, self._taken = self._taken, None
            if first.id == taken.id:
                return True
        try:
            outlet.deliver([(entry.camera, entry.json) for entry in batch])
        except RefusalError as refusal:
            if self._taken is None:
                self._try_the_next(outlet, first, refusal)
                return False
            dead.set_aside(self._link, self._name, first, str(refusal))
            log.warning(
                "sink %s: %s; set %s aside in %s", self._name, refusal, first.id, self._link.keys.dead
            )
        self._untried = None
        return True

    def _try_the_next(self, outlet: Outlet, refused: Entry, refusal: RefusalError) -> None:
        self._retry_at = time.monotonic() + MAX_RETRY_SECONDS
        if self._untried is None:
            log.warning("sink %s: %s to %s; retrying, and trying later ones", self._name, refusal, refused.id)
            self._untried = self._after(refused.id)
        elif self._untried.entries:
            later = self._untried.entries[0]
            try:
                outlet.deliver([(later.camera, later.json)])
            except RefusalError:
                self._untried.entries.popleft()
            else:
                self._taken, self._untried = later, None


def _open(sink: Sink) -> Outlet:
    if isinstance(sink, JsonlSink):
        from facestream.sinks.jsonl import JsonlFile

        return JsonlFile(sink.path)
    if isinstance(sink, WebhookSink):
        from facestream.sinks.webhook import Webhook

        return Webhook(sink)
    try:
        from facestream.sinks.mqtt import Mqtt
    except ModuleNotFoundError:
        raise SettingError("MQTT needs paho-mqtt: pip install 'facestream[mqtt]'") from None
    return Mqtt(sink)
