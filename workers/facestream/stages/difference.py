"""Difference: compare a camera's frames with its background, and decide what to search and when."""

import math
from binascii import crc32
from typing import cast

import cv2
import msgspec
import numpy as np

from facestream.config import Camera
from facestream.detector.grey import Image, resize
from facestream.stages import tiles
from facestream.stages.areas import unmasked_tiles
from facestream.stages.messages import Changes, Frame, Read

#: Every tile is searched this often in video time, which finds what a search missed and never moved again.
REFRESH_SECONDS = 4.0

#: Stored pixels around the changed tiles that a search sees too: tight crops lose faces.
_PAD_PX = 8
#: Frame times are rounded, and a search that is due within this is due now.
_SLACK_SECONDS = 0.005
#: A picture in which more than this share of the tiles changed has little to do with the one before.
_UNRELATED_SHARE = 0.5


def is_due(seconds: float, last_search_seconds: float | None, camera: Camera) -> bool:
    """Whether a frame at this video time is compared with the background. Between searches none is."""
    interval = camera.search_interval_seconds
    return last_search_seconds is None or seconds + _SLACK_SECONDS - last_search_seconds >= interval


def is_unrelated(means: Image, before: Image) -> bool:
    """A producer may send unrelated pictures in quick succession. Each is then searched, due or not."""
    return means.shape != before.shape or tiles.marked_share(tiles.changed(means, before)) > _UNRELATED_SHARE


class _Memory(msgspec.Struct, array_like=True):
    first: Frame
    background: bytes
    compared_at: float | None
    refreshed_at: float


class Differencer:
    """One camera's background: what each tile looked like when last searched, unless a picture is given."""

    def __init__(self, camera: Camera, background: Image | None = None) -> None:
        self._camera = camera
        self._given = background
        self._first: Frame | None = None  # the frame that started the background
        self._compared_at: float | None = None
        self._refreshed_at = -math.inf

    def step(self, frame: Frame, read: Read) -> Changes:
        """For a caller that has every frame. Only those that are due a search are read."""
        if frame.still:
            return Changes(frame, b"", (0, 0, *frame.size))
        if self._is_fresh(frame) or is_due(frame.time, self._compared_at, self._camera):
            return self.compare(frame, tiles.means(read((0, 0, *frame.size))))
        return Changes(frame, b"", None)

    def compare(self, frame: Frame, means: Image) -> Changes:
        """What to search of a frame that is due, from the means of its tiles."""
        # A recording that is replayed has the same epoch again.
        if self._is_fresh(frame) or (self._compared_at is not None and frame.time <= self._compared_at):
            self._start(frame, means)
        changed, self._compared_at = self._changed(means), frame.time
        if self._given is None and frame.time - self._refreshed_at >= REFRESH_SECONDS:
            changed, self._refreshed_at = self._unmasked, frame.time - self._head_start_seconds(frame)
        if not cv2.hasNonZero(changed):
            return Changes(frame, b"", None)
        if self._given is None:
            cv2.copyTo(means, changed, self._background)
        # One rectangle around all that changed: a network call for each piece costs more than it saves.
        return Changes(frame, tiles.pack(changed), tiles.bounds(changed, frame.size, _PAD_PX))

    def save(self) -> bytes:
        """All that another differencer needs to go on exactly as this one would. Call it after a step."""
        assert self._first
        memory = _Memory(self._first, self._background.tobytes(), self._compared_at, self._refreshed_at)
        return msgspec.msgpack.encode(memory)

    def restore(self, saved: bytes) -> None:
        memory = msgspec.msgpack.decode(saved, type=_Memory)
        shape = tiles.grid_shape(memory.first.size)
        self._start(memory.first, np.frombuffer(memory.background, np.uint8).reshape(shape))
        self._compared_at, self._refreshed_at = memory.compared_at, memory.refreshed_at

    def _is_fresh(self, frame: Frame) -> bool:
        return self._first is None or self._first.epoch != frame.epoch or self._first.size != frame.size

    def _start(self, frame: Frame, means: Image) -> None:
        self._first = frame
        self._unmasked = unmasked_tiles(self._camera.masks, tiles.grid_shape(frame.size))
        self._background = (
            means.copy() if self._given is None else tiles.means(_fitted(self._given, frame.size))
        )
        self._refreshed_at = -math.inf

    def _head_start_seconds(self, frame: Frame) -> float:
        """Live cameras start together. This keeps them from all being searched whole at the same moments."""
        is_first = frame.live and frame is self._first
        return REFRESH_SECONDS * crc32(frame.camera.encode()) / 2**32 if is_first else 0

    def _changed(self, means: Image) -> Image:
        if not self._camera.differencing:
            return self._unmasked
        # The median keeps changes that fill most of a smallest face, and closes the gaps in larger ones.
        changed = cast(Image, cv2.medianBlur(tiles.changed(means, self._background), 3))
        return changed & self._unmasked if self._camera.masks else changed


def _fitted(picture: Image, size: tuple[int, int]) -> Image:
    """The picture as feed would have stored it."""
    return cast(Image, cv2.resize(resize(picture, size[0] / picture.shape[1]), size))
