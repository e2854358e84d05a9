"""Faces drawn on a picture."""

from collections.abc import Sequence

import cv2

from facestream.detector.grey import Image
from facestream.stages.messages import Face

#: Blue, green, red. A track keeps its colour, and black text reads on each.
_COLOURS = ((120, 230, 70), (60, 200, 255), (250, 210, 70), (200, 140, 255), (90, 150, 255), (255, 170, 170))
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def annotate(picture: Image, faces: Sequence[Face]) -> Image:
    """A copy of an H x W x 3 BGR picture, with each face's box, score and track."""
    drawn = picture.copy()
    unit = max(1.0, max(drawn.shape[:2]) / 960)
    for face in faces:
        x, y, width, height = (round(value) for value in face.box)
        colour = _COLOURS[(face.track or 0) % len(_COLOURS)]
        cv2.rectangle(
            drawn, (x, y), (x + width, y + height), colour, max(1, round(min(2 * unit, width / 16)))
        )
        label = f"{face.score:.2f}" if face.track is None else f"#{face.track} {face.score:.2f}"
        # In a crowd, a label much wider than its face would hide the neighbours.
        size = max(0.3, min(0.5 * unit, width / 90))
        (text_width, text_height), _ = cv2.getTextSize(label, _FONT, size, 1)
        margin = max(2, text_height // 4)
        left, bottom = max(x, 0), max(y, text_height + 2 * margin)
        corner = left + text_width + 2 * margin, bottom - text_height - 2 * margin
        cv2.rectangle(drawn, (left, bottom), corner, colour, cv2.FILLED)
        cv2.putText(drawn, label, (left + margin, bottom - margin), _FONT, size, (0, 0, 0), 1, cv2.LINE_AA)
    return drawn
