import re
import sys
from pathlib import Path

import pytest
import redis

from facestream.sources.onvif import Profile, choose
from tests.sources.onvif_camera import MEDIA, MEDIA_2, onvif_camera
from tests.sources.watching import failure, first
from tests.support.cameras import Mediamtx, http_server, publishing, reply
from tests.support.media import scene, write_video
from tests.support.servers import free_port
from tests.support.waiting import until

PASSWORD = "hunter2#@/"
TASK = Path(__file__).parents[2] / "docs/tasks/first-camera.md"


@pytest.fixture(scope="module")
def streams(tmp_path_factory, video):
    folder = tmp_path_factory.mktemp("onvif")
    sub = write_video(folder / "sub.mp4", [scene()] * 25, key_every=5)
    with (
        Mediamtx(folder, {"me": PASSWORD}) as server,
        publishing(server.url("sub"), sub),
        publishing(server.url("other"), video),
    ):
        yield server


@pytest.mark.parametrize("version", [0, 1, 2])
def test_the_cheapest_stream_of_360_lines_is_taken_unless_a_profile_is_named(streams, version):
    with onvif_camera(streams.port, PASSWORD, version) as camera:
        url = f"onvif://me:{PASSWORD}@{camera.address}"
        (shot,) = first(1, url)
        assert (shot.size, shot.source) == ((320, 240), f"onvif://{camera.address}")
        assert first(1, url, profile="other")[0].size == (160, 120)
        assert "it has 'main' (1920x1080), 'sub' (640x360)" in failure(url, profile="third")
    assert camera.refusals == 0


def test_a_camera_may_ask_for_a_digest_login(streams):
    with onvif_camera(streams.port, PASSWORD) as camera:
        camera.wants_digest = True
        assert first(1, f"onvif://me:{PASSWORD}@{camera.address}")[0].size == (320, 240)
        assert "password was refused" in failure(f"onvif://me:wrong@{camera.address}")


def test_the_older_media_service_is_asked_if_the_newer_fails(streams):
    with onvif_camera(streams.port, PASSWORD) as camera:
        url, camera.broken = f"onvif://me:{PASSWORD}@{camera.address}", {MEDIA_2}
        assert first(1, url)[0].size == (320, 240)
        camera.broken.add(MEDIA)
        assert failure(url).endswith("reported a fault")


def test_with_no_stream_of_360_lines_the_highest_is_taken():
    profiles = [Profile(str(lines), "", "", 352, lines, lines) for lines in (144, 288, 240)]
    assert choose(profiles, None).height == 288
    assert choose([], None) is None


def test_each_failure_names_its_cause_and_a_wrong_password_is_tried_once(streams, monkeypatch):
    with onvif_camera(streams.port, PASSWORD) as camera:
        assert "password was refused" in failure(f"onvif://me:wrong@{camera.address}")
    assert camera.refusals == 1
    assert "check its ONVIF port" in failure(f"onvif://127.0.0.1:{free_port()}")
    for status in 200, 404:
        with http_server(
            lambda request, status=status: reply(request, b"<html>Hello</html>", status)
        ) as address:
            assert "no ONVIF service answers here" in failure(f"onvif://{address}")
    monkeypatch.setitem(sys.modules, "onvif", None)
    assert "install the `onvif` extra" in failure(f"onvif://{address}")


def test_the_first_camera_task_gives_an_event_and_shows_no_password(streams, facestream, server, tmp_path):
    (settings,) = re.findall(r"```yaml\n(.*?)```", TASK.read_text(), re.DOTALL)
    check, run = (line.split() for line in re.findall(r"^facestream (.*)", TASK.read_text(), re.MULTILINE))
    place = {"cwd": tmp_path, "env": {"DOOR_PASSWORD": PASSWORD, "FACESTREAM_REDIS": server.url}}
    with onvif_camera(streams.port, PASSWORD) as camera:
        (tmp_path / "pipeline.yaml").write_text(
            settings.replace("192.168.1.20", camera.address).replace("admin", "me")
        )
        checked = facestream(*check, "--seconds", 1, **place)
        assert checked.wait(90) == 0, checked.stderr
        assert re.search(r"\n  1 face in 1 s, of \d+ px; min_face is 24", checked.stdout)
        assert (tmp_path / "pictures/door.jpg").exists()
        running = facestream(*run, "--web", f"127.0.0.1:{free_port()}", **place)
        events = tmp_path / "events.jsonl"
        until(lambda: events.exists() and "face_entered" in events.read_text(), 90)
        client = redis.Redis.from_url(server.url)
        client.config_set("rdbcompression", "no")
        stored = b"".join(key + (client.dump(key) or b"") for key in client.scan_iter())
        running.stop()
    assert b"onvif://" in stored
    printed = checked.stdout + checked.stderr + running.stdout + running.stderr + events.read_text()
    assert b"hunter" not in stored + printed.encode()
