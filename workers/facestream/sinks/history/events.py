"""An event as the history reads it, and the ends that the history makes when the pipeline could not."""

import json
from datetime import datetime
from typing import Annotated, Any, NamedTuple, Self, get_args

import msgspec

from facestream.names import EventType
from facestream.times import utc

_END_OF = {"face_entered": "face_left", "zone_entered": "zone_left", "camera_up": "camera_down"}
_TYPES = get_args(EventType)


class _Fields(msgspec.Struct):
    """Any client can add to the stream, and whatever it adds is delivered. So nothing is required."""

    id: str | int = ""
    type: str = ""
    at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    track_id: str = ""
    zone: str = ""
    duration: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 0.0
    reason: str = ""
    recording: str = ""


_decode = msgspec.json.Decoder(_Fields).decode


class Event(NamedTuple):
    camera: str
    json: bytes
    id: str
    type: str  # empty if the JSON is no event
    at: float
    track_id: str
    zone: str
    duration: float
    reason: str
    recording: str

    @classmethod
    def parse(cls, camera: str, json: bytes, now: float) -> Self:
        try:
            fields = _decode(json.decode())
        except (ValueError, RecursionError):
            fields = _Fields()
        at = fields.at.timestamp() if fields.at and 1970 < fields.at.year < 3000 else now
        kind = fields.type if fields.type in _TYPES else ""
        return cls(camera, json, str(fields.id), kind, at, *msgspec.structs.astuple(fields)[3:])

    def interrupted(self, at: float) -> Self:
        """The end of this start, for when Redis has lost the track or camera that would have given it."""
        start: dict[str, Any] = json.loads(self.json)
        kind, at = _END_OF[self.type], max(at, self.at)
        end = {"id": kind.join(self.id.rsplit(self.type, 1)) if not self.zone else self.id + ":left"}
        facts: dict[str, Any] = {"type": kind, "at": utc(at), "reason": "interrupted"}
        if self.track_id:
            facts["duration"] = round(at - self.at, 3)
        if isinstance(start.get("time"), float):
            facts["time"] = round(start["time"] + at - self.at, 3)
        if "score" in start:
            facts["best_score"] = start["score"]
        kept = {key: value for key, value in start.items() if key not in ("box", "score")}
        return self.parse(self.camera, msgspec.json.encode(kept | end | facts), at)
