"""Following: bring tracks up to date with a frame, from its search or by looking where they should be."""

import math
from collections.abc import Sequence

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.grey import Floats
from facestream.detector.model import FIRST, SECOND
from facestream.detector.pyramid import Pyramid
from facestream.detector.spots import SCORE, as_spots
from facestream.stages.areas import contains
from facestream.stages.matching import assign
from facestream.stages.messages import Frame, Read, Spot, Verdicts
from facestream.stages.surroundings import Surroundings
from facestream.stages.tracks import Track
from facestream.stages.view import threshold_logit

#: However still, a face in view is looked at this often.
LOOK_SECONDS = 1.0
#: A face that is already known is spared the judge from this far below the score that spares a new one.
SURE_MARGIN = 3.0


def follow(
    tracks: list[Track], verdicts: Verdicts, read: Read | None, camera: Camera, cascade: Cascade
) -> list[Track]:
    """The tracks, changed in place once `read` has answered, and after them those that start here.

    Without `read`, a track that the search did not find stays as it was.
    """
    frame = verdicts.candidates.changes.frame
    time, threshold = frame.time, threshold_logit(frame, camera)
    found = cascade.merge(as_spots(verdicts.spots)).tolist() if verdicts.spots else []
    found = [spot for spot in found if _counts(spot, frame, camera)]
    misses = [spot for spot in verdicts.near_misses if _counts(spot, frame, camera)]
    # A face that is gone comes back no sooner than a new one, so it is sought only when those are.
    searched = verdicts.candidates.changes.region is not None
    sought = {index: track for index, track in enumerate(tracks) if searched or not track.gone}
    places = [track.predicted(time) for track in sought.values()] + found + misses
    if not places:
        return tracks
    surroundings = Surroundings(places, frame.size, read) if read else None

    pairs = assign(tracks, found, time)
    sightings = {track: found[face] for face, track in pairs.items()}
    due = {
        index: track
        for index, track in sought.items()
        if surroundings and index not in sightings and _needs_look(track, surroundings, frame, threshold)
    }
    if surroundings and due:
        spots = _look(list(due.values()), frame, surroundings.pyramid(), cascade, threshold)
        sightings.update(zip(due, spots, strict=True))
    for index, track in enumerate(tracks):
        if (spot := sightings.get(index)) is None:
            track.keep(time)
            continue
        if not _counts(spot, frame, camera):
            track.miss(math.inf)
        elif spot[SCORE] < (needed := track.least_score(threshold)):
            track.miss(needed - spot[SCORE])
        else:
            track.see(spot, time, threshold)
    new = [Track.start(spot, time) for face, spot in enumerate(found + misses) if face not in pairs]
    for track in [tracks[index] for index in sightings] + new:
        track.looked_at = time
        if surroundings:
            surroundings.remember(track)
    return tracks + new


def _needs_look(track: Track, surroundings: Surroundings, frame: Frame, threshold: float) -> bool:
    overdue = not track.lost and frame.time - track.looked_at >= LOOK_SECONDS
    return overdue or track.is_unproven(threshold) or surroundings.has_changed(track)


def _look(
    tracks: Sequence[Track], frame: Frame, pyramid: Pyramid, cascade: Cascade, threshold: float
) -> list[Spot]:
    """Where each track's face is best seen, and its score there."""
    spots = as_spots([track.predicted(frame.time) for track in tracks]) - pyramid.origin
    seen = _best_view(spots, pyramid, cascade)
    (missed,) = (seen[:, SCORE] < threshold).nonzero()
    if len(missed):
        # The first verifier is trained on wider misplacements, so it finds a face that outran the prediction.
        again = _best_view(cascade.look(FIRST, pyramid, spots[missed]), pyramid, cascade)
        better = again[:, SCORE] > seen[missed, SCORE]
        seen[missed[better]] = again[better]
    return list((seen + pyramid.origin).tolist())


def _best_view(spots: Floats, pyramid: Pyramid, cascade: Cascade) -> Floats:
    seen, manifest = cascade.look(SECOND, pyramid, spots), cascade.model.manifest
    # Where the verifier sees no face, it cannot place one either, and the judge's wider window may.
    unseen = seen[:, SCORE] < manifest.gates[SECOND.name]
    seen[unseen, :SCORE] = spots[unseen, :SCORE]
    return cascade.judge(pyramid, seen, manifest.sure - SURE_MARGIN)


def _counts(spot: Spot, frame: Frame, camera: Camera) -> bool:
    x, y = spot[0] / frame.size[0], spot[1] / frame.size[1]
    return 0 <= x <= 1 and 0 <= y <= 1 and not any(contains(mask, x, y) for mask in camera.masks)
