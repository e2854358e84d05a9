"""An HTTP POST for each result or event."""

import base64
import hmac
import http.client
import string
import time
from collections.abc import Sequence
from urllib.parse import quote, unquote_to_bytes

from facestream.config import WebhookSink
from facestream.config.secrets import expand
from facestream.config.sinks import sink_url
from facestream.sinks.outlet import DeliveryError, Line, Outlet, RefusalError

TIMEOUT_SECONDS = 10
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
                origin, status = self._post(body)
            except DeliveryError:
                # A server may close an idle connection at any time, which is no failure of the receiver.
                if not reused:
                    raise
                origin, status = self._post(body)
            # A redirect is not followed: it would send the event to a host that nobody configured.
            if not 200 <= status < 300:
                raise (RefusalError if status in _REFUSALS else DeliveryError)(f"{origin}: answered {status}")

    def close(self) -> None:
        if self._connection:
            self._connection[1].close()
        self._connection = None

    def _post(self, body: bytes) -> tuple[str, int]:
        """Who answered, and with which status."""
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
                kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
                self._connection = origin, kind(url.host, timeout=TIMEOUT_SECONDS)
            self._connection[1].request("POST", target, body, headers)
            with self._connection[1].getresponse() as reply:
                reply.read(_MAX_REPLY_BYTES)
                if not reply.isclosed():
                    self.close()
        except (OSError, ValueError, http.client.HTTPException) as error:
            self.close()
            raise DeliveryError(
                f"{origin}: {getattr(error, 'strerror', None) or type(error).__name__}"
            ) from None
        return origin, reply.status


def _signature(secret: str, body: bytes) -> dict[str, str]:
    """The time is signed too, so that a receiver can refuse a replay."""
    now = str(int(time.time()))
    digest = hmac.new(secret.encode(), now.encode() + b"." + body, "sha256").hexdigest()
    return {"X-Facestream-Timestamp": now, "X-Facestream-Signature": f"sha256={digest}"}
