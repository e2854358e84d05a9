"""The page's routes."""

import threading
import time
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from facestream.errors import FacestreamError, SettingError
from facestream.transport.connection.link import TROUBLE, Link
from facestream.transport.connection.server import answers
from facestream.transport.control.status import Areas, Status, read_status
from facestream.web.exporter import Exporter, targets
from facestream.web.guard import Guard
from facestream.web.review import Choice, Review

_STATIC = Path(__file__).with_name("static")
#: However many people look, Redis is asked for the status no more often than this.
_STATUS_SECONDS = 0.5
_MAX_BODY_BYTES = 65536

Query = TypeVar("Query")


def build(link: Link, token: str) -> ASGIApp:
    site = _Site(link)
    routes = [
        Route("/", lambda _: FileResponse(_STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=_STATIC)),
        # Tells the page that its token is right, and that this process answers even if Redis does not.
        Route("/api/access", lambda _: _json(True)),
        Route("/api/status", lambda _: _json(site.status())),
        Route("/api/events", site.events),
        Route("/api/places", lambda _: _json(site.review.places())),
        Route("/api/report", lambda request: _json(site.review.chart(_query(request, Choice)))),
        Route("/api/report.csv", lambda request: _csv(site.review.csv(_query(request, Choice)))),
        Route("/api/views", site.views, methods=["POST"]),
        Route("/metrics", site.metrics),
        Route("/targets", lambda _: _json(targets(site.status()))),
        Route("/healthz", lambda _: PlainTextResponse("ok\n")),
        Route("/readyz", site.ready),
    ]
    handlers = dict.fromkeys((*TROUBLE, FacestreamError, ClientDisconnect), site.explain)
    return Guard(Starlette(routes=routes, exception_handlers=handlers), token)


class _Site:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.review = Review(link)
        self._lock = threading.Lock()
        self._latest: tuple[float, Status | Exception] | None = None
        self._areas: dict[str, Areas] = {}

    def status(self) -> Status:
        with self._lock:
            if self._latest is None or time.monotonic() - self._latest[0] > _STATUS_SECONDS:
                outcome: Status | Exception
                try:
                    outcome = read_status(self._link, self._areas)
                except TROUBLE as error:
                    # Remembered too, or requests would queue up to wait for a frozen server in turn.
                    outcome = error
                self._latest = time.monotonic(), outcome
            outcome = self._latest[1]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def metrics(self, request: Request) -> Response:
        try:
            exporter = Exporter(self.status())
        except TROUBLE:
            self._link.recover()
            exporter = Exporter(None)
        return Response(generate_latest(exporter), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def ready(self, request: Request) -> Response:
        # Open to all, so it names no address.
        return PlainTextResponse("ready\n") if answers(self._link) else PlainTextResponse("not ready\n", 503)

    def events(self, request: Request) -> Response:
        from facestream.web.events import Wanted, read_events  # brings OpenCV too: see `views`

        return _json(read_events(self._link, self.review, _query(request, Wanted)))

    async def views(self, request: Request) -> Response:
        # Imported here because it brings OpenCV, which a process that is only scraped does not need.
        from facestream.transport.streams.preview import Previews
        from facestream.web.views import Wishes, views

        # Another site's page cannot send this type without asking first, and is never told yes.
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            raise SettingError("send application/json")
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MAX_BODY_BYTES:
                raise SettingError(f"send at most {_MAX_BODY_BYTES} bytes")
        try:
            wishes = msgspec.json.decode(body, type=Wishes)
        except (ValueError, RecursionError) as error:
            raise SettingError(str(error)) from None
        return _json(await run_in_threadpool(views, Previews(self._link), wishes))

    def explain(self, request: Request, error: Exception) -> Response:
        if isinstance(error, TROUBLE):
            self._link.recover()
            error = self._link.explain(error)
        return PlainTextResponse(f"{error}\n", 400 if isinstance(error, SettingError) else 503)


def _query(request: Request, kind: type[Query]) -> Query:
    try:
        return msgspec.convert(dict(request.query_params), kind, strict=False)
    except msgspec.ValidationError as error:
        raise SettingError(str(error)) from None


def _csv(text: str) -> Response:
    return Response(text, media_type="text/csv")


def _json(value: Any) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")
