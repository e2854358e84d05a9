import base64
import itertools
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from facestream.errors import SourceError
from facestream.sources import connecting
from tests.sources.watching import camera, failure, first, following, frames
from tests.support.cameras import Mediamtx, http_server, publishing, reply, send_mjpeg
from tests.support.media import difference, ffmpeg, jpeg, scene
from tests.support.servers import free_port
from tests.support.waiting import until

PICTURE = scene((160, 120))
PASSWORDS = {"hash": "a#b", "percent": "a%23b", "at": "p@ss@", "slash": "a/b?c", "mixed": "ü +&'"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, video):
    with Mediamtx(tmp_path_factory.mktemp("rtsp"), PASSWORDS) as server, publishing(server.url(), video):
        yield server


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_rtsp_is_read_and_sampled(rtsp, video, transport):
    with publishing(rtsp.url(transport), video):
        shots = first(11, rtsp.url(transport), transport=transport)
    assert shots[-1].time == pytest.approx(1, abs=0.1)
    assert (shots[-1].index, shots[-1].source) == (10, rtsp.url(transport))
    assert difference(shots[-1].colour(), PICTURE) < 4


def test_mjpeg_is_timed_by_arrival_since_it_has_no_clock():
    with http_server(lambda request: send_mjpeg(request, itertools.repeat(jpeg(PICTURE)), fps=5)) as address:
        shots = first(8, f"http://{address}/video")
    assert shots[-1].time - shots[-3].time > 0.3  # FFmpeg's guess of 25 a second would give 0.2
    assert difference(shots[-1].colour(), PICTURE) < 4


def test_an_mjpeg_frame_that_sampling_drops_is_not_decoded():
    def respond(request):
        send_mjpeg(request, [jpeg(PICTURE)] * 10 + [b"\xff\xd8\xff not a picture \xff\xd9"] * 10, fps=50)

    def damage_at(fps):
        damage = []
        with http_server(respond) as address, pytest.raises(SourceError, match="the stream ended"):
            list(frames(f"http://{address}/video", damage.append, fps=fps))
        return damage

    assert damage_at(240)
    assert not damage_at(0.01)


def test_hls_bursts_are_sampled_evenly_in_video_time_and_spread_out(video, tmp_path):
    ffmpeg(
        "-stream_loop",
        "3",
        "-i",
        video,
        "-c",
        "copy",
        "-f",
        "segment",
        "-segment_time",
        "2",
        tmp_path / "%d.ts",
    )
    started = time.monotonic()

    def respond(request):
        if request.path.endswith(".ts"):
            return reply(request, (tmp_path / request.path[1:]).read_bytes())
        ready = min(4, 1 + int((time.monotonic() - started) / 2))
        segments = "".join(f"#EXTINF:2,\n{number}.ts\n" for number in range(ready))
        reply(request, f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXT-X-MEDIA-SEQUENCE:0\n{segments}".encode())

    with http_server(respond) as address, closing(frames(f"http://{address}/live.m3u8")) as shots:
        seen = [(shot.time, time.monotonic()) for shot in itertools.islice(shots, 40)]
    assert [video_time for video_time, _ in seen] == pytest.approx([n / 10 for n in range(40)], abs=0.03)
    assert seen[15][1] - seen[0][1] > 0.4


@pytest.mark.parametrize("user", PASSWORDS)
def test_the_camera_gets_the_intended_password(guarded, user, monkeypatch):
    monkeypatch.setenv("DOOR_PASSWORD", PASSWORDS[user])
    for password in (PASSWORDS[user], "${DOOR_PASSWORD}"):
        (shot,) = first(1, guarded.url(login=f"{user}:{password}"))
        assert shot.source == guarded.url()


def test_an_escaped_password_and_a_whole_url_from_the_environment_work(guarded, monkeypatch):
    monkeypatch.setenv("DOOR_URL", guarded.url(login="slash:a/b?c"))
    assert first(1, guarded.url(login="hash:a%23b"))[0].source == guarded.url()
    assert first(1, "${DOOR_URL}")[0].source == guarded.url().removesuffix("/door")


@pytest.mark.parametrize("password", [*PASSWORDS.values(), "a:b"])
def test_an_http_camera_gets_the_intended_password(password):
    def respond(request):
        if (
            request.headers["Authorization"]
            != "Basic " + base64.b64encode(f"me:{password}".encode()).decode()
        ):
            return reply(request, status=401, WWW_Authenticate='Basic realm="camera"')
        send_mjpeg(request, itertools.repeat(jpeg(PICTURE)))

    with http_server(respond) as address:
        assert first(1, f"http://me:{password}@{address}/video")[0].source == f"http://{address}/video"


def test_a_refusal_names_its_cause_and_no_secret(guarded, capfd):
    with http_server(lambda request: reply(request, status=404)) as address:
        for source, cause in {
            guarded.url(login="hash:hunter2"): "password was refused",
            f"rtsp://me:hunter2@127.0.0.1:{free_port()}/a?token=hunter2": "Connection refused",
            f"http://{address}/a?pwd=hunter2": "404 Not Found",
            "rtsp://me:${NOT_SET}@127.0.0.1/a?token=hunter2": "NOT_SET is not set",
        }.items():
            reason = failure(source)
            assert cause in reason
            assert "hunter2" not in reason
    assert "hunter2" not in "".join(capfd.readouterr())


def test_an_edit_to_only_the_secret_part_of_a_url_reconnects():
    def respond(request):
        send_mjpeg(request, itertools.repeat(jpeg(scene((160 if "old" in request.path else 200, 120)))))

    with http_server(respond) as address, following(f"http://{address}/v?key=old") as wait:
        assert wait().size == (160, 120)
        camera(f"http://{address}/v?key=new")
        assert "changed" in str(wait(failure=True))
        assert wait().size == (200, 120)


def test_a_silent_stream_is_down_within_ten_seconds_and_comes_back(rtsp, video):
    def stalls_once():
        visits = itertools.count()

        def respond(request):
            send_mjpeg(request, [jpeg(PICTURE)] * (1000 if next(visits) else 10))
            request.server.closing.wait()

        with http_server(respond) as address, following(f"http://{address}/video", name="stalls") as wait:
            wait()
            started = time.monotonic()
            return str(wait(failure=True)), time.monotonic() - started, wait().index

    def stalls_over_rtsp(transport):
        url = rtsp.url(f"silent-{transport}")
        with following(url, transport=transport) as wait:
            with publishing(url, video, frames=50):
                wait()
                started = time.monotonic() + 2
                silence = str(wait(failure=True)), time.monotonic() - started
            with publishing(url, video):
                return *silence, wait().index

    def never_sends(scheme):
        mute = socket.create_server(("127.0.0.1", 0))
        with mute, following(f"{scheme}://127.0.0.1:{mute.getsockname()[1]}/video") as wait:
            started = time.monotonic()
            return str(wait(failure=True)), time.monotonic() - started, 0

    with ThreadPoolExecutor(5) as pool:
        cases = [pool.submit(stalls_once), *(pool.submit(never_sends, scheme) for scheme in ("rtsp", "http"))]
        cases += [pool.submit(stalls_over_rtsp, transport) for transport in ("tcp", "udp")]
    for reason, seconds, index_on_return in (case.result() for case in cases):
        assert reason.endswith("silent for 8 s")
        assert seconds < 10
        assert index_on_return == 0


def test_back_off_doubles_up_to_its_cap():
    class Stop(threading.Event):
        def wait(self, timeout):
            waits[-1] += timeout

    waits = [0]
    for item in connecting.reconnecting(camera(f"rtsp://127.0.0.1:{free_port()}/a"), Stop(), print):
        assert "Connection refused" in str(item)
        if len(waits) == 9:
            break
        waits.append(0)
    for wait, longest in zip(waits[1:], [0.25, 0.5, 1, 2, 4, 5, 5, 5], strict=True):
        assert 0.75 * longest <= wait <= longest


def test_two_hundred_deaths_of_a_publisher_leak_nothing(rtsp, video, monkeypatch):
    def footprint():
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return len(list(Path("/proc/self/fd").iterdir())), pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    monkeypatch.setattr(connecting, "FIRST_RETRY_SECONDS", 0.005)
    monkeypatch.setattr(connecting, "MAX_RETRY_SECONDS", 0.005)

    def die(name, times):
        with following(rtsp.url(name), fps=240) as wait:
            for _ in range(times):
                with publishing(rtsp.url(name), video, speed=10):
                    assert wait().index == 0
                wait(failure=True)

    # Four cameras share the deaths, since each costs a tenth of a second of waiting.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(die, "abcd", [5] * 4))
        descriptors, megabytes = footprint()
        list(pool.map(die, "abcd", [50] * 4))
    until(lambda: footprint()[0] <= descriptors)
    assert footprint()[1] < megabytes + 15


def test_twenty_cameras_at_once_each_keep_their_rate(rtsp, video):
    def lag_seconds(_):
        with closing(frames(rtsp.url("busy"))) as shots:
            seen = [(shot.time, time.monotonic()) for shot in itertools.islice(shots, 40)]
        assert seen[-1][0] == pytest.approx(3.9, abs=0.1)
        return seen[-1][1] - seen[0][1] - seen[-1][0]

    with publishing(rtsp.url("busy"), video), ThreadPoolExecutor(20) as pool:
        assert max(pool.map(lag_seconds, range(20))) < 2
