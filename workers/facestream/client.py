"""Sending pictures to a running pipeline, and reading what it finds."""

import math
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec

from facestream.errors import FacestreamError, SettingError, SourceError
from facestream.names import DEFAULT_PREFIX, check_name
from facestream.transport.connection.link import DEMOTED, TROUBLE, connect
from facestream.transport.streams import public
from facestream.transport.streams.answers import Answers

if TYPE_CHECKING:
    from facestream.detector.detector import Faces
    from facestream.detector.grey import Image

_Reply = TypeVar("_Reply")
_Errors = type[Exception] | tuple[type[Exception], ...]

_BLOCK_SECONDS = 1.0
_RETRY_SECONDS = 0.5
_ROOM_POLL_SECONDS = 0.005
#: For a frame of video. Lossless PNG costs ten times the CPU.
_JPEG_QUALITY = 95
#: A larger array might pass the default `limits.max_image_mb` as a colour PNG, so it goes in grey.
_MAX_COLOUR_BYTES = 15_000_000


class Client:
    """A connection to a pipeline's Redis. Raises FacestreamError if it cannot be reached.

    Any number of threads may call `detect` and `publish`.
    """

    def __init__(self, url: str = "redis://127.0.0.1:6379", prefix: str = DEFAULT_PREFIX) -> None:
        self._link = link = connect(url, prefix)
        with self._explained():
            # Noted now, so that a loop that starts after `publish` does not miss the answer.
            streams = link.keys.results, link.keys.events, link.keys.faces
            self._origins = {key: public.last_id(link, key) for key in streams}
        self._positions: dict[tuple[str, str | None], str] = {}
        self._answers = Answers(link)
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def detect(
        self, image: "Image | bytes", camera: str = "python", *, timeout: float | None = 30
    ) -> "Faces":
        """One picture's faces, as `Detector.detect` gives them, with the settings of `camera`.

        Raises the picture's own FacestreamError if it cannot be analysed, and TimeoutError with no answer.
        """
        import numpy as np

        from facestream.detector.detector import Faces

        content, deadline = _encode(image, exact=True, colour=False), _deadline(timeout)
        with self._explained(), self._answers.expecting(picture_id := secrets.token_hex(12)):
            sent = self._send(content, camera, picture_id, True, None, deadline)
            result = self._twice(TROUBLE, self._answers.wait, picture_id, deadline) if sent else None
        if result is None:
            raise TimeoutError(f"no answer within {timeout:g} s: is the pipeline running?")
        if error := result.get("error"):
            raise (SourceError if error.startswith("unreadable") else FacestreamError)(error)
        found = result["faces"]
        boxes = np.array([face["box"] for face in found], np.float32).reshape(-1, 4)
        return Faces(boxes, np.array([face["score"] for face in found], np.float32))

    def publish(
        self,
        image: "Image | bytes",
        camera: str = "python",
        *,
        id: str | None = None,
        at: datetime | float | None = None,
        lossless: bool = False,
        timeout: float | None = None,
    ) -> str:
        """Send a grey or BGR uint8 array, or JPEG or PNG bytes. Returns its result's `entry`.

        With an `id` it is a still picture, and not a frame of video. `at` is when it was taken.
        If the pipeline falls behind, the camera's oldest pictures are dropped. With `lossless` this call
        waits for room instead, and raises TimeoutError after `timeout` seconds.
        """
        if isinstance(at, datetime):
            at = at.timestamp()  # one with no zone is in local time
        if at is not None and not (isinstance(at, int | float) and 0 < at < 1e10):
            raise SettingError(f"at: expected a datetime, or Unix time in seconds; not {at!r}")
        content, taken = _encode(image, exact=id is not None), None if at is None else f"{at:.3f}"
        with self._explained():
            entry = self._send(content, camera, id, lossless, taken, _deadline(timeout))
        if entry is None:
            raise TimeoutError(f"the pipeline took no picture of '{camera}' for {timeout:g} s")
        return entry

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

    def faces(
        self, camera: str | None = None, *, after: str | None = None, timeout: float | None = None
    ) -> Iterator[dict[str, Any]]:
        """Each crop of the cameras with `crops: true`, in the same way as `results`. `image` is its JPEG."""
        return self._follow(self._link.keys.faces, camera, after and public.check_id(after), timeout)

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TROUBLE as error:
            self._link.recover()
            raise self._link.explain(error) from None

    def _twice(self, errors: _Errors, call: Callable[..., _Reply], *args: object) -> _Reply:
        """After these errors, once more on a new connection: another server may have taken the address."""
        try:
            return call(*args)
        except errors:
            self._link.recover()
            return call(*args)

    def _send(
        self, content: bytes, camera: str, id: str | None, lossless: bool, at: str | None, deadline: float
    ) -> str | None:
        """The entry's id, or None if there was no room in time."""
        check_name(camera)
        # A primary that has been demoted has added nothing. After other trouble, a repeat might add it twice.
        publish = partial(self._twice, DEMOTED, public.publish, self._link, camera, content, id, lossless, at)
        if not lossless:
            return publish()
        # One thread asks for room while the others sleep.
        turn = self._turns[camera]
        if not turn.acquire(timeout=min(max(0, deadline - time.monotonic()), threading.TIMEOUT_MAX)):
            return None
        try:
            while not self._twice(TROUBLE, public.has_room, self._link, camera):
                if time.monotonic() > deadline:
                    return None
                time.sleep(_ROOM_POLL_SECONDS)
            return publish()
        finally:
            turn.release()

    def _follow(
        self, key: str, camera: str | None, after: str | None, timeout: float | None
    ) -> Iterator[dict[str, Any]]:
        position = after or self._positions.get((key, camera), self._origins[key])
        deadline, page = (
            _deadline(timeout),
            public.FACES_PAGE if key == self._link.keys.faces else public.PAGE,
        )
        while True:
            left = deadline - time.monotonic()
            try:
                entries = public.after(self._link, key, position, page, min(left, _BLOCK_SECONDS))
            except TROUBLE as error:
                if left <= 0:
                    raise self._link.explain(error) from None
                self._link.recover()
                time.sleep(min(left, _RETRY_SECONDS))
                continue
            # A full page of other cameras' entries may have this one's behind it.
            more = len(entries) == page
            for entry in entries:
                position = self._positions[key, camera] = entry.id
                if camera in (None, entry.camera):
                    line = msgspec.json.decode(entry.json) | {"stream_id": entry.id}
                    yield line | {"image": entry.image} if entry.image else line
                    more, deadline = True, _deadline(timeout)
            if not more and time.monotonic() >= deadline:
                return


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _encode(image: "Image | bytes", exact: bool, colour: bool = True) -> bytes:
    """A still must be `exact`, to give the faces that `Detector` does. Only crops need its colour."""
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    import cv2
    import numpy as np

    from facestream.detector.grey import to_grey

    shaped = isinstance(image, np.ndarray) and image.ndim >= 2 and image.shape[2:] in ((), (1,), (3,), (4,))
    if not shaped or image.dtype != np.uint8 or not image.size:
        found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise SourceError(
            f"a picture is an H x W or H x W x 3 uint8 array, or JPEG or PNG bytes; not {found}"
        )
    if not exact:
        encoded, content = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    elif colour and image.size <= _MAX_COLOUR_BYTES:
        encoded, content = cv2.imencode(".png", image[:, :, :3] if image.ndim == 3 else image)
    else:
        encoded, content = cv2.imencode(".png", to_grey(image))
    if not encoded:
        raise SourceError(f"a picture of shape {image.shape} is too large")
    return content.tobytes()
