"""Faces, masks and zones drawn on a picture."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from facestream.config import Camera, Polygon
from facestream.detector.grey import Image
from facestream.stages.messages import Face

#: Blue, green, red. A track keeps its colour, and black text reads on each.
_COLOURS = ((120, 230, 70), (60, 200, 255), (250, 210, 70), (200, 140, 255), (90, 150, 255), (255, 170, 170))
_MASK_COLOUR, _ZONE_COLOUR = (40, 40, 120), (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def annotate(picture: Image, faces: Sequence[Face], camera: Camera | None = None) -> Image:
    """An H x W x 3 BGR picture with the camera's masks and zones, and each face's box, score and track.

    `picture` itself is never drawn on.
    """
    masks, zones = (camera.masks, camera.zones) if camera else ((), {})
    if not (faces or masks or zones):
        return picture
    drawn = picture.copy()
    unit = max(1.0, max(drawn.shape[:2]) / 960)
    if masks:
        for mask in masks:  # singly, or where two overlap would be left out
            cv2.fillPoly(drawn, [_corners(mask, drawn)], _MASK_COLOUR)
        cv2.addWeighted(drawn, 0.6, picture, 0.4, 0, drawn)
    for name, zone in zones.items():
        corners = _corners(zone, drawn)
        cv2.polylines(drawn, [corners], True, _ZONE_COLOUR, round(2 * unit), cv2.LINE_AA)
        left, top = min(corners.tolist(), key=sum)
        _label(drawn, name, left, top, 0.5 * unit, _ZONE_COLOUR)
    for face in faces:
        x, y, width, height = (round(value) for value in face.box)
        colour = _COLOURS[(face.track or 0) % len(_COLOURS)]
        cv2.rectangle(
            drawn, (x, y), (x + width, y + height), colour, max(1, round(min(2 * unit, width / 16)))
        )
        label = f"{face.score:.2f}" if face.track is None else f"#{face.track} {face.score:.2f}"
        # In a crowd, a label much wider than its face would hide the neighbours.
        _label(drawn, label, x, y, max(0.3, min(0.5 * unit, width / 90)), colour)
    return drawn


def _corners(polygon: Polygon, picture: Image) -> NDArray[np.int32]:
    height, width = picture.shape[:2]
    return np.array([(round(x * (width - 1)), round(y * (height - 1))) for x, y in polygon], np.int32)


def _label(picture: Image, text: str, x: int, y: int, size: float, colour: tuple[int, int, int]) -> None:
    """Above and to the right of a point, as far as the picture allows."""
    (width, height), _ = cv2.getTextSize(text, _FONT, size, 1)
    margin = max(2, height // 4)
    left, bottom = max(x, 0), max(y, height + 2 * margin)
    cv2.rectangle(
        picture, (left, bottom), (left + width + 2 * margin, bottom - height - 2 * margin), colour, cv2.FILLED
    )
    cv2.putText(picture, text, (left + margin, bottom - margin), _FONT, size, (0, 0, 0), 1, cv2.LINE_AA)
