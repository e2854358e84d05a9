"""One camera's analysis, ours and the peers', behind one call: a decoded frame in, spots out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from facestream.config import Camera
from facestream.detector.grey import Image, analysis_scale, grey_part, scaled_size
from facestream.detector.spots import as_spots, from_boxes
from facestream.stages import tiles
from facestream.stages.chain import Chain
from facestream.stages.difference import Differencer
from facestream.stages.messages import Frame


@dataclass
class Decoded:
    """A frame as each side's decoder hands it over: video luma for us, BGR for YuNet."""

    luma: Image
    bgr: Image
    index: int
    time: float

    @property
    def size(self):
        return self.luma.shape[::-1]

    def part(self, scale, region):
        return grey_part(self.luma, scale, region, limited_range=True)


class Ours:
    def __init__(self, cascade, **settings):
        self._chain = Chain("clip", Camera(source="clip.mp4", **settings), cascade)
        self.entered = 0

    @property
    def tracks(self):
        return self._chain.state.next_track - 1

    def see(self, frame):
        _, outcome = self._chain.step(frame.part, "clip", frame.index, frame.time, frame.size)
        self.entered += sum(event.type == "face_entered" for event in outcome.events)
        return [(*face.box, face.score) for face in outcome.result.faces]


class PeerA:
    """YuNet on every frame."""

    def __init__(self, yunet):
        self._yunet = yunet

    def see(self, frame):
        faces = self._yunet.detect(frame.bgr)
        return np.column_stack([faces.boxes, faces.scores])


class PeerB:
    """YuNet behind our differencing: it searches the changed region, and its boxes are held in between."""

    def __init__(self, yunet, interval_seconds):
        self._yunet = yunet
        self._camera = Camera(source="clip.mp4", search_interval_seconds=interval_seconds)
        self._differencer = Differencer(self._camera)
        self._held = np.empty((0, 5))

    def see(self, frame):
        shrink = analysis_scale(self._camera.min_face_px(frame.size[1], live=False))
        size = scaled_size(*frame.size, shrink)
        message = Frame("clip", 0, frame.index, "clip", frame.index, frame.time, 0, False, frame.size, size)
        changes = self._differencer.step(message, partial(frame.part, shrink))
        if changes.region is not None:
            scale = frame.size[0] / size[0]
            searched = tiles.unpack(changes.searched, size)
            stale = [tiles.under(searched, *spot[:3]).any() for spot in to_spots(self._held) / scale]
            # A face that changed in part is searched whole, or the crop would cut it.
            x, y, width, height = self._held[stale, :4].T
            left, top, right, bottom = (edge * scale for edge in changes.region)
            left, top = int(max(0, min([left, *(x - width / 2)]))), int(max(0, min([top, *(y - height / 2)])))
            right, bottom = int(max([right, *(x + 1.5 * width)])), int(max([bottom, *(y + 1.5 * height)]))
            faces = self._yunet.detect(frame.bgr[top:bottom, left:right])
            centres = to_spots(self._held)[:, :2]
            inside = ((centres >= (left, top)) & (centres < (right, bottom))).all(axis=1)
            found = np.column_stack([faces.boxes + np.array([left, top, 0, 0]), faces.scores])
            self._held = np.concatenate([self._held[~inside], found])
        return self._held


def to_spots(faces):
    """From rows of x, y, width, height and score."""
    faces = np.asarray(faces).reshape(-1, 5)
    return from_boxes(faces[:, :4], faces[:, 4]) if len(faces) else as_spots()
