"""Opening a URL with FFmpeg: directly, with TLS verified, and with an error that names the cause."""

import os
import ssl
import time
import warnings
from collections.abc import Callable
from typing import IO

import av
from av.container import InputContainer

from facestream.config import Camera
from facestream.errors import SourceError
from facestream.sources.causes import failure, silence

# Cameras are reached directly: a proxy would see their passwords and pictures, and seldom reaches a LAN.
# This one variable holds for every protocol, also for the TLS under RTSP and RTMP.
os.environ["no_proxy"] = "*"
# Any address may redirect to TLS, so those options are given even where they then go unused.
warnings.filterwarnings("ignore", "The demuxer did not use these options")


def open_container(
    url: str,
    camera: Camera,
    label: str,
    timeout_seconds: float,
    demuxer: str | None = None,
    io_open: Callable[[str, int, dict[str, str]], IO[bytes]] | None = None,
) -> InputContainer:
    started, options = time.monotonic(), _options(url, camera, label, demuxer, timeout_seconds)
    container = error = None
    with av.logging.Capture() as log:
        try:
            container = av.open(
                url, "r", demuxer, container_options=options, timeout=timeout_seconds, io_open=io_open
            )
        except av.FFmpegError as raised:
            error = failure(label, raised, log)
    # FFmpeg also opens a stream that it has waited for in vain.
    is_late = time.monotonic() - started >= timeout_seconds
    if container and not (is_late and all(stream.start_time is None for stream in container.streams)):
        return container
    if container:
        container.close()
    # Raised out here, so that PyAV's error, which holds the password, is not even its context.
    raise error if error and not is_late else SourceError(f"{label}: {silence(timeout_seconds)}")


def tls_context(camera: Camera, label: str) -> ssl.SSLContext:
    """Trusts what FFmpeg is told to."""
    try:
        context = ssl.create_default_context(cafile=camera.ca_file if camera.verify_tls else None)
    except OSError as error:
        cause = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise SourceError(f"{label}: ca_file {camera.ca_file}: {cause}") from None
    # Cameras' own certificates rarely meet the strict rules, and `ca_file` may be the camera's own.
    context.verify_flags = (context.verify_flags & ~ssl.VERIFY_X509_STRICT) | ssl.VERIFY_X509_PARTIAL_CHAIN
    if not camera.verify_tls:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _options(
    url: str, camera: Camera, label: str, demuxer: str | None, timeout_seconds: float
) -> dict[str, str]:
    # FFmpeg would study five seconds of video first. The first frame tells us all that we need.
    options = {"analyzeduration": "200000", "fpsprobesize": "0", "tls_verify": str(int(camera.verify_tls))}
    if camera.verify_tls and camera.ca_file:
        tls_context(camera, label)  # of a file that it cannot use, FFmpeg says only that nothing is trusted
    # PyAV's wheels look for the system's authorities only where Red Hat keeps them.
    if camera.verify_tls and (authorities := camera.ca_file or ssl.get_default_verify_paths().cafile):
        options["ca_file"] = authorities
    if url.startswith(("rtsp", "udp")):
        options["buffer_size"] = "2000000"  # a key frame arrives as one burst of UDP packets
    if url.startswith("rtsp"):
        # The description names the codec, so there is no need to wait for a slow camera's second frame.
        options |= {"allowed_media_types": "video", "probesize": "32"}
        options |= {"rtsp_transport": camera.transport or "tcp+udp"}
        options |= {} if camera.transport else {"rtsp_flags": "prefer_tcp"}
    if url.startswith("http"):
        options["timeout"] = str(round((timeout_seconds + 1) * 1e6))  # else it gives up connecting after 5 s
    if demuxer == "data":
        options["raw_packet_size"] = str(2**16)
    if demuxer == "hls":
        options |= {"http_persistent": "0", "http_multiple": "0"}  # these need FFmpeg's own connections
    return options
