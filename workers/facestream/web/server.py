"""The page's HTTP server, in a thread of whichever command serves it."""

import contextlib
import os
import select
import socket
import threading
from typing import TYPE_CHECKING

from facestream.errors import SettingError
from facestream.listening import LOOPBACK, is_loopback, listen, public_address, split_address
from facestream.transport.connection.link import Link

if TYPE_CHECKING:
    import uvicorn

DEFAULT_PORT = 8470
TOKEN_VARIABLE = "FACESTREAM_WEB_TOKEN"
#: Nothing slows down someone who guesses, so the token must be too long to guess.
MIN_TOKEN_CHARACTERS = 16


class Page:
    """Listens at once, but loads the web libraries only when the first request comes."""

    def __init__(self, link: Link, listen: str | None = None, token: str | None = None) -> None:
        self._link = link
        # A secret read from a file usually ends in a newline.
        self._token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        if 0 < len(self._token) < MIN_TOKEN_CHARACTERS:
            raise SettingError(
                f"{TOKEN_VARIABLE} is too short: use {MIN_TOKEN_CHARACTERS} characters or more"
            )
        if listen and not self._token and not is_loopback(split_address(listen)[0]):
            raise SettingError(
                f"the page shows camera pictures, so on {listen} it needs a token: "
                f"set {TOKEN_VARIABLE}, for example to the output of `openssl rand -hex 16`"
            )
        self._listener = _bind(listen)
        self.url = f"http://{public_address(self._listener)}/"
        self._closing, self._closed = socket.socketpair()
        self._server: uvicorn.Server | None = None
        self._thread = threading.Thread(target=self._serve, name="page", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.close()
        if self._server is not None:
            self._server.should_exit = True
        if self._thread.is_alive():
            self._thread.join(timeout=2)
        else:
            self._listener.close()
            self._closed.close()

    def _serve(self) -> None:
        with self._listener, self._closed:
            if self._closed in select.select([self._listener, self._closed], [], [])[0]:
                return
            import uvicorn

            from facestream.web.app import build

            settings = uvicorn.Config(
                build(self._link, self._token),
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                lifespan="off",
                ws="none",
                timeout_graceful_shutdown=1,
            )
            self._server = uvicorn.Server(settings)
            if self._closing.fileno() >= 0:
                self._server.run([self._listener])


def _bind(address: str | None) -> socket.socket:
    if address:
        return listen(*split_address(address), "--web")
    # A second pipeline on one machine should start all the same.
    with contextlib.suppress(SettingError):
        return listen(LOOPBACK, DEFAULT_PORT, "--web")
    return listen(LOOPBACK, 0, "--web")
