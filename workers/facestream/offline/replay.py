"""Files analysed in this process, with no Redis: what `detect` and `eval` share."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.pyramid import Pyramid
from facestream.detector.spots import to_logit
from facestream.sources import Shot
from facestream.sources.pictures import Picture
from facestream.stages.arbitrate import Outcome
from facestream.stages.chain import Chain
from facestream.stages.events import utc
from facestream.stages.messages import Result, Verdicts
from facestream.stages.stills import faces_of


class Step(NamedTuple):
    shot: Shot
    verdicts: Verdicts
    outcome: Outcome
    lost_tracks: tuple[int, ...]


def replay(shots: Iterable[Shot], name: str, camera: Camera, cascade: Cascade) -> Iterator[Step]:
    """A camera's frames, through every stage."""
    background = Picture(camera.background).grey() if camera.background else None
    chain = Chain(name, camera, cascade, background)
    for shot in shots:
        verdicts, outcome = chain.step(shot.part, shot.source, shot.index, shot.time, shot.size, shot.at)
        lost = tuple(track.number for track in chain.state.tracks if track.lost and not track.is_suspect)
        yield Step(shot, verdicts, outcome, lost)


def search_picture(picture: Picture, camera: Camera, cascade: Cascade) -> Result:
    """The faces of a still: the same as the stages find in it, and as `Detector` does outside the masks."""
    colour = picture.colour() if cascade.model.sees_colour else None
    pyramid, threshold = Pyramid(picture.grey(), colour=colour), to_logit(camera.picture_threshold)
    merged = cascade.detect(pyramid, camera.min_face_px(pyramid.height, live=False), threshold)
    faces = [face for _, face in faces_of(merged, picture.size, camera)]
    at = None if picture.at is None else utc(picture.at)
    return Result(source=picture.source, frame=picture.page, faces=faces, at=at)
