"""One camera's settings."""

import re
from collections.abc import MutableMapping
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from facestream.config.secrets import conceal_url
from facestream.config.section import Name, Section, suggestion
from facestream.config.times import check_pattern, parse_start
from facestream.config.urls import is_url, split_url
from facestream.detector.settings import DEFAULT_MIN_FACE_PX, DEFAULT_THRESHOLD, DEFAULT_VIDEO_THRESHOLD
from facestream.errors import SettingError

Kind = Literal["redis", "url", "device", "demo", "path"]
SCHEMES = ("rtsp", "rtsps", "onvif", "http", "https", "rtmp", "rtmps", "udp", "tcp")

#: Long enough for a battery camera to wake, and short enough to report a dead one within ten seconds.
_SILENCE_SECONDS = 8.0
_SILENT_FRAMES = 3

_MISTYPED_URL = re.compile(r"(?i)^\W*(rtsps?|https?|onvif)[:;/]|://|:.*@|\?.*=|password=")


def _relative(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError("coordinates run from 0 to 1: divide pixels by the picture's width or height")
    return value


def _enclosing(points: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if len(set(points)) < 3:
        raise ValueError("a polygon needs three or more points, as in [[0, 0], [1, 0], [1, 0.2]]")
    return points


def _quarter_turns(degrees: int) -> int:
    if degrees not in (0, 90, 180, 270):
        raise ValueError("should be 90, 180 or 270 degrees, clockwise")
    return degrees


def _ratio(aspect: str) -> float:
    """Width over height."""
    sides = re.fullmatch(r"\s*(\d{1,5}(?:\.\d+)?)\s*[:/x]\s*(\d{1,5}(?:\.\d+)?)\s*", aspect)
    width, height = map(float, sides.groups()) if sides else (0, 0)
    if not 0 < width / 8 <= height <= width * 8:
        raise ValueError('should be a width and a height, as in "16:9", no further apart than 8:1')
    return width / height


def _aspect(aspect: str) -> str:
    _ratio(aspect)
    return aspect


Coordinate = Annotated[
    float, AfterValidator(_relative), Field(json_schema_extra={"minimum": 0, "maximum": 1})
]
Polygon = Annotated[tuple[tuple[Coordinate, Coordinate], ...], AfterValidator(_enclosing)]

#: What an open source cannot change. Every other setting can be edited without disturbing it.
_SOURCE_SETTINGS = {"source", "loop", "transport", "profile", "timeout_seconds", "ca_file", "verify_tls"}
_SOURCE_SETTINGS |= {"rotate", "aspect", "start", "start_pattern", "fps"}


class Camera(Section):
    """A source of frames, and how to look at it."""

    source: str | None = Field(
        default=None,
        min_length=1,
        description="A URL, webcam, file, folder or `demo`; none for a camera fed by XADD.",
    )
    loop: bool = Field(
        default=False, description="Play a file or folder as a live camera: paced, and for ever."
    )
    transport: Literal["tcp", "udp"] | None = Field(
        default=None,
        description="How RTSP carries the video. By default TCP, or UDP if the camera refuses that.",
    )
    profile: str | None = Field(
        default=None,
        min_length=1,
        description="The name of an ONVIF camera's stream. By default the cheapest of 360 lines or more.",
    )
    timeout_seconds: float | None = Field(
        default=None,
        ge=0.5,
        le=3600,
        description="A camera that is silent for this long is down. By default it follows `fps`.",
    )
    ca_file: str | None = Field(
        default=None,
        min_length=1,
        description="A PEM file with the camera's certificate, or its issuer's.",
    )
    verify_tls: bool = Field(default=True, description="Check the camera's TLS certificate.")
    rotate: Annotated[int, AfterValidator(_quarter_turns)] = Field(
        default=0,
        description="Degrees clockwise that turn the picture upright.",
        json_schema_extra={"enum": [0, 90, 180, 270]},
    )
    aspect: Annotated[str, AfterValidator(_aspect)] | None = Field(
        default=None, description='The true shape of the picture before `rotate`, such as "16:9".'
    )
    start: Annotated[datetime, BeforeValidator(parse_start)] | None = Field(
        default=None, description="The wall-clock time of a recording's first frame."
    )
    start_pattern: Annotated[str, AfterValidator(check_pattern)] | None = Field(
        default=None,
        max_length=100,
        description="Reads each file's wall-clock time from its name, as in %Y%m%d_%H%M%S.",
    )
    standby: bool = Field(
        default=False, description="Decode only key frames while nothing changes. It can miss a short visit."
    )
    site: Name | None = Field(default=None, description="Only feeders of this site open the camera.")
    fps: float = Field(default=10, gt=0, le=240, description="Frames analysed a second, for a live camera.")
    min_face: float | None = Field(
        default=None,
        ge=8,
        le=4096,
        description="Side of the smallest face, in source pixels. By default 24, or a thirtieth of a live "
        "camera's height if that is more.",
    )
    threshold: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="The score that starts a track. By default 0.6, but 0.5 for a picture file or a picture "
        "sent with an `id`.",
    )
    masks: tuple[Polygon, ...] = Field(default=(), description="Areas to ignore, in coordinates from 0 to 1.")
    zones: dict[Name, Polygon] = Field(
        default={}, description="Named areas that raise events, in the same coordinates."
    )
    differencing: bool = Field(
        default=True, description="Search only what changed. Turn off for a camera that moves."
    )
    background: str | None = Field(
        default=None, description="A picture of the empty scene, to compare frames with."
    )
    search_interval_seconds: float = Field(
        default=0.24, ge=0, le=10, description="Video time between searches."
    )
    track_lifetime_seconds: float = Field(
        default=2, ge=0, le=600, description="How long a hidden face keeps its track."
    )
    min_dwell_seconds: float = Field(
        default=0.5, ge=0, le=600, description="How long a face stays before it is an event."
    )
    snapshots: bool = Field(default=False, description="Save a colour picture of each track's best face.")
    crops: bool = Field(default=False, description="Put each track's best face on the `faces` stream.")
    changes_only: bool = Field(
        default=False, description="Feed compares frames itself, and stores only the region that changed."
    )

    @property
    def kind(self) -> Kind:
        return source_kind(self.source)

    @property
    def live(self) -> bool:
        return self.loop or self.kind != "path"

    @property
    def source_key(self) -> str:
        """Two settings of a camera differ in this exactly when its source must be opened again."""
        return self.model_dump_json(include=_SOURCE_SETTINGS)

    @property
    def is_dated(self) -> bool:
        """It is a recording whose frames carry their wall-clock time."""
        return not self.live and bool(self.start or self.start_pattern)

    @property
    def silence_seconds(self) -> float:
        """A camera that gives no frame for this long is down."""
        return self.timeout_seconds or max(_SILENCE_SECONDS, _SILENT_FRAMES / self.fps)

    @property
    def aspect_ratio(self) -> float | None:
        return _ratio(self.aspect) if self.aspect else None

    @property
    def picture_threshold(self) -> float:
        return self.threshold or DEFAULT_THRESHOLD

    @property
    def video_threshold(self) -> float:
        return self.threshold or DEFAULT_VIDEO_THRESHOLD

    def min_face_px(self, source_height: int, live: bool) -> float:
        if self.min_face is not None:
            return self.min_face
        return max(DEFAULT_MIN_FACE_PX, source_height / 30) if live else DEFAULT_MIN_FACE_PX


@lru_cache(4096)  # it is asked several times for every frame
def source_kind(source: str | None) -> Kind:
    """Decided by the text alone, so that every host agrees."""
    if source is None:
        return "redis"
    if is_url(source) or source.startswith("${"):
        return "url"
    if re.fullmatch(r"\d{1,2}|/dev/(video\d+|v4l/.+)", source):
        return "device"
    return "demo" if source == "demo" else "path"


def accept_source(source: str, camera: str, environment: MutableMapping[str, str]) -> str:
    """Check a source as the user typed it, and move its secrets to `environment`. No error repeats it."""
    if source_kind(source) == "url":
        if is_url(source):
            check_url(source)
        return conceal_url(source, f"cameras.{camera}", environment)
    if _MISTYPED_URL.search(source) and not Path(source).exists():
        raise SettingError("neither a file nor a URL: write a URL as rtsp://user:password@host:port/path")
    return source


def check_url(text: str) -> None:
    scheme = text.partition("://")[0].lower()
    if scheme not in SCHEMES:
        raise SettingError(f"unknown scheme '{scheme}'; {suggestion(scheme, SCHEMES)}")
    if split_url(text) is None:
        raise SettingError(
            f"no host, or a port that is no number: write {scheme}://user:password@host:port/path"
        )
