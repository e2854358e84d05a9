"""Opening video files and webcams."""

import os
import sys
import threading
from collections.abc import Iterator

import av

from facestream.config import Camera
from facestream.errors import SourceError, describe
from facestream.sources.causes import failure
from facestream.sources.decoding import Decoder
from facestream.sources.demuxing import copied, demux
from facestream.sources.frames import VideoShot
from facestream.sources.packets import Packet, Video
from facestream.sources.shot import OnDamage, path_label
from facestream.sources.timing import Timeline


def read_file(path: str, camera: Camera, stop: threading.Event, on_damage: OnDamage) -> Iterator[VideoShot]:
    """Every frame. A fault is raised last, so that no frame is lost."""
    items = _open_file(path)
    video = next(items)
    assert isinstance(video, Video)
    decoder, timeline, fault = Decoder(video, camera, on_damage), Timeline(), None

    def timed(packet: Packet | None) -> Iterator[VideoShot]:
        for shot, stamp in decoder.decode(packet):
            shot.time = timeline.place(stamp, video.period_seconds)
            yield shot

    try:
        for packet in items:
            if stop.is_set():
                return
            assert isinstance(packet, Packet)
            yield from timed(packet)
    except SourceError as error:
        fault = error
    yield from timed(None)
    if fault or not decoder.count:
        raise fault or SourceError(f"{video.label}: no frame could be decoded")


def open_looped(path: str) -> Iterator[Video | Packet]:
    """A file's packets over and over, stamped as one endless stream."""
    video, shift = None, 0.0
    while True:
        first, last, count = float("inf"), float("-inf"), 0
        for item in _open_file(path):
            if isinstance(item, Video):
                period, has_stamps = item.period_seconds, True
                if video is None:
                    yield (video := item)
                continue
            has_stamps &= item.stamp is not None
            stamp = item.stamp if has_stamps and item.stamp is not None else count * period
            if not item.data.is_discard:  # as those before the start of a trimmed MP4 are
                first, last, count = min(first, stamp), max(last, stamp), count + 1
            yield item._replace(stamp=stamp + shift)
        if not count:
            raise SourceError(f"{path_label(path)}: no frame could be decoded")
        shift += (last - first) * count / (count - 1) if last > first else period


def open_device(camera: Camera) -> Iterator[Video | Packet]:
    source = camera.source or ""
    options: dict[str, str]
    if sys.platform == "darwin":
        name, driver, options = source, "avfoundation", {"framerate": "30"}
    else:
        name, driver, options = f"/dev/video{source}" if source.isdigit() else source, "v4l2", {}
    try:
        container = av.open(name, format=driver, options=options, timeout=camera.silence_seconds)
    except av.FFmpegError as error:
        raise failure(name, error, []) from None
    with container:
        for item in demux(container, name, camera.silence_seconds):
            # A packet is one of the driver's few buffers, and must not be held, least of all after closing.
            yield item._replace(data=copied(memoryview(item.data))) if isinstance(item, Packet) else item


def _open_file(path: str) -> Iterator[Video | Packet]:
    label = path_label(path)
    try:
        with av.logging.Capture() as log:
            try:
                # Without "file:", FFmpeg takes the start of "12:30.mp4" for a protocol.
                container = av.open(f"file:{path}")
            except av.FFmpegError as error:
                is_empty = os.path.isfile(path) and not os.path.getsize(path)  # noqa: PTH113, PTH202
                raise (
                    SourceError(f"{label}: the file is empty") if is_empty else failure(label, error, log)
                ) from None
        with container:
            yield from demux(container, label)
    except SourceError:
        raise
    except Exception as error:  # PyAV raises errors of other kinds too, on a damaged header
        raise SourceError(f"{label}: a damaged video: {describe(error)}") from None
