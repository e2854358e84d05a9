"""Pictures, recordings, edits and a full server, on one pipeline that the tests share."""

import contextlib
import json
import time
from datetime import datetime

import cv2
import numpy as np
import PIL.Image
import pytest

from facestream import Detector
from facestream.detector.model import Model
from tests.sources.test_mutations import MISTYPED
from tests.support import media, servers
from tests.support.pipeline import Pipeline, assert_no_leaked_keys, assert_tracks_end_once
from tests.support.processes import Launcher
from tests.support.waiting import until

pytestmark = pytest.mark.slow

#: A busy test machine must not be what drops a frame.
LIMITS = {"max_age_seconds": 30}
EVERYWHERE = {"all": [[0, 0], [1, 0], [1, 1], [0, 1]]}


@pytest.fixture(scope="module")
def started():
    with contextlib.closing(servers.any_server()) as server, contextlib.closing(Launcher()) as launcher:
        pipeline = Pipeline(launcher, server.url).configure(limits=LIMITS).start()
        yield server, pipeline
        assert_no_leaked_keys(pipeline)
        assert all(process.running for stage in pipeline.workers.values() for process in stage)


@pytest.fixture
def pipeline(started):
    return started[1]


def crops_of(pipeline, camera):
    entries = (
        dict(zip(flat[::2], flat[1::2], strict=True))
        for _, flat in pipeline.call("XRANGE", pipeline.link.keys.faces, "-", "+")
    )
    return [
        (json.loads(each[b"json"]), each[b"image"]) for each in entries if each[b"camera"] == camera.encode()
    ]


@pytest.mark.skipif(Model().sees_colour, reason="only grey travels through Redis")
def test_a_photograph_has_the_same_faces_through_detector_detect_run_and_xadd(pipeline, shared, tmp_path):
    for path in sorted((shared / "test/wider/images").rglob("*.jpg"))[:12]:
        (tmp_path / path.name).symlink_to(path)
    commands = pipeline.launcher("detect", tmp_path), pipeline.command("run", tmp_path, "--jsonl", "-")
    expected = {}
    for path in sorted(tmp_path.iterdir()):
        faces = Detector().detect(cv2.imread(str(path)))
        expected[path.name] = np.column_stack([faces.boxes, faces.scores])
        pipeline.send("photos", path.read_bytes(), path.name, lossless=True)
    pipeline.settled("photos", len(expected))

    assert sum(map(len, expected.values())) > 20
    assert [command.wait() for command in commands] == [0, 0]
    for lines in pipeline.results("photos"), *(command.lines() for command in commands):
        assert len(lines) == len(expected)
        for line in lines:
            found = np.reshape([[*face["box"], face["score"]] for face in line["faces"]], (-1, 5))
            name = line.get("id") or line["source"].rpartition("/")[2]
            assert found == pytest.approx(expected[name], abs=1e-4), line


def test_a_mistyped_tag_is_read_and_what_is_no_picture_is_answered_in_its_turn_with_its_id(pipeline):
    turned = media.jpeg(np.ascontiguousarray(np.rot90(media.scene())))
    sent = {
        "tag": turned[:20] + MISTYPED + turned[20:],
        "req-77": b"no picture",
        "cut": turned[:300],
        "last": turned,
    }
    for name, content in sent.items():
        pipeline.send("requests", content, name)

    pipeline.settled("requests", 4)
    tag, junk, cut, last = pipeline.results("requests")
    assert [each["id"] for each in (tag, junk, cut, last)] == list(sent)
    assert (len(tag["faces"]), junk["faces"], "error" in last) == (1, [], False)
    assert junk["error"].startswith("unreadable: image: not a picture")
    assert [letter["id"] for letter in pipeline.dead_letters() if letter["camera"] == "requests"] == [
        "req-77",
        "cut",
    ]


def test_edits_restart_only_a_camera_whose_source_changed_and_a_dead_one_is_reported(pipeline, live):
    door, dead = live | {"crops": True}, f"rtsp://admin:hunter2@127.0.0.1:{servers.free_port()}/main"
    pipeline.configure(limits=LIMITS, cameras={"door": door, "dead": dead})
    until(lambda: pipeline.events("door", "face_entered") and pipeline.events("dead"), 60)
    (down,) = pipeline.events("dead")
    assert (down["type"], down["reason"]) == ("camera_down", "down")
    assert "refused" in down["detail"]
    assert "hunter2" not in str(down)

    edited = door | {"zones": EVERYWHERE, "masks": [[[0.9, 0.9], [1, 0.9], [1, 1]]], "min_face": 30}
    pipeline.configure(limits=LIMITS | {"events_kept": 5000}, cameras={"door": edited})
    until(lambda: pipeline.events("door", "zone_entered"))
    assert [event["type"] for event in pipeline.events("door")] == [
        "camera_up",
        "face_entered",
        "zone_entered",
    ]
    assert (pipeline.camera("door").faces, pipeline.camera("door").zone_faces) == (1, {"all": 1})

    pipeline.configure(limits=LIMITS, cameras={"door": edited | {"aspect": "5:4"}})
    until(lambda: len(pipeline.events("door", "face_entered")) == 2)
    pipeline.configure(limits=LIMITS)
    until(lambda: len(pipeline.events("door", "camera_down")) == 2)
    assert [event["reason"] for event in pipeline.events("door", "camera_down")] == ["changed", "removed"]
    assert_tracks_end_once(pipeline.events("door"))
    finals = [crop["track_id"] for crop, _ in crops_of(pipeline, "door") if crop["kind"] == "final"]
    assert finals == [event["track_id"] for event in pipeline.events("door", "face_left")]


def test_recordings_carry_their_true_time_and_the_same_ids_in_each_replay(pipeline, face, face_clip):
    start = datetime.fromisoformat("2026-03-01T21:30:00+00:00").timestamp()
    feed = pipeline.command("feed", face_clip, "--camera", "tape", "--start", "2026-03-01T22:30:00+01:00")
    for number in [*range(10), *range(10)]:
        until(lambda: pipeline.call("XLEN", "facestream:in:replay") < 8)
        pipeline.call(
            "XADD", "facestream:in:replay", "*", "image", face, "lossless", 1, "at", start + number / 5
        )
    pipeline.settled("replay", 20)
    assert feed.wait() == 0

    assert pipeline.results("tape")[50]["at"] == pipeline.results("replay")[0]["at"].replace(
        "00.000", "02.000"
    )
    assert [(each["type"], each["at"][17:], each["recording"]) for each in pipeline.events("tape")][::3] == [
        ("camera_up", "00.000Z", "dated"),
        ("camera_down", "03.960Z", "dated"),
    ]
    up, entered, _, down, *again = pipeline.events("replay")
    assert again == [up, entered]
    assert (up["at"], down["at"]) == ("2026-03-01T21:30:00.000Z", "2026-03-01T21:30:01.800Z")


def test_an_inbox_that_fills_redis_is_emptied(started, pipeline):
    server, (feeder,) = started[0], pipeline.workers["feed"]
    noise = np.random.default_rng(0).integers(0, 256, (800, 800, 3), np.uint8)
    picture = cv2.imencode(".png", noise)[1].tobytes()
    for number in range(8):  # ahead of the limit, which a producer would meet in the midst of them
        pipeline.call("XADD", "{facestream:in:flood}", "*", "image", picture, "lossless", 1, "id", number)
    try:
        server.configure("maxmemory", "12mb")
        pipeline.call("RENAME", "{facestream:in:flood}", "facestream:in:flood")

        assert pipeline.settled("flood", 8).finished == 8
        until(lambda: not pipeline.call("XLEN", "facestream:in:flood"))
        assert "memory" in feeder.stderr or pipeline.link.clustered  # there, its frames go to another master
    finally:
        server.configure("maxmemory", 0)


@pytest.mark.soak
def test_a_producer_of_huge_pictures_costs_other_cameras_nothing(pipeline, live, face, tmp_path):
    PIL.Image.new("RGB", (12_000, 10_000)).save(tmp_path / "huge.png")
    huge = (tmp_path / "huge.png").read_bytes()
    pipeline.configure(cameras={"steady": live})
    pipeline.send("small", face)
    pipeline.flows("steady", 20)
    before = pipeline.camera("steady").dropped

    for number in range(150):
        pipeline.send("small", face)
        if number % 10 == 0:
            pipeline.send("huge", huge, number % 20)
        time.sleep(0.1)  # the producers' rate

    assert (pipeline.camera("steady").dropped - before, pipeline.settled("small", 151).dropped) == (0, 0)
    assert pipeline.results("huge")
    pipeline.configure(limits=LIMITS)
