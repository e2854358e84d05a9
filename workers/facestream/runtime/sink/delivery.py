"""One sink's work: deliver the oldest of its backlog, and only then remove it."""

import contextlib
import logging

from facestream.config import JsonlSink, Sink, WebhookSink
from facestream.errors import FacestreamError, SettingError
from facestream.runtime.sink.backlog import Backlog
from facestream.sinks.history.outbox import Pending
from facestream.sinks.outlet import Outlet, RefusalError
from facestream.transport.connection.link import Link
from facestream.transport.queues import dead
from facestream.transport.streams.public import Entry

log = logging.getLogger(__name__)

#: With each retry of a refused entry, twice as many later ones are tried, up to this.
_MAX_TRIED_AT_ONCE = 16


class Delivery:
    """A refused entry is given up only once the receiver has taken a later one, and still refuses it.

    Until then the fault may be the sink's: many receivers answer a wrong secret as they do a wrong entry.
    """

    def __init__(self, link: Link, name: str, sink: Sink, backlog: Backlog) -> None:
        #: When the oldest undelivered entry came, by Redis's clock.
        self.waiting_since: float | None = None
        self._link, self._name, self._sink, self._backlog = link, name, sink, backlog
        self._outlet: Outlet | None = None
        self._refused: Pending | None = None
        self._tried: Pending | None = None  # the last of those after it
        self._to_try = 1
        self._taken_at = 0.0  # when the entry came that was last taken out of turn

    def step(self, block_seconds: float) -> int:
        """Deliver one batch, and return how many lines it held. The caller backs off after an error."""
        batch = self._backlog.first(self._outlet.batch if self._outlet else 1, block_seconds)
        self.waiting_since = batch[0].due_at if batch else None
        outlet = self._outlet = self._outlet or _open(self._sink)
        outlet.check()
        self._show(outlet)
        if not batch:
            return 0
        try:
            _send(outlet, batch)
        except RefusalError as refusal:  # only from an outlet that takes one line at a time
            (entry,) = batch
            if entry.due_at > self._taken_at:
                if not self._try_later_ones(outlet, entry):
                    raise
                return 1
            dead.set_aside(self._link, self._name, Entry(*entry[:3]), str(refusal))
            log.warning(
                "sink %s: %s; set %s aside in %s", self._name, refusal, entry.id, self._link.keys.dead
            )
        self._backlog.remove(batch)
        return len(batch)

    def close(self) -> None:
        if self._outlet:
            with contextlib.suppress(FacestreamError):
                self._outlet.check()
                self._show(self._outlet)
            self._outlet.close()
        self._outlet = None

    def _show(self, outlet: Outlet) -> None:
        if (cameras := self._backlog.cameras) is not None:
            outlet.show(cameras)

    def _try_later_ones(self, outlet: Outlet, refused: Pending) -> bool:
        """Whether the receiver takes one. None is tried twice."""
        if refused != self._refused or self._tried is None:
            self._refused, self._tried, self._to_try = refused, refused, 1
        count, self._to_try = self._to_try, min(2 * self._to_try, _MAX_TRIED_AT_ONCE)
        for entry in self._backlog.after(self._tried, count):
            try:
                _send(outlet, [entry])
            except RefusalError:
                self._tried = entry
            else:
                self._taken_at = max(entry.due_at, refused.due_at)
                self._backlog.remove([entry], in_turn=False)
                return True
        return False


def _send(outlet: Outlet, entries: list[Pending]) -> None:
    outlet.deliver([(entry.camera, entry.json) for entry in entries])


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
        raise SettingError("MQTT needs paho-mqtt: install the `mqtt` extra") from None
    return Mqtt(sink)
