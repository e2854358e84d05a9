"""Filling a camera's tray: from a source, in a thread of its own, or from an inbox."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterator

from facestream.config import Camera
from facestream.errors import FacestreamError, SourceError
from facestream.runtime.feed.buffer import FILE_BATCH, Break, Capture, Still, Tray, develop
from facestream.runtime.feed.plan import Plan
from facestream.runtime.worker import Worker
from facestream.sources import Shot, follow, read
from facestream.sources.pictures import Picture
from facestream.transport.connection.entries import ordinal
from facestream.transport.streams.inboxes import Posting

log = logging.getLogger(__name__)

MAX_ID_CHARACTERS = 1024

_RETRY_SECONDS = 2.0
_DAMAGE_LOG_SECONDS = 60.0


class SourceTap(threading.Thread):
    """A daemon, because a decoder can block for seconds where no signal reaches it."""

    def __init__(
        self, worker: Worker, name: str, camera: Camera, tray: Tray, ring: Callable[[], None]
    ) -> None:
        super().__init__(name=f"camera {name}", daemon=True)
        self.stop = threading.Event()
        #: Frames of a file that an earlier feeder has sent.
        self.skip = 0
        self._worker, self._name, self._camera, self._tray, self._ring = worker, name, camera, tray, ring
        self._cpu_seconds = 0.0
        self._damage_logged_at = -_DAMAGE_LOG_SECONDS

    def run(self) -> None:
        while not self.stop.is_set():
            try:
                (self._follow if self._camera.live else self._read)()
                error = ""
            except FacestreamError as failure:
                error = str(failure)
            except Exception as failure:  # its text could hold the URL, and so a password
                error = f"{self._name}: reading failed with {type(failure).__name__}"
            if not self._camera.live:
                return self._hand(Break("ended", error))
            self._hand(Break("down", error))
            self.stop.wait(_RETRY_SECONDS)

    def _follow(self) -> None:
        for item in follow(self._camera, self.stop, self._on_damage):
            if isinstance(item, SourceError):
                self._worker.metrics.reconnected(self._name)
                self._hand(Break("down", str(item)))
            else:
                self._tray.put_live(self._capture(item, keep_shot=True))
                self._ring()

    def _read(self) -> None:
        shots: Iterator[Shot] = read(self._camera, self.stop, self._on_damage)
        for shot in itertools.islice(shots, self.skip, None):
            self._tray.wait_for_room(self.stop)
            if self.stop.is_set():
                return
            had_batch = self._tray.has_batch
            self._tray.put(self._capture(shot, keep_shot=shot.index % FILE_BATCH == 0))
            # The first frame goes at once, so that the networks load while the rest are decoded.
            if (self._tray.has_batch and not had_batch) or shot.index == 0:
                self._ring()

    def _capture(self, shot: Shot, keep_shot: bool) -> Capture:
        received_at, still = (
            self._worker.clock.now(),
            develop(shot, self._camera, isinstance(shot, Picture) and not self._camera.live),
        )
        before, self._cpu_seconds = self._cpu_seconds, time.thread_time()
        lossless, kept = not self._camera.live, shot if keep_shot else None
        capture = Capture(shot.source, shot.index, shot.time, received_at, lossless, still, kept)
        capture.cost_seconds = self._cpu_seconds - before
        capture.is_picture = isinstance(shot, Picture)
        return capture

    def _hand(self, item: Break) -> None:
        if not self.stop.is_set():
            self._tray.put(item)
            self._ring()

    def _on_damage(self, message: str) -> None:
        self._worker.metrics.damaged(self._name)
        if time.monotonic() - self._damage_logged_at > _DAMAGE_LOG_SECONDS:
            self._damage_logged_at = time.monotonic()
            log.warning("%s", message, extra={"camera": self._name})


def posted(key: str, posting: Posting, now: float) -> Capture:
    """An inbox's entry. Its id is the time at which Redis received it, which serves as video time."""
    echo = {"entry": posting.entry.decode()}
    if posting.id is not None:
        echo["id"] = posting.id.decode(errors="backslashreplace")
    seconds = ordinal(posting.entry)[0] / 1000
    return Capture(
        key, 0, seconds, now, posting.lossless, posting.image, entry=posting.entry, echo=echo, is_picture=True
    )


def unwrap(capture: Capture, plan: Plan) -> tuple[Shot | None, Still]:
    """A capture's pixels. Raises SourceError for an inbox's entry that holds no acceptable picture."""
    limit_mb = plan.settings.config.limits.max_image_mb
    if isinstance(capture.content, Still):
        return capture.shot, capture.content
    if capture.content is None:
        raise SourceError("it has no `image` field")
    if len(capture.content) > limit_mb * 2**20:
        raise SourceError(f"the image is larger than {limit_mb:g} MB")
    if len(capture.echo.get("id", "")) > MAX_ID_CHARACTERS:
        raise SourceError(f"the id is longer than {MAX_ID_CHARACTERS} characters")
    picture = Picture(capture.content)
    return picture, develop(picture, plan.camera, "id" in capture.echo)
