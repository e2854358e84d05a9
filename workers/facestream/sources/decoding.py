"""From an open container to frames, through damage, silence and early ends."""

import errno
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, cast

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from facestream.config import Camera
from facestream.errors import SourceError
from facestream.sources.frames import Player, VideoShot
from facestream.sources.shot import MAX_PIXELS, OnDamage
from facestream.sources.timing import Sampler, Timeline

#: A file's last packet may end this long before its stated duration, without the file being cut.
_END_SLACK_SECONDS = 0.5
#: FFmpeg renders text files as video.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
#: It invents timestamps for these, so a live one is timed by arrival.
_UNTIMED_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc"}


class Live(NamedTuple):
    fps: float
    silence_seconds: float


def decode(
    container: InputContainer,
    label: str,
    camera: Camera,
    live: Live | None,
    stop: threading.Event,
    on_damage: OnDamage,
) -> Iterator[VideoShot]:
    stream = _video_stream(container, label)
    player = Player(stream, label, camera)
    codec, clock = stream.codec_context.name, _Clock(container, stream, live is not None)
    # Each JPEG stands alone, so one that sampling would drop need not even be decoded.
    sampler = Sampler(live.fps) if live and codec == "mjpeg" else None
    # The H.265 decoder skips a bad packet in silence, which shows as a timestamp that never comes out.
    sent: deque[int] = deque(maxlen=16 if codec == "hevc" else 0)
    index, seconds, previous = 0, 0.0, None
    for packet in _packets(container, stream, label, live.silence_seconds if live else None):
        if stop.is_set():
            return
        if sampler and packet is not None and not sampler.takes(seconds := clock.read(packet)):
            index += 1
            continue
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            # A live stream is joined between key frames, and what comes before the first is no fault.
            if index or not live:
                on_damage(f"{label}: skipped a damaged packet near frame {index}")
            continue
        if packet is not None and packet.pts is not None:
            sent.append(packet.pts)
        for frame in frames:
            skipped = previous is not None and any(previous < pts < (frame.pts or 0) for pts in sent)
            if frame.is_corrupt or skipped:
                on_damage(f"{label}: damage near frame {index}")
            shot = player.shot(frame)
            shot.index, shot.time = index, seconds if sampler else clock.read(frame)
            index, previous = index + 1, frame.pts
            yield shot
    if index == 0:
        raise SourceError(f"{label}: no frame could be decoded")


def explain(error: av.FFmpegError) -> str:
    """The cause alone: PyAV's own text ends with the URL, password and all."""
    if isinstance(error, av.HTTPUnauthorizedError):
        return "the user name or password was refused (401)"
    if isinstance(error, av.InvalidDataError):
        return "not a video, or a damaged one"
    return "no answer" if isinstance(error, av.ExitError) else str(error.strerror)


class _Clock:
    """Gives each frame its video time, from whatever its format can be trusted for."""

    def __init__(self, container: InputContainer, stream: VideoStream, live: bool) -> None:
        self._live, self._timeline, self._arrived = live, Timeline(), time.monotonic()
        self._period = 1 / float(stream.guessed_rate or 25)
        unit = None if live and container.format.name in _UNTIMED_FORMATS else stream.time_base
        self._unit = (unit.numerator, unit.denominator) if unit else None
        # AVI stores only the order of decoding, and FFmpeg guesses the order of showing wrongly.
        self._by_decoding = container.format.name == "avi"

    def read(self, item: "av.VideoFrame | av.Packet[VideoStream]") -> float:
        ticks = item.dts if self._by_decoding else item.pts
        stamp = None if ticks is None or not self._unit else ticks * self._unit[0] / self._unit[1]
        before, self._arrived = self._arrived, time.monotonic()
        return self._timeline.place(stamp, self._arrived - before if self._live else self._period, self._live)


def _video_stream(container: InputContainer, label: str) -> VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
    if not streams or container.format.name in _TEXT_FORMATS:
        raise SourceError(f"{label}: not a video")
    stream = streams[0]
    if stream.codec_context is None:
        raise SourceError(f"{label}: its codec is not supported")
    # Cameras and replicas are the unit of parallelism; decoder threads would only add delay and overhead.
    stream.codec_context.thread_count = 1
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    return stream


def _packets(
    container: InputContainer, stream: VideoStream, label: str, silence_seconds: float | None
) -> Iterator["av.Packet[VideoStream] | None"]:
    """The stream's packets, then None to flush the decoder. A fault is raised last, so no frame is lost."""
    fault, cut, end_seconds, heard = None, False, 0.0, time.monotonic()
    tick_seconds = [float(each.time_base or 0) for each in container.streams]

    def silent() -> bool:
        # Judged by the clock, since demuxers report a timeout as an end, as bad data, or by a last packet.
        return silence_seconds is not None and time.monotonic() - heard >= silence_seconds

    try:
        # All streams are read: sound alone is no working camera, and may outlast a file's video.
        for packet in container.demux():
            if silent():
                break
            if packet.size:
                cut = packet.is_corrupt
                if silence_seconds is None and packet.pts is not None:
                    end = (packet.pts + (packet.duration or 0)) * tick_seconds[packet.stream_index]
                    end_seconds = max(end_seconds, end)
                if packet.stream_index == stream.index:
                    yield cast("av.Packet[VideoStream]", packet)
                    heard = time.monotonic()
    except av.FFmpegError as error:
        fault = "the stream ended" if silence_seconds and error.errno == errno.EIO else explain(error)
    if silent():
        fault = f"silent for {silence_seconds:g} s"
    elif silence_seconds is None and (cut or _ends_early(container, end_seconds)):
        fault = f"the file is cut short, at {end_seconds - (container.start_time or 0) / av.time_base:.1f} s"
    yield None
    if fault:
        raise SourceError(f"{label}: {fault}")


def _ends_early(container: InputContainer, end_seconds: float) -> bool:
    if container.format.name == "mpegts":  # whole packets, which camcorders make four bytes longer
        return all((container.size or 0) % packet_bytes for packet_bytes in (188, 192))
    # Other formats state no duration: FFmpeg estimates one from what is there.
    stated = container.format.name.startswith(("mov", "matroska"))
    return stated and end_seconds < (container.duration or 0) / av.time_base - _END_SLACK_SECONDS
