"""The part of a frame around its faces, and whether a track's square is as it was at the last look."""

import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from facestream.detector.grey import Image
from facestream.detector.pyramid import Pyramid
from facestream.stages import tiles
from facestream.stages.messages import Read, Spot
from facestream.stages.tracks import Track

#: The networks see this many sides around a face's centre, after it has been re-centred.
_CONTEXT_SIDES = 1.5
#: A square has changed when its tiles have, on average, by this share of their spread. So a dark face is
#: followed as closely as a bright one, down to the grey levels that noise alone gives.
_CHANGE_SHARE, _NOISE_LEVELS = 0.22, 1.5
#: A patch is stored with its track, so it has too few cells to be a picture of anybody.
_PATCH_CELLS = 6


class Surroundings:
    def __init__(self, spots: Sequence[Spot], size: tuple[int, int], read: Read) -> None:
        left = top = math.inf
        right = bottom = 0.0
        for x, y, side, _ in spots:
            reach = _CONTEXT_SIDES * side
            left, right = min(left, x - reach), max(right, x + reach)
            top, bottom = min(top, y - reach), max(bottom, y + reach)
        (self._left, last), (self._top, end) = _span(left, right, size[0]), _span(top, bottom, size[1])
        self._grey = read((self._left, self._top, last, end))
        self._means = tiles.means(self._grey)

    def pyramid(self) -> Pyramid:
        return Pyramid(self._grey, self._left, self._top)

    def remember(self, track: Track) -> None:
        patch = self._patch(track)
        spread = cv2.meanStdDev(patch)[1].item() if patch.size else 0
        track.patch = patch.tobytes()
        track.tolerance_levels = max(_NOISE_LEVELS, _CHANGE_SHARE * spread)

    def has_changed(self, track: Track) -> bool:
        patch = self._patch(track)
        if not 0 < patch.size == len(track.patch):
            return True
        before = np.frombuffer(track.patch, np.uint8).reshape(patch.shape)
        return cv2.norm(patch, before, cv2.NORM_L1) > track.tolerance_levels * patch.size

    def _patch(self, track: Track) -> Image:
        patch = tiles.under(self._means, track.x - self._left, track.y - self._top, track.side)
        if patch.size <= _PATCH_CELLS**2:
            return patch
        return cast(Image, cv2.resize(patch, (_PATCH_CELLS, _PATCH_CELLS), interpolation=cv2.INTER_AREA))


def _span(first: float, last: float, length: int) -> tuple[int, int]:
    """Whole tiles, so that their means are the same whatever else the span holds."""
    start = min(max(0, int(first)), length - 1) // tiles.TILE_PX * tiles.TILE_PX
    return start, min(length, max(start, int(last)) // tiles.TILE_PX * tiles.TILE_PX + tiles.TILE_PX)
