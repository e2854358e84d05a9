"""From events to the history's tables: visits, counts, and when each camera was watched."""

import logging
import sqlite3
from collections.abc import Collection, Mapping

from facestream.sinks.history.database import QUARTER_SECONDS
from facestream.sinks.history.events import Event

log = logging.getLogger(__name__)

#: A camera whose times are this near to the clock shows the present, even if its producer gives those times.
_PRESENT_SECONDS = 60
_VISIT = "session = ? AND camera = ? AND track_id = ? AND zone = ?"


class Visits:
    """One session's. It follows all open visits, but keeps and counts only those from `keep_from` on."""

    def __init__(self, database: sqlite3.Connection, session: int, pipeline: str) -> None:
        self._run, self._session, self._pipeline = database.execute, session, pipeline
        self._too_old: set[str] = set()

    def add(self, event: Event, now: float, keep_from: float | None) -> None:
        key = self._session, event.camera
        self._run("INSERT OR IGNORE INTO cameras (session, camera) VALUES (?, ?)", key)
        is_live = not event.recording or abs(event.at - now) < _PRESENT_SECONDS
        is_new = (
            keep_from is not None
            and event.recording != "undated"
            and self._is_recent(event, keep_from)
            and self._extend_span(event, is_live)
        )
        visit = (*key, event.track_id, event.zone)
        if event.type == "camera_up":
            self._set_camera(event.camera, "up = ?, present = ?", event.json.decode(), is_live)
        elif event.type == "camera_down":
            self._set_camera(event.camera, "span = NULL, up = NULL, present = 0")
        elif event.type.endswith("_left"):
            start = self._run(f"SELECT at, counted FROM open_visits WHERE {_VISIT}", visit).fetchone()
            self._run(f"DELETE FROM open_visits WHERE {_VISIT}", visit)
            if is_new := bool(start and start[1]):
                self._count(event, start[0], 0, 1, event.duration)
        is_new = is_new and self._store(event)
        if event.type.endswith("_entered"):
            if is_new:
                self._count(event, event.at, 1, 0, 0)
            if event.track_id:
                self._run(
                    "INSERT OR IGNORE INTO open_visits VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (*visit, event.at, is_new, event.json.decode()),
                )
        if event.type == "camera_down" and (
            event.reason == "removed" or (event.recording and event.reason == "ended")
        ):
            self._retire(event.camera, event.at, forget=event.reason == "removed")

    def orphans(self, event: Event) -> list[Event]:
        """Ends for what this event shows to be over: a failover or an upgrade has lost their own ends."""
        if event.type == "camera_up":
            return self._camera_ends(event.camera, 0)
        if event.type == "camera_down":
            return self._ends(event.camera, None)
        # A track's id is CAMERA:EPOCH:NUMBER, and no track outlives its epoch.
        epoch = event.track_id.rpartition(":")[0]
        return self._ends(event.camera, epoch + ":") if epoch and event.type == "face_entered" else []

    def all_ends(self, known_at: float) -> list[Event]:
        """An end for everything that is open, at the last time known."""
        cameras = self._run("SELECT camera, present FROM cameras WHERE session = ?", (self._session,))
        return [
            end
            for camera, present in cameras.fetchall()
            for end in self._camera_ends(camera, known_at if present else 0)
        ]

    def list_places(self, cameras: Mapping[str, Collection[str]], now: float) -> None:
        """Follow the settings, which give each camera's zones."""
        listed = {(camera, zone) for camera, zones in cameras.items() for zone in ("", *zones)}
        before = self._run("SELECT camera, zone FROM places WHERE pipeline = ? AND listed", (self._pipeline,))
        for camera, zone in set(before) - listed:
            self._run(
                "UPDATE places SET listed = 0, last_at = ? WHERE camera = ? AND zone = ?", (now, camera, zone)
            )
            if not zone:
                self._retire(camera, now, forget=False)  # also zones that the settings never listed
                self._run(
                    "DELETE FROM cameras WHERE session = ? AND camera = ? AND up IS NULL",
                    (self._session, camera),
                )
        for place in listed:
            self._run(
                "INSERT INTO places VALUES (NULL, ?, ?, ?, 1, ?, NULL) ON CONFLICT (camera, zone) "
                "DO UPDATE SET pipeline = excluded.pipeline, listed = 1, last_at = NULL",
                (*place, self._pipeline, now),
            )

    def close(self, known_at: float) -> None:
        """The session is over, and with it the cameras that the settings do not list."""
        for (camera,) in self._run(
            "SELECT camera FROM cameras WHERE session = ?", (self._session,)
        ).fetchall():
            self._retire(camera, known_at, forget=True)

    def now(self) -> tuple[dict[str, bool], list[tuple[str, str, int]]]:
        """Whether each camera is up, and the number of open visits in each place that has any."""
        key = (self._session,)
        cameras = self._run("SELECT camera, up IS NOT NULL FROM cameras WHERE session = ?", key).fetchall()
        counts = self._run(
            "SELECT camera, zone, count(*) FROM open_visits WHERE session = ? GROUP BY 1, 2", key
        )
        return dict(cameras), counts.fetchall()

    def _is_recent(self, event: Event, keep_from: float) -> bool:
        if event.at < keep_from and event.recording and event.camera not in self._too_old:
            self._too_old.add(event.camera)
            log.warning("%s: the recording is older than history.keep_days, and is not counted", event.camera)
        return event.at >= keep_from

    def _extend_span(self, event: Event, is_live: bool) -> bool:
        """Note that the camera was watched at this time. False if a recording shows that time once more."""
        camera, at = event.camera, event.at
        (span,) = self._run(
            "SELECT span FROM cameras WHERE session = ? AND camera = ?", (self._session, camera)
        ).fetchone()
        if event.type == "camera_up" or (span is None and event.type.endswith("_entered")):
            span = self._run("INSERT INTO spans VALUES (NULL, ?, ?, ?)", (camera, at, at)).lastrowid
            self._set_camera(camera, "span = ?", span)
        self._run("UPDATE spans SET until = max(until, ?) WHERE id = ?", (at, span))
        for zone in {"", event.zone} if not event.type.endswith("_left") else ():
            self._run(
                "INSERT INTO places VALUES (NULL, ?1, ?2, ?3, 0, ?4, ?5) ON CONFLICT (camera, zone) "
                # The max is NULL if either value is.
                "DO UPDATE SET first_at = min(first_at, ?4), last_at = max(last_at, ?5)",
                (camera, zone, self._pipeline, at, None if is_live else at),
            )
        seen = "SELECT 1 FROM spans WHERE camera = ?1 AND until >= ?2 AND since <= ?2 AND id IS NOT ?3"
        return not (event.recording and self._run(seen, (camera, at, span)).fetchone())

    def _store(self, event: Event) -> bool:
        """False if it is there already."""
        row = event.at, event.id, event.camera, event.type, event.json.decode()
        return self._run("INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?, ?)", row).rowcount > 0

    def _count(self, event: Event, began_at: float, visits: int, ended: int, dwell_seconds: float) -> None:
        self._run(
            "INSERT INTO counts SELECT id, ?3, ?4, ?5, ?6 FROM places WHERE camera = ?1 AND zone = ?2 "
            "ON CONFLICT (place, quarter) DO UPDATE "
            "SET visits = visits + ?4, ended = ended + ?5, dwell_seconds = dwell_seconds + ?6",
            (event.camera, event.zone, int(began_at // QUARTER_SECONDS), visits, ended, dwell_seconds),
        )

    def _camera_ends(self, camera: str, known_at: float) -> list[Event]:
        """Its visits' ends, and then its own if it is up."""
        at = max(self._watched_until(camera), known_at)
        ups = self._run(
            "SELECT up FROM cameras WHERE session = ? AND camera = ? AND up IS NOT NULL",
            (self._session, camera),
        )
        downs = [Event.parse(camera, up.encode(), at).interrupted(at) for (up,) in ups]
        return self._ends(camera, None, at) + downs

    def _ends(self, camera: str, spared: str | None, at: float | None = None) -> list[Event]:
        """Zones first. Tracks whose ids begin with `spared` stay open."""
        starts = [
            Event.parse(camera, json.encode(), began_at)
            for track_id, json, began_at in self._run(
                "SELECT track_id, json, at FROM open_visits WHERE session = ? AND camera = ? "
                "ORDER BY zone = '', at",
                (self._session, camera),
            )
            if not (spared and track_id.startswith(spared))
        ]
        return [start.interrupted(at or self._watched_until(camera)) for start in starts]

    def _watched_until(self, camera: str) -> float:
        row = self._run(
            "SELECT until FROM spans JOIN cameras ON span = id WHERE session = ? AND cameras.camera = ?",
            (self._session, camera),
        ).fetchone()
        return float(row[0]) if row else 0.0

    def _set_camera(self, camera: str, assignments: str, *values: object) -> None:
        self._run(
            f"UPDATE cameras SET {assignments} WHERE session = ? AND camera = ?",
            (*values, self._session, camera),
        )

    def _retire(self, camera: str, at: float, forget: bool) -> None:
        self._run(
            "UPDATE places "
            "SET last_at = max(?, (SELECT coalesce(max(until), 0) FROM spans WHERE camera = ?2)) "
            "WHERE camera = ?2 AND last_at IS NULL AND NOT listed",
            (at, camera),
        )
        if forget:
            self._run("DELETE FROM cameras WHERE session = ? AND camera = ?", (self._session, camera))
