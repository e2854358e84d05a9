"""Scan: run the 30x30 network over what changed, and name the places worth verifying."""

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.spots import SCORE
from facestream.stages import tiles
from facestream.stages.messages import Candidates, Changes, Rows
from facestream.stages.view import stored_min_face_px, view

#: A candidate is verified when at least this share of it changed.
_LEAST_CHANGED_SHARE = 0.3


def scan(changes: Changes, rows: Rows, camera: Camera, cascade: Cascade) -> Candidates:
    if changes.region is None:
        return Candidates(changes, [])
    pyramid = view(changes.region, rows)
    spots = (cascade.scan(pyramid, stored_min_face_px(changes.frame, camera)) + pyramid.origin).tolist()
    if spots and cascade.method.scan != "exhaustive":
        searched = tiles.unpack(changes.searched, changes.frame.size)
        spots = [
            spot
            for spot in spots
            if tiles.marked_share(tiles.under(searched, *spot[:SCORE])) >= _LEAST_CHANGED_SHARE
        ]
    return Candidates(changes, spots)
