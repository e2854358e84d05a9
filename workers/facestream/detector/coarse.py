"""The coarse scan: a 30x30 window at a step of 10, answering with a small image of where the face is."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple, cast

import cv2
import numpy as np

from facestream.detector.grey import Floats, Image
from facestream.detector.model import COARSE, Model
from facestream.detector.pyramid import Pyramid
from facestream.detector.spots import SCORE, as_spots

STEP_PX = 10

#: The image output is 3x3 logits of a face's centre lying at these offsets from the window's centre.
MAP_PITCH_PX = 6
MAP_OFFSETS_PX = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)], np.float32) * MAP_PITCH_PX
MAP_CELLS = len(MAP_OFFSETS_PX)

#: The least and greatest size that the network is believed on, against its middle one.
_SIZES = 0.55, 1.8

_NO_OUTPUTS = np.empty((MAP_CELLS + 1, 0), np.float32)
_MAP_SUM = np.array([1] * MAP_CELLS + [0], np.float32)
_MAX_LOGIT = 30  # its odds, and their sums, fit a float32

#: With this border, the outermost windows reach a smallest face that touches the picture's edge.
_BORDER_PX = 5
_FIRST_CENTRE_PX = COARSE.window_px / 2 - _BORDER_PX
_LEAST_LEVEL_PX = 14
#: Windows that place a face on the same square of this size are voting for one peak.
_PEAK_PITCH_PX = 4
#: Turns a square's column, row and octave into one number.
_SQUARE_KEY = np.array([1, 2.0**16, 2.0**32])


class Scanned(NamedTuple):
    spots: Floats
    windows: int  # examined


def level_scales(width: int, height: int, first_scale: float, ratio: float) -> Iterator[float]:
    scale = first_scale
    while min(width, height) * scale >= _LEAST_LEVEL_PX:
        yield scale
        scale /= ratio


def find_peaks(model: Model, pyramid: Pyramid, scales: list[float], gate: float) -> Scanned:
    """Spots where the accumulated image outputs peak, with the size that the network gave."""
    centres, scale, votes, windows = _scan(model, pyramid, scales, gate)
    if not len(centres):
        return Scanned(as_spots(), windows)
    mass = votes[:, :MAP_CELLS].sum(axis=1, keepdims=True)
    centres += votes[:, :MAP_CELLS] @ MAP_OFFSETS_PX / mass
    sides = COARSE.face_px * np.minimum(np.maximum(votes[:, MAP_CELLS:], _SIZES[0]), _SIZES[1])
    squares = np.concatenate([centres // _PEAK_PITCH_PX, np.frexp(scale)[1]], axis=1) @ _SQUARE_KEY
    order = squares.argsort(kind="stable")
    (firsts,) = np.concatenate([[True], squares[order[1:]] != squares[order[:-1]]]).nonzero()
    spots = np.add.reduceat((np.concatenate([centres, sides, scale], axis=1) * (mass / scale))[order], firsts)
    spots[:, :SCORE] /= spots[:, SCORE:]
    spots[:, SCORE] = np.log(spots[:, SCORE])
    return Scanned(spots, windows)


def find_windows(model: Model, pyramid: Pyramid, scales: list[float], gate: float, face_px: float) -> Scanned:
    """The windows that say yes, each as a spot at its centre whose side is `face_px` on its level."""
    centres, scale, votes, windows = _scan(model, pyramid, scales, gate)
    scores = np.log(votes[:, :MAP_CELLS].sum(axis=1, keepdims=True))
    return Scanned(as_spots(np.concatenate([centres / scale, face_px / scale, scores], axis=1)), windows)


def _scan(
    model: Model, pyramid: Pyramid, scales: list[float], gate: float
) -> tuple[Floats, Floats, Floats, int]:
    """Of each window that passes: its centre on its level (N x 2), the level's scale (N x 1), and
    its outputs raised from logs: the image's odds, and the size. Then the count of all windows.
    """
    levels = [model.run(COARSE, _with_border(pyramid.at_scale(scale))[None])[0] for scale in scales]
    outputs = np.concatenate([_NO_OUTPUTS, *(level.reshape(MAP_CELLS + 1, -1) for level in levels)], axis=1)
    np.exp(np.minimum(outputs, _MAX_LOGIT, out=outputs), out=outputs)
    (passed,) = (_MAP_SUM @ outputs >= math.exp(gate)).nonzero()
    starts = np.array([0, *accumulate(level[0].size for level in levels)])
    level = starts.searchsorted(passed, "right") - 1
    places = np.empty((len(passed), 2), np.float32)
    columns = np.array([each.shape[2] for each in levels], int)
    places[:, 1], places[:, 0] = np.divmod(passed - starts[level], columns[level])
    scale = np.array(scales, np.float32)[level, None]
    return places * STEP_PX + _FIRST_CENTRE_PX, scale, outputs.T[passed], outputs.shape[1]


@cache
def _far_border_px(length_px: int) -> int:
    """At least the near border, and as much more as makes the last window whole."""
    spare = length_px + 2 * _BORDER_PX - COARSE.window_px
    return _BORDER_PX + max(-spare, -spare % STEP_PX)


def _with_border(level: Image) -> Image:
    bottom, right = map(_far_border_px, level.shape)
    return cast(Image, cv2.copyMakeBorder(level, _BORDER_PX, bottom, _BORDER_PX, right, cv2.BORDER_REPLICATE))
