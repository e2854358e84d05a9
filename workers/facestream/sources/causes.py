"""Why a source failed, and the remedy. FFmpeg's own texts are never passed on: they hold URLs."""

import errno
import logging
import re
from collections.abc import Sequence

import av

from facestream.errors import SourceError
from facestream.sources.shot import LoginError

UNTRUSTED = (
    "its TLS certificate is self-signed, out of date or from an unknown authority: "
    "give the certificate as `ca_file`, or set `verify_tls: false`"
)
WRONG_NAME = (
    "its TLS certificate is for another name: use that name in the URL, "
    "give the camera a new certificate and name it as `ca_file`, or set `verify_tls: false`"
)
UNKNOWN_HOST = "its host name cannot be resolved"
_STATUSES = {
    400: "the camera did not understand the request (400): check the URL's path",
    401: "the user name or password was refused (401)",
    403: "this user may not watch it (403)",
    404: "there is no stream at this path (404 Not Found)",
    453: "the camera has too many viewers (453)",
    461: "the camera refuses this `transport` (461)",
    503: "the camera is busy, or has too many viewers (503)",
}
#: For all of these, FFmpeg's error is only "Input/output error" or "Invalid data". Its log tells them apart.
_LOGGED = {
    "certificate failed verification": UNTRUSTED,
    "Unable to verify peer certificate": UNTRUSTED,
    "does not match hostname": WRONG_NAME,
    "Failed to resolve hostname": UNKNOWN_HOST,
    "TLS": "the TLS handshake failed: check that this port speaks TLS",
    "moov atom not found": "not a video, or cut short before its index",
    "Nonmatching transport": _STATUSES[461],
}
_LOGGED_STATUS = re.compile(r"method \w+ failed: (\d{3})")

# FFmpeg's log is read where a source is opened, and goes nowhere else.
av.logging.set_level(av.logging.ERROR)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").setLevel(logging.CRITICAL + 1)


def silence(seconds: float) -> str:
    return f"silent for {seconds:g} s"


def refusal(label: str, status: int) -> SourceError:
    """The error for a status of HTTP or RTSP."""
    cause = _STATUSES.get(status, f"the camera answered with the error {status}")
    return (LoginError if status in (401, 403) else SourceError)(f"{label}: {cause}")


def failure(label: str, error: av.FFmpegError, log: Sequence[tuple[int, str, str]]) -> SourceError:
    """Why a source could not be opened, from FFmpeg's error and what it logged meanwhile."""
    text = "".join(message for _, _, message in log)
    if statuses := _LOGGED_STATUS.findall(text):
        return refusal(label, int(statuses[-1]))
    for kind, status in (
        (av.HTTPBadRequestError, 400),
        (av.HTTPUnauthorizedError, 401),
        (av.HTTPForbiddenError, 403),
        (av.HTTPNotFoundError, 404),
    ):
        if isinstance(error, kind):
            return refusal(label, status)
    if label.startswith("rtsp") and isinstance(error, av.InvalidDataError | av.EOFError) and not text:
        return SourceError(f"{label}: this port does not speak RTSP, or its stream has no video")
    cause = next((cause for phrase, cause in _LOGGED.items() if phrase in text), None)
    if not cause and "://" in label and error.errno == errno.EIO:  # which is all that an RTMP server says
        cause = "the server hung up before any video: check the path and login"
    return SourceError(f"{label}: {cause or explain(error)}")


def explain(error: av.FFmpegError) -> str:
    if isinstance(error, av.InvalidDataError):
        return "not a video, or a damaged one"
    if isinstance(error, av.HTTPServerError):
        return "the camera is busy, or has a fault of its own (5xx)"
    if isinstance(error, av.EOFError):
        return "it ended before any video"
    return "no answer" if isinstance(error, av.ExitError) else str(error.strerror)
