"""Scoring of detections against labels, as docs/training.md defines it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facestream.detector.arbitration import near
from facestream.detector.grey import Floats
from facestream.detector.spots import SCORE, SIDE

FALSE, IGNORED = -1, -2

#: A hit's centre and side may be this far from the label's, so that no box convention is favoured.
_REACH_SIDES = 0.4
_RATIO = 1.8


def distances(spots: Floats, faces: Floats) -> Floats:
    """N x M distances between centres."""
    return _apart(spots[:, None], faces)


def fits(
    spots: Floats, faces: Floats, reach_sides: float = _REACH_SIDES, ratio: float = _RATIO
) -> NDArray[np.bool_]:
    """N x M: whether a spot is near enough to a face, in place and size, to count as finding it."""
    return _fit(spots[:, None], faces, reach_sides, ratio)


def excused(spots: Floats, ignored: Floats) -> NDArray[np.bool_]:
    """Whether each spot lies on a face that is too small or too hidden to ask for."""
    sides = spots[:, None, SIDE]
    close = distances(spots, ignored) <= np.maximum(sides, ignored[:, SIDE]) / 2
    return np.asarray((close & (sides <= 3 * ignored[:, SIDE])).any(axis=1))


def match(spots: Floats, faces: Floats, ignored: Floats) -> NDArray[np.intp]:
    """For each spot, the index of the face that it claims, or FALSE, or IGNORED."""
    claims, claimed = np.full(len(spots), FALSE), set()
    for spot, face in _pairs(spots, faces):
        if claims[spot] == FALSE and face not in claimed:
            claims[spot] = face
            claimed.add(face)
    left = claims == FALSE
    claims[left] = np.where(excused(spots[left], ignored), IGNORED, FALSE)
    return claims


def _pairs(spots: Floats, faces: Floats) -> Iterable[tuple[int, int]]:
    """The indices of spots and faces that fit: the best spot first, and its nearest face first."""
    face, spot = near(faces, spots, 2 * _REACH_SIDES)
    fitting = _fit(spots[spot], faces[face], _REACH_SIDES, _RATIO)
    spot, face = spot[fitting], face[fitting]
    order = np.lexsort((_apart(spots[spot], faces[face]), spot, -spots[spot, SCORE]))
    return zip(spot[order].tolist(), face[order].tolist(), strict=True)


def _apart(spots: Floats, faces: Floats) -> Floats:
    return np.asarray(np.hypot(spots[..., 0] - faces[:, 0], spots[..., 1] - faces[:, 1]))


def _fit(spots: Floats, faces: Floats, reach_sides: float, ratio: float) -> NDArray[np.bool_]:
    sizes = spots[..., SIDE] / faces[:, SIDE]
    return (_apart(spots, faces) <= reach_sides * faces[:, SIDE]) & (sizes <= ratio) & (sizes >= 1 / ratio)


@dataclass(frozen=True)
class Curve:
    """A detector's outcome on a set of pictures, at every threshold."""

    face_scores: Floats  # of every labelled face, in order; minus infinity where it was missed
    false_scores: Floats  # highest first
    pictures: int
    shows_people: bool  # some picture has a label, if only an ignored one

    @classmethod
    def of(cls, pictures: Iterable[tuple[Floats, Floats, Floats]]) -> "Curve":
        """From each picture's detections, faces and ignored faces."""
        face_scores, false_scores = [np.empty(0, np.float32)], [np.empty(0, np.float32)]
        shows_people = False
        for spots, faces, ignored in pictures:
            shows_people |= len(faces) + len(ignored) > 0
            claims = match(spots, faces, ignored)
            scores = np.full(len(faces), -np.inf, np.float32)
            scores[claims[claims >= 0]] = spots[claims >= 0, SCORE]
            face_scores.append(scores)
            false_scores.append(spots[claims == FALSE, SCORE])
        false = np.sort(np.concatenate(false_scores))[::-1]
        return cls(np.concatenate(face_scores), false, len(face_scores) - 1, shows_people)

    def threshold_at(self, false: int) -> float:
        """The score that a detection must exceed for at most `false` false ones to do so."""
        return float(self.false_scores[false]) if false < len(self.false_scores) else -np.inf

    def recall_at(self, false: int) -> float:
        return self.recall_above(self.threshold_at(false))

    def recalls(self) -> NDArray[np.float64]:
        """`recall_at` every count, from none to all the false detections."""
        missed = np.searchsorted(np.sort(self.face_scores), np.append(self.false_scores, -np.inf), "right")
        return (len(self.face_scores) - missed) / max(1, len(self.face_scores))

    def recall_above(self, threshold: float) -> float:
        return float((self.face_scores > threshold).sum() / max(1, len(self.face_scores)))

    def figures(self, threshold: float) -> dict[str, float]:
        recall, false = round(self.recall_above(threshold), 4), self.false_above(threshold)
        return {"images": self.pictures, "faces": len(self.face_scores), "recall": recall, "false": false}

    def false_above(self, threshold: float) -> int:
        return int((self.false_scores > threshold).sum())
