"""Frames between their source and the gate."""

import threading
from collections import deque
from dataclasses import dataclass, field

from facestream.config import Camera
from facestream.detector.grey import Image, analysis_scale
from facestream.sources import Shot

_MAX_FRAMES = 64
_MAX_BYTES = 32 * 2**20
#: A file's frames are handed on this many at a time, which is what makes their transport cheap.
FILE_BATCH = 24


@dataclass(slots=True)
class Still:
    """What is stored of a frame."""

    grey: Image
    source_size: tuple[int, int]
    jpeg: bytes | None  # in colour, for snapshots


@dataclass(slots=True)
class Capture:
    source: str
    index: int
    time: float
    received_at: float
    lossless: bool
    #: A picture from an inbox is decoded only once it is sure to be sent.
    content: Still | bytes | None
    shot: Shot | None = None  # kept for the page's colour picture, and not for long: it is large
    cost_seconds: float = 0.0  # CPU time spent on it so far
    entry: bytes | None = None
    echo: dict[str, str] = field(default_factory=dict)
    is_picture: bool = False

    @property
    def size_bytes(self) -> int:
        return self.content.grey.size if isinstance(self.content, Still) else len(self.content or b"")


@dataclass(slots=True)
class Break:
    """The source has ended, or failed."""

    reason: str
    detail: str = ""


def develop(shot: Shot, camera: Camera, whole: bool) -> Still:
    grey = shot.grey(1 if whole else analysis_scale(camera.min_face_px(shot.size[1], camera.live)))
    if not camera.snapshots:
        return Still(grey, shot.size, None)
    from facestream.sinks.snapshots import encode

    return Still(grey, shot.size, encode(shot.colour()))


class Tray:
    """A camera's waiting frames. One thread may fill it while another empties it."""

    def __init__(self) -> None:
        self._items: deque[Capture | Break] = deque()
        self._bytes = 0
        self._overflow = 0
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._items)

    @property
    def is_full(self) -> bool:
        return len(self._items) >= _MAX_FRAMES or self._bytes >= _MAX_BYTES

    @property
    def has_batch(self) -> bool:
        return len(self._items) >= FILE_BATCH or 2 * self._bytes >= _MAX_BYTES

    def head(self) -> Capture | Break | None:
        try:
            return self._items[0]
        except IndexError:
            return None

    def put(self, item: Capture | Break) -> None:
        with self._changed:
            last = self._items[-1] if self._items else None
            if isinstance(item, Capture):
                self._bytes += item.size_bytes
                if isinstance(last, Capture) and item.shot:
                    last.shot = None
            elif isinstance(last, Break) and last.reason == item.reason:
                last.detail = item.detail
                return
            self._items.append(item)

    def put_live(self, capture: Capture) -> None:
        """For when the feeder's own loop is held up, and cannot drop the oldest frames."""
        with self._changed:
            if self.is_full:
                # Not the head, which the feeder may be looking at.
                later = (item for item in list(self._items)[1:] if isinstance(item, Capture))
                if oldest := next(later, None):
                    self._items = deque(item for item in self._items if item is not oldest)
                    self._bytes -= oldest.size_bytes
                    self._overflow += 1
            self.put(capture)

    def wait_for_room(self, stop: threading.Event) -> None:
        with self._changed:
            while self.is_full and not stop.is_set():
                self._changed.wait(0.25)

    def pop(self) -> Capture | Break:
        with self._changed:
            item = self._items.popleft()
            if isinstance(item, Capture):
                self._bytes -= item.size_bytes
            self._changed.notify()
            return item

    def take_overflow(self) -> int:
        with self._changed:
            overflow, self._overflow = self._overflow, 0
            return overflow
