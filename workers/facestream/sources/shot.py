"""One frame of any source."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from facestream.detector.grey import Image, Region, crop
from facestream.errors import SourceError

#: A 108-megapixel phone's pictures fit. In colour this is 384 MB.
MAX_PIXELS = 128_000_000

#: Told of each damaged packet or picture that a source skips.
OnDamage = Callable[[str], None]


class LoginError(SourceError):
    """A login was refused. Cameras lock out a host that keeps trying."""

    #: How many forms of the password were tried.
    logins = 1


class Skipped(NamedTuple):
    """Live frames that would have been sampled, but decoding had fallen behind."""

    frames: int


def path_label(path: Path | str) -> str:
    """A path as text that JSON can hold, even if its name is not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


class Shot(ABC):
    """Nothing is converted until it is asked for, so a frame that sampling drops costs only its decoding."""

    source: str  # for results: never holds a secret
    codec: str
    size: tuple[int, int]  # width and height, upright
    index: int = 0
    time: float = 0.0  # seconds from the first frame; never steps back
    arrived: float = 0.0  # of a live frame, by `time.monotonic`
    catching_up: bool = False  # it was held back in standby, so its age says nothing of overload
    page: int = 0  # within its file, of a picture that has several
    at: float | None = None  # UTC seconds at which it was recorded, if the settings tell

    @abstractmethod
    def grey(self, scale: float = 1.0) -> Image:
        """Upright full-range grey, at `scale` times `size`. It may be a read-only view with padded rows."""

    def part(self, scale: float, region: Region) -> Image:
        """That region of `grey`, perhaps for less work."""
        return crop(self.grey(scale), region)

    @abstractmethod
    def colour(self, enough_px: int | None = None) -> Image:
        """Upright BGR, H x W x 3: at full size, or perhaps with a longer side of only `enough_px`."""
