"""Difference inside the feeder, so that only what changed goes through Redis."""

from functools import partial

import cv2
import numpy as np

from facestream.config import Camera
from facestream.detector.grey import Image, crop
from facestream.stages import tiles
from facestream.stages.areas import unmasked_tiles
from facestream.stages.difference import Differencer
from facestream.stages.messages import Changes, Frame, Region

#: Around moved tiles: the edge of a moving face changes its neighbours by less than counts as a change.
_PAD_PX = 8


class Cropper:
    def __init__(self, camera: Camera, background: Image | None) -> None:
        self._camera, self._background = camera, background
        self.restart()

    def restart(self) -> None:
        """Search and send the next frame whole."""
        self._differencer = Differencer(self._camera, self._background)
        self._last: Frame | None = None

    def step(self, frame: Frame, grey: Image) -> tuple[Changes, Region]:
        """What changed, and the one rectangle that holds all that is to be searched and all that moved."""
        changes = self._differencer.step(frame, partial(crop, grey))
        last, self._last = self._last, frame
        if last is None or (last.epoch, last.size) != (frame.epoch, frame.size):
            self._motion = tiles.Motion()
            self._unmasked = unmasked_tiles(self._camera.masks, tiles.grid_shape(frame.size))
            self._motion.step(grey)
            return changes, (0, 0, *frame.size)
        parts = [changes.region] if changes.region else []
        if cv2.hasNonZero(moved := self._motion.step(grey) & self._unmasked):
            parts.append(tiles.bounds(moved, frame.size, _PAD_PX))
        if not parts:
            return changes, (0, 0, 0, 0)
        left, top = np.min(parts, axis=0)[:2].tolist()
        right, bottom = np.max(parts, axis=0)[2:].tolist()
        return changes, (left, top, right, bottom)
