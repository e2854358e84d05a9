"""Sending pictures to a running pipeline, and reading what it finds."""

import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import msgspec

from facestream.errors import SourceError
from facestream.names import DEFAULT_PREFIX, check_name
from facestream.transport.connection.link import TROUBLE, connect
from facestream.transport.streams import public

if TYPE_CHECKING:
    from facestream.detector.grey import Image

_BLOCK_SECONDS = 1.0
_RETRY_SECONDS = 0.5
_ROOM_POLL_SECONDS = 0.005
#: Lossless PNG costs ten times the CPU. A caller who wants it passes the bytes.
_JPEG_QUALITY = 95


class Client:
    """A connection to a pipeline's Redis. Raises FacestreamError if it cannot be reached."""

    def __init__(self, url: str = "redis://127.0.0.1:6379", prefix: str = DEFAULT_PREFIX) -> None:
        self._link = link = connect(url, prefix)
        try:
            # Noted now, so that a loop that starts after `publish` does not miss the answer.
            self._origins = {key: public.last_id(link, key) for key in (link.keys.results, link.keys.events)}
        except TROUBLE as error:
            raise link.explain(error) from None
        self._positions: dict[tuple[str, str | None], str] = {}

    def publish(
        self,
        image: "Image | bytes",
        camera: str = "python",
        *,
        id: str | None = None,
        lossless: bool = False,
        timeout: float | None = None,
    ) -> str:
        """Send a grey or BGR uint8 array, or JPEG or PNG bytes. Returns its result's `entry`.

        If the pipeline falls behind, the camera's oldest pictures are dropped. With `lossless` this call
        waits for room instead, and raises TimeoutError after `timeout` seconds.
        """
        check_name(camera)
        content = bytes(image) if isinstance(image, bytes | bytearray | memoryview) else _encode(image)
        deadline = _deadline(timeout)
        try:
            while lossless and not public.has_room(self._link, camera):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"the pipeline took no picture of '{camera}' for {timeout:g} s")
                time.sleep(_ROOM_POLL_SECONDS)
            return public.publish(self._link, camera, content, id, lossless)
        except TROUBLE as error:
            self._link.recover()
            raise self._link.explain(error) from None

    def results(
        self, camera: str | None = None, *, after: str | None = None, timeout: float | None = None
    ) -> Iterator[dict[str, Any]]:
        """Each result as a dict, with its `stream_id` added. Waits through a restart of Redis.

        Starts after the stream id `after` ("0" for all that Redis keeps); else where the last such loop
        stopped, or when this client was made. Ends once nothing has come for `timeout` seconds.
        """
        return self._follow(self._link.keys.results, camera, after and public.check_id(after), timeout)

    def events(
        self, camera: str | None = None, *, after: str | None = None, timeout: float | None = None
    ) -> Iterator[dict[str, Any]]:
        """Each event, in the same way as `results`."""
        return self._follow(self._link.keys.events, camera, after and public.check_id(after), timeout)

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(
        self, key: str, camera: str | None, after: str | None, timeout: float | None
    ) -> Iterator[dict[str, Any]]:
        position = after or self._positions.get((key, camera), self._origins[key])
        deadline = _deadline(timeout)
        while True:
            left = deadline - time.monotonic()
            try:
                entries = public.after(self._link, key, position, block_seconds=min(left, _BLOCK_SECONDS))
            except TROUBLE as error:
                if left <= 0:
                    raise self._link.explain(error) from None
                self._link.recover()
                time.sleep(min(left, _RETRY_SECONDS))
                continue
            # A full page of other cameras' entries may have this one's behind it.
            more = len(entries) == public.PAGE
            for entry in entries:
                position = self._positions[key, camera] = entry.id
                if camera in (None, entry.camera):
                    yield msgspec.json.decode(entry.json) | {"stream_id": entry.id}
                    more, deadline = True, _deadline(timeout)
            if not more and time.monotonic() >= deadline:
                return


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _encode(image: "Image") -> bytes:
    import cv2
    import numpy as np

    shaped = isinstance(image, np.ndarray) and image.ndim >= 2 and image.shape[2:] in ((), (1,), (3,), (4,))
    if not shaped or image.dtype != np.uint8 or not image.size:
        found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise SourceError(
            f"a picture is an H x W or H x W x 3 uint8 array, or JPEG or PNG bytes; not {found}"
        )
    encoded, content = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    if not encoded:
        raise SourceError(f"a picture of shape {image.shape} is too large for JPEG")
    return content.tobytes()
