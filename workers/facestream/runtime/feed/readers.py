"""Filling a camera's buffer from its source. A reader gives the jobs, and a decoder thread does them."""

import itertools
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

from facestream.errors import FacestreamError, SourceError, describe
from facestream.runtime.feed.camera import CameraFeed
from facestream.runtime.feed.captures import Break, Capture, prepare, stored_size
from facestream.runtime.feed.decoders import SLICE_SECONDS, Job
from facestream.runtime.feed.window import Window
from facestream.runtime.worker import Worker
from facestream.sources import LiveSource, Shot, Skipped, read
from facestream.sources.pictures import Picture
from facestream.stages.messages import Frame
from facestream.transport.streams.preview import Previews

log = logging.getLogger(__name__)

#: A frame that can hold no face waits for the next search, but for at most this share of its age limit.
_QUIET_SHARE, _MAX_QUIET_SECONDS = 0.2, 0.2
#: A file is read further ahead while fewer than this many of its frames wait, and by as many at a time.
_FILE_FRAMES = 32
_DAMAGE_LOG_SECONDS = 60.0

Item = Capture | Break | Skipped


class Reader:
    def __init__(self, worker: Worker, feed: CameraFeed, window: Window, previews: Previews) -> None:
        self.feed = feed
        #: One of its jobs is waiting or running.
        self.is_busy = False
        self.closed = threading.Event()
        self._worker, self._window, self._previews = worker, window, previews
        self._damage_logged_at = -math.inf

    def close(self) -> None:
        self.closed.set()

    def _job(self, work: Callable[[], list[Item]], on_done: Callable[[CameraFeed], None]) -> Job:
        def finish(items: list[Item]) -> None:
            self.is_busy = False
            if not self.closed.is_set():
                self.feed.put(items)
                on_done(self.feed)

        self.is_busy = True
        return lambda: partial(finish, work())

    def _capture(self, shot: Shot, received_at: float) -> Capture:
        camera, is_picture = self.feed.plan.camera, isinstance(shot, Picture)
        live, sizes = camera.live, (shot.size, stored_size(shot.size, camera))
        frame = Frame(
            *(self.feed.name, 0, 0, shot.source, shot.index, shot.time, received_at, live, *sizes),
            still=is_picture and not live,
            at=None if live else shot.at,
            page=shot.page,
        )
        return Capture(frame, shot, not live, received_at, is_picture)

    def _prepare(self, capture: Capture, is_newest: bool) -> None:
        preview_px = self._previews.wanted(self.feed.name) if is_newest else None
        prepare(capture, self.feed.plan.camera, preview_px)

    def _on_damage(self, message: str) -> None:
        self._worker.metrics.damaged(self.feed.name)
        if time.monotonic() - self._damage_logged_at > _DAMAGE_LOG_SECONDS:
            self._damage_logged_at = time.monotonic()
            log.warning("%s", message, extra={"camera": self.feed.name})


class LiveReader(Reader):
    """Packets wait in the source, undecoded, until a tick asks for them."""

    def __init__(self, worker: Worker, feed: CameraFeed, window: Window, previews: Previews) -> None:
        super().__init__(worker, feed, window, previews)
        self.source = LiveSource(feed.plan.camera, self._on_damage)

    def close(self) -> None:
        super().close()
        self.source.close()

    def job(self, offset_seconds: float, on_done: Callable[[CameraFeed], None]) -> Job | None:
        """`offset_seconds` turns this host's monotonic time into Redis's."""
        if self.is_busy or not (waiting := self.source.waiting()):
            return None
        feed, (oldest, newest) = self.feed, waiting
        self.source.camera = feed.plan.camera
        is_quiet = feed.is_quiet and not self._previews.is_watched(feed.name)
        patience_seconds = min(_QUIET_SHARE * self._window.max_age_seconds, _MAX_QUIET_SECONDS)
        if (
            is_quiet
            and newest + offset_seconds < feed.search_at
            and time.monotonic() - oldest < patience_seconds
        ):
            return None
        return self._job(partial(self._decode, offset_seconds, is_quiet), on_done)

    def _decode(self, offset_seconds: float, is_quiet: bool) -> list[Item]:
        items: list[Item] = []
        is_busy = bool(self.feed.arbitrated.faces) or self._previews.is_watched(self.feed.name)
        taken = self.source.take(self._window.too_late(time.monotonic(), queued=False), is_busy)
        for each in taken:
            if isinstance(each, SourceError):
                self._worker.metrics.reconnected(self.feed.name)
                items.append(Break("down", str(each)))
            elif isinstance(each, Skipped):
                items.append(each)
            else:
                items.append(capture := self._capture(each, each.arrived + offset_seconds))
                if each.catching_up:
                    capture.waiting_since = time.monotonic() + offset_seconds
                # Of a quiet camera's frames, only the one that is due a search is ever read.
                if not is_quiet or each is taken[-1] or capture.is_picture:
                    self._prepare(capture, each is taken[-1])
        return items


class FileReader(Reader):
    def __init__(self, worker: Worker, feed: CameraFeed, window: Window, previews: Previews) -> None:
        super().__init__(worker, feed, window, previews)
        self._sent = feed.record.next - feed.record.first if feed.record.open else 0
        self._shots: Iterator[Shot] | None = None
        self._has_ended = False
        self._bad_files = 0

    def job(self, on_done: Callable[[CameraFeed], None]) -> Job | None:
        if self.is_busy or self._has_ended or len(self.feed.buffer) >= _FILE_FRAMES or self.feed.is_full:
            return None
        return self._job(self._decode, on_done)

    def _decode(self) -> list[Item]:
        items: list[Item] = []
        deadline, error = time.monotonic() + SLICE_SECONDS, ""
        try:
            if self._shots is None:
                shots = read(self.feed.plan.camera, self.closed, self._on_damage, self._on_bad_file)
                self._shots = itertools.islice(shots, self._sent, None)
            for shot in self._shots:
                items.append(capture := self._capture(shot, self._worker.clock.now()))
                self._prepare(capture, is_newest=True)
                if len(items) == _FILE_FRAMES or time.monotonic() > deadline:
                    return items
        except FacestreamError as failure:
            error = str(failure)
        except Exception as failure:
            error = f"{self.feed.name}: reading failed with {describe(failure)}"
        self._shots, self._has_ended = None, True
        if self._bad_files and not error:
            error = f"{self.feed.name}: {self._bad_files} of its files could not be read whole"
        return [*items, Break("ended", error)]

    def _on_bad_file(self, message: str) -> None:
        self._bad_files += 1
        self._worker.metrics.damaged(self.feed.name)
        log.warning("%s", message, extra={"camera": self.feed.name})


class InboxReader(Reader):
    """Its pictures are in the buffer already. They are decoded only when there is room for them."""

    def job(self, most: int, now: float, on_done: Callable[[CameraFeed], None]) -> Job | None:
        head = self.feed.buffer[0] if self.feed.buffer else None
        if self.is_busy or not isinstance(head, Capture) or head.is_decoded:
            return None
        return self._job(partial(self._decode, most, now - self._window.too_late(now, queued=True)), on_done)

    def _decode(self, most: int, margin_seconds: float) -> list[Item]:
        clock, waiting = (
            self._worker.clock,
            [each for each in self.feed.buffer.copy() if isinstance(each, Capture)],
        )
        too_late, deadline = clock.now() - margin_seconds, clock.now() + SLICE_SECONDS
        worthy = (
            each for each in waiting if each.lossless or each.waiting_since >= too_late or each is waiting[-1]
        )
        for capture in itertools.islice((each for each in worthy if not each.is_decoded), most):
            started = clock.now()
            self._prepare(capture, is_newest=True)
            capture.waiting_since += clock.now() - started  # else a huge picture would always be stale
            if clock.now() > deadline:
                break
        return []
