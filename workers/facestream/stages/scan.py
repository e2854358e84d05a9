"""Scan: run the 30x30 network over what changed, and name the places worth verifying."""

import math

import cv2

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.spots import SCORE
from facestream.stages import tiles
from facestream.stages.messages import Candidates, Changes, Read
from facestream.stages.view import stored_min_face_px, view

#: A candidate is verified when at least this share of it changed.
_LEAST_CHANGED_SHARE = 0.25


def scan(changes: Changes, read: Read, camera: Camera, cascade: Cascade) -> Candidates:
    if changes.region is None:
        return Candidates(changes, [])
    pyramid, min_face_px = view(changes.region, read), stored_min_face_px(changes.frame, camera)
    if changes.frame.still:
        return Candidates(changes, cascade.scan(pyramid, min_face_px).tolist())
    searched = tiles.unpack(changes.searched, changes.frame.size)
    largest_px = tiles.TILE_PX * math.sqrt(cv2.countNonZero(searched) / _LEAST_CHANGED_SHARE)
    found = cascade.scan(pyramid, min_face_px, largest_px)
    spots = (found + pyramid.origin).tolist()
    if cascade.method.scan != "exhaustive":
        spots = [
            spot
            for spot in spots
            if tiles.marked_share(tiles.under(searched, *spot[:SCORE])) >= _LEAST_CHANGED_SHARE
        ]
    return Candidates(changes, spots)
