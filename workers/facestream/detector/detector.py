"""The detector for single pictures."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facestream.detector.cascade import Cascade
from facestream.detector.grey import Floats, Image, to_grey
from facestream.detector.pyramid import Pyramid
from facestream.detector.settings import (
    DEFAULT_MIN_FACE_PX,
    DEFAULT_THRESHOLD,
    Arbitration,
    Method,
    Scan,
    Sensitivity,
)
from facestream.detector.spots import as_spots, probability, to_box, to_logit
from facestream.errors import SourceError
from facestream.validation import validated


@dataclass(frozen=True)
class Faces:
    """The faces of one picture, best first."""

    boxes: Floats  # N x 4: x, y, width, height
    scores: Floats  # N, from 0 to 1

    def __len__(self) -> int:
        return len(self.scores)


class Detector:
    """Finds faces of `min_face` pixels a side and larger. The other settings are those of `Method`."""

    def __init__(
        self,
        min_face: float = DEFAULT_MIN_FACE_PX,
        threshold: float = DEFAULT_THRESHOLD,
        *,
        model: str | Path | None = None,
        scan: Scan = "guided",
        arbitration: Arbitration = "and",
        **merging: int | bool | None,
    ) -> None:
        sensitivity = validated(Sensitivity, min_face=min_face, threshold=threshold)
        self.min_face, self.threshold = sensitivity.min_face, sensitivity.threshold
        self.cascade = Cascade(validated(Method, model=model, scan=scan, arbitration=arbitration, **merging))

    def detect(self, image: Image) -> Faces:
        """Search an H x W grey, H x W x 3 BGR or H x W x 4 BGRA array of uint8."""
        _check(image)
        pyramid = Pyramid(to_grey(image), colour=image if image.shape[2:] > (1,) else None)
        spots = self.cascade.detect(pyramid, self.min_face, to_logit(self.threshold)).tolist()
        boxes = [to_box(x, y, side, pyramid.width, pyramid.height) for x, y, side, _ in spots]
        return Faces(as_spots(boxes), np.array([probability(logit) for *_, logit in spots], np.float32))


def _check(image: object) -> None:
    if not isinstance(image, np.ndarray):
        hint = " (cv2.imread gives None for a file that it cannot read)" if image is None else ""
        raise SourceError(f"a picture must be a NumPy array, not {type(image).__name__}{hint}")
    if image.dtype != np.uint8:
        raise SourceError(f"a picture must be of uint8, not {image.dtype}")
    if not image.size or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise SourceError(f"a picture's shape must be H x W or H x W x 3, not {image.shape}")
