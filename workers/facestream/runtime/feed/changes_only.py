"""Difference inside the feeder, so that only what changed goes through Redis."""

import cv2
import numpy as np

from facestream.detector.grey import Image
from facestream.runtime.feed.assignment import Plan
from facestream.sources.pictures import Picture
from facestream.stages import tiles
from facestream.stages.areas import unmasked_tiles
from facestream.stages.difference import Differencer
from facestream.stages.messages import Changes, Frame, Region

#: Around moved tiles: the edge of a moving face changes its neighbours by less than counts as a change.
_PAD_PX = 8


class ChangeFinder:
    def __init__(self, plan: Plan) -> None:
        background = plan.settings.backgrounds.get(plan.camera.background or "")
        self._masks = plan.camera.masks
        self._differencer = Differencer(plan.camera, Picture(background).grey() if background else None)
        self._whole: Frame | None = None  # the last frame that was sent whole

    def send_whole(self, settled: int) -> None:
        """Arbitrate lacks a whole frame. Send the next so, unless one is already on its way."""
        if self._whole and self._whole.number < settled:
            self._whole = None

    def step(self, frame: Frame, grey: Image, means: Image | None) -> tuple[Changes, Region]:
        """What changed, and the one rectangle that holds all that is to be searched and all that moved.

        `means` are given for a frame that is due a search.
        """
        changes = Changes(frame, b"", None) if means is None else self._differencer.compare(frame, means)
        if self._whole is None or (self._whole.epoch, self._whole.size) != (frame.epoch, frame.size):
            self._whole, self._motion = frame, tiles.Motion()
            self._unmasked = unmasked_tiles(self._masks, tiles.grid_shape(frame.size))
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
