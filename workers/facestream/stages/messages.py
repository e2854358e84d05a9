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
from facestream.names import EventType as EventType

#: Reads a region of a frame's stored grey picture.
Read = Callable[[Region], Image]

#: Of the results, events and crops in the public streams.
PUBLIC_VERSION = 1

Spot = tuple[float, float, float, float]  # centre x, centre y, side, score


class Message(Struct, frozen=True, array_like=True, tag=True):
    """The root of everything that travels between stages."""


class Frame(Message, frozen=True):
    """One numbered frame, whose grey pixels are stored apart."""

    camera: str
    epoch: int  # when the source was opened, or the recording began, in milliseconds. Tracks end with it
    number: int  # counts the camera's frames that entered the pipeline, and so gives their order
    source: str  # for results: never holds a secret
    index: int  # the result's `frame`
    time: float  # video time in seconds; never steps back within an epoch
    received_at: float  # UTC seconds, by Redis's clock
    live: bool
    source_size: tuple[int, int]  # width and height, upright
    size: tuple[int, int]  # width and height of the stored picture
    #: A picture file, or a picture sent with an id. It is stored at full size and searched whole.
    still: bool = False
    at: float | None = None  # UTC seconds at which it was recorded, if a recording says so
    id: str | None = None  # as sent with XADD
    entry: str | None = None  # the id of the entry that XADD made
    page: int = 0  # within its file, of a picture that has several
    shown: bool = False  # somebody watches: feed stored a picture for the page

    @property
    def utc_seconds(self) -> float:
        return self.received_at if self.at is None else self.at

    @property
    def is_dated(self) -> bool:
        """Whether `utc_seconds` is when it happened, and not just when it was analysed."""
        return self.live or self.at is not None


class Thumbnail(Message, frozen=True):
    """Feed's output for a frame that is due a search: the means of its tiles, a byte each."""

    frame: Frame
    means: bytes


class Changes(Message, frozen=True):
    """Difference's output. Tile maps are packed by `stages.tiles`."""

    frame: Frame
    searched: bytes  # tiles to search for new faces; empty for none, and for a still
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


class Dropped(Message, frozen=True):
    """Takes a frame's place, so that arbitrate counts it and does not wait for it."""

    frame: Frame | None
    stage: str
    reason: str
    error: str = ""  # what went wrong, if it is worth a dead letter


class Ended(Message, frozen=True):
    """The frames before this were the last of their source, or of its connection."""

    count: int  # of the camera's ends so far
    reason: str
    detail: str = ""
    never_up: bool = False  # a live camera has failed before its first frame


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
    at: str | None = None  # live cameras and dated recordings
    id: str | None = None  # echoed from XADD
    entry: str | None = None  # the id of the entry that XADD made
    error: str | None = None  # why a picture that was sent with an id has not been analysed
    version: int | None = None  # set in Redis

    def as_picture(self, page: int) -> "Result":
        faces = [Face(face.box, face.score) for face in self.faces]
        return Result(source=self.source, frame=page, faces=faces, at=self.at)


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
    detail: str | None = None  # why a camera is down, in words
    snapshot: str | None = None  # the file of a face that has left
    #: None for a live camera. An undated file's `at` is only when it was analysed.
    recording: Literal["dated", "undated"] | None = None
    version: int | None = None  # set in Redis


class Crop(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What comes with the picture of a track's best face."""

    id: str
    kind: Literal["first", "better", "final"]
    camera: str
    track: int
    track_id: str
    frame: int
    time: float
    at: str | None = None
    box: Box  # in the source
    crop_box: Box  # in the picture
    score: float
    quality: float
    snapshot: str | None = None  # the file that the sink worker saves it in
    version: int
