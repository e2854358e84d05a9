"""A URL's packets. An HTTP address is known by what it sends, since cameras' headers and suffixes mislead."""

import itertools
import re
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import av
from av.video.codeccontext import VideoCodecContext

from facestream.config import Camera
from facestream.errors import SourceError
from facestream.sources.causes import silence
from facestream.sources.demuxing import copied, demux
from facestream.sources.mjpeg import MAX_PICTURE_BYTES, JpegSplitter
from facestream.sources.network import open_container
from facestream.sources.packets import Packet, Video

_HEAD_BYTES = 16
#: A JPEG, the boundary of a part, or a part's header.
_JPEGS = re.compile(rb"\s*(\xff\xd8\xff|--|[A-Za-z][A-Za-z-]{3,}(: |-|\r?\n))")
_PNG = b"\x89PNG"
_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*#EXTM3U")
_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*[<{\[][\s -~]*")


def open_url(url: str, camera: Camera, label: str) -> Iterator[Video | Packet]:
    """The Video, then its packets, until the stream ends. Raises SourceError."""
    if url.startswith("onvif:"):
        from facestream.sources.onvif import stream_url

        url = stream_url(url, camera, label)
    if url.startswith("http"):
        head, rest = _download(url, camera, label)
        if _JPEGS.match(head) or head.startswith(_PNG):
            yield from _pictures(url, camera, label, head, rest)
            return
        rest.close()
        if _PLAYLIST.match(head):
            from facestream.sources.hls import open_playlist

            yield from open_playlist(url, camera, label)
            return
        if _PAGE.fullmatch(head[:_HEAD_BYTES]):
            raise SourceError(
                f"{label}: it sends a web page or a message, not video: check the path and login"
            )
    with open_container(url, camera, label, camera.silence_seconds) as container:
        yield from demux(container, label, camera.silence_seconds)


def _pictures(
    url: str, camera: Camera, label: str, head: bytes, rest: Generator[bytes, None, None]
) -> Iterator[Video | Packet]:
    """MJPEG; or, where a request gives one picture, a request for each frame."""
    is_png = head.startswith(_PNG)
    context = av.CodecContext.create("png" if is_png else "mjpeg", "r")
    assert isinstance(context, VideoCodecContext)
    yield Video(label, context)
    due = time.monotonic()
    while True:
        count = 0
        with closing(rest):
            chunks = itertools.chain([head], rest)
            for picture in _whole(chunks) if is_png else _jpegs(chunks, label, camera.silence_seconds):
                count, now = count + 1, time.monotonic()
                yield Packet(copied(picture), now, now)
        if not count:
            raise SourceError(f"{label}: its answer holds no picture")
        if count > 1:
            return
        due = max(due + 1 / camera.fps, time.monotonic())
        time.sleep(max(0, due - time.monotonic()))
        head, rest = _download(url, camera, label)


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
        if len(head := head + chunk) >= _HEAD_BYTES:
            break
    if not head:
        raise SourceError(f"{label}: its answer is empty")
    return head, rest
