"""A decoded video frame, made upright and grey or BGR on demand."""

from typing import Literal, cast

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.codeccontext import VideoCodecContext
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange

from facestream.config import Camera
from facestream.detector.grey import Image, Region, grey_part, to_grey
from facestream.sources.display import Display, Orientation, Size
from facestream.sources.shot import Shot

#: Formats whose first plane is 8-bit luma, which is used where it lies.
_LUMA_FIRST = {f"yuv{kind}{layout}p" for kind in ("", "j", "a") for layout in (410, 411, 420, 422, 440, 444)}
_LUMA_FIRST |= {"nv12", "nv21", "nv16", "gray"}
#: No recorder squeezes pixels further than this, so a tag that says otherwise is wrong.
_MAX_STRETCH = 4
#: Recorders store these sizes at half their width (sold as "1080N" or "Lite") or half their height ("2CIF"),
#: and rarely tag them. The value is the picture's true shape.
_RECORDER_SIZES = dict.fromkeys([(640, 720), (944, 1080), (960, 1080), (960, 1088), (1280, 1440)], 16 / 9)
_RECORDER_SIZES |= dict.fromkeys([(1440, 1620), (1920, 2160)], 16 / 9)
_RECORDER_SIZES |= dict.fromkeys(
    [(1280, 1944), (1296, 1944), (704, 240), (704, 288), (720, 240), (720, 288)], 4 / 3
)

#: The range of a frame's first plane; None if that is not 8-bit luma.
Luma = Literal["limited", "full"] | None


class Player:
    """Gives a stream's frames their display and kind of luma, which change only with a key frame."""

    def __init__(
        self, decoder: VideoCodecContext, source: str, camera: Camera, pixel_aspect: float = 0
    ) -> None:
        """`pixel_aspect` is the container's, which overrules the codec's."""
        self._decoder, self._source, self._codec = decoder, source, decoder.name
        self._camera, self._pixel_aspect = camera, pixel_aspect
        self._display: Display | None = None
        self._luma: Luma = None

    def shot(self, frame: av.VideoFrame) -> "VideoShot":
        display = self._display
        if display is None or frame.key_frame or display.stored_size != (frame.width, frame.height):
            size = frame.width, frame.height
            aspect = _pixel_aspect(size, float(self._pixel_aspect or self._decoder.sample_aspect_ratio or 1))
            display = self._display = Display.of(size, _orientation(frame), self._camera, aspect)
            self._luma = _luma(frame)
        return VideoShot(frame, self._source, self._codec, display, self._luma)


def _pixel_aspect(size: Size, tagged: float) -> float:
    if tagged != 1 and 1 / _MAX_STRETCH <= tagged <= _MAX_STRETCH:
        return tagged
    return _RECORDER_SIZES[size] * size[1] / size[0] if size in _RECORDER_SIZES else 1


def _orientation(frame: av.VideoFrame) -> Orientation:
    # Not `frame.side_data`, which ties the frame's memory into a cycle.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    # It takes (x, y) to (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(memoryview(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)


def _luma(frame: av.VideoFrame) -> Luma:
    if (name := frame.format.name) not in _LUMA_FIRST:
        return None
    return "full" if frame.color_range == ColorRange.JPEG or name.startswith(("yuvj", "gray")) else "limited"


class VideoShot(Shot):
    def __init__(self, frame: av.VideoFrame, source: str, codec: str, display: Display, luma: Luma) -> None:
        self._frame, self._display, self._luma = frame, display, luma
        self.source = source
        self.size = display.size
        self.codec, self.is_key_frame = codec, frame.key_frame

    def grey(self, scale: float = 1.0) -> Image:
        frame = self._frame
        if self._luma is None:
            if frame.format.is_rgb or frame.format.has_palette:
                return to_grey(self.colour(), scale)
            # 10-bit, or packed as webcams send it.
            frame = frame.reformat(
                format="gray", src_color_range=frame.color_range, dst_color_range=ColorRange.JPEG, threads=1
            )
        return to_grey(self._first_plane(frame), scale, limited_range=self._luma == "limited")

    def part(self, scale: float, region: Region) -> Image:
        if self._luma is None:
            return super().part(scale, region)
        return grey_part(self._first_plane(self._frame), scale, region, limited_range=self._luma == "limited")

    def _first_plane(self, frame: av.VideoFrame) -> Image:
        plane, (width, height) = VideoPlane(frame, 0), self._display.stored_size
        # Read-only, because the decoder predicts later frames from this memory.
        rows = np.ndarray((height, width), np.uint8, memoryview(plane).toreadonly(), 0, (plane.line_size, 1))
        return self._display.show(rows)

    def colour(self, enough_px: int | None = None) -> Image:
        return self._display.show(cast(Image, self._frame.to_ndarray(format="bgr24", threads=1)))
