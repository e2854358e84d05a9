"""Files analysed in this process, with no Redis: what `detect` and `eval` share."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.detector import find_faces
from facestream.sources import Shot
from facestream.sources.pictures import Picture
from facestream.stages.arbitrate import Outcome
from facestream.stages.areas import contains
from facestream.stages.chain import Chain
from facestream.stages.messages import Face, Result, Verdicts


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
        verdicts, outcome = chain.step(shot.part, shot.source, shot.index, shot.time, shot.size)
        lost = tuple(track.number for track in chain.state.tracks if track.lost and not track.is_suspect)
        yield Step(shot, verdicts, outcome, lost)


def search_picture(picture: Picture, camera: Camera, cascade: Cascade) -> Result:
    image = picture.colour()
    width, height = picture.size
    faces = [
        Face((x, y, across, down), round(score, 4))
        for (x, y, across, down), score in find_faces(
            cascade, image, camera.min_face_px(height, False), camera.picture_threshold
        )
        if not any(contains(mask, (x + across / 2) / width, (y + down / 2) / height) for mask in camera.masks)
    ]
    return Result(source=picture.source, frame=0, faces=faces)
