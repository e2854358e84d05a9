"""From an open container to its video's packets, through silence and early ends."""

import errno
import time
from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from facestream.errors import SourceError
from facestream.sources.causes import explain, silence
from facestream.sources.packets import Packet, Video

#: A file's last packet may end this long before its stated duration, without the file being cut.
_END_SLACK_SECONDS = 0.5
#: FFmpeg renders text files as video.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
#: It invents timestamps for these, so a live one is timed by arrival, and a file by its rate.
_UNTIMED_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc"}


def copied(content: bytes | memoryview) -> "av.Packet[Any]":
    """A whole picture, in FFmpeg's memory, with the padding that its decoders read into."""
    data = av.Packet(len(content))
    data.update(content)
    data.is_keyframe = True
    return data


def demux(
    container: InputContainer, label: str, silence_seconds: float | None = None
) -> Iterator[Video | Packet]:
    """The Video, then its packets. A source with `silence_seconds` is live. Raises SourceError at a fault."""
    stream, live = _best_stream(container, label), silence_seconds is not None
    is_untimed = container.format.name in _UNTIMED_FORMATS
    # AVI stores only the order of decoding, and FFmpeg guesses the order of showing wrongly.
    by_decoding = container.format.name == "avi"
    context, aspect = stream.codec_context, stream.sample_aspect_ratio
    assert context
    period = 1 / float(stream.guessed_rate or 25)
    own_aspect = float(aspect) if aspect != context.sample_aspect_ratio else 0
    yield Video(label, context, period, own_aspect, is_untimed or by_decoding)

    tick_seconds = [float(each.time_base or 0) for each in container.streams]
    index, cut, end_seconds, fault = stream.index, False, 0.0, None
    heard = heard_anything = time.monotonic()
    try:
        # Sound is read too: sound alone is no working camera, and it may outlast a file's video.
        for data in container.demux():
            now = time.monotonic()
            if silence_seconds and now - heard >= silence_seconds:
                break
            if not data.size:
                continue
            cut, heard_anything, tick = data.is_corrupt, now, tick_seconds[data.stream_index]
            if not live and data.pts is not None:
                end_seconds = max(end_seconds, (data.pts + (data.duration or 0)) * tick)
            if data.stream_index == index:
                ticks = None if is_untimed else data.dts if by_decoding else data.pts
                stamp = None if ticks is None else ticks * tick
                lead = 0 if ticks is None or data.dts is None else (ticks - data.dts) * tick
                yield Packet(data, now if is_untimed and live else stamp, now, lead)
                heard = heard_anything = time.monotonic()
    except av.FFmpegError as error:
        # This is how a stream reports that the other end has hung up.
        fault = None if live and error.errno == errno.EIO else explain(error)
    # Judged by the clock, since demuxers report a timeout as an end, as bad data, or by a last packet.
    if silence_seconds and time.monotonic() - heard >= silence_seconds:
        has_sound = heard_anything - heard > silence_seconds / 2
        fault = (
            f"only sound, and no video, for {silence_seconds:g} s" if has_sound else silence(silence_seconds)
        )
    elif not live and (cut or _ends_early(container, end_seconds)):
        fault = f"the file is cut short, at {end_seconds - (container.start_time or 0) / av.time_base:.1f} s"
    if fault:
        raise SourceError(f"{label}: {fault}")


def _best_stream(container: InputContainer, label: str) -> VideoStream:
    """The one that a player shows: the default, or else the largest."""
    streams = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
    if not streams or container.format.name in _TEXT_FORMATS:
        raise SourceError(
            f"{label}: not a video" + (": it has only sound" if container.streams.audio else "")
        )

    def rank(stream: VideoStream) -> tuple[bool, bool, int]:
        context = stream.codec_context
        pixels = context.width * context.height if context else 0
        return context is not None, bool(stream.disposition & stream.disposition.default), pixels

    best = max(streams, key=rank)
    if best.codec_context is None:
        raise SourceError(f"{label}: its video codec is not supported")
    return best


def _ends_early(container: InputContainer, end_seconds: float) -> bool:
    if container.format.name == "mpegts":  # whole packets, which camcorders and broadcasts make longer
        return all((container.size or 0) % packet_bytes for packet_bytes in (188, 192, 204))
    # Other formats state no duration: FFmpeg estimates one from what is there.
    stated = container.format.name.startswith(("mov", "matroska", "flv"))
    return stated and end_seconds < (container.duration or 0) / av.time_base - _END_SLACK_SECONDS
