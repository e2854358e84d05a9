"""From the events stream into the history, which is where sinks of events take them from."""

import contextlib
import logging
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from facestream.sinks.history.database import HistoryError
from facestream.sinks.history.location import history_file
from facestream.sinks.history.writer import History
from facestream.sinks.outlet import CameraNow
from facestream.times import START
from facestream.transport.connection.link import TROUBLE
from facestream.transport.streams import cursors, public

if TYPE_CHECKING:
    from facestream.runtime.worker import Worker

log = logging.getLogger(__name__)

#: How often a file that cannot be written is tried again.
RETRY_SECONDS = 10.0
#: The history notes this often that nothing has happened. An interrupted visit ends at the last note.
_NOTE_SECONDS = 1.0
_QUIET_NOTE_SECONDS = 5.0  # with nobody in view
_PRUNE_SECONDS = 60.0


class Recorder:
    """With the history off, or while its file cannot be written, one in memory takes its place."""

    def __init__(self, worker: "Worker") -> None:
        #: None until it has caught up with the stream.
        self.history: History | None = None
        self.cameras: Mapping[str, CameraNow] | None = None
        #: Notified when there may be something to deliver.
        self.changed = threading.Condition()
        self._worker, self._link = worker, worker.link
        self._cursor = cursors.Cursor(worker.link, worker.link.keys.events, cursors.HISTORY)
        self._config = worker.config
        self._retry_at = self._note_at = self._prune_at = 0.0

    def step(self, block_seconds: float) -> int:
        config = self._worker.config
        if config.history != self._config.history:
            self.close()
        is_edited, self._config = config is not self._config, config
        try:
            is_open = self.history and self.history.path
            if config.history.enabled and not is_open and time.monotonic() >= self._retry_at:
                try:
                    self._open(history_file(config.history, self._link.keys.prefix, claim=True))
                except HistoryError as error:
                    self._fail(error)
            if self.history is None:
                self._open(None)
            assert self.history
            if is_edited:
                self._configure(self.history)
            count = self._read(self.history, block_seconds)
            if count or is_edited:
                self._announce(self.history)
            if time.monotonic() >= self._prune_at:
                more = self.history.prune(self._worker.clock.now(), config.limits.events_kept)
                self._prune_at = 0 if more else time.monotonic() + _PRUNE_SECONDS
        except HistoryError as error:
            self._fail(error)
            return 0
        except TROUBLE:
            self._drop()  # it may have stopped halfway through a change of session or settings
            raise
        return count

    def close(self) -> None:
        with contextlib.suppress(HistoryError, *TROUBLE):
            while self.history and self._read(self.history, 0):
                pass
        self._drop()
        self._retry_at = 0.0
        self._worker.problems.pop("history_unwritable", None)

    def _open(self, path: Path | None) -> None:
        history = History(path, self._config.history.pipeline, self._config.history.keep_days)
        try:
            while self._read(history, 0) >= public.PAGE:
                pass
            self._configure(history)  # sinks may have gone on delivering from memory meanwhile
        except BaseException:
            history.close()
            raise
        if path and self._worker.problems.pop("history_unwritable", None):
            log.info("the history is being written again")
        before = self.history
        self._announce(history)
        if before:
            before.close()

    def _read(self, history: History, block_seconds: float) -> int:
        """Record one page. Returns its length, or a full page's if a new session may have more."""
        now = self._worker.clock.now
        token, page = cursors.events_after(self._link, history.position, block_seconds)
        if token != history.token:
            history.begin(token, self._config.event_sinks, now())
            self._configure(history)
            return public.PAGE
        if page and cursors.was_trimmed_after(self._link, self._link.keys.events, history.position):
            log.warning("the history and sinks fell behind what Redis keeps, and may have missed some events")
        if page or time.monotonic() >= self._note_at:
            history.record([entry[:3] for entry in page], now() if len(page) < public.PAGE else None, now())
            is_quiet = not page and not any(camera.faces[""] for camera in (self.cameras or {}).values())
            self._note_at = time.monotonic() + (_QUIET_NOTE_SECONDS if is_quiet else _NOTE_SECONDS)
            self._cursor.save(history.position)
        return len(page)

    def _configure(self, history: History) -> None:
        sinks, delivered_to = self._config.event_sinks, {}
        for name in sinks:
            cursor = cursors.Cursor(self._link, self._link.keys.events, name)
            delivered_to[name] = cursor.load() or (START if history.has_served(name) else cursor.begin())
        zones = {name: camera.zones for name, camera in self._config.cameras.items() if camera.live}
        history.configure(sinks, delivered_to, zones, self._worker.clock.now())

    def _announce(self, history: History) -> None:
        config, before, (up, counts) = self._config, self.cameras or {}, history.now()
        faces = {name: dict.fromkeys(("", *config.camera(name).zones), 0) for name in (*config.cameras, *up)}
        for name in faces.keys() & before.keys() - config.cameras.keys():
            # A feeder's own cameras are not in the settings, so their zones are known by their visits.
            faces[name] = dict.fromkeys(before[name].faces, 0) | faces[name]
        for name, zone, count in counts:
            if name in faces:
                faces[name][zone] = count
        with self.changed:
            self.cameras = {
                name: CameraNow(bool(up.get(name)), zones, name in config.cameras)
                for name, zones in faces.items()
            }
            self.history = history
            self.changed.notify_all()

    def _fail(self, error: HistoryError) -> None:
        problem = f"The history cannot be written: {error}."
        if self._worker.problems.get("history_unwritable") != problem:
            log.error("the history cannot be written: %s; detection and sinks go on", error)
        if self.history and self.history.failure:
            self._drop()
        self._worker.problems["history_unwritable"] = problem
        self._retry_at = time.monotonic() + RETRY_SECONDS

    def _drop(self) -> None:
        if self.history:
            self.history.close()
        self.history = None
