"""Reading a feeder's inboxes into their cameras' buffers."""

import math
from collections.abc import Iterable

from facestream.config.times import parse_start
from facestream.errors import SettingError
from facestream.runtime.feed.camera import CameraFeed
from facestream.runtime.feed.captures import Capture
from facestream.runtime.worker import Worker
from facestream.stages.messages import Frame
from facestream.transport.connection.entries import ordinal
from facestream.transport.connection.reader import Reader
from facestream.transport.streams import inboxes
from facestream.transport.streams.inboxes import INBOX_LENGTH, Inbox, Posting

MAX_ID_CHARACTERS = 1024

_YEAR_10000_SECONDS = 253_402_300_800


class Inboxes:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._reader: Reader[CameraFeed] = Reader(worker.link, worker.bell)
        self.open: dict[CameraFeed, Inbox] = {}

    def reset(self) -> None:
        self._reader.reset()

    def add(self, feed: CameraFeed) -> None:
        self.open[feed] = Inbox(self._worker.link, feed.name, feed.record.position, feed.record.entries)

    def remove(self, feed: CameraFeed) -> None:
        self.open.pop(feed, None)
        self._reader.cancel(feed)

    def read(self, feed: CameraFeed) -> None:
        """A producer that waits for us has its inbox read only a little ahead."""
        inbox = self.open.get(feed)
        if inbox and not (inbox.is_lossless and len(feed.buffer) >= INBOX_LENGTH) and not feed.is_full:
            self._reader.read(feed, inbox.key, inbox.read_command())

    def wait(self, seconds: float) -> list[CameraFeed]:
        """Wait for pictures, or for the worker's bell. Returns the cameras that got any."""
        filled = []
        for feed, reply in self._reader.wait(seconds):
            if isinstance(reply, Exception):
                if "WRONGTYPE" in str(reply):  # asked again at the next audit
                    continue
                raise reply
            inbox, now = self.open[feed], self._worker.clock.now()
            postings, trimmed = inbox.receive(reply)
            feed.count_trimmed(trimmed)
            max_mb = feed.plan.settings.config.limits.max_image_mb
            feed.put(posted(feed.name, inbox.key, posting, max_mb, now) for posting in postings)
            filled += [feed] * bool(postings)
            self.read(feed)
        return filled

    def release(self, feeds: Iterable[CameraFeed]) -> None:
        """Remove committed entries at once where a producer waits for that."""
        committed = [(feed, self.open[feed]) for feed in feeds if feed in self.open]
        inboxes.trim(
            self._worker.link, [(inbox, feed.position) for feed, inbox in committed if inbox.is_lossless]
        )
        for feed, _ in committed:
            self.read(feed)

    def audit(self, now: float) -> None:
        facts = [
            (inbox, feed.position, bool(feed.buffer) or now - feed.record.frame_at < 3)
            for feed, inbox in self.open.items()
        ]
        for (feed, inbox), trimmed in zip(
            self.open.items(), inboxes.audit(self._worker.link, facts), strict=True
        ):
            feed.count_trimmed(trimmed)
            if inbox.is_replaced:
                inbox.is_replaced, feed.record.position = False, inbox.cursor
                self._reader.cancel(feed)
            self.read(feed)


def posted(camera: str, key: str, posting: Posting, max_mb: float, now: float) -> Capture:
    """An inbox's entry. Its id is the time at which Redis received it, which serves as video time."""
    picture_id = None if posting.id is None else posting.id.decode(errors="backslashreplace")
    at, fault = _true_time(posting.at), ""
    if posting.image is None:
        fault = "it has no `image` field"
    elif len(posting.image) > max_mb * 2**20:
        fault = f"the image is larger than {max_mb:g} MB"
    elif len(picture_id or "") > MAX_ID_CHARACTERS:
        fault = f"the id is longer than {MAX_ID_CHARACTERS} characters"
    elif posting.at is not None and at is None:
        fault = "`at` should be Unix seconds, or a time such as 2025-06-01T21:30:00Z"
    frame = Frame(
        *(camera, 0, 0, key, 0, ordinal(posting.entry)[0] / 1000, now, True, (0, 0), (0, 0)),
        still=picture_id is not None,
        at=at,
        id=picture_id and picture_id[:MAX_ID_CHARACTERS],
        entry=posting.entry.decode(),
    )
    if fault:
        return Capture(frame, None, posting.lossless, now, fault=("unreadable", fault))
    return Capture(frame, posting.image, posting.lossless, now, is_picture=True)


def _true_time(field: bytes | None) -> float | None:
    if field is None:
        return None
    seconds = math.nan
    for parse in float, lambda text: parse_start(text).timestamp():
        try:
            seconds = parse(field[:100].decode())
            break
        except (ValueError, SettingError):
            continue
    return seconds if 0 <= seconds < _YEAR_10000_SECONDS else None
