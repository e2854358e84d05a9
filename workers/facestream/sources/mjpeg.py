"""The JPEGs in a stream of bytes, whatever lies between them.

FFmpeg's readers either insist on well-formed part headers, which many cameras do not send, or hold each
picture back until the next begins, which on a slow camera takes seconds.
"""

import re
from collections.abc import Iterator

MAX_PICTURE_BYTES = 64 * 2**20

JPEG_START = b"\xff\xd8\xff"
_START_CODE, _END_CODE = 0xD8, 0xD9
#: Within compressed data, 0xFF is followed only by a zero, a restart code or another 0xFF.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")


class JpegSplitter:
    def __init__(self) -> None:
        self._buffer = bytearray()
        #: How far the picture at the buffer's start has been read; 0 between pictures.
        self._position = 0

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """The pictures that these bytes complete."""
        buffer = self._buffer
        buffer += chunk
        while True:
            if not self._position:
                start = buffer.find(JPEG_START)
                del buffer[: start if start >= 0 else 1 - len(JPEG_START)]
                if start < 0:
                    return
                self._position = 2
            marker = _MARKER.search(buffer, self._position)
            if marker is None:
                self._position = (
                    0 if len(buffer) > MAX_PICTURE_BYTES else max(self._position, len(buffer) - 1)
                )
                del buffer[: 0 if self._position else None]
                return
            start, end = marker.span()
            if buffer[start + 1] in (_START_CODE, _END_CODE):  # a new start ends a picture that was cut short
                end = end if buffer[start + 1] == _END_CODE else start
                picture, self._position = bytes(buffer[:end]), 0
                del buffer[:end]
                yield picture
            elif len(buffer) < end + 2:
                self._position = start
                return
            else:  # passed over whole, since it may hold a thumbnail, with a start and an end of its own
                self._position = end + int.from_bytes(buffer[end : end + 2])

    def finish(self) -> Iterator[bytes]:
        """A last picture that lacks its end."""
        if self._position:
            yield bytes(self._buffer)
