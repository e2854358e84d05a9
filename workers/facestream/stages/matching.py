"""Which face of this frame is which track, and which tracks are no face of their own."""

import math
from collections.abc import Sequence

import numpy as np

from facestream.detector.arbitration import near, overlaps_better
from facestream.detector.spots import as_spots
from facestream.stages.messages import Spot
from facestream.stages.tracks import Track

#: A detection continues a track whose predicted centre is within this many sides, more once it is lost.
_REACH_SIDES, _REACH_SIDES_A_SECOND = 0.8, 2.0
_MAX_SIDE_RATIO = 1.9
#: A print on clothes is this many times its wearer's side, or more, and scores this much lower.
_PRINT_RATIO, _PRINT_DOUBT = 1.5, 4.0
#: It lies between these many sides below its wearer's face.
_CHEST_SIDES = 1.5, 4.0


def assign(tracks: Sequence[Track], faces: Sequence[Spot], time: float) -> dict[int, int]:
    """For each face that continues a track, the track's index: nearest pairs first."""
    if not tracks or not faces:
        return {}
    predicted = [track.predicted(time) for track in tracks]
    reaches = [_REACH_SIDES + _REACH_SIDES_A_SECOND * min(time - track.last_seen, 1) for track in tracks]
    options = []
    for track, face in _pairs(predicted, faces, reaches):
        (x, y, side, _), (face_x, face_y, face_side, _) = predicted[track], faces[face]
        distance = math.hypot(face_x - x, face_y - y) / side
        if distance <= reaches[track] and 1 / _MAX_SIDE_RATIO <= face_side / side <= _MAX_SIDE_RATIO:
            options.append((distance, face, track))
    pairs: dict[int, int] = {}
    taken = set()
    for _, face, track in sorted(options):
        if face not in pairs and track not in taken:
            pairs[face] = track
            taken.add(track)
    return pairs


def return_to_lost(suspects: Sequence[Track], tracks: Sequence[Track], time: float, threshold: float) -> None:
    """A suspect that has proved a face may be a lost track's, which then goes on in its place."""
    lost = [track for track in tracks if track.lost and not track.is_suspect]
    spots = [suspect.predicted(time) for suspect in suspects]
    for face, index in assign(lost, spots, time).items():
        lost[index].see(spots[face], time, threshold)
        suspects[face].miss(math.inf)


def lose_doubles(tracks: Sequence[Track], suspects_only: bool) -> None:
    """Of two tracks on one face, lose the suspect, or else the one out of view, or else the younger."""
    ranked = [
        (track.x, track.y, track.side, -index - len(tracks) * (track.lost + 2 * track.is_suspect))
        for index, track in enumerate(tracks)
    ]
    for track, double in zip(tracks, overlaps_better(as_spots(ranked)).tolist(), strict=True):
        if double and (track.is_suspect or not suspects_only):
            track.miss(math.inf)


def lose_prints(tracks: Sequence[Track]) -> None:
    """A much larger face is nearer, and should be clearer. One that is not, on a chest, is printed."""
    doubtful = [track for track in tracks if not track.announced]
    largest = max((track.side for track in doubtful), default=0) / _PRINT_RATIO
    if not (wearers := [track for track in tracks if track.side <= largest and not track.is_suspect]):
        return
    for first, second in _pairs(_places(wearers), _places(doubtful), [_CHEST_SIDES[1]] * len(wearers)):
        wearer, other = wearers[first], doubtful[second]
        if (
            other.side >= _PRINT_RATIO * wearer.side
            and other.score < wearer.best_score - _PRINT_DOUBT
            and abs(other.x - wearer.x) < wearer.side
            and other.y - wearer.y > _CHEST_SIDES[0] * wearer.side
        ):
            other.miss(math.inf)


def _places(tracks: Sequence[Track]) -> list[Spot]:
    return [(track.x, track.y, track.side, track.score) for track in tracks]


def _pairs(centres: Sequence[Spot], spots: Sequence[Spot], reach_sides: list[float]) -> list[tuple[int, int]]:
    """Indices of a centre and a spot within its reach, in time that grows with a crowd and not its square."""
    centre, spot = near(as_spots(centres), as_spots(spots), np.array(reach_sides, np.float32))
    return list(zip(centre.tolist(), spot.tolist(), strict=True))
