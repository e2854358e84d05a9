"""Pictures and layers for the page, made only for cameras that somebody is looking at.

The page names those cameras in a set that expires. Feed stores a small colour picture of some of their
frames, arbitrate adds what the stages made of each, and the page reads the newest pair.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import cv2
import msgspec

from facestream.detector.grey import Image, resize
from facestream.stages.messages import Frame, Result, Verdicts
from facestream.transport.connection.link import TROUBLE, Link
from facestream.transport.connection.script import Script

#: How long a picture is kept, and how long a camera stays watched after the page last asked for it.
EXPIRY_MS = 3000

_POLL_SECONDS = 1.0
_JPEG_QUALITY = 80
_WATCH = Script("watch")


class _Size(NamedTuple):
    long_side_px: int
    interval_seconds: float


# The intervals fall a little short of a whole number of frames at 10 a second, which never arrive evenly.
_LARGE = _Size(960, 0.06)
_SMALL = _Size(320, 0.25)


class Findings(msgspec.Struct, frozen=True, array_like=True):
    verdicts: Verdicts
    result: Result
    min_face_px: float  # in the source's pixels

    @property
    def frame(self) -> Frame:
        return self.verdicts.candidates.changes.frame


class Previews:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._watched_key = self._key("watched")
        self._watched: dict[str, _Size] = {}
        self._polled_at = -_POLL_SECONDS
        self._stored_at: dict[str, float] = {}

    def offer(self, camera: str, epoch: int, number: int, colour: Callable[..., Image]) -> bool:
        """Feed's part: store this frame's picture if it is wanted, and say whether it was.

        `colour` is told the longer side that is enough: a JPEG is decoded far sooner at a part of its size.
        """
        now = time.monotonic()
        if now - self._polled_at >= _POLL_SECONDS:
            self._polled_at = now
            self._poll()
        size = self._watched.get(camera)
        if size is None or now - self._stored_at.get(camera, 0) < size.interval_seconds:
            return False
        self._stored_at[camera] = now
        picture = colour(size.long_side_px)
        picture = resize(picture, min(1.0, size.long_side_px / max(picture.shape[:2])))
        _, jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        return self._store(self._key("picture", epoch, number, camera), jpeg.tobytes())

    def annotate(self, verdicts: Verdicts, result: Result, min_face_px: float) -> None:
        """Arbitrate's part, for a frame whose picture feed stored."""
        findings = Findings(verdicts, result, min_face_px)
        self._store(self._key("findings", findings.frame.camera), msgspec.msgpack.encode(findings))

    def watch(self, cameras: Iterable[tuple[str, bool]]) -> None:
        """Ask for pictures of these cameras, each large or not, for the next few seconds."""
        members = [f"{'large' if large else 'small'}:{camera}" for camera, large in cameras]
        _WATCH(self._link, [self._watched_key], [EXPIRY_MS, *members])

    def findings(self, cameras: Sequence[str]) -> list[Findings | None]:
        """What the stages made of each camera's newest picture."""
        packed = self._read([self._key("findings", camera) for camera in cameras])
        return [msgspec.msgpack.decode(item, type=Findings) if item else None for item in packed]

    def pictures(self, frames: Sequence[Frame]) -> list[bytes | None]:
        return self._read([self._key("picture", frame.epoch, frame.number, frame.camera) for frame in frames])

    def _key(self, *parts: object) -> str:
        # All in one slot, so that a cluster gives a page's pictures in one read.
        return self._link.keys.named("{preview}", *map(str, parts))

    def _poll(self) -> None:
        watched = {}
        with suppress(*TROUBLE):
            # Sorted so that `large` comes last, and wins.
            members = self._link.call(self._watched_key, "ZRANGE", self._watched_key, 0, -1)
            for member in sorted(members, reverse=True):
                size, _, camera = member.decode().partition(":")
                watched[camera] = _LARGE if size == "large" else _SMALL
        self._watched = watched
        self._stored_at = {camera: self._stored_at.get(camera, 0) for camera in watched}

    def _store(self, key: str, value: bytes) -> bool:
        # A full or absent server costs the page a picture. The frame's own commit reports the trouble.
        with suppress(*TROUBLE):
            self._link.call(key, "SET", key, value, "PX", EXPIRY_MS)
            return True
        return False

    def _read(self, keys: list[str]) -> list[bytes | None]:
        return list(self._link.call(keys[0], "MGET", *keys)) if keys else []
