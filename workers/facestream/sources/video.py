"""Opening video files, streams and webcams."""

import sys
import threading
import time
from collections.abc import Iterator

import av
from av.container import InputContainer

from facestream.config import Camera, redact
from facestream.config.camera import check_url
from facestream.config.secrets import expand_url
from facestream.config.urls import is_url
from facestream.errors import SettingError, SourceError
from facestream.sources.decoding import Live, decode, explain
from facestream.sources.frames import VideoShot
from facestream.sources.shot import OnDamage, path_label

#: A camera that says nothing for this long is down.
SILENCE_SECONDS = 5.0
#: HLS is silent between segments, which are up to ten seconds long.
HLS_SILENCE_SECONDS = 15.0


def read_file(path: str, camera: Camera, stop: threading.Event, on_damage: OnDamage) -> Iterator[VideoShot]:
    try:
        # Without "file:", FFmpeg takes the start of "12:30.mp4" for a protocol.
        container = av.open(f"file:{path}")
    except av.FFmpegError as error:
        reason = (
            error.strerror if isinstance(error, OSError) else "not a video, or cut short before its index"
        )
        raise SourceError(f"{path}: {reason}") from None
    with container:
        yield from decode(container, path_label(path), camera, None, stop, on_damage)


def read_device(camera: Camera, stop: threading.Event, on_damage: OnDamage) -> Iterator[VideoShot]:
    source = camera.source or ""
    options: dict[str, str]
    if sys.platform == "darwin":
        name, driver, options = source, "avfoundation", {"framerate": "30"}
    else:
        name, driver, options = f"/dev/video{source}" if source.isdigit() else source, "v4l2", {}
    try:
        container = av.open(name, format=driver, options=options, timeout=SILENCE_SECONDS)
    except av.FFmpegError as error:
        raise SourceError(f"{name}: {explain(error)}") from None
    with container:
        yield from decode(container, name, camera, Live(camera.fps, SILENCE_SECONDS), stop, on_damage)


def read_url(camera: Camera, stop: threading.Event, on_damage: OnDamage) -> Iterator[VideoShot]:
    source = camera.source or ""
    try:
        urls = expand_url(source)
        check_url(urls[0])
    except SettingError as error:
        raise SourceError(f"{redact(source)}: {error}") from None
    # Of a URL that came whole from a variable, even the path may be the secret.
    label = redact(source) if is_url(source) else "/".join(redact(urls[0]).split("/")[:3])
    silence = HLS_SILENCE_SECONDS if ".m3u8" in urls[0].lower() else SILENCE_SECONDS
    with _connect(urls, label, camera.transport or "tcp", silence) as container:
        checked = 0.0
        for shot in decode(container, label, camera, Live(camera.fps, silence), stop, on_damage):
            yield shot
            # An edit to a secret part of the URL leaves the settings as they were, so only this notices it.
            if shot.time >= checked + 1:
                checked = shot.time
                if expand_url(source) != urls:
                    raise SourceError(f"{label}: its address was changed")


def _connect(urls: list[str], label: str, transport: str, silence_seconds: float) -> InputContainer:
    options = {
        "rtsp_transport": transport,
        "allowed_media_types": "video",
        # FFmpeg would study five seconds of video first. The first frame tells us all that we need.
        "analyzeduration": "200000",
        "fpsprobesize": "0",
        "buffer_size": "2000000",  # a key frame arrives as one burst of UDP packets
    }
    for url in urls:
        started = time.monotonic()
        try:
            return av.open(url, container_options=options, timeout=silence_seconds)
        except av.FFmpegError as error:
            silent = time.monotonic() - started >= silence_seconds
            reason = f"silent for {silence_seconds:g} s" if silent else explain(error)
            if not isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
                break
    # Raised out here, so that PyAV's error, which holds the password, is not even its context.
    raise SourceError(f"{label}: {reason}")
