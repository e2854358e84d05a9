"""Scoring of clips: recall for each clip, and false boxes for each thousand frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from facestream.detector.grey import Floats
from facestream.evaluation.datasets import Labels
from facestream.evaluation.scoring import Curve

#: A clip with fewer faces to find than this says too little to count towards recall.
_LEAST_FACES = 30


def score_clip(frames: Iterable[tuple[int, Floats]], labels: dict[int, Labels]) -> Curve:
    """From each frame's index and detections. Frames with no line of labels are left out."""
    return Curve.of((spots, labels[i].faces, labels[i].ignored) for i, spots in frames if i in labels)


@dataclass(frozen=True)
class ClipScore:
    """False boxes come mostly with people, so empty clips are counted apart, and do not dilute them."""

    recall: float | None  # the mean over the clips that have enough faces
    false_per_1000_frames: float  # of the clips with people
    empty_false_per_1000_frames: float

    @classmethod
    def of(cls, clips: Sequence[Curve]) -> "ClipScore":
        recalls = [clip.recall_above(-np.inf) for clip in clips if len(clip.face_scores) >= _LEAST_FACES]
        peopled, empty = ([clip for clip in clips if clip.shows_people == kind] for kind in (True, False))
        return cls(float(np.mean(recalls)) if recalls else None, _false_rate(peopled), _false_rate(empty))


def _false_rate(clips: Sequence[Curve]) -> float:
    return 1000 * sum(len(clip.false_scores) for clip in clips) / max(1, sum(clip.pictures for clip in clips))
