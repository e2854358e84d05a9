"""The training pictures, held in memory as pyramids, and the places in them that are examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.progress import Progress

from facestream.detector.grey import Floats
from facestream.detector.pyramid import Pyramid
from facestream.detector.spots import SIDE
from facestream.errors import SettingError
from facestream.evaluation.datasets import HELD_OUT_ONE_IN, Labels, is_held_out, read_coco
from facestream.sources import pictures

#: Examples are N x 7 arrays: a spot's x, y and side, how hard it was when last seen (0 to 1), its picture's
#: index, the angle of its window in radians, and -1 if the window is mirrored, else 1.
HARDNESS, PICTURE, ANGLE, MIRROR = range(3, 7)

#: A picture this few sides of its one face across is a crop. It gives no negatives: its other faces are
#: often unlabelled.
_CROP_SIDES = 3.5
#: A model-labelled face counts in full once its teachers give it this on average.
_SURE_SCORE = 0.7


@dataclass(frozen=True)
class Picture:
    pyramid: Pyramid
    labels: Labels

    @property
    def is_crop(self) -> bool:
        longest_px = max(self.pyramid.width, self.pyramid.height)
        return len(self.labels.faces) == 1 and bool(self.labels.faces[0, SIDE] * _CROP_SIDES > longest_px)

    @property
    def face_weights(self) -> Floats:
        """How often each face is shown. Small, blurred and hidden ones teach a network to accept anything."""
        labels = self.labels
        weights = (labels.faces[:, SIDE] / 24).clip(0.5, 1.4) ** 1.5
        weights *= np.where(labels.hidden, 0.5, 1) * np.where(labels.blurred, 0.8, 1)
        weights *= np.minimum(1, labels.certainty / _SURE_SCORE) ** 2
        return np.asarray(weights * (0.3 if self.is_crop else 1), np.float32)


@dataclass(frozen=True)
class Corpus:
    pictures: list[Picture]
    held_out: list[Picture]  # for gates, calibration and the reported recall; never learnt from

    @classmethod
    def read(cls, folders: Sequence[Path], progress: Progress) -> "Corpus":
        labelled = {path: labels for folder in folders for path, labels in read_coco(folder).items()}
        corpus = cls([], [])
        for path, labels in progress.track(labelled.items(), description="reading pictures"):
            picture = Picture(Pyramid(pictures.Picture(path).grey()), labels)
            (corpus.held_out if is_held_out(path) and not picture.is_crop else corpus.pictures).append(
                picture
            )
        if not any(len(picture.labels.faces) for picture in corpus.pictures):
            raise SettingError("the data has no labelled faces to learn from")
        if all(picture.is_crop for picture in corpus.pictures):
            raise SettingError("the data has only close crops of faces: add whole scenes, to give negatives")
        if not corpus.held_out:
            raise SettingError(f"too few scenes: one in {HELD_OUT_ONE_IN} is held out, and that left none")
        return corpus


def as_examples(spots: Floats, picture: int, angle: float = 0, mirror: int = 1) -> Floats:
    examples = np.empty((len(spots), 7), np.float32)
    examples[:, :4] = spots
    examples[:, PICTURE:] = picture, angle, mirror
    return examples
