"""A frame between its source and the pipeline, and the work on its pixels."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from facestream.config import Camera
from facestream.detector.grey import Image, analysis_scale, scaled_size
from facestream.errors import SourceError, describe
from facestream.runtime.feed import pictures
from facestream.sources import Shot
from facestream.stages.messages import Frame
from facestream.transport.streams.preview import encode_preview

#: A larger picture from XADD is shrunk as video is, even with an id: searched whole, it would hold up every
#: other camera. A 24-megapixel camera's pictures fit.
MAX_LIVE_STILL_PIXELS = 26_000_000


@dataclass(slots=True)
class Capture:
    #: It has no epoch or number yet, its time is the source's, and a picture from XADD has no size.
    frame: Frame
    #: The source's pixels, or the file that XADD sent. They are large, so they are let go when they can be.
    original: Shot | bytes | None
    lossless: bool
    #: Its age counts from here.
    waiting_since: float
    is_picture: bool = False
    grey: Image | None = None
    preview: bytes | None = None  # a JPEG for the page
    fault: tuple[str, str] | None = None  # why it cannot be analysed: the reason, and the cause in words

    @property
    def is_decoded(self) -> bool:
        return self.grey is not None or self.fault is not None or isinstance(self.original, Shot)

    @property
    def size_bytes(self) -> int:
        width, height = self.frame.source_size
        original = len(self.original) if isinstance(self.original, bytes) else 2 * width * height
        return (0 if self.original is None else original) + (0 if self.grey is None else self.grey.size)


@dataclass(slots=True)
class Break:
    """The source has ended, or failed."""

    reason: str
    detail: str = ""


class Shrunk(NamedTuple):
    source_size: tuple[int, int]
    still: bool
    grey: Image
    preview: bytes | None


def stored_size(source_size: tuple[int, int], camera: Camera) -> tuple[int, int]:
    """Of a frame of video."""
    return scaled_size(*source_size, analysis_scale(camera.min_face_px(source_size[1], camera.live)))


def prepare(capture: Capture, camera: Camera, preview_px: int | None = None) -> None:
    """Give a capture the grey picture that is stored, or else its fault. Never raises."""
    assert capture.original is not None
    try:
        shrunk = pictures.apply(shrink, capture.original, camera, capture.frame.still, preview_px)
    except pictures.CrashError as error:
        capture.fault = "crashed", str(error)
    except SourceError as error:
        capture.fault = "unreadable", str(error)
    except Exception as error:
        capture.fault = "failed", describe(error)
    else:
        size = shrunk.grey.shape[1], shrunk.grey.shape[0]
        capture.frame = replace(capture.frame, source_size=shrunk.source_size, size=size, still=shrunk.still)
        capture.grey, capture.preview = shrunk.grey, shrunk.preview
    if not (camera.crops or camera.snapshots):
        capture.original = None


def shrink(shot: Shot, camera: Camera, still: bool, preview_px: int | None) -> Shrunk:
    width, height = shot.size
    still = still and (not camera.live or width * height <= MAX_LIVE_STILL_PIXELS)
    grey = shot.grey(1.0 if still else analysis_scale(camera.min_face_px(height, camera.live)))
    preview = encode_preview(shot.colour(preview_px), preview_px) if preview_px else None
    return Shrunk(shot.size, still, grey, preview)
