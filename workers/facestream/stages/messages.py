"""What the stages say to each other, and what the pipeline tells its users.

Boxes and regions in messages between stages are in the stored (shrunk) frame's pixels; in results and
events they are in the upright source's.
"""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from facestream.detector.grey import Image
from facestream.detector.grey import Region as Region
from facestream.detector.spots import Box as Box

#: Reads a region of a frame's stored grey picture.
Read = Callable[[Region], Image]

Spot = tuple[float, float, float, float]  # centre x, centre y, side, score


class Message(Struct, frozen=True, array_like=True, tag=True):
    """The root of everything that travels between stages."""


class Frame(Message, frozen=True):
    """Feed's output: one numbered frame, whose grey pixels are stored apart."""

    camera: str
    epoch: int  # new, and larger, whenever numbering restarts; never reused, even after Redis loses its data
    number: int  # consecutive from 0 within the epoch
    source: str  # for results: never holds a secret
    index: int  # the result's `frame`
    time: float  # video time in seconds; never steps back within an epoch
    received_at: float  # UTC seconds, by Redis's clock
    live: bool
    source_size: tuple[int, int]  # width and height, upright
    size: tuple[int, int]  # width and height of the stored picture
    echo: dict[str, str] = {}  # `id` and `entry` of a frame sent with XADD
    is_picture: bool = False  # from XADD or a folder, and so perhaps unrelated to the frame before
    shown: bool = False  # somebody watches: feed stored a picture for the page

    @property
    def is_picture_file(self) -> bool:
        return self.is_picture and not self.live

    @property
    def stands_alone(self) -> bool:
        """Somebody waits for this very picture's faces."""
        return self.is_picture_file or "id" in self.echo


class Changes(Message, frozen=True):
    """Difference's output. Tile maps are packed by `stages.tiles`."""

    frame: Frame
    searched: bytes  # tiles to search for new faces; empty for none
    region: Region | None  # the padded bounds of `searched`; None sends the frame straight to arbitrate


class Candidates(Message, frozen=True):
    """Scan's output. With no spots, the frame goes straight to arbitrate."""

    changes: Changes
    spots: list[Spot]


class Verdicts(Message, frozen=True):
    """Verify's output: the places that passed the networks, not yet merged."""

    candidates: Candidates
    spots: list[Spot]
    near_misses: list[Spot] = []  # the best of those that fell just short


class Face(Struct, frozen=True, omit_defaults=True):
    box: Box
    score: float
    track: int | None = None
    zones: tuple[str, ...] = ()


class Result(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One picture's or frame's line of output."""

    source: str
    camera: str | None = None
    frame: int
    time: float | None = None
    faces: list[Face]
    at: str | None = None  # live cameras only
    id: str | None = None  # echoed from XADD
    entry: str | None = None  # the id of the entry that XADD made
    version: int | None = None  # set in Redis

    def as_picture(self) -> "Result":
        return Result(source=self.source, frame=0, faces=[Face(face.box, face.score) for face in self.faces])


EventType = Literal["face_entered", "face_left", "zone_entered", "zone_left", "camera_up", "camera_down"]


class Event(Struct, frozen=True, omit_defaults=True, kw_only=True):
    id: str  # the same whenever this event is delivered again
    type: EventType
    camera: str
    at: str
    time: float | None = None
    track: int | None = None  # as in results
    track_id: str | None = None  # unique across cameras and restarts
    zone: str | None = None
    box: Box | None = None
    score: float | None = None
    best_score: float | None = None
    duration: float | None = None  # seconds
    reason: str | None = None  # on every end
    version: int | None = None  # set in Redis
