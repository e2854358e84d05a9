"""A picture at every octave, packed into one array so that one call cuts windows of all sizes."""

import math
from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from facestream.detector.grey import Floats, Image
from facestream.detector.spots import SCORE, SIDE
from facestream.errors import SourceError

#: OpenCV's remap addresses 32,767 pixels a side, and the octaves are packed along the shorter side.
MAX_LONG_SIDE_PX = 32_000
MAX_SHORT_SIDE_PX = 16_000

#: A window is cut from the octave on which its pixels lie 0.8 to 1.6 apart: little blur, little aliasing.
OCTAVE_BIAS = 0.32

_LEAST_OCTAVE_PX = 12


class Pyramid:
    def __init__(self, grey: Image, left: int = 0, top: int = 0, colour: Image | None = None) -> None:
        self.colour = colour  # the same picture in BGR
        #: Added to the pyramid's spots, this places them in the frame of which `grey` is a part.
        self.origin = np.array([left, top, 0, 0], np.float32)
        self.height, self.width = height, width = grey.shape
        if max(height, width) > MAX_LONG_SIDE_PX or min(height, width) > MAX_SHORT_SIDE_PX:
            raise SourceError(
                f"a picture of {width}x{height} is past the limit of {MAX_LONG_SIDE_PX}x{MAX_SHORT_SIDE_PX}"
            )
        count = max(1, (min(height, width) // _LEAST_OCTAVE_PX).bit_length())
        wide = width >= height
        self._atlas = np.empty((2 * height, width) if wide else (height, 2 * width), np.uint8)
        self.octaves: list[Image] = []
        bounds: list[float] = []
        left = top = 0
        for octave in range(count):
            width, height = self.width >> octave, self.height >> octave
            level = self._atlas[top : top + height, left : left + width]
            if octave:
                above = self.octaves[-1][: 2 * height, : 2 * width]
                cv2.resize(above, (width, height), dst=level, interpolation=cv2.INTER_AREA)
            else:
                level[:] = grey
            self.octaves.append(level)
            bounds += 0.5**octave, 0.5**octave, left - 0.5, top - 0.5
            bounds += left, top, left + width - 1, top + height - 1
            left, top = (0, top + height) if wide else (left + width, 0)
        # For each octave: its scale, corner, first pixel and last pixel in the atlas, each across and down.
        self._bounds = np.array(bounds, np.float32).reshape(count, 4, 2, 1).swapaxes(0, 1)

    def at_scale(self, scale: float) -> Image:
        """The picture at exactly `scale` times its size."""
        octave = min(max(0, math.floor(1e-6 - math.log2(scale))), len(self.octaves) - 1)
        factor = scale * 2**octave
        if abs(factor - 1) < 1e-6:
            return self.octaves[octave]
        return cast(Image, cv2.resize(self.octaves[octave], None, fx=factor, fy=factor))

    def cut(self, spots: Floats, window_px: int, face_px: float) -> Image:
        """N x window_px x window_px windows, each scaled so that its spot's side is `face_px`.

        The picture's edge is repeated where a window overhangs it.
        """
        octaves = _octave_sides(face_px).searchsorted(spots[:, SIDE], "right")
        scale, shift, first, last = self._bounds.take(octaves, 1, mode="clip")
        axes = _axes(spots, window_px, face_px)
        axes *= scale
        axes += shift
        return _sample(self._atlas, np.minimum(np.maximum(axes, first, out=axes), last, out=axes))

    def cut_colour(self, spots: Floats, window_px: int, face_px: float) -> Image | None:
        """The same windows in BGR. Colour varies slowly, so they are all cut at full size."""
        if self.colour is None:
            return None
        return _sample(self.colour, _axes(spots, window_px, face_px) - 0.5)


def _axes(spots: Floats, window_px: int, face_px: float) -> Floats:
    """N x 2 x window_px: where in the full-size picture each window's columns and rows lie."""
    return cast(Floats, spots[:, :SCORE].dot(_spread(window_px, face_px)).reshape(-1, 2, window_px))


def _sample(picture: Image, axes: Floats) -> Image:
    """Square windows, from the N x 2 x side places of their columns and rows."""
    count, _, side = axes.shape
    across = axes[:, :1].repeat(side, axis=1).reshape(count, -1)
    down = axes[:, 1].repeat(side, axis=1)
    windows = cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return cast(Image, windows.reshape(count, side, side, *picture.shape[2:]))


def octave_for(step: Floats, bias: float | Floats, count: int | NDArray[np.intp]) -> NDArray[np.intp]:
    """The octave to cut from, for windows whose pixels lie `step` full-size pixels apart."""
    return np.minimum(np.maximum(np.log2(step) + bias, 0).astype(np.intp), count - 1)


@cache
def _octave_sides(face_px: float) -> Floats:
    """The sides from which `octave_for` answers 1, 2, 3 and so on."""
    return np.array([face_px * 2 ** (octave - OCTAVE_BIAS) for octave in range(1, 16)], np.float32)


@cache
def _spread(window_px: int, face_px: float) -> Floats:
    """3 x 2 window_px: takes a spot's x, y and side to its window's columns, and then its rows."""
    offsets = (np.arange(window_px) - (window_px - 1) / 2) / face_px
    return np.vstack([np.eye(2).repeat(window_px, axis=1), np.tile(offsets, 2)]).astype(np.float32)
