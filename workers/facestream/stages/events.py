"""Events: what a track's life means to somebody who does not read every result."""

from typing import Any

from facestream.config import Camera
from facestream.detector.spots import probability
from facestream.stages.messages import Event, EventType, Face, Frame
from facestream.stages.tracks import Track, ZoneVisit
from facestream.times import utc as utc


def track_id(frame: Frame, track: Track) -> str:
    """Unique, because tracks end with their epoch and no epoch is used twice."""
    return f"{frame.camera}:{frame.epoch}:{track.number}"


def moment(frame: Frame) -> int:
    """For ids: milliseconds into the epoch, which a replay gives again."""
    return round(1000 * frame.time)


def camera_up(frame: Frame) -> Event:
    identity = f"{frame.camera}:{frame.epoch}:{moment(frame)}:camera_up"
    return Event(id=identity, type="camera_up", **_origin(frame))


def camera_down(last: Frame, reason: str, detail: str) -> Event:
    """It has the time of the last frame: nobody looked from then on."""
    identity = f"{last.camera}:{last.epoch}:{moment(last)}:camera_down"
    return Event(id=identity, type="camera_down", reason=reason, detail=detail or None, **_origin(last))


def never_up(camera: str, now: float, reason: str, detail: str) -> Event:
    """A live camera has failed before its first frame."""
    identity = f"{camera}:{round(now * 1000)}:camera_down"
    return Event(id=identity, type="camera_down", camera=camera, at=utc(now), reason=reason, detail=detail)


def on_sighting(track: Track, face: Face, frame: Frame, camera: Camera) -> list[Event]:
    """The events of a track that is in view. Entering and leaving each take the minimum dwell."""
    events = []
    dwell = camera.min_dwell_seconds
    if not track.announced and not track.on_probation and round(track.dwell_seconds, 3) >= dwell:
        track.announced = True
        events.append(_event("face_entered", track, frame, box=face.box, score=face.score))
    for zone in face.zones:
        visit = track.zones.setdefault(zone, ZoneVisit(frame.time, frame.time))
        visit.last_inside = frame.time
        if track.announced and not visit.announced and frame.time - visit.since >= dwell:
            visit.announced = True
            events.append(_event("zone_entered", track, frame, zone=zone, box=face.box))
    for zone, visit in list(track.zones.items()):
        if zone not in face.zones and frame.time - visit.last_inside >= dwell:
            events += _leave(zone, track, frame, "moved_out")
    return events


def on_end(track: Track, frame: Frame, reason: str) -> list[Event]:
    """One end for each start that the track has had."""
    events = [event for zone in list(track.zones) for event in _leave(zone, track, frame, reason)]
    if track.announced:
        duration, best = round(track.last_seen - track.first_seen, 3), round(probability(track.best_score), 4)
        events.append(_event("face_left", track, frame, duration=duration, best_score=best, reason=reason))
    return events


def _leave(zone: str, track: Track, frame: Frame, reason: str) -> list[Event]:
    visit = track.zones.pop(zone)
    duration = round(visit.last_inside - visit.since, 3)
    return [_event("zone_left", track, frame, zone=zone, duration=duration, reason=reason)] * visit.announced


def _origin(frame: Frame) -> dict[str, Any]:
    recording = "dated" if frame.at is not None else None if frame.live else "undated"
    return {"camera": frame.camera, "at": utc(frame.utc_seconds), "recording": recording}


def _event(kind: EventType, track: Track, frame: Frame, zone: str | None = None, **facts: Any) -> Event:
    identity = track_id(frame, track)
    return Event(
        id=f"{identity}:{kind}" if zone is None else f"{identity}:{kind}:{moment(frame)}:{zone}",
        type=kind,
        time=round(frame.time, 3),
        track=track.number,
        track_id=identity,
        zone=zone,
        **_origin(frame),
        **facts,
    )
