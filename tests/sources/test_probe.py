"""What `check --probe` tells an installer."""

import itertools
from threading import Event

import cv2
import numpy as np
import pytest

from facestream.config import Camera, Config
from facestream.detector.cascade import Cascade
from facestream.detector.settings import Method
from facestream.offline.advice import findings
from facestream.offline.probe import Report, probe, probe_all
from tests.support.cameras import http_server, send_mjpeg
from tests.support.media import jpeg, scene, write_video


def advice(path, **settings):
    return " ".join(findings(probe(Camera(source=str(path), **settings), Cascade(Method()), 0.6, Event())))


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotate_is_suggested_when_another_way_up_finds_faces(tmp_path, degrees):
    path = write_video(tmp_path / "a.mp4", [np.rot90(scene(), degrees // 90)] * 20)
    assert f"set `rotate: {degrees}`" in advice(path, loop=True)
    assert f"set `rotate: {degrees}`" in advice(path, rotate=(degrees + 90) % 360)
    assert "rotate" not in advice(path, rotate=degrees)


def test_faces_under_min_face_are_pointed_out_and_standby_is_priced(tmp_path):
    path = write_video(tmp_path / "a.mp4", [scene()] * 20)
    assert "under or near min_face: set `min_face: " in advice(path, min_face=150)
    words = advice(path, loop=True)
    assert words.startswith("1 face")
    assert "set `" not in words
    assert "`standby: true` would save about" in words


def test_a_stream_that_is_larger_or_faster_than_it_need_be_is_pointed_out():
    def words(size, rate, side_px, key_interval):
        camera, sides = Camera(source="rtsp://door"), {1: [side_px]}
        costs = {"decoding": 0.1, "key_frame_decoding": 0.009, "analysis": 0.02, "has_key_frames": True}
        report = Report(camera, "h264", size, 3, rate, 10, key_interval, face_sides_px=sides, **costs)
        return " ".join(findings(report))

    wasteful = words((1920, 1080), 25, 120, 2)
    assert "A substream of 360 lines or more" in wasteful
    assert "lower the camera's own rate to 10 fps" in wasteful
    assert "would save about 92%" in wasteful
    assert words((1920, 1080), 10, 46, 10).endswith("set one every 2 s in the camera.")
    assert "too small to find well" in words((640, 360), 10, 22, 2)


def test_a_stream_that_breaks_off_is_not_passed_as_sound():
    with http_server(lambda request: send_mjpeg(request, [jpeg(scene())] * 2, fps=1000)) as address:
        report = probe(Camera(source=f"http://{address}/"), Cascade(Method()), 3600, Event())
    assert findings(report)[-1].startswith("The stream ended after")


def test_an_interrupted_probe_does_not_wait_for_its_time_to_be_up():
    watched, left = Event(), Event()

    def respond(request):
        watched.set()
        try:
            send_mjpeg(request, itertools.repeat(jpeg(scene()), 2000))
        except OSError:
            left.set()

    with http_server(respond) as address:
        reports = probe_all(
            Config(cameras={"sent": Camera(), "door": Camera(source=f"http://{address}/")}), 3600
        )
        next(reports)
        assert watched.wait(60)
        reports.close()
        assert left.wait(30)


def test_save_writes_one_picture_a_camera_whatever_its_name(facestream, tmp_path):
    write_video(tmp_path / "a.mp4", [scene()] * 3)
    (tmp_path / "pipeline.yaml").write_text(
        "defaults: {masks: [[[0.7, 0], [1, 0], [1, 0.4]]]}\n"
        "cameras: {../up: a.mp4, ..\\up: a.mp4, Tür: a.mp4}\n"
    )
    process = facestream("check", "--probe", "--save", "out", cwd=tmp_path)
    assert process.wait(60) == 0, process.stderr
    assert sorted(path.name for path in tmp_path.rglob("*.jpg")) == ["Tür.jpg", "___up-2.jpg", "___up.jpg"]
    changed = np.abs(cv2.imread(str(tmp_path / "out/Tür.jpg")).astype(int) - scene()).max(axis=2) > 40
    assert changed[5:20, 290:315].all()
    assert changed[:, :200].any()
