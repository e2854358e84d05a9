"""Connecting to every kind of live source, and connecting again when it fails."""

import os
import random
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing

from facestream.config import Camera, redact
from facestream.config.camera import check_url
from facestream.config.secrets import expand_url
from facestream.config.urls import is_url
from facestream.errors import SettingError, SourceError, describe
from facestream.sources.packets import Packet, Video
from facestream.sources.pictures import is_picture
from facestream.sources.recordings import read_looped
from facestream.sources.shot import LoginError, OnDamage, Shot, path_label
from facestream.sources.timing import Pacer, sample

FIRST_RETRY_SECONDS = 0.25
MAX_RETRY_SECONDS = 5.0
#: The waits after the first, second and each later refused login. A camera may refuse one while it starts,
#: and recorders lock a host out after about five.
_LOGIN_RETRY_SECONDS = 3.0, 30.0, 300.0
#: A connection that lasted this long was sound, so the next failure starts the back-off afresh.
_SOUND_SECONDS = 10.0
#: A burst, such as an HLS segment, is played at up to this many times its real speed: it catches up, with no
#: flood. The first part of it goes at once, so that a network's jitter delays nothing.
_CATCH_UP_SPEED, _BURST_SECONDS = 2.0, 0.2

#: A Video and then its packets; or, from a source that is no stream, frames sampled to `fps`.
Items = Generator[Video | Packet | Shot, None, None]


def reconnecting(
    camera: Camera, stop: threading.Event, on_damage: OnDamage
) -> Iterator[Video | Packet | Shot | SourceError]:
    """One connection after another, each followed by why it failed, until `stop` is set."""
    delay, logins = FIRST_RETRY_SECONDS, 0
    while not stop.is_set():
        started, address = time.monotonic(), _address(camera)
        checked, login_wait = started, None
        try:
            with closing(connect(camera, stop, on_damage)) as items:
                for item in _paced(items, camera, stop):
                    logins = 0
                    yield item
                    if isinstance(item, Packet) and item.arrived >= checked + 1:
                        checked = item.arrived
                        if _address(camera) != address:
                            raise SourceError(f"{label(camera)}: its address was changed")
            cause = f"{label(camera)}: the stream ended"
        except LoginError as error:
            cause, logins = str(error), logins + error.logins
            login_wait = _LOGIN_RETRY_SECONDS[:logins][-1]
        except SourceError as error:
            cause = str(error)
        except Exception as error:
            cause = f"{label(camera)}: reading failed with {describe(error)}"
        if stop.is_set():
            return
        yield SourceError(cause)  # a new one, since a traceback would hold the decoder's memory
        if time.monotonic() - started > _SOUND_SECONDS:
            delay = FIRST_RETRY_SECONDS
        # The jitter keeps the cameras of one recorder from all coming back in the same instant.
        left = (login_wait or delay) * random.uniform(0.75, 1)
        while left > 0 and _address(camera) == address and not stop.wait(min(left, 1)):
            left -= 1
        delay = min(2 * delay, MAX_RETRY_SECONDS)
        if _address(camera) != address:
            delay, logins = FIRST_RETRY_SECONDS, 0


def connect(camera: Camera, stop: threading.Event, on_damage: OnDamage) -> Items:
    """One connection to a live source, as fast as it gives. Raises SourceError."""
    source = camera.source
    if source is None:
        raise SourceError("a camera with no source takes its frames from Redis")
    if camera.kind == "demo":
        from facestream.sources.demo import read_demo

        yield from read_demo(camera.fps)
    elif camera.kind == "url":
        yield from _connect_url(camera, stop)
    elif camera.kind == "device":
        from facestream.sources.video import open_device

        yield from open_device(camera)
    elif os.path.isdir(source) or is_picture(source):  # noqa: PTH112 (never raises)
        yield from sample(read_looped(camera, stop, on_damage), camera.fps)
    else:
        from facestream.sources.video import open_looped

        yield from open_looped(source)


def label(camera: Camera) -> str:
    """The source, with no secret."""
    source = camera.source or ""
    if camera.kind != "url":
        return path_label(source)
    if is_url(source):
        return redact(source)
    # Of a URL that came whole from a variable, even the path may be the secret.
    return "/".join(redact((_address(camera) or [""])[0]).split("/")[:3])


def _connect_url(camera: Camera, stop: threading.Event) -> Iterator[Video | Packet]:
    from facestream.sources.streams import open_url

    name = label(camera)
    try:
        urls = expand_url(camera.source or "")
        check_url(urls[0])
    except SettingError as error:
        raise SourceError(f"{name}: {error}") from None
    for tried, url in enumerate(urls, 1):
        items = open_url(url, camera, name, stop)
        try:
            video = next(items)
        except LoginError as error:
            if tried == len(urls):
                error.logins = tried
                raise
        else:
            yield video
            yield from items
            return


def _address(camera: Camera) -> list[str]:
    """An edit to a secret part of a URL leaves the settings as they were, so only this shows it."""
    try:
        return expand_url(camera.source or "") if camera.kind == "url" else []
    except SettingError:
        return []


def _paced(items: Items, camera: Camera, stop: threading.Event) -> Iterator[Video | Packet | Shot]:
    """A file or the demo at its real speed, and a stream with its bursts spread out."""
    pacer = (
        Pacer(_CATCH_UP_SPEED, _BURST_SECONDS)
        if camera.kind in ("url", "device")
        else Pacer(1, 1, is_file=True)
    )
    for item in items:
        if stop.is_set():
            return
        if not isinstance(item, Video):
            wait = pacer.wait_seconds(
                item.send_stamp if isinstance(item, Packet) else item.time, time.monotonic()
            )
            if wait > 0:
                if stop.wait(wait):
                    return
                item = item._replace(arrived=time.monotonic()) if isinstance(item, Packet) else item
        yield item
