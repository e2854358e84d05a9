"""An HTTP POST for each result or event."""

import base64
import hmac
import http.client
import ssl
import string
import time
from collections.abc import Sequence
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import quote, unquote_to_bytes

from facestream.config import WebhookSink
from facestream.config.secrets import expand
from facestream.config.sinks import sink_url
from facestream.config.urls import Url
from facestream.errors import SettingError
from facestream.sinks.outlet import DeliveryError, Line, Outlet, RefusalError, tls_context

TIMEOUT_SECONDS = 10
#: A receiver that asks for a longer pause is more likely mistaken.
_MAX_WAIT_SECONDS = 3600
_MAX_REPLY_BYTES = 65_536
#: Answers about what was sent. All others are about the address, the login or the receiver's own state.
_REFUSALS = (400, 409, 413, 422)


class Webhook(Outlet):
    batch = 1

    def __init__(self, sink: WebhookSink) -> None:
        self._sink = sink
        self._connection: tuple[str, http.client.HTTPConnection] | None = None

    def deliver(self, lines: Sequence[Line]) -> None:
        for _, body in lines:
            reused = self._connection is not None
            try:
                origin, reply = self._post(body)
            except DeliveryError:
                # A server may close an idle connection at any time, which is no failure of the receiver.
                if not reused:
                    raise
                origin, reply = self._post(body)
            # A redirect is not followed: it would send the event to a host that nobody configured.
            if not 200 <= reply.status < 300:
                kind = RefusalError if reply.status in _REFUSALS else DeliveryError
                failure = kind(f"{origin}: answered {reply.status}")
                failure.wait_seconds = _retry_after(reply.headers.get("Retry-After", "").strip())
                raise failure

    def close(self) -> None:
        if self._connection:
            self._connection[1].close()
        self._connection = None

    def _post(self, body: bytes) -> tuple[str, http.client.HTTPResponse]:
        """Who answered, and how."""
        url = sink_url(self._sink)
        origin = f"{url.scheme}://{url.host}"  # all that errors name: the path may be the secret
        headers = {"Content-Type": "application/json", "User-Agent": "facestream"}
        if url.login:
            headers["Authorization"] = "Basic " + base64.b64encode(unquote_to_bytes(url.login)).decode()
        if self._sink.secret:
            headers |= _signature(expand(self._sink.secret), body)
        target = quote("/" + url.rest.partition("#")[0].removeprefix("/"), safe=string.punctuation)
        try:
            if self._connection is None or self._connection[0] != origin:
                self.close()
                self._connection = origin, self._connect(url)
            self._connection[1].request("POST", target, body, headers)
            with self._connection[1].getresponse() as reply:
                reply.read(_MAX_REPLY_BYTES)
                if not reply.isclosed():
                    self.close()
        except SettingError:
            raise
        except ssl.SSLCertVerificationError as error:
            self.close()
            raise DeliveryError(
                f"{origin}: its certificate is not trusted ({error.verify_message}); see ca_file"
            ) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            self.close()
            raise DeliveryError(
                f"{origin}: {getattr(error, 'strerror', None) or type(error).__name__}"
            ) from None
        return origin, reply

    def _connect(self, url: Url) -> http.client.HTTPConnection:
        if url.scheme == "http":
            return http.client.HTTPConnection(url.host, timeout=TIMEOUT_SECONDS)
        return http.client.HTTPSConnection(
            url.host, timeout=TIMEOUT_SECONDS, context=tls_context(self._sink.ca_file)
        )


def _retry_after(header: str) -> float:
    """The header is a number of seconds, or a date."""
    try:
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else float(header)
    except (ValueError, OverflowError):
        return 0
    return min(seconds, _MAX_WAIT_SECONDS) if seconds > 0 else 0


def _signature(secret: str, body: bytes) -> dict[str, str]:
    """The time is signed too, so that a receiver can refuse a replay."""
    now = str(int(time.time()))
    digest = hmac.new(secret.encode(), now.encode() + b"." + body, "sha256").hexdigest()
    return {"X-Facestream-Timestamp": now, "X-Facestream-Signature": f"sha256={digest}"}
