"""Arbitrate: merge a frame's verdicts, keep the camera's tracks, and emit its result and events."""

from typing import NamedTuple

from msgspec import Struct, field

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.spots import probability, to_box
from facestream.stages import events
from facestream.stages.areas import contains
from facestream.stages.following import follow
from facestream.stages.matching import lose_doubles, lose_prints, return_to_lost
from facestream.stages.messages import Box, Changes, Event, Face, Frame, Read, Result, Verdicts
from facestream.stages.tracks import Track
from facestream.stages.view import threshold_logit


class CameraState(Struct, array_like=True):
    tracks: list[Track] = field(default_factory=list)
    next_track: int = 1
    last: Frame | None = None
    up: bool = False


class Outcome(NamedTuple):
    result: Result
    events: list[Event]
    best: list[tuple[str, Box]]  # the id and box of each announced track that has never looked better


def arbitrate(
    state: CameraState, verdicts: Verdicts, read: Read | None, camera: Camera, cascade: Cascade
) -> Outcome:
    """Take the camera's next frame. `state` is left as it was if `read` raises."""
    frame, last = verdicts.candidates.changes.frame, state.last
    restarted = last is not None and last.epoch != frame.epoch
    tracks = [] if restarted else state.tracks
    if last is not None and last.size != frame.size:
        tracks = [
            track.rescaled(frame.size[0] / last.size[0], frame.size[1] / last.size[1]) for track in tracks
        ]
    if tracks or verdicts.spots or verdicts.near_misses:
        tracks = follow(tracks, verdicts, read, camera, cascade)

    emitted = _end_tracks(state, "restarted", frame.received_at) if restarted else []
    if frame.live and not state.up:
        state.up = True
        emitted.append(events.camera_event("camera_up", frame, frame.received_at))
    state.tracks, state.last = tracks, frame
    if not tracks:
        return Outcome(_result(frame, []), emitted, [])
    emitted += _sort_out(state, frame, camera, cascade.method.overlap_elimination)
    return _report(state.tracks, verdicts.candidates.changes, camera, emitted)


def close(state: CameraState, reason: str, now: float) -> list[Event]:
    """The camera's frames have stopped: end its tracks, and report a live one down."""
    emitted = _end_tracks(state, reason, now)
    if state.up and state.last is not None:
        state.up = False
        emitted.append(events.camera_event("camera_down", state.last, now, reason))
    return emitted


def _sort_out(state: CameraState, frame: Frame, camera: Camera, eliminate_overlaps: bool) -> list[Event]:
    """Number the tracks that have reached the threshold, and end those that are over."""
    tracks, state.tracks, emitted = state.tracks, [], []
    if suspects := [track for track in tracks if track.is_suspect and not track.lost]:
        threshold = threshold_logit(frame, camera)
        proved = [track for track in suspects if track.score >= threshold]
        return_to_lost(proved, tracks, frame.time, threshold)
        for track in proved:
            if not track.lost:
                track.confirm(state.next_track, frame.time)
                state.next_track += 1
    if len(tracks) > 1 and any(track.looked_at == frame.time for track in tracks):
        lose_doubles(tracks, suspects_only=not eliminate_overlaps)
        lose_prints(tracks)
    for track in tracks:
        if track.is_over(frame.time, camera.track_lifetime_seconds):
            emitted += events.on_end(track, frame, frame.received_at, "lost")
        else:
            state.tracks.append(track)
    return emitted


def _report(tracks: list[Track], changes: Changes, camera: Camera, emitted: list[Event]) -> Outcome:
    frame, faces, best = changes.frame, [], []
    # A picture that was searched may be a still, which owes nothing to the one before.
    holding = not (frame.is_picture and changes.region)
    for track in tracks:
        if not track.is_suspect and (not track.lost or (holding and track.is_held(frame.time))):
            faces.append(face := _face(track, frame, camera))
            if not track.lost:
                emitted += events.on_sighting(track, face, frame, camera)
                if track.announced and track.score > track.shown_score:
                    track.shown_score = track.score
                    best.append((events.track_id(frame, track), face.box))
    return Outcome(_result(frame, faces), emitted, best)


def _end_tracks(state: CameraState, reason: str, now: float) -> list[Event]:
    tracks, state.tracks = state.tracks, []
    if state.last is None:
        return []
    return [event for track in tracks for event in events.on_end(track, state.last, now, reason)]


def _face(track: Track, frame: Frame, camera: Camera) -> Face:
    x, y, side, _ = track.predicted(frame.time)
    x, y = x / frame.size[0], y / frame.size[1]
    width, height = frame.source_size
    zones = tuple(name for name, polygon in camera.zones.items() if contains(polygon, x, y))
    box = to_box(x * width, y * height, side * width / frame.size[0], width, height)
    return Face(box, round(probability(track.score), 4), track.number, zones)


def _result(frame: Frame, faces: list[Face]) -> Result:
    return Result(
        source=frame.source,
        camera=frame.camera,
        frame=frame.index,
        time=round(frame.time, 3),
        faces=faces,
        at=events.utc(frame.received_at) if frame.live else None,
        id=frame.echo.get("id"),
        entry=frame.echo.get("entry"),
    )
