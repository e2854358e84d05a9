"""Grey scenes with faces at known places, and a camera that films them."""

from functools import cache

import cv2
import numpy as np

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.grey import crop, to_grey
from facestream.detector.settings import Method
from facestream.sources.demo import portrait_path
from facestream.stages.arbitrate import CameraState, arbitrate
from facestream.stages.difference import Differencer
from facestream.stages.messages import Frame
from facestream.stages.scan import scan
from facestream.stages.verify import verify

#: The centre and side of the face in the portrait.
FACE_X, FACE_Y, FACE_SIDE = 265, 222, 195


@cache
def portrait():
    return cv2.imread(str(portrait_path()), cv2.IMREAD_GRAYSCALE)


def scene(*faces, size=(480, 270), wall=150):
    """A wall with the portrait at each (centre x, centre y, side)."""
    picture = np.full(size[::-1], wall, np.uint8)
    for x, y, side in faces:
        scale = side / FACE_SIDE
        small = cv2.resize(portrait()[20:460, 70:460], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        move = np.array([[1, 0, x - (FACE_X - 70) * scale], [0, 1, y - (FACE_Y - 20) * scale]])
        cv2.warpAffine(small, move, size, picture, borderMode=cv2.BORDER_TRANSPARENT)
    return picture


def is_at(box, x, y, side):
    left, top, width, height = box
    near = np.hypot(left + width / 2 - x, top + height / 2 - y) < 0.25 * side
    return near and 0.75 < np.sqrt(width * height) / side < 1.33


class Film:
    """A live camera at 10 frames a second, through all four stages, keeping all that they said."""

    def __init__(self, background=None, method=None, **settings):
        self.camera, self.cascade = Camera(**settings), Cascade(method or Method())
        self.differencer, self.state = Differencer(self.camera, background), CameraState()
        self.epoch = self.number = 0
        self.read = set()  # the numbers of the frames whose pixels any stage asked for
        self.changes, self.results, self.events, self.sightings = [], [], [], []

    def show(self, picture, frames=1, follow=True, **fields):
        grey = to_grey(picture, 1 if fields.get("still") else 0.5)

        def read(region):
            self.read.add(self.number)
            return crop(grey, region)

        for _ in range(frames):
            number, sizes = self.number, (picture.shape[::-1], grey.shape[::-1])
            frame = Frame(
                "door", self.epoch, number, "door", number, number / 10, 1e9, True, *sizes, **fields
            )
            self.changes.append(self.differencer.step(frame, read))
            verdicts = verify(
                scan(self.changes[-1], read, self.camera, self.cascade), read, self.camera, self.cascade
            )
            outcome = arbitrate(self.state, verdicts, read if follow else None, self.camera, self.cascade)
            self.results.append(outcome.result)
            self.events += outcome.events
            self.sightings += outcome.sightings
            self.number += 1
        return self.results[-1].faces

    def tracks(self):
        return {face.track for result in self.results for face in result.faces}

    def happened(self):
        return [event.type for event in self.events if event.type != "camera_up"]

    def searches(self, since=0):
        return sum(changes.region is not None for changes in self.changes[since:])
