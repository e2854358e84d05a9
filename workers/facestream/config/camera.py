"""One camera's settings."""

import re
from collections.abc import MutableMapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from facestream.config.secrets import conceal_url
from facestream.config.section import Name, Section, suggestion
from facestream.config.urls import is_url, split_url
from facestream.detector.settings import DEFAULT_MIN_FACE_PX, DEFAULT_THRESHOLD, DEFAULT_VIDEO_THRESHOLD
from facestream.errors import SettingError

Kind = Literal["redis", "url", "device", "demo", "path"]
SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "udp", "tcp")

_MISTYPED_URL = re.compile(r"(?i)^\W*(rtsps?|https?)[:;/]|://|:.*@|\?.*=|password=")


def _relative(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError("coordinates run from 0 to 1: divide pixels by the picture's width or height")
    return value


def _enclosing(points: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if len(set(points)) < 3:
        raise ValueError("a polygon needs three or more points, as in [[0, 0], [1, 0], [1, 0.2]]")
    return points


Coordinate = Annotated[
    float, AfterValidator(_relative), Field(json_schema_extra={"minimum": 0, "maximum": 1})
]
Polygon = Annotated[tuple[tuple[Coordinate, Coordinate], ...], AfterValidator(_enclosing)]


class Camera(Section):
    """A source of frames, and how to look at it."""

    source: str | None = Field(
        default=None,
        min_length=1,
        description="A URL, webcam, video file, folder of pictures or `demo`; none for a camera fed by XADD.",
    )
    loop: bool = Field(
        default=False, description="Play a file or folder as a live camera: paced, and for ever."
    )
    transport: Literal["tcp", "udp"] = Field(default="tcp", description="How RTSP carries the video.")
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
