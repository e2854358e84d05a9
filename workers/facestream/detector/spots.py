"""Spots: N x 4 float32 arrays of centre x, centre y, side and score, which every step passes to the next.

A side is the square root of the face box's area. Inside the detector a score is a logit.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from facestream.detector.grey import Floats

X, Y, SIDE, SCORE = range(4)

Box = tuple[float, float, float, float]  # x, y, width, height

#: A box's height over its side: the median face in the training data is 1.26 times as tall as wide.
_BOX_STRETCH = math.sqrt(1.26)


def as_spots(rows: ArrayLike = ()) -> Floats:
    return np.asarray(rows, np.float32).reshape(-1, 4)


def to_box(x: float, y: float, side: float, width: int, height: int) -> Box:
    """A spot's box (x, y, width, height) to a tenth of a pixel, cut to a picture of this size."""
    across, down = side / _BOX_STRETCH / 2, side * _BOX_STRETCH / 2
    # In whole tenths: rounding to a decimal place takes five times as long.
    left, top = round(10 * min(max(0, x - across), width)), round(10 * min(max(0, y - down), height))
    right, bottom = round(10 * min(x + across, width)), round(10 * min(y + down, height))
    return left / 10, top / 10, (right - left) / 10, (bottom - top) / 10


def from_boxes(boxes: ArrayLike, scores: ArrayLike = 0) -> Floats:
    spots = as_spots(boxes).copy()
    spots[:, :2] += spots[:, 2:] / 2
    spots[:, SIDE] = np.sqrt(spots[:, 2] * spots[:, 3])
    spots[:, SCORE] = scores
    return spots


def probability(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def to_logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
