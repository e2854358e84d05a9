"""One way to read every kind of source. Each decoder is imported only when a source needs it."""

import random
import threading
import time
from collections.abc import Generator, Iterator

from facestream.config import Camera
from facestream.errors import SourceError
from facestream.sources.recordings import read_looped, read_path
from facestream.sources.shot import OnDamage, Shot
from facestream.sources.timing import pace, sample, smooth

FIRST_RETRY_SECONDS = 0.25
MAX_RETRY_SECONDS = 5.0
#: A connection that lasted this long was sound, so the next failure starts the back-off afresh.
_SOUND_SECONDS = 10.0


def read(
    camera: Camera, stop: threading.Event | None = None, on_damage: OnDamage | None = None
) -> Iterator[Shot]:
    """Every frame of a file or folder, or one connection's frames of a live source at `camera.fps`.

    Raises SourceError, also after the last good frame of a file that is cut short.
    """
    stop = stop or threading.Event()
    shots = unsampled(camera, stop, on_damage or (lambda message: None))
    if not camera.live:
        return shots
    if camera.kind in ("path", "demo"):
        return pace(sample(shots, camera.fps), stop)
    return smooth(sample(shots, camera.fps), camera.fps, stop)


def follow(
    camera: Camera, stop: threading.Event, on_damage: OnDamage | None = None
) -> Iterator[Shot | SourceError]:
    """A live camera's frames until `stop` is set. Each failure is yielded, and restarts the numbering."""
    delay = FIRST_RETRY_SECONDS
    while not stop.is_set():
        started, label = time.monotonic(), "the camera"
        try:
            for shot in read(camera, stop, on_damage):
                label = shot.source
                yield shot
            failure = SourceError(f"{label}: the stream ended")
        except SourceError as error:
            failure = SourceError(str(error))  # without the traceback, which holds the decoder's memory
        if stop.is_set():
            return
        yield failure
        if time.monotonic() - started > _SOUND_SECONDS:
            delay = FIRST_RETRY_SECONDS
        # The jitter keeps the cameras of one recorder from all coming back in the same instant.
        stop.wait(delay * random.uniform(0.75, 1))
        delay = min(2 * delay, MAX_RETRY_SECONDS)


def unsampled(camera: Camera, stop: threading.Event, on_damage: OnDamage) -> Generator[Shot, None, None]:
    """Frames as fast as the source gives them, with its own numbering."""
    if camera.source is None:
        raise SourceError("a camera with no source takes its frames from Redis")
    if camera.kind == "demo":
        from facestream.sources.demo import read_demo

        yield from read_demo(camera.fps)
    elif camera.kind == "url":
        from facestream.sources.video import read_url

        yield from read_url(camera, stop, on_damage)
    elif camera.kind == "device":
        from facestream.sources.video import read_device

        yield from read_device(camera, stop, on_damage)
    else:
        yield from (read_looped if camera.loop else read_path)(camera, stop, on_damage)
