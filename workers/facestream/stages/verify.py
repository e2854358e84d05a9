"""Verify: show each candidate to the 20x20 networks, large faces first."""

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.spots import SCORE, as_spots
from facestream.stages.messages import Candidates, Read, Verdicts
from facestream.stages.tracks import LENIENCE, MAX_SUSPECTS, SUSPECT_MARGIN
from facestream.stages.view import stored_min_face_px, threshold_logit, view


def verify(candidates: Candidates, read: Read, camera: Camera, cascade: Cascade) -> Verdicts:
    frame, region = candidates.changes.frame, candidates.changes.region
    if region is None or not candidates.spots:
        return Verdicts(candidates, [])
    pyramid, threshold = view(region, read), threshold_logit(frame, camera)
    leeway = (SUSPECT_MARGIN, LENIENCE) if cascade.one_look_decides and not frame.still else ()
    spots = as_spots(candidates.spots) - pyramid.origin
    spots = cascade.verify(pyramid, spots, stored_min_face_px(frame, camera), threshold, *leeway)
    seen = (spots + pyramid.origin).tolist()
    misses = sorted((spot for spot in seen if spot[SCORE] < threshold), key=lambda spot: -spot[SCORE])
    return Verdicts(candidates, [spot for spot in seen if spot[SCORE] >= threshold], misses[:MAX_SUSPECTS])
