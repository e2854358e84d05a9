"""What a sink has yet to deliver: events wait in the history, and results in their stream."""

import contextlib
import itertools
import logging
from collections import deque
from collections.abc import Callable, Mapping
from typing import Protocol

from facestream.config import Sink
from facestream.runtime.sink.recorder import Recorder
from facestream.sinks.history.database import HistoryError
from facestream.sinks.history.outbox import Pending
from facestream.sinks.history.writer import History
from facestream.sinks.outlet import CameraNow
from facestream.times import order, seconds
from facestream.transport.connection.link import Link
from facestream.transport.streams import cursors, public
from facestream.transport.streams.cursors import Cursor

log = logging.getLogger(__name__)


class Backlog(Protocol):
    @property
    def cameras(self) -> Mapping[str, CameraNow] | None:
        """The present state of what the entries tell of; None until that is known."""

    def first(self, count: int, block_seconds: float) -> list[Pending]:
        """The oldest entries. They stay until they are removed."""

    def after(self, entry: Pending, count: int) -> list[Pending]: ...

    def remove(self, entries: list[Pending], in_turn: bool = True) -> None: ...


class EventBacklog:
    """Its cursor in Redis says what was delivered while a history was out of use, or on another host."""

    def __init__(self, link: Link, name: str, recorder: Recorder, now: Callable[[], float]) -> None:
        self._name, self._recorder, self._now = name, recorder, now
        self._cursor = Cursor(link, link.keys.events, name)
        self._history: History | None = None  # that the last entries came from
        self._saved: tuple[str, str] | None = None

    @property
    def cameras(self) -> Mapping[str, CameraNow] | None:
        return self._recorder.cameras

    def first(self, count: int, block_seconds: float) -> list[Pending]:
        changed, before = self._recorder.changed, self._recorder.cameras
        if not (entries := self._first(count)):
            with changed:
                changed.wait_for(lambda: self._recorder.cameras is not before, block_seconds)
        return entries

    def after(self, entry: Pending, count: int) -> list[Pending]:
        assert self._history
        with contextlib.suppress(HistoryError), self._history.outbox() as outbox:
            return outbox.due(self._name, count, self._now(), entry.number)
        return []

    def remove(self, entries: list[Pending], in_turn: bool = True) -> None:
        assert self._history
        with contextlib.suppress(HistoryError), self._history.outbox() as outbox:  # the recorder reports it
            outbox.remove(entries)
        if in_turn and (ids := [entry.id for entry in entries if entry.id]):
            self._cursor.save(ids[-1])

    def _first(self, count: int) -> list[Pending]:
        history = self._history = self._recorder.history
        if history is None:
            return []
        try:
            with history.outbox() as outbox:
                entries = outbox.due(self._name, count, self._now())
                token, position = history.token, history.queued_to.get(self._name)
        except HistoryError:
            return []
        if not entries and position and (token, position) != self._saved:
            self._cursor.save(position)
            self._saved = token, position
        return entries


class ResultBacklog:
    """Reads a page at a time, however few its sink delivers at once."""

    def __init__(self, link: Link, name: str, sink: Sink) -> None:
        self._link, self._name, self._sink = link, name, sink
        self.cameras: Mapping[str, CameraNow] = {}  # results tell of none
        self._cursor = Cursor(link, link.keys.results, name)
        self._entries: deque[Pending] = deque()
        self._read_to: str | None = None
        self._taken: Pending | None = None  # out of turn

    def first(self, count: int, block_seconds: float) -> list[Pending]:
        if not self._entries:
            stream = self._link.keys.results
            before = self._read_to = self._read_to or self._cursor.load() or self._cursor.begin()
            if page := public.after(self._link, stream, before, block_seconds=block_seconds):
                if cursors.was_trimmed_after(self._link, stream, before):
                    log.warning("sink %s fell behind what Redis keeps, and may have missed some", self._name)
                self._read_to = page[-1].id
                self._entries.extend(self._own(page))
                self.remove([])
        return list(itertools.islice(self._entries, count))

    def after(self, entry: Pending, count: int) -> list[Pending]:
        position = entry.id
        while page := public.after(self._link, self._link.keys.results, position):
            if own := self._own(page):
                return own[:count]
            position = page[-1].id
        return []

    def remove(self, entries: list[Pending], in_turn: bool = True) -> None:
        if not in_turn:
            (self._taken,) = entries
            self._entries = deque(entry for entry in self._entries if entry != self._taken)
            return
        for _ in entries:
            self._entries.popleft()
        if self._read_to and not self._entries:
            self._cursor.save(self._read_to)
        elif entries:
            self._cursor.save(entries[-1].id)

    def _own(self, page: list[public.Entry]) -> list[Pending]:
        own = (Pending(*entry[:3], seconds(entry.id), order(entry.id)) for entry in page)
        return [entry for entry in own if self._sink.takes_camera(entry.camera) and entry != self._taken]
