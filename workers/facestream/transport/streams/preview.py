"""Pictures and layers for the page, made only for cameras that somebody is looking at.

The page names those cameras in a set that expires. Feed stores a small colour picture of some of their
frames, arbitrate adds what the stages made of each, and the page reads the newest pair.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import cv2
import msgspec

from facestream.detector.grey import Image, resize
from facestream.stages.messages import Frame, Result, Verdicts
from facestream.transport.connection.link import TROUBLE, Command, Link
from facestream.transport.connection.script import Script

#: How long a picture is kept, and how long a camera stays watched after the page last asked for it.
EXPIRY_MS = 3000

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


def encode_preview(picture: Image, long_side_px: int) -> bytes:
    picture = resize(picture, min(1.0, long_side_px / max(picture.shape[:2])))
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


class Previews:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._watched_key = self._key("watched")
        self._watched: dict[str, _Size] = {}
        self._wanted_at: dict[str, float] = {}

    def poll(self) -> None:
        """Feed's part begins here: learn which cameras are watched."""
        watched = {}
        # Sorted so that `large` comes last, and wins.
        for member in sorted(
            self._link.call(self._watched_key, "ZRANGE", self._watched_key, 0, -1), reverse=True
        ):
            size, _, camera = member.decode().partition(":")
            watched[camera] = _LARGE if size == "large" else _SMALL
        self._watched, self._wanted_at = (
            watched,
            {camera: self._wanted_at.get(camera, 0) for camera in watched},
        )

    def is_watched(self, camera: str) -> bool:
        return camera in self._watched

    def wanted(self, camera: str) -> int | None:
        """The longer side of the picture that the page wants of a camera's newest frame, if it wants one."""
        size, now = self._watched.get(camera), time.monotonic()
        if size is None or now - self._wanted_at.get(camera, 0) < size.interval_seconds:
            return None
        self._wanted_at[camera] = now
        return size.long_side_px

    def store(self, pictures: Iterable[tuple[Frame, bytes]]) -> None:
        keyed = [
            (self._key("picture", each.epoch, each.number, each.camera), jpeg) for each, jpeg in pictures
        ]
        self._write([("SET", key, jpeg, "PX", EXPIRY_MS) for key, jpeg in keyed])

    def annotate(self, verdicts: Verdicts, result: Result, min_face_px: float) -> None:
        """Arbitrate's part, for a frame whose picture feed stored."""
        findings = Findings(verdicts, result, min_face_px)
        key = self._key("findings", findings.frame.camera)
        self._write([("SET", key, msgspec.msgpack.encode(findings), "PX", EXPIRY_MS)])

    def forget(self, camera: str) -> None:
        """The camera's source has ended, and its name may be given to another."""
        self._write([("DEL", self._key("findings", camera))])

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

    def _write(self, commands: Sequence[Command]) -> None:
        # A full or absent server costs the page a picture. The frame's own commit reports the trouble.
        with suppress(*TROUBLE):
            self._link.gather(commands)

    def _read(self, keys: list[str]) -> list[bytes | None]:
        return list(self._link.call(keys[0], "MGET", *keys)) if keys else []
