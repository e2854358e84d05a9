"""What cameras send over HTTP: snapshots, MJPEG of any form, HLS, and their logins."""

import io
import itertools
import random
import threading
import time
from contextlib import closing
from http.client import parse_headers
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import cv2
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.config import Camera
from facestream.errors import SourceError
from facestream.sources import connecting
from facestream.sources.mjpeg import JpegSplitter
from facestream.sources.shot import LoginError
from tests.sources.logins import is_logged_in
from tests.sources.watching import camera, failure, first, following, frames
from tests.support.cameras import Mediamtx, http_server, publishing, reply, send_mjpeg
from tests.support.media import difference, ffmpeg, jpeg, scene, write_video

PICTURE = scene((160, 120))
JPEG = jpeg(PICTURE)


def with_thumbnail(**options):
    PIL.Image.fromarray(PICTURE[..., ::-1]).save(
        file := io.BytesIO(), "JPEG", exif=b"Exif\0\0" + JPEG, **options
    )
    return file.getvalue()


@pytest.mark.parametrize(
    "content", [with_thumbnail(), cv2.imencode(".png", PICTURE)[1].tobytes()], ids=["jpeg", "png"]
)
def test_an_address_that_gives_one_picture_is_polled_at_fps(content):
    asked = []
    with http_server(lambda request: (asked.append(time.monotonic()), reply(request, content))) as address:
        shots = first(5, f"http://{address}/snapshot.cgi", fps=20)
    assert [shot.index for shot in shots] == list(range(5))
    assert asked[4] - asked[0] >= 3 / 20
    assert difference(shots[-1].colour(), PICTURE) < 4


def test_failed_requests_cost_only_their_frames_until_the_camera_has_been_silent_too_long():
    answers = iter([(JPEG, 200), (b"", 503), (b"", 200), (JPEG, 200), (b"busy", 200), (JPEG, 200)])
    with (
        http_server(lambda request: reply(request, *next(answers, (b"", 503)))) as address,
        closing(frames(f"http://{address}/snapshot", fps=20, timeout_seconds=2)) as shots,
    ):
        assert [shot.index for shot in itertools.islice(shots, 3)] == [0, 1, 2]
        with pytest.raises(SourceError, match="the camera is busy"):
            next(shots)


PARTS = {
    "no first boundary": (b"Content-Type: image/jpeg\r\n\r\n", b"\r\n--frame\r\n"),
    "nothing before the first picture": (b"", b"\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n"),
    "no content type": (b"--frame\r\nContent-Length: %d\r\n\r\n" % len(JPEG), b"\r\n"),
    "no headers": (b"\r\n--frame\r\n\r\n", b""),
    "a wrong length and type": (b"--frame\nContent-Type: image/jpg\nContent-Length: 9\n\n", b"\n"),
    "a boundary with no dashes": (b"myboundary\r\nContent-Type: image/jpeg\r\n\r\n", b"\r\n"),
    "a short one": (b"b0\r\n\r\n", b"\r\n"),
}


@pytest.mark.parametrize("form", PARTS)
def test_mjpeg_of_any_form_is_read_and_no_picture_waits_for_the_next(form):
    seen = threading.Semaphore(0)

    def respond(request):
        request.send_response(200)
        request.end_headers()
        for _ in range(3):
            request.wfile.write(JPEG.join(PARTS[form]))
            seen.acquire(timeout=30)
            time.sleep(0.01)

    with http_server(respond) as address, following(f"http://{address}/video", fps=240) as wait:
        for index in range(3):
            shot = wait()
            seen.release()
            assert (shot.index, difference(shot.colour(), PICTURE) < 4) == (index, True)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.integers(),
    st.lists(st.binary(max_size=30).filter(lambda junk: b"\xff" not in junk), min_size=4, max_size=4),
)
def test_jpegs_are_split_alike_however_their_bytes_arrive(seed, junk):
    pictures = [
        JPEG,
        with_thumbnail(),
        with_thumbnail(progressive=True),
        with_thumbnail(restart_marker_rows=1),
    ]
    stream = io.BytesIO(JPEG[:-200] + b"".join(map(bytes.__add__, pictures, junk)))
    splitter, sizes, found = JpegSplitter(), random.Random(seed), []
    while chunk := stream.read(sizes.choice([1, 2, 3, 50, 700])):
        found += splitter.feed(chunk)
    assert found == [JPEG[:-200], *pictures]


def test_how_long_a_camera_may_be_silent_follows_fps_unless_it_is_set():
    limits = [
        Camera(**each).silence_seconds for each in ({}, {"fps": 0.1}, {"fps": 0.1, "timeout_seconds": 2})
    ]
    assert limits == [8, 30, 2]

    def respond(request):
        request.server.closing.wait(0.8)
        send_mjpeg(request, itertools.repeat(JPEG), fps=1 / 0.8)

    with http_server(respond) as address:
        assert failure(f"http://{address}/video", timeout_seconds=0.5).endswith("silent for 0.5 s")
        assert len(first(2, f"http://{address}/video")) == 2


@pytest.mark.soak
def test_a_frame_every_six_seconds_and_an_answer_after_seven_keep_a_camera_up(rtsp, video):
    def respond(request):
        request.server.closing.wait(7)
        send_mjpeg(request, itertools.repeat(JPEG), fps=1 / 6)

    with http_server(respond) as address:
        assert first(3, f"http://{address}/video")[-1].time == pytest.approx(12, abs=1)
    with publishing(rtsp.url("slow"), video, speed=1 / 6 / 25):
        assert len(first(2, rtsp.url("slow"), fps=25)) == 2


@pytest.mark.parametrize("password", ["a!b", "a$b(c)@=", "a%41+c"])
def test_a_password_in_the_query_connects_to_a_camera_that_decodes_nothing(password, monkeypatch):
    def respond(request):
        reply(request, JPEG, 200 if request.path == f"/a?user=me&pwd={password}" else 401)

    monkeypatch.setenv("DOOR_PASSWORD", password)
    with http_server(respond) as address:
        assert (
            first(1, f"http://{address}/a?user=me&pwd=${{DOOR_PASSWORD}}")[0].source == f"http://{address}/a"
        )


@pytest.mark.parametrize("password", ["a#b", "${DOOR_PASSWORD}"])
def test_a_hash_does_not_end_a_password_in_the_query(password, monkeypatch):
    monkeypatch.setenv("DOOR_PASSWORD", "a#b")
    with http_server(
        lambda request: reply(request, JPEG, 200 if request.path == "/?pwd=a%23b&chn=1" else 401)
    ) as address:
        assert first(1, f"http://{address}/?pwd={password}&chn=1")


def test_a_message_in_answer_to_a_password_in_the_query_counts_as_a_refused_login(monkeypatch):
    def respond(request):
        reply(request, JPEG if request.path == "/?password=a+b" else b'[{"detail": "login failed"}]')

    monkeypatch.setenv("DOOR_PASSWORD", "a+b")
    with http_server(respond) as address:
        assert first(1, f"http://{address}/?password=${{DOOR_PASSWORD}}")
        with pytest.raises(LoginError):
            next(connecting.connect(camera(f"http://{address}/?password=wrong"), threading.Event(), print))


@pytest.fixture(scope="module")
def hls(tmp_path_factory):
    """Playlists of two sizes, and of each way of storing segments."""
    folder = tmp_path_factory.mktemp("hls")
    (folder / "key").write_bytes(bytes(range(16)))
    (folder / "key.txt").write_text(f"key\n{folder / 'key'}\n")
    small = write_video(folder / "small.mp4", [scene((80, 60))] * 20, key_every=5)
    large = write_video(folder / "large.mp4", [PICTURE] * 20, key_every=5)
    for name, source, *options in (
        ("small", small),
        ("large", large),
        ("ranges", large, "-hls_flags", "single_file"),
        ("fragments", large, "-hls_segment_type", "fmp4"),
        ("encrypted", large, "-hls_key_info_file", folder / "key.txt"),
    ):
        ffmpeg(
            "-i",
            source,
            "-c",
            "copy",
            "-hls_time",
            "0.2",
            "-hls_list_size",
            "0",
            *options,
            folder / f"{name}.m3u8",
        )
    (folder / "master.m3u8").write_text(
        "\ufeff#EXTM3U\r\n#EXT-X-STREAM-INF:BANDWIDTH=100,RESOLUTION=80x60\r\nsmall.m3u8\r\n"
        '#EXT-X-STREAM-INF:AVERAGE-BANDWIDTH=9,BANDWIDTH=900,CODECS="avc1.42c00b",RESOLUTION=160x120\r\nlarge.m3u8\r\n'
        "#EXT-X-STREAM-INF:BANDWIDTH=50\r\nsound.m3u8\r\n"
    )
    return folder


@pytest.mark.parametrize("path", ["video", "large.m3u8"])
@pytest.mark.parametrize("offered", [["SHA-256"], ["MD5", "SHA-256"], ["SHA-256", "MD5"], ["MD5"]], ids=str)
def test_a_digest_login_works_with_either_hash_in_any_order(hls, offered, path):
    def respond(request):
        if is_logged_in(request, offered):
            reply(request, JPEG if path == "video" else (hls / request.path[1:]).read_bytes())

    with http_server(respond) as address:
        assert first(1, f"http://me:hunter2@{address}/{path}")[0].size == (160, 120)


@pytest.mark.parametrize("offered", [["SHA-256"], ["MD5", "SHA-256"]], ids=str)
def test_a_digest_login_with_sha_256_works_over_rtsp(offered):
    class Handler(BaseHTTPRequestHandler):
        """RTSP has HTTP's form. Whoever logs in is told that there is no stream."""

        protocol_version = "RTSP/1.0"

        def handle(self):
            while line := self.rfile.readline().decode():
                self.command, self.headers, self.request_version = (
                    line.split()[0],
                    parse_headers(self.rfile),
                    "",
                )
                if is_logged_in(self, offered):
                    reply(self, status=404)

        def send_response(self, code):
            self.send_response_only(code)
            self.send_header("CSeq", self.headers["CSeq"])

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        address = f"127.0.0.1:{server.server_address[1]}"
        reasons = [failure(f"rtsp://me:{password}@{address}/a") for password in ("hunter2", "wrong")]
        server.shutdown()
    assert "(404" in reasons[0]
    assert "(401" in reasons[1]


@pytest.mark.parametrize("name", ["master", "ranges", "fragments", "encrypted"])
def test_hls_gives_the_best_variant_and_only_it_also_behind_a_redirect_with_a_cookie(hls, name):
    asked = []

    def respond(request):
        if request.path == "/live":
            return reply(request, status=302, Location=f"/deep/{name}.m3u8", Set_Cookie="viewer=1; path=/")
        asked.append(request.path)
        content = (hls / request.path.removeprefix("/deep/")).read_bytes()
        start, end = (request.headers["Range"] or "bytes=0-").removeprefix("bytes=").split("-")
        status = 403 if request.headers["Cookie"] != "viewer=1" else 206 if end else 200
        reply(request, content[int(start) : int(end) + 1 if end else None], status)

    with http_server(respond) as address:
        shots = first(8, f"http://{address}/live")
    assert shots[-1].time == pytest.approx(0.7, abs=0.03)
    assert difference(shots[-1].colour(), PICTURE) < 4
    assert not [path for path in asked if "small" in path or "sound" in path]


def test_a_missing_segment_costs_only_itself_and_a_playlist_cannot_name_a_local_file(hls):
    def respond(request):
        if request.path == "/local":
            playlist = (hls / "large.m3u8").read_text()
            return reply(request, playlist.replace("\nlarge", f"\n{hls.as_uri()}/large").encode())
        reply(request, (hls / request.path[1:]).read_bytes(), 404 if request.path == "/large1.ts" else 200)

    with http_server(respond) as address:
        assert first(6, f"http://{address}/large.m3u8")[-1].time > 0.6
        assert "cannot be fetched" in failure(f"http://{address}/local")


def test_a_wrong_password_is_tried_a_few_times_then_minutes_apart_and_an_edit_at_once():
    class Stop(threading.Event):
        def wait(self, timeout):
            nonlocal now
            now += timeout
            if len(logins) == 4 and now > logins[-1] + 10:
                camera(f"http://me:right@{address}/a")

    def respond(request):
        if request.headers["Authorization"] == "Basic bWU6cmlnaHQ=":
            return reply(request, JPEG)
        logins.extend([now] * bool(request.headers["Authorization"]))
        reply(request, status=401, WWW_Authenticate='Basic realm="camera"')

    now, logins = 0, []
    with http_server(respond) as address:
        for item in connecting.reconnecting(camera(f"http://me:wrong@{address}/a"), Stop(), print):
            if not isinstance(item, SourceError):
                break
    assert len(logins) == 4
    assert logins[2] < 35 < 250 < logins[3] < now < logins[3] + 12


def test_a_camera_that_refuses_tcp_is_read_over_udp_unless_the_transport_is_set(tmp_path, video):
    with (
        Mediamtx(tmp_path, rtspTransports=["udp"]) as server,
        publishing(server.url(), video, transport="udp"),
    ):
        assert difference(first(1, server.url())[0].colour(), PICTURE) < 4
        assert failure(server.url(), transport="tcp").endswith("refuses this `transport` (461)")


def test_an_error_names_its_real_cause(rtsp, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "sine=d=1", tmp_path / "sound.mp3")
    answers = {
        "/login": (b"\n<!DOCTYPE html><title>Log in</title>", 200, "a web page or a message, not video"),
        "/api": ('[{"error": "请登录"}]'.encode(), 200, "a web page or a message, not video"),
        "/text": (b"Error: invalid user name or password", 200, "a web page or a message, not video"),
        "/empty": (b"", 200, "its answer is empty"),
        "/sound": ((tmp_path / "sound.mp3").read_bytes(), 200, "it has only sound"),
        "/busy": (b"", 503, "is busy"),
        "/other": (b"", 403, "may not watch it (403)"),
    }
    with http_server(lambda request: reply(request, *answers[request.path][:2])) as address:
        for path, (_, _, cause) in answers.items():
            assert cause in failure(f"http://{address}{path}")
        assert "does not speak RTSP" in failure(f"rtsp://{address}/a")
    assert "no stream at this path" in failure(rtsp.url("nothing"))
