"""A URL's packets. An HTTP address is known by what it sends, since cameras' headers and suffixes mislead."""

import itertools
import re
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import av
from av.video.codeccontext import VideoCodecContext

from facestream.config import Camera
from facestream.config.urls import PATH_PASSWORD
from facestream.errors import SourceError
from facestream.sources.causes import silence
from facestream.sources.demuxing import copied, demux
from facestream.sources.mjpeg import JPEG_START, MAX_PICTURE_BYTES, JpegSplitter
from facestream.sources.network import open_container
from facestream.sources.packets import Packet, Video
from facestream.sources.shot import LoginError

#: An answer is read this far, or to its first byte that is no text, to tell what it is.
_HEAD_BYTES = 1024
_TEXT = re.compile(rb"[\t\n\r\x20-\xf4]*")
_PNG = b"\x89PNG"
_BOUNDARY, _PLAYLIST = re.compile(rb"\s*--"), re.compile(rb"(?s).{0,9}#EXTM3U")


def open_url(url: str, camera: Camera, label: str, stop: threading.Event) -> Iterator[Video | Packet]:
    """The Video, then its packets, until the stream ends. Raises SourceError."""
    if url.startswith("onvif:"):
        from facestream.sources.onvif import stream_url

        url = stream_url(url, camera, label)
    if url.startswith("http"):
        head, rest = _download(url, camera, label)
        text, binary = _split(head)
        # Before the first JPEG there may be a boundary and headers, of any form.
        if binary.startswith(JPEG_START) or head.startswith(_PNG) or _BOUNDARY.match(text):
            yield from _pictures(url, camera, label, stop, head, rest)
            return
        rest.close()
        if _PLAYLIST.match(text):
            from facestream.sources.hls import open_playlist

            yield from open_playlist(url, camera, label)
            return
    with open_container(url, camera, label, camera.silence_seconds) as container:
        yield from demux(container, label, camera.silence_seconds)


def _pictures(
    url: str,
    camera: Camera,
    label: str,
    stop: threading.Event,
    head: bytes,
    rest: Generator[bytes, None, None],
) -> Iterator[Video | Packet]:
    """MJPEG; or, where a request gives one picture, a request for each frame."""
    is_png = head.startswith(_PNG)
    context = av.CodecContext.create("png" if is_png else "mjpeg", "r")
    assert isinstance(context, VideoCodecContext)
    yield Video(label, context)

    def packets(head: bytes, rest: Generator[bytes, None, None]) -> Generator[Packet, None, int]:
        """One answer's pictures. Returns their number."""
        count = 0
        with closing(rest):
            chunks = itertools.chain([head], rest)
            for picture in _whole(chunks) if is_png else _jpegs(chunks, label, camera.silence_seconds):
                count, now = count + 1, time.monotonic()
                yield Packet(copied(picture), now, now)
        if not count:
            raise SourceError(f"{label}: its answer holds no picture")
        return count

    due = time.monotonic()
    count = yield from packets(head, rest)
    answered = time.monotonic()
    while count == 1:
        due = max(due + 1 / camera.fps, time.monotonic())
        if stop.wait(max(0, due - time.monotonic())):
            return
        try:
            count = yield from packets(*_download(url, camera, label))
            answered = time.monotonic()
        except SourceError as error:
            # A busy camera fails a request now and then. That costs one frame, and must not end its tracks.
            if isinstance(error, LoginError) or time.monotonic() - answered >= camera.silence_seconds:
                raise


def _jpegs(chunks: Iterable[bytes], label: str, silence_seconds: float) -> Iterator[bytes]:
    splitter, heard = JpegSplitter(), time.monotonic()
    for chunk in chunks:
        for picture in splitter.feed(chunk):
            yield picture
            heard = time.monotonic()
        if time.monotonic() - heard >= silence_seconds:
            raise SourceError(f"{label}: data, but no whole JPEG, for {silence_seconds:g} s")
    yield from splitter.finish()


def _whole(chunks: Iterable[bytes]) -> Iterator[bytes]:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > MAX_PICTURE_BYTES:
            return
    yield bytes(content)


def _download(url: str, camera: Camera, label: str) -> tuple[bytes, Generator[bytes, None, None]]:
    """The first bytes of the answer, and the rest as they come. FFmpeg's client knows cameras' logins."""

    def chunks() -> Generator[bytes, None, None]:
        with open_container(url, camera, label, camera.silence_seconds, "data") as container:
            asked = time.monotonic()
            try:
                for packet in container.demux():
                    if packet.size:
                        yield bytes(packet)
                        asked = time.monotonic()
            except av.FFmpegError:
                pass  # a connection that breaks has ended
            if time.monotonic() - asked >= camera.silence_seconds:
                raise SourceError(f"{label}: {silence(camera.silence_seconds)}")

    head, rest = b"", chunks()
    for chunk in rest:
        head += chunk
        if len(head) >= _HEAD_BYTES or len(_split(head)[1]) >= len(JPEG_START):
            break
    if not head:
        raise SourceError(f"{label}: its answer is empty")
    if not (_split(head)[1] or _BOUNDARY.match(head) or _PLAYLIST.match(head)):
        rest.close()
        # A camera that takes its password in the query refuses it with such a message, and counts the tries.
        kind = LoginError if PATH_PASSWORD.search(url) else SourceError
        raise kind(f"{label}: it sends a web page or a message, not video: check the path and login")
    return head, rest


def _split(head: bytes) -> tuple[bytes, bytes]:
    """The text at its start, and the rest."""
    rest = _TEXT.sub(b"", head, count=1)
    return head[: len(head) - len(rest)], rest
