"""Stills: a picture's faces are those that the detector finds in it, whatever came before."""

import math
from collections.abc import Sequence

from facestream.config import Camera
from facestream.detector.grey import Floats
from facestream.detector.spots import probability, to_box
from facestream.stages.areas import contains
from facestream.stages.matching import assign
from facestream.stages.messages import Face, Spot
from facestream.stages.tracks import Track


def faces_of(merged: Floats, size: tuple[int, int], camera: Camera) -> list[tuple[Spot, Face]]:
    """The faces outside the camera's masks, from the merged spots (N x 4) of a picture at full size."""
    return [
        ((x, y, side, score), Face(to_box(x, y, side, *size), round(probability(score), 4)))
        for x, y, side, score in merged.tolist()
        if not any(contains(mask, x / size[0], y / size[1]) for mask in camera.masks)
    ]


def match(tracks: Sequence[Track], spots: Sequence[Spot], time: float, threshold: float) -> list[Track]:
    """For each face, the track that it continues, or a new one with no number yet. The others are lost."""
    known = [track for track in tracks if not track.is_suspect]
    continued = {face: known[index] for face, index in assign(known, spots, time).items()}
    for face, track in continued.items():
        track.see(spots[face], time, threshold)
    seen = set(map(id, continued.values()))
    for track in tracks:
        if id(track) not in seen:
            track.miss(math.inf)
    return [continued.get(face) or Track.start(spot, time) for face, spot in enumerate(spots)]
