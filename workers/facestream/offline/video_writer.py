"""An annotated video, in H.264."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import cv2
from av.container import OutputContainer
from av.video.reformatter import ColorRange
from av.video.stream import VideoStream

from facestream.config import Camera
from facestream.detector.grey import Image
from facestream.errors import FacestreamError
from facestream.offline.drawing import annotate
from facestream.stages.messages import Face

_TICKS_A_SECOND = 90_000
#: FFmpeg's number for the colour matrix that OpenCV uses.
_BT_601 = 6


class VideoWriter:
    """Keeps the source's timing. The file appears with the first frame, whose size all later ones take."""

    def __init__(self, path: Path, camera: Camera | None = None) -> None:
        self.path, self._camera = path, camera
        self._first_seconds: float | None = None
        self._output: tuple[OutputContainer, VideoStream] | None = None
        self._tick = -1

    def add(self, picture: Image, faces: Sequence[Face], seconds: float) -> None:
        drawn = annotate(picture, faces, self._camera)
        self._first_seconds = seconds if self._first_seconds is None else self._first_seconds
        seconds -= self._first_seconds
        height, width = drawn.shape[:2]
        if height % 2 or width % 2:  # H.264's colour comes in blocks of 2x2
            drawn = cast(Image, cv2.copyMakeBorder(drawn, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE))
        with self._errors():
            container, stream = self._output = self._output or self._open(drawn.shape[1], drawn.shape[0])
            # OpenCV converts three times as fast as FFmpeg. The encoder scales a frame of another size.
            planes = cast(Image, cv2.cvtColor(drawn, cv2.COLOR_BGR2YUV_I420))
            frame = av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
            frame.pts = self._tick = max(self._tick + 1, round(seconds * _TICKS_A_SECOND))
            frame.time_base = Fraction(1, _TICKS_A_SECOND)
            container.mux(stream.encode(frame))

    def close(self) -> None:
        if self._output:
            (container, stream), self._output = self._output, None
            with self._errors(), container:
                container.mux(stream.encode(None))

    def _open(self, width: int, height: int) -> tuple[OutputContainer, VideoStream]:
        container = av.open(f"file:{self.path}", "w")
        # Without B-frames the file's duration is right whatever the spacing of its frames.
        stream = container.add_stream("libx264", options={"preset": "superfast", "crf": "21", "bf": "0"})
        assert isinstance(stream, VideoStream)
        stream.codec_context.width, stream.codec_context.height = width, height
        stream.codec_context.time_base = Fraction(1, _TICKS_A_SECOND)
        stream.codec_context.colorspace, stream.codec_context.color_range = _BT_601, ColorRange.MPEG
        return container, stream

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise FacestreamError(f"cannot write {self.path}: {error.strerror}") from None
