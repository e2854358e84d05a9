"""Tiles: a stored frame's means over small squares, and maps of those that changed, at one bit a tile."""

from typing import cast

import cv2
import numpy as np

from facestream.detector.grey import Image, resize
from facestream.stages.messages import Region

#: A tile's side in stored pixels: a third of the smallest face, and enough to average sensor noise away.
TILE_PX = 4
#: A tile has changed when its mean has moved by more grey levels than this.
CHANGE_LEVELS = 4


class Motion:
    """Tells which tiles have changed since it last said so, so that slow movement adds up."""

    def __init__(self) -> None:
        self._told: Image | None = None

    def step(self, grey: Image) -> Image:
        now = means(grey)
        if self._told is None or self._told.shape != now.shape:
            self._told = now.copy()
            return np.full_like(now, 255)
        moved = changed(now, self._told)
        cv2.copyTo(now, moved, self._told)
        return moved


def means(grey: Image) -> Image:
    return resize(grey, 1 / TILE_PX)


def changed(now: Image, before: Image) -> Image:
    """255 where two pictures of means differ, else 0."""
    return cast(Image, cv2.threshold(cv2.absdiff(now, before), CHANGE_LEVELS, 255, cv2.THRESH_BINARY)[1])


def grid_shape(size: tuple[int, int]) -> tuple[int, int]:
    """Rows and columns of tiles for a stored frame's width and height."""
    return max(1, size[1] // TILE_PX), max(1, size[0] // TILE_PX)


def pack(tiles: Image) -> bytes:
    return np.packbits(tiles).tobytes()


def unpack(packed: bytes, size: tuple[int, int]) -> Image:
    """Rows x columns of 0 or 1."""
    rows, columns = grid_shape(size)
    bits = np.frombuffer(packed or b"\0", np.uint8)
    return np.unpackbits(bits, count=rows * columns).reshape(rows, columns)


def bounds(tiles: Image, size: tuple[int, int], pad_px: int) -> Region:
    """The stored pixels that hold every marked tile, and `pad_px` around them."""
    left, top, width, height = (TILE_PX * value for value in cv2.boundingRect(tiles))
    return (
        max(0, left - pad_px),
        max(0, top - pad_px),
        min(size[0], left + width + pad_px),
        min(size[1], top + height + pad_px),
    )


def under(tiles: Image, x: float, y: float, side: float) -> Image:
    """The tiles under a square, as far as there are any."""
    left, top = (x - side / 2) / TILE_PX, (y - side / 2) / TILE_PX
    right, bottom = left + side / TILE_PX + 1, top + side / TILE_PX + 1
    if right < 0 or bottom < 0:
        return tiles[:0]
    return tiles[int(top) if top > 0 else 0 : int(bottom), int(left) if left > 0 else 0 : int(right)]


def marked_share(tiles: Image) -> float:
    return cv2.countNonZero(tiles) / tiles.size if tiles.size else 0
