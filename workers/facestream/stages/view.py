"""A stored frame as the networks see it, and what its camera asks of them."""

from facestream.config import Camera
from facestream.detector.grey import analysis_scale
from facestream.detector.pyramid import Pyramid
from facestream.detector.spots import to_logit
from facestream.stages.messages import Frame, Read, Region


def view(region: Region, read: Read) -> Pyramid:
    return Pyramid(read(region), region[0], region[1])


def threshold_logit(frame: Frame, camera: Camera) -> float:
    return to_logit(camera.picture_threshold if frame.still else camera.video_threshold)


def source_min_face_px(frame: Frame, camera: Camera) -> float:
    return camera.min_face_px(frame.source_size[1], frame.live and not frame.still)


def stored_min_face_px(frame: Frame, camera: Camera) -> float:
    """The side of the smallest face sought, in the stored frame's pixels."""
    min_face_px = source_min_face_px(frame, camera)
    return min_face_px if frame.still else min_face_px * analysis_scale(min_face_px)
