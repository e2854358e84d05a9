"""Arbitrate: merge a frame's verdicts, keep the camera's tracks, and emit its result and events."""

from typing import NamedTuple

from msgspec import Struct, field

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.spots import as_spots, probability, to_box
from facestream.stages import events, stills
from facestream.stages.areas import contains
from facestream.stages.following import follow
from facestream.stages.matching import lose_doubles, lose_prints, return_to_lost
from facestream.stages.messages import Box, Event, Face, Frame, Read, Result, Verdicts
from facestream.stages.tracks import Track
from facestream.stages.view import threshold_logit

_Seen = tuple[Track, Box, float]  # with its box in the source, and its score


class CameraState(Struct, array_like=True):
    tracks: list[Track] = field(default_factory=list)
    next_track: int = 1
    last: Frame | None = None
    up: bool = False


class Outcome(NamedTuple):
    result: Result
    events: list[Event]
    sightings: list[tuple[str, Face]]  # the id and face of each announced track that is in view


def arbitrate(
    state: CameraState, verdicts: Verdicts, read: Read | None, camera: Camera, cascade: Cascade
) -> Outcome:
    """Take the camera's next frame. `state` is left as it was if `read` raises.

    Tracks start only on frames that were searched, and with no tracks no other frame is read.
    """
    frame, last = verdicts.candidates.changes.frame, state.last
    restarted = last is not None and _is_break(last, frame, camera)
    tracks = [] if restarted else state.tracks
    if last is not None and last.size != frame.size:
        tracks = [
            track.rescaled(frame.size[0] / last.size[0], frame.size[1] / last.size[1]) for track in tracks
        ]
    if not frame.still and (tracks or verdicts.spots or verdicts.near_misses):
        tracks = follow(tracks, verdicts, read, camera, cascade)

    emitted = close(state, "restarted") if restarted else []
    if frame.is_dated and not state.up:
        state.up = True
        emitted.append(events.camera_up(frame))
    state.tracks, state.last = tracks, frame
    if frame.still:
        seen = _match_still(state, verdicts, camera, cascade)
    elif tracks:
        _sort_out(state, frame, camera, cascade.method.overlap_elimination)
        seen = None
    else:
        return Outcome(result(frame, []), emitted, [])
    emitted += _end_lost(state, frame, camera)
    return _report(_in_view(state.tracks, frame) if seen is None else seen, frame, camera, emitted)


def close(state: CameraState, reason: str, detail: str = "") -> list[Event]:
    """The camera's frames have stopped: end its tracks, and report it down if it was reported up."""
    tracks, state.tracks = state.tracks, []
    if state.last is None:
        return []
    emitted = [event for track in tracks for event in events.on_end(track, state.last, reason)]
    if state.up:
        state.up = False
        emitted.append(events.camera_down(state.last, reason, detail))
    return emitted


def result(frame: Frame, faces: list[Face], error: str | None = None) -> Result:
    return Result(
        source=frame.source,
        camera=frame.camera,
        frame=frame.index,
        time=round(frame.time, 3),
        faces=faces,
        at=events.utc(frame.utc_seconds) if frame.is_dated else None,
        id=frame.id,
        entry=frame.entry,
        error=error,
    )


def _is_break(last: Frame, frame: Frame, camera: Camera) -> bool:
    """The source was opened again, or the recorder was off between two files."""
    pause_seconds = 0 if frame.at is None or last.at is None else abs(frame.at - last.at)
    return last.epoch != frame.epoch or pause_seconds > camera.silence_seconds


def _match_still(state: CameraState, verdicts: Verdicts, camera: Camera, cascade: Cascade) -> list[_Seen]:
    """The faces are the search's own. Tracks only give them their numbers, and raise events."""
    frame = verdicts.candidates.changes.frame
    found = stills.faces_of(cascade.merge(as_spots(verdicts.spots)), frame.size, camera)
    spots = [spot for spot, _ in found]
    tracks = stills.match(state.tracks, spots, frame.time, threshold_logit(frame, camera))
    for track in tracks:
        if track.is_suspect:
            _confirm(state, track, frame, camera)
            state.tracks.append(track)
    return [(track, face.box, face.score) for track, (_, face) in zip(tracks, found, strict=True)]


def _confirm(state: CameraState, track: Track, frame: Frame, camera: Camera) -> None:
    track.confirm(state.next_track, frame.time, threshold_logit(frame, camera))
    state.next_track += 1


def _sort_out(state: CameraState, frame: Frame, camera: Camera, eliminate_overlaps: bool) -> None:
    """Number the tracks that have reached the threshold, and lose those that are no face of their own."""
    tracks = state.tracks
    if suspects := [track for track in tracks if track.is_suspect and not track.lost]:
        threshold = threshold_logit(frame, camera)
        proved = [track for track in suspects if track.is_proved(threshold)]
        return_to_lost(proved, tracks, frame.time, threshold)
        for track in proved:
            if not track.lost:
                _confirm(state, track, frame, camera)
    if len(tracks) > 1 and any(track.looked_at == frame.time for track in tracks):
        lose_doubles(tracks, suspects_only=not eliminate_overlaps)
        lose_prints(tracks)


def _end_lost(state: CameraState, frame: Frame, camera: Camera) -> list[Event]:
    tracks, state.tracks, emitted = state.tracks, [], []
    for track in tracks:
        if track.is_over(frame.time, camera.track_lifetime_seconds, threshold_logit(frame, camera)):
            emitted += events.on_end(track, frame, "lost")
        else:
            state.tracks.append(track)
    return emitted


def _in_view(tracks: list[Track], frame: Frame) -> list[_Seen]:
    (width, height), (across, down), seen = frame.source_size, frame.size, []
    for track in tracks:
        if not track.is_suspect and not track.lost:
            x, y, side, score = track.predicted(frame.time)
            box = to_box(x / across * width, y / down * height, side * width / across, width, height)
            seen.append((track, box, round(probability(score), 4)))
    return seen


def _report(seen: list[_Seen], frame: Frame, camera: Camera, emitted: list[Event]) -> Outcome:
    faces, sightings = [], []
    for track, box, score in seen:
        faces.append(face := Face(box, score, track.number, _zones(track, frame, camera)))
        emitted += events.on_sighting(track, face, frame, camera)
        if track.announced:
            sightings.append((events.track_id(frame, track), face))
    return Outcome(result(frame, faces), emitted, sightings)


def _zones(track: Track, frame: Frame, camera: Camera) -> tuple[str, ...]:
    if not camera.zones:
        return ()
    x, y, _, _ = track.predicted(frame.time)
    x, y = x / frame.size[0], y / frame.size[1]
    return tuple(name for name, polygon in camera.zones.items() if contains(polygon, x, y))
