"""The page's server: whom it answers, and what looking costs."""

import base64
import socket

import cv2
import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.config import Config
from facestream.errors import SettingError
from facestream.runtime.bundle import bundle
from facestream.stages import tiles
from facestream.stages.messages import Candidates, Changes, Face, Frame, Result, Verdicts
from facestream.transport.connection.link import Link
from facestream.transport.control.settings import publish
from facestream.transport.streams.preview import EXPIRY_MS, Previews, encode_preview
from facestream.web import server as page_server
from facestream.web.server import Page
from facestream.web.views import layers
from tests.monitoring.pages import TOKEN, Run, page_url
from tests.monitoring.scraping import fetch, lint, values
from tests.page.staging import announce
from tests.support.history import event
from tests.support.waiting import until

_API = "access", "status", "events", "views", "places", "report", "report.csv"
PRIVATE_PATHS = [*(f"/api/{name}" for name in _API), "/metrics", "/targets", "/static/../api/status"]


def frame(camera="door", size=(320, 180)):
    return Frame(camera, 7, 3, "source", 3, 0.3, 0.0, True, (1280, 720), size)


def test_without_a_token_only_loopback_names_are_answered(serve):
    url = serve()
    assert url.startswith("http://127.0.0.1:")
    for host in "localhost:8470", "LOCALHOST", "127.0.0.1:1", "[::1]:8470":
        assert fetch(f"{url}/api/status", Host=host).status == 200
    for host in (
        "example.com",
        "localhost.example.com",
        "127.0.0.1.example.com:80",
        "localhost@example.com",
        "",
    ):
        assert {fetch(url + path, Host=host).status for path in ["/", *PRIVATE_PATHS]} == {421}


def test_with_a_token_everything_about_the_pipeline_demands_it(serve):
    url = serve(f"{TOKEN}\n")
    for wrong in "", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", TOKEN:
        assert {fetch(url + path, Authorization=wrong.encode()).status for path in PRIVATE_PATHS} == {401}
    assert fetch(f"{url}/metrics", Authorization=f"Bearer {TOKEN}".encode(), Host="web:8470").status == 200
    assert {fetch(url + path).status for path in ["/", "/static/page.js", "/healthz", "/readyz"]} == {200}


@pytest.mark.parametrize(
    ("address", "token", "cause"),
    [("0.0.0.0:0", "", "needs a token"), ("0.0.0.0:0", " \n", "needs a token"), ("0", "admin", "too short")],
)
def test_the_page_does_not_start_beyond_loopback_without_a_good_token(facestream, address, token, cause):
    web = facestream("web", "--web", address, "--redis", "unix:///none", env={"FACESTREAM_WEB_TOKEN": token})
    assert web.wait() == SettingError.exit_code
    (line,) = web.stderr.splitlines()
    assert cause in line


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(page_server, "DEFAULT_PORT", port)
        page = Page(Link("unix:///none"))
        page.close()
        assert f":{port}/" not in page.url
        with pytest.raises(SettingError, match=r"already in use.*--web"):
            Page(Link("unix:///none"), str(port))


def test_a_malformed_request_gets_its_reason(serve):
    url = serve()
    many = [{"camera": "door"}] * 50
    for body in b"{", b'[{"camera": "\xff"}]', [{"camera": 1}], many, [{"camera": "x" * 70_000}]:
        assert fetch(f"{url}/api/views", body).status == 400
    assert fetch(f"{url}/api/views", [{"camera": "door"}], **{"Content-Type": "text/plain"}).status == 400
    for query, cause in (
        ("events?after=%24", "no stream id"),
        ("events?count=5000", "count"),
        ("report", "camera"),
        ("report?camera=door&by=week", "by"),
        ("report.csv?camera=door&from=soon", "soon"),
        ("report?camera=door&timezone=Mars", "Mars"),
    ):
        answer = fetch(f"{url}/api/{query}")
        assert (answer.status, cause in answer.text) == (400, True), answer.text


def test_web_outlasts_redis_and_says_that_it_is_gone(facestream, server):
    web = facestream("web", "--web", "0", "--redis", server.url)
    url = page_url(web)

    def redis_up():
        return values(fetch(f"{url}/metrics").text, "facestream_redis_up")

    assert redis_up() == [1]
    server.stop()
    until(lambda: redis_up() == [0])
    assert (fetch(f"{url}/healthz").status, fetch(f"{url}/readyz").status) == (200, 503)
    # An empty list would make Prometheus forget the workers.
    assert fetch(f"{url}/targets").status == 503
    assert "cannot reach Redis" in fetch(f"{url}/api/status").text
    server.start()
    until(lambda: redis_up() == [1])
    assert lint(fetch(f"{url}/metrics").text) is None
    assert web.stop() == 0


def test_a_sink_worker_is_exported_as_needed_only_if_the_settings_have_sinks(serve, link):
    url = serve()

    def sink_workers():
        return values(fetch(f"{url}/metrics").text, "facestream_workers_needed", stage="sink")

    assert sink_workers() == [0]
    publish(link, bundle(Config(sinks={"log": {"type": "jsonl", "path": "events.jsonl"}})))
    until(lambda: sink_workers() == [1])


def test_events_come_once_each_and_a_page_far_behind_skips_to_the_newest(serve, link):
    url = serve()

    def add(numbers):
        announce(link, *(event("face_entered", number, track=number) for number in numbers))
        link.client.xadd(link.keys.events, {"camera": "door", "json": "no event"})

    def since(cursor):
        reply = fetch(f"{url}/api/events?after={cursor}").json()
        return reply["cursor"], [each["track"] for each in reply["events"]]

    cursor, events = since("")
    assert events == []
    add(range(3))
    cursor, events = since(cursor)
    assert (events, since(cursor)) == ([0, 1, 2], (cursor, []))
    add(range(3, 1300))
    assert since(cursor)[1] == list(range(1200, 1300))


def test_a_view_is_the_very_frame_of_its_boxes_and_is_sent_once(serve, link):
    url, camera = serve(), "a:{b} é"

    def ask(seen=None):
        return fetch(
            f"{url}/api/views", [{"camera": "other"}, {"camera": camera, "large": True, "seen": seen}]
        )

    assert ask().json() == [None, None]
    for number, level in (3, 200), (4, 50):
        jpeg = encode_preview(np.full((720, 1280, 3), level, np.uint8), 960)
        Previews(link).store([(msgspec.structs.replace(frame(camera), number=number), jpeg)])
    verdicts = Verdicts(Candidates(Changes(frame(camera), b"", (80, 45, 160, 180)), []), [])
    result = Result(source="", frame=3, faces=[Face((320, 180, 128, 72), 0.9, 5)])
    Previews(link).annotate(verdicts, result, 24)

    reply = ask()
    _, view = reply.json()
    picture = cv2.imdecode(np.frombuffer(base64.b64decode(view["jpeg"]), np.uint8), cv2.IMREAD_COLOR)
    assert (picture.shape, picture.mean()) == ((540, 960, 3), 200)
    assert view["faces"] == [{"box": [0.25, 0.25, 0.1, 0.1], "score": 0.9, "track": 5}]
    assert (view["epoch"], view["source_size"], view["min_face_px"]) == (7, [1280, 720], 24)
    assert view["layers"]["region"] == [0.25, 0.25, 0.25, 0.75]
    assert reply.headers["cache-control"] == "no-store"
    assert ask(view["key"]).json() == [None, None]


def test_pictures_exist_only_for_a_camera_that_is_watched_and_only_meanwhile(facestream, redis_url, link):
    run = Run(facestream, {name: {"source": "demo"} for name in ("seen", "unseen")}, "--redis", redis_url)

    def stored():
        return link.client.keys("*preview*")

    until(lambda: sum(camera["finished"] > 5 for camera in run.status()["cameras"]) == 2, 90)
    assert stored() == []
    until(lambda: fetch(f"{run.url}/api/views", [{"camera": "seen"}]).json()[0], 60, "a picture")
    assert not any(key.endswith(b"unseen") for key in stored())
    assert all(link.client.pttl(key) != -1 and link.client.pttl(key) <= EXPIRY_MS for key in stored())
    until(lambda: stored() == [], 60, "the pictures to go")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(4, 70), st.integers(4, 50), st.randoms())
def test_the_changed_layer_covers_exactly_the_searched_tiles(width, height, random):
    size = width, height
    marked = np.random.default_rng(random.getrandbits(32)).integers(0, 2, tiles.grid_shape(size), np.uint8)
    changes = Changes(frame(size=size), tiles.pack(marked), None)
    drawn = np.zeros_like(marked)
    for box in layers(Verdicts(Candidates(changes, []), [])).changed:
        left, top, across, down = (
            round(v * whole / tiles.TILE_PX) for v, whole in zip(box, size * 2, strict=True)
        )
        drawn[top : top + down, left : left + across] += 1
    assert np.array_equal(drawn, marked)
