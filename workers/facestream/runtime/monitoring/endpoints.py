"""A worker's HTTP endpoints: /metrics, /healthz and /readyz."""

import contextlib
import logging
import socket
import threading
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from facestream.errors import describe
from facestream.listening import listen, public_address
from facestream.runtime.monitoring.metrics import Collector, Metrics

log = logging.getLogger(__name__)

#: Far longer than any one call to Redis may block, so that an outage there never gets a worker restarted.
STALLED_SECONDS = 60


class Endpoints:
    """Serves from a thread that blocks in accept, so an idle worker is never woken on its account."""

    def __init__(self, metrics: Metrics, host: str = "127.0.0.1", port: int = 0) -> None:
        self.ready = False
        self._collector = Collector(metrics)
        self._beat_at = time.monotonic()
        self._listener = listen(host, port, "--metrics")
        self.address = public_address(self._listener)
        threading.Thread(target=self._accept, name="endpoints", daemon=True).start()

    def beat(self) -> None:
        """Say that the worker's loop still turns."""
        self._beat_at = time.monotonic()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes the accepting thread
        self._listener.close()

    def answer(self, path: str) -> tuple[HTTPStatus, str]:
        healthy = time.monotonic() - self._beat_at < STALLED_SECONDS
        match path.partition("?")[0]:
            case "/metrics":
                return HTTPStatus.OK, self._exposition()
            case "/healthz":
                return (HTTPStatus.OK, "ok\n") if healthy else (HTTPStatus.SERVICE_UNAVAILABLE, "stalled\n")
            case "/readyz":
                ready = healthy and self.ready
                return (
                    (HTTPStatus.OK, "ready\n") if ready else (HTTPStatus.SERVICE_UNAVAILABLE, "not ready\n")
                )
        return HTTPStatus.NOT_FOUND, "Try /metrics, /healthz or /readyz.\n"

    def _exposition(self) -> str:
        from prometheus_client import PROCESS_COLLECTOR, generate_latest

        return (generate_latest(self._collector) + generate_latest(PROCESS_COLLECTOR)).decode()

    def _accept(self) -> None:
        while self._listener.fileno() >= 0:
            try:
                connection, peer = self._listener.accept()
            except OSError:
                time.sleep(0.1)  # closed, or out of descriptors for now
            else:
                threading.Thread(target=self._serve, args=(connection, peer), daemon=True).start()

    def _serve(self, connection: socket.socket, peer: Any) -> None:
        try:
            with connection, contextlib.suppress(OSError):
                _Request(connection, peer, self)  # type: ignore[arg-type]
        except Exception as error:  # a request must not stop the worker, as a failed thread does
            log.error("a request for metrics or health failed: %s", describe(error))


class _Request(BaseHTTPRequestHandler):
    timeout = 10
    server: Any

    def do_GET(self) -> None:
        status, text = self.server.answer(self.path)
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes and probes come every few seconds, and would drown the log."""
