"""HLS. FFmpeg plays it, but we fetch its files, since FFmpeg applies no TLS setting to segments."""

import base64
import hashlib
import http.client
import io
import re
import socket
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from typing import IO
from urllib.parse import unquote, urljoin, urlsplit

import av

from facestream.config import Camera
from facestream.errors import SourceError
from facestream.sources import causes
from facestream.sources.demuxing import demux
from facestream.sources.network import open_container, tls_context
from facestream.sources.packets import Packet, Video

#: HLS is silent between segments, which are up to ten seconds long.
SILENCE_SECONDS = 15.0
_MAX_FILE_BYTES = 256 * 2**20
_VARIANT = re.compile(r"^#EXT-X-STREAM-INF:(.*)\n(?:#.*\n|\s*\n)*([^#\s].*)", re.MULTILINE)
_LINK = re.compile(r'^[^#\s].*|(?<=[:,]URI=")[^"]*', re.MULTILINE)
#: OpenSSL's codes for a certificate of another host name, or address.
_WRONG_NAME_CODES = (62, 64)


def open_playlist(url: str, camera: Camera, label: str) -> Iterator[Video | Packet]:
    seconds = camera.timeout_seconds or max(SILENCE_SECONDS, camera.silence_seconds)
    files = _Files(url, camera, label, seconds)
    try:
        with open_container(files.url, camera, label, seconds, "hls", files.open) as container:
            yield from demux(container, label, seconds)
    except SourceError as error:
        raise files.fault or error from None
    if files.fault:
        raise files.fault


def best_variant(playlist: str) -> str:
    """A master playlist with only its largest picture; any other playlist as it is."""

    def rank(variant: tuple[str, str]) -> tuple[int, int]:
        size = re.search(r"RESOLUTION=(\d{1,6})x(\d{1,6})", variant[0])
        rate = re.search(r"(?:^|,)\s*BANDWIDTH=(\d{1,12})", variant[0])
        return int(size[1]) * int(size[2]) if size else 0, int(rate[1]) if rate else 0

    variants = _VARIANT.findall(playlist)
    return f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{max(variants, key=rank)[1]}\n" if variants else playlist


class _Files:
    """The login goes only to the camera's own host, and a playlist can name nothing but HTTP."""

    def __init__(self, url: str, camera: Camera, label: str, timeout_seconds: float) -> None:
        self._label, self._timeout_seconds = label, timeout_seconds
        #: Why the last segment, or a playlist since, could not be fetched.
        self.fault: SourceError | None = None
        parts = urlsplit(url)
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        logins = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if parts.username:
            logins.add_password(
                None, urljoin(self.url, "/"), unquote(parts.username), unquote(parts.password or "")
            )
        self._opener = urllib.request.OpenerDirector()
        for handler in (
            urllib.request.HTTPHandler(),
            urllib.request.HTTPSHandler(context=tls_context(camera, label)),
            urllib.request.UnknownHandler(),
            urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPBasicAuthHandler(logins),
            _DigestLogin(logins),
            urllib.request.HTTPErrorProcessor(),
            urllib.request.HTTPDefaultErrorHandler(),
        ):
            self._opener.add_handler(handler)

    def open(self, url: str, _flags: int, options: dict[str, str]) -> IO[bytes]:
        """An error must not be raised into FFmpeg. It gets an empty file, and goes on to the next segment."""
        try:
            content, place = self._fetch(url.removeprefix("crypto+"), options)
            if url.startswith("crypto+"):
                content = _decrypted(content, options)
        except (OSError, ValueError, http.client.HTTPException, av.FFmpegError) as error:
            self.fault = self._explain(error)
            return io.BytesIO()
        if b"#EXTM3U" not in content[:16]:
            self.fault = None
            return io.BytesIO(content)
        playlist = best_variant(content.decode("utf-8-sig", "replace").lstrip().replace("\r", ""))
        # FFmpeg does not learn where a redirect led, so it is given whole URLs.
        return io.BytesIO(_LINK.sub(lambda link: urljoin(place, link[0].strip()), playlist).encode())

    def _fetch(self, url: str, options: dict[str, str]) -> tuple[bytes, str]:
        request = urllib.request.Request(url.replace(" ", "%20"))
        if "end_offset" in options:
            request.add_header("Range", f"bytes={options['offset']}-{int(options['end_offset']) - 1}")
        content, deadline = bytearray(), time.monotonic() + self._timeout_seconds
        with self._opener.open(request, timeout=self._timeout_seconds) as response:
            while chunk := response.read1(2**20):
                content += chunk
                if len(content) > _MAX_FILE_BYTES or time.monotonic() > deadline:
                    raise OSError(0, "a segment is too large, or comes too slowly")
            if "end_offset" in options and response.status == 200:  # the server ignored the range
                content = content[int(options["offset"]) : int(options["end_offset"])]
            return bytes(content), response.url

    def _explain(self, error: Exception) -> SourceError:
        if isinstance(error, urllib.error.HTTPError):
            error.close()
            return causes.refusal(self._label, error.code)
        reason = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(reason, ssl.SSLCertVerificationError):
            cause = causes.WRONG_NAME if reason.verify_code in _WRONG_NAME_CODES else causes.UNTRUSTED
        elif isinstance(reason, socket.gaierror):
            cause = causes.UNKNOWN_HOST
        elif isinstance(reason, TimeoutError):
            cause = causes.silence(self._timeout_seconds)
        else:
            cause = getattr(reason, "strerror", None) or "a file that its playlist names cannot be fetched"
        return SourceError(f"{self._label}: {cause}")


class _DigestLogin(urllib.request.HTTPDigestAuthHandler):
    """Python knows SHA-256 only from 3.14 on."""

    def get_algorithm_impls(self, algorithm: str) -> tuple[Callable[[str], str], Callable[[str, str], str]]:
        def digest(text: str) -> str:
            return hashlib.new(algorithm.replace("-", ""), text.encode()).hexdigest()

        return digest, lambda secret, data: digest(f"{secret}:{data}")


def _decrypted(content: bytes, options: dict[str, str]) -> bytes:
    url = f"crypto:data:application/octet-stream;base64,{base64.b64encode(content).decode()}"
    with av.open(url, "r", "data", container_options={key: options[key] for key in ("key", "iv")}) as plain:
        return b"".join(bytes(packet) for packet in plain.demux())
