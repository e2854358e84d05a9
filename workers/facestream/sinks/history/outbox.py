"""What each sink is owed: an event is queued as it is recorded, and deleted once it is delivered."""

import logging
import sqlite3
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from facestream.config import Sink
from facestream.sinks.history.events import Event
from facestream.times import order

log = logging.getLogger(__name__)


class Pending(NamedTuple):
    """An event or result that a sink has yet to deliver."""

    id: str  # in the Redis stream; empty if it has no place in that stream's order
    camera: str
    json: bytes
    due_at: float
    number: int  # orders a sink's entries


class Outbox:
    def __init__(self, database: sqlite3.Connection, session: int) -> None:
        self._run, self._session = database.execute, session

    def add(self, name: str, sink: Sink, event: Event, entry: str, now: float) -> None:
        if not sink.takes_camera(event.camera):
            return
        key, due_at = (self._session, name, event.camera), None
        if event.type == "camera_down" and sink.min_down_seconds:
            # A camera that is reported down again, as at a new start, has been down since the first report.
            self._run(
                "INSERT OR IGNORE INTO outages VALUES (?, ?, ?, ?)", (*key, event.at + sink.min_down_seconds)
            )
            (due_at,) = self._run(f"SELECT due_at FROM outages WHERE {_CAMERA}", key).fetchone()
        elif event.type == "camera_up" and self._cancel_outage(key, event.at):
            return
        if sink.takes_event(event.type, event.zone):
            when = (entry, now, False) if due_at is None else ("", due_at, True)
            self._run(
                "INSERT INTO outbox (session, sink, camera, json, entry, due_at, held) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (*key, event.json, *when),
            )

    def due(self, sink: str, count: int, now: float, after: int = 0) -> list[Pending]:
        """The oldest. From here on, none of them can be cancelled."""
        key = self._session, sink
        self._run(
            "UPDATE outbox INDEXED BY outbox_held SET held = 0 WHERE session = ? AND sink = ? AND held "
            "AND due_at <= ?",
            (*key, now),
        )
        rows = self._run(
            "SELECT entry, camera, json, due_at, number FROM outbox "
            "WHERE session = ? AND sink = ? AND number > ? AND NOT held ORDER BY number LIMIT ?",
            (*key, after, count),
        )
        return [Pending(*row) for row in rows]

    def remove(self, entries: list[Pending]) -> None:
        for entry in entries:
            self._run("DELETE FROM outbox WHERE number = ?", (entry.number,))

    def remove_delivered(self, sink: str, position: str) -> None:
        """Those up to a stream id, which were delivered while this file was not in use."""
        rows = self._run(
            "SELECT entry, number FROM outbox WHERE session = ? AND sink = ? AND entry != '' ORDER BY 2",
            (self._session, sink),
        )
        for _, number in list(takewhile(lambda row: order(row[0]) <= order(position), rows)):
            self._run("DELETE FROM outbox WHERE number = ?", (number,))

    def keep_newest(self, sinks: Iterable[str], count: int) -> None:
        for sink in sinks:
            if self._run(
                "DELETE FROM outbox WHERE number IN (SELECT number FROM outbox "
                "WHERE session = ? AND sink = ? ORDER BY number DESC LIMIT -1 OFFSET ?)",
                (self._session, sink, count),
            ).rowcount:
                log.warning("sink %s fell behind limits.events_kept, and has missed some", sink)

    def inherit(self, session: int) -> None:
        self._run("UPDATE outbox SET session = ?, entry = '' WHERE session = ?", (self._session, session))
        self._run("UPDATE OR REPLACE outages SET session = ? WHERE session = ?", (self._session, session))

    def _cancel_outage(self, key: tuple[int, str, str], at: float) -> bool:
        """Whether the camera is back so soon that the sink hears of neither its going nor its coming."""
        outage = self._run(f"SELECT due_at FROM outages WHERE {_CAMERA}", key).fetchone()
        if outage is None:
            return False
        self._run(f"DELETE FROM outages WHERE {_CAMERA}", key)
        if at >= outage[0]:
            self._run(f"UPDATE outbox SET held = 0 WHERE {_CAMERA} AND held", key)
            return False
        return self._run(f"DELETE FROM outbox WHERE {_CAMERA} AND held", key).rowcount > 0


_CAMERA = "session = ? AND sink = ? AND camera = ?"
