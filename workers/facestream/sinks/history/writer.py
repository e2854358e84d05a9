"""The history as the sink worker holds it: one transaction records events and queues them for sinks."""

import fcntl
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from facestream.config import Sink
from facestream.sinks.history.database import QUARTER_SECONDS, HistoryError, explained, open_to_write
from facestream.sinks.history.events import Event
from facestream.sinks.history.outbox import Outbox
from facestream.sinks.history.visits import Visits
from facestream.times import START, order, seconds

#: Retention deletes this many events at a time, so that recording never waits long.
_PRUNE_EVENTS = 5000


class History:
    """Safe to share between threads. After a failure it refuses everything: open another.

    With no path it is in memory, and holds only open visits and what sinks are owed.
    """

    def __init__(self, path: Path | None, pipeline: str, keep_days: float) -> None:
        self.path = path
        self.failure: HistoryError | None = None
        #: Names the data in Redis that is being recorded.
        self.token = ""
        #: For each sink, the last entry that was considered for its outbox.
        self.queued_to: dict[str, str] = {}
        self._pipeline, self._keep_seconds = pipeline, keep_days * 86_400
        self._sinks: Mapping[str, Sink] = {}
        self._session, self._recorded_to = 0, START
        self._has_listed = False
        self._lock = threading.Lock()
        self._database = open_to_write(path)
        self._run = self._database.execute
        with explained(path):
            # A recorder locks one byte, at its session's number. The system frees it if the process dies.
            self._locks = path.with_name(f"{path.name}-lock").open("ab") if path else None

    @property
    def position(self) -> str:
        """Read the stream after this."""
        return min([self._recorded_to, *self.queued_to.values()], key=order)

    def begin(self, token: str, sinks: Mapping[str, Sink], now: float) -> None:
        """Record this data in Redis from here on, and settle what this pipeline's earlier sessions left."""
        with self._transaction(durable=True):
            self._run(
                "INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, 0, ?) "
                "ON CONFLICT (token) DO UPDATE SET settled = 0, keep_seconds = excluded.keep_seconds",
                (token, self._pipeline, START, now, self._keep_seconds),
            )
            self._session, pipeline, self._recorded_to = self._run(
                "SELECT id, pipeline, position FROM sessions WHERE token = ?", (token,)
            ).fetchone()
            self._hold(self._session)
            self._visits = Visits(self._database, self._session, pipeline)
            self._outbox = Outbox(self._database, self._session)
            self._sinks, self.queued_to = sinks, {}
            for session, known_at in self._run(
                "SELECT id, known_at FROM sessions WHERE pipeline = ? AND id != ? AND NOT settled "
                "ORDER BY id",
                (pipeline, self._session),
            ).fetchall():
                if self._hold(session):
                    self._inherit(session, pipeline, known_at, now)
            self.token = token

    def has_served(self, sink: str) -> bool:
        with self._transaction():
            return bool(
                self._run(
                    "SELECT 1 FROM sinks WHERE session = ? AND sink = ?", (self._session, sink)
                ).fetchone()
            )

    def configure(
        self,
        sinks: Mapping[str, Sink],
        delivered_to: Mapping[str, str],
        zones: Mapping[str, Collection[str]],
        now: float,
    ) -> None:
        """Follow the settings: the sinks of events, how far each has got by Redis, and cameras' zones."""
        with self._transaction():
            stored = dict(self._run("SELECT sink, position FROM sinks WHERE session = ?", (self._session,)))
            self._sinks = sinks
            self.queued_to = {
                name: max(stored.get(name, START), delivered_to[name], key=order) for name in sinks
            }
            self._save_positions()
            for name in sinks:
                self._outbox.remove_delivered(name, delivered_to[name])
            # A run of sources from the command line lists no cameras, and must not remove the file's.
            self._has_listed |= bool(zones)
            if self._has_listed:
                self._visits.list_places(zones, now)

    def record(self, entries: Sequence[tuple[str, str, bytes]], known_at: float | None, now: float) -> None:
        """Take entries (id, camera, JSON) that follow `position`. At `known_at`, the stream had no more."""
        with self._transaction(durable=bool(entries)):
            if self.path and not self.path.exists():  # SQLite would write on, into a file with no name
                raise HistoryError(f"{self.path}: it has been deleted or moved")
            for entry, camera, json in entries:
                event, place = Event.parse(camera, json, seconds(entry)), order(entry)
                owed = [name for name, position in self.queued_to.items() if place > order(position)]
                if place > order(self._recorded_to):
                    self._recorded_to = entry
                    if event.type:
                        self._end(self._visits, self._visits.orphans(event), owed, now)
                        self._visits.add(event, seconds(entry), self._keep_from(now))
                for name in owed:
                    self.queued_to[name] = entry
                    self._outbox.add(name, self._sinks[name], event, entry, seconds(entry))
            self._save_positions()
            self._run(
                "UPDATE sessions SET position = ?, known_at = coalesce(?, known_at) WHERE id = ?",
                (self._recorded_to, known_at, self._session),
            )

    @contextmanager
    def outbox(self) -> Iterator[Outbox]:
        with self._transaction():
            yield self._outbox

    def now(self) -> tuple[dict[str, bool], list[tuple[str, str, int]]]:
        with self._transaction():
            return self._visits.now()

    def prune(self, now: float, most_queued: int) -> bool:
        """Apply retention, and say whether more is due. In memory, `most_queued` bounds each sink."""
        with self._transaction():
            if self.path is None:
                self._outbox.keep_newest(self._sinks, most_queued)
                return False
            # A run with no pipeline.yaml shares the file of one that may keep its events for longer.
            (longest,) = self._run(
                "SELECT keep_seconds FROM sessions WHERE pipeline != '' AND ? = '' ORDER BY known_at DESC",
                (self._pipeline,),
            ).fetchone() or (0,)
            cutoff = (now - max(self._keep_seconds, longest),)
            old = f"SELECT number FROM events WHERE at < ? LIMIT {_PRUNE_EVENTS}"
            if self._run(f"DELETE FROM events WHERE number IN ({old})", cutoff).rowcount == _PRUNE_EVENTS:
                return True
            for statement in (
                "DELETE FROM counts WHERE place IN (SELECT id FROM places) "
                f"AND quarter < ? / {QUARTER_SECONDS} - 1",
                "DELETE FROM spans WHERE camera IN (SELECT camera FROM places) AND until < ? "
                "AND id NOT IN (SELECT span FROM cameras WHERE span)",
                f"DELETE FROM places WHERE last_at < ? - {QUARTER_SECONDS}",
                "UPDATE places SET first_at = ?1 WHERE first_at < ?1",
                "DELETE FROM outbox WHERE due_at < ? AND NOT held",
            ):
                self._run(statement, cutoff)
            stale = "SELECT id FROM sessions WHERE id != ? AND known_at < ?"
            for (session,) in self._run(stale, (self._session, *cutoff)).fetchall():
                self._forget(session, "cameras", "open_visits", "sinks", "outages", "outbox")
                self._run("DELETE FROM sessions WHERE id = ?", (session,))
            return False

    def close(self) -> None:
        with self._lock:
            self.failure = self.failure or HistoryError(f"{self.path}: closed")
            self._database.close()
            if self._locks:
                self._locks.close()

    @contextmanager
    def _transaction(self, durable: bool = False) -> Iterator[None]:
        """A `durable` one survives a power cut. To lose any other only repeats a delivery."""
        with self._lock:
            if self.failure:
                raise self.failure.with_traceback(None)
            try:
                with explained(self.path), self._database:
                    self._run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                    self._run("BEGIN IMMEDIATE")
                    yield
            except HistoryError as error:
                self.failure = error
                raise

    def _hold(self, session: int) -> bool:
        """False if another process is recording that session."""
        try:
            if self._locks:
                fcntl.lockf(self._locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, session)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def _inherit(self, session: int, pipeline: str, known_at: float, now: float) -> None:
        visits = Visits(self._database, session, pipeline)
        self._outbox.inherit(session)
        self._end(visits, visits.all_ends(known_at), self._sinks, now)
        visits.close(known_at)
        self._run(
            "INSERT OR IGNORE INTO sinks SELECT ?, sink, ? FROM sinks WHERE session = ?",
            (self._session, START, session),
        )
        self._forget(session, "sinks")
        self._run("UPDATE sessions SET settled = 1 WHERE id = ?", (session,))

    def _end(self, visits: Visits, ends: list[Event], sinks: Collection[str], now: float) -> None:
        for end in ends:
            visits.add(end, now, self._keep_from(now))
            for name in sinks:
                self._outbox.add(name, self._sinks[name], end, "", now)

    def _keep_from(self, now: float) -> float | None:
        return now - self._keep_seconds if self.path else None

    def _save_positions(self) -> None:
        rows = [(self._session, *item) for item in self.queued_to.items()]
        self._database.executemany("INSERT OR REPLACE INTO sinks VALUES (?, ?, ?)", rows)

    def _forget(self, session: int, *tables: str) -> None:
        for table in tables:
            self._run(f"DELETE FROM {table} WHERE session = ?", (session,))
