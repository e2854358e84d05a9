"""The paper's rules for merging detections: threshold(d, n) and overlap elimination."""

import cv2
import numpy as np
from numpy.typing import NDArray

from facestream.detector.grey import Floats
from facestream.detector.model import FIRST
from facestream.detector.spots import SCORE, SIDE, X, Y

Indices = NDArray[np.intp]

#: One step of scale in the paper's pyramid.
SCALE_STEP = 1.2

#: Two faces overlap when the centre of one is within this many sides of the larger one's centre, both ways.
_OVERLAP_SIDES = 0.45
#: A face hides only what is clearly smaller, so that a better fit of the same face is still looked at.
_HIDDEN_RATIO = 1.8
#: Takes a spot to its square's left, top, width and height.
_TO_SQUARE = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [-0.5, -0.5, 1, 1], [0, 0, 0, 0]])
#: OpenCV keeps only positive scores, and no logit is this low.
_SCORE_LIFT = 128


def suppress_repeats(spots: Floats, max_overlap: float) -> Floats:
    """The best of each group of spots whose squares overlap by more than `max_overlap` of their union."""
    if len(spots) < 2:
        return spots
    ranks = spots[:, SCORE] + _SCORE_LIFT
    return spots.take(cv2.dnn.NMSBoxes(spots.dot(_TO_SQUARE), ranks, 0, max_overlap), 0)  # type: ignore[arg-type]


def threshold_neighbours(spots: Floats, distance: int, count: int) -> Floats:
    """threshold(d, n): places with `count` or more spots within `distance` steps, each at their centroid."""
    if len(spots) < 2:
        return spots[: len(spots) if count == 1 else 0]
    own, other = near(spots, spots, (distance + 0.5) / FIRST.face_px)
    close = np.abs(np.log(spots[own, SIDE] / spots[other, SIDE])) <= (distance + 0.5) * np.log(SCALE_STEP)
    own, other = own[close], other[close]
    support = np.bincount(own, minlength=len(spots))
    merged = spots.copy()
    for axis in X, Y, SIDE:
        merged[:, axis] = np.bincount(own, spots[other, axis], len(spots)) / support
    enough = support[own] >= count
    both = enough & (support[other] >= count)
    return merged[_winners(spots[:, SCORE], own[both], other[both]) & (support >= count)]


def eliminate_overlaps(spots: Floats) -> Floats:
    """Of faces that overlap, keep the best."""
    return spots if len(spots) < 2 else spots[~overlaps_better(spots)]


def overlaps_better(spots: Floats) -> NDArray[np.bool_]:
    """Whether each spot gives way to a better one that overlaps it."""
    return ~_winners(spots[:, SCORE], *near(spots, spots, _OVERLAP_SIDES))


def outside_larger(spots: Floats, faces: Floats) -> Floats:
    """The spots that do not lie inside a clearly larger one of `faces`."""
    if not len(faces) or not len(spots) or faces[:, SIDE].max() < _HIDDEN_RATIO * spots[:, SIDE].min():
        return spots
    face, spot = near(faces, spots, _OVERLAP_SIDES)
    keep = np.ones(len(spots), bool)
    keep[spot[faces[face, SIDE] >= _HIDDEN_RATIO * spots[spot, SIDE]]] = False
    return spots[keep]


def near(centres: Floats, spots: Floats, reach_sides: float | Floats) -> tuple[Indices, Indices]:
    """Pairs of a centre and a spot within its reach on both axes, found by a sweep along x."""
    order = spots[:, X].argsort(kind="stable")
    across = spots[order, X]
    reach = centres[:, SIDE] * reach_sides
    first = across.searchsorted(centres[:, X] - reach, "left")
    counts = across.searchsorted(centres[:, X] + reach, "right") - first
    centre = np.arange(len(centres)).repeat(counts)
    spot = order[np.arange(len(centre)) + (first - counts.cumsum() + counts).repeat(counts)]
    close = np.abs(centres[centre, Y] - spots[spot, Y]) <= reach[centre]
    return centre[close], spot[close]


def _winners(scores: Floats, one: Indices, other: Indices) -> NDArray[np.bool_]:
    """Greedy choice among rivals: a spot stays unless a better rival stays."""
    stays, rivals = np.ones(len(scores), bool), one != other
    one, other = one[rivals], other[rivals]
    if not len(one):
        return stays
    rank = (-scores).argsort(kind="stable").argsort()
    first_wins = rank[one] < rank[other]
    better, worse = np.where(first_wins, one, other), np.where(first_wins, other, one)
    while True:
        unbeaten = np.ones(len(scores), bool)
        unbeaten[worse[stays[better]]] = False
        if (unbeaten == stays).all():
            return stays
        stays = unbeaten
