import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

from facestream import Client, Detector, FacestreamError
from facestream.transport.streams import public
from tests.support.media import jpeg, scene
from tests.support.needs import program
from tests.support.servers import free_port
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"


def add(link, key, camera, image=(), **facts):
    line = json.dumps({"camera": camera, **facts})
    return link.call(key, "XADD", key, "*", "camera", camera, "json", line, *image).decode()


def output(*command, **more):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=90, **more).stdout


def assert_threads_get_their_own_answers(url):
    def ask(number):
        try:
            return client.detect(pictures[number], timeout=120)
        except FacestreamError as error:
            return error

    pictures = [scene(left=number / 40) if number % 6 else b"no picture" for number in range(24)]
    with Client(url) as client, ThreadPoolExecutor(12) as threads:
        answers = list(threads.map(ask, range(24)))
        assert client.detect(np.zeros((40, 40), np.uint8)).boxes.shape == (0, 4)
    for picture, answer in zip(pictures, answers, strict=True):
        if isinstance(picture, bytes):
            assert "not a picture" in str(answer)
        else:
            expected = Detector().detect(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY))
            assert len(answer) == len(expected) == 1
            assert answer.boxes == pytest.approx(expected.boxes, abs=0.1)
            assert answer.scores == pytest.approx(expected.scores, abs=0.001)


def test_pictures_sent_by_the_client_and_by_each_example_get_their_faces(
    facestream, redis_url, link, tmp_path
):
    (tmp_path / "pipeline.yaml").write_text("limits: {max_age_seconds: 30}\n")
    facestream("run", "--redis", redis_url, cwd=tmp_path)
    with Client(redis_url) as client:
        pictures = [
            scene(),
            cv2.cvtColor(scene(), cv2.COLOR_BGR2GRAY),
            cv2.imencode(".png", scene())[1].tobytes(),
        ]
        entries = [
            client.publish(picture, "Café door", id=f"é{n}", lossless=True)
            for n, picture in enumerate(pictures)
        ]
        results = [next(client.results("Café door", timeout=60)) for _ in entries]
    assert [(result["id"], result["entry"]) for result in results] == [
        (f"é{n}", e) for n, e in enumerate(entries)
    ]
    for result in results:
        ((x, y, width, height),) = (face["box"] for face in result["faces"])
        assert (x + width / 2, y + height / 2) == pytest.approx((98, 86), abs=10)
    (face := tmp_path / "face.jpg").write_bytes(jpeg(scene()))
    # A careless producer sets no expiry, and sends a path in place of a picture.
    link.call(careless := "facestream:in:careless", "XADD", careless, "*", "image", str(face))
    assert b"not a picture" in until(lambda: public.latest(link, link.keys.dead, 1))[0].json
    until(lambda: link.call(careless, "TTL", careless) > 0)
    assert_threads_get_their_own_answers(redis_url)
    if link.clustered:
        return  # the examples use a plain connection
    (wall := tmp_path / "wall.jpg").write_bytes(jpeg(np.full((240, 320), 128, np.uint8)))
    lines = output(sys.executable, EXAMPLES / "producer.py", redis_url, wall, face).splitlines()
    assert [len(json.loads(line.split(" ", 1)[1])) for line in lines] == [0, 1]
    program("redis-cli")
    assert len(json.loads(output("sh", EXAMPLES / "redis-cli.sh", redis_url, face))["faces"]) == 1
    example = facestream(EXAMPLES / "with_asyncio.py", redis_url, wall, face, command=[sys.executable])
    until(
        lambda: (
            add(link, link.keys.events, "door", at="now", type="seen") and "now door seen" in example.stdout
        ),
        90,
    )
    assert sorted(example.stdout.splitlines()[:2]) == [f"{face} 1", f"{wall} 0"]


def test_the_examples_take_no_other_cameras_result_with_the_same_entry(facestream, redis_url, link, tmp_path):
    if link.clustered:
        pytest.skip("the examples use a plain connection")
    (picture := tmp_path / "a.jpg").write_bytes(b"a picture")
    program("redis-cli")
    for command, camera in ((sys.executable, "producer.py"), "uploads"), (("sh", "redis-cli.sh"), "shell"):
        example = facestream(EXAMPLES / command[1], redis_url, picture, command=command[:1])
        (sent,) = until(partial(public.latest, link, link.keys.inbox(camera), 1), 60)
        for name in "another", camera:
            line = {"camera": name, "entry": sent.id, "faces": [{"box": f"box of {name}"}]}
            fields = "camera", name, "json", json.dumps(line, separators=",:")
            link.call(link.keys.results, "XADD", link.keys.results, "*", *fields)
        assert example.wait() == 0
        assert f"box of {camera}" in example.stdout


def test_the_consumer_example_counts_visits_by_local_day(redis_url, link):
    for at in ("2030-01-01T10:00:00.000Z", "2030-01-01T23:30:00.000Z", "2030-01-02T10:00:00.000Z"):
        add(link, link.keys.events, "door", type="face_entered", at=at)
        add(link, link.keys.events, "door", type="face_left", at=at)
    printed = output(sys.executable, EXAMPLES / "consumer.py", redis_url, env={"TZ": "CET-1"})
    assert printed == "2030-01-01\tdoor\t1\n2030-01-02\tdoor\t2\n"


def test_reading_starts_at_the_clients_creation_and_resumes_from_any_id(redis_url, link):
    add(link, link.keys.results, "door", frame=0)
    with Client(redis_url) as client:
        first = add(link, link.keys.results, "door", frame=1)
        for _ in range(600):
            add(link, link.keys.results, "yard")
        add(link, link.keys.results, "door", frame=2)
        assert next(client.results("door")) == {"camera": "door", "frame": 1, "stream_id": first}
        for after, frames in {None: [2], first: [2], "0": [0, 1, 2]}.items():
            assert [result["frame"] for result in client.results("door", after=after, timeout=0)] == frames


def test_faces_come_with_their_pictures_by_camera(redis_url, link):
    with Client(redis_url) as client:
        for number in range(50):
            add(link, link.keys.faces, "door" if number in (1, 49) else "yard", ("image", b"\xff%d" % number))
        assert [crop["image"] for crop in client.faces("door", timeout=0)] == [b"\xff1", b"\xff49"]


def test_reading_waits_through_a_restart_of_redis(server):
    with Client(server.url) as client:
        server.stop()
        seen = []
        reader = threading.Thread(target=lambda: seen.append(next(client.events(timeout=60))))
        reader.start()
        server.start()
        with Client(server.url) as other:
            add(other._link, "facestream:events", "door")
        reader.join()
    assert seen[0]["camera"] == "door"


def test_with_no_pipeline_pictures_are_bounded_and_expire_or_else_push_back(redis_url, link):
    with Client(redis_url) as client:
        for _ in range(20):
            client.publish(scene())
        assert link.call(inbox := "facestream:in:python", "XLEN", inbox) == 8
        assert 0 < link.call(inbox, "TTL", inbox) <= 60
        with pytest.raises(TimeoutError):
            client.publish(scene(), lossless=True, timeout=0.05)
        for camera in "python", "with room":
            with pytest.raises(TimeoutError, match="is the pipeline running"):
                client.detect(scene(), camera, timeout=0.05)


def test_mistakes_are_named(redis_url):
    with pytest.raises(FacestreamError, match="cannot reach Redis"):
        Client(f"redis://127.0.0.1:{free_port()}")
    with Client(redis_url) as client:
        for bad in (
            scene().astype(float),
            np.zeros((0, 0), np.uint8),
            scene().transpose(2, 0, 1),
            "a.jpg",
            None,
        ):
            with pytest.raises(FacestreamError, match="a picture is an H x W"):
                client.publish(bad)
        with pytest.raises(FacestreamError, match="printable"):
            client.publish(scene(), "a\nb")
        with pytest.raises(FacestreamError, match="Unix time in seconds"):
            client.publish(scene(), at=1799055000000)
        with pytest.raises(FacestreamError, match="no stream id"):
            client.events(after="yesterday")


def test_watch_tails_one_cameras_events_or_replays_results(facestream, redis_url, link):
    add(link, link.keys.events, "Café", type="old")
    watcher = facestream("watch", "--camera", "Café", "--count", "1", "--redis", redis_url)
    until(
        lambda: (
            [add(link, link.keys.events, name, type="new") for name in ("yard", "Café")] and watcher.stdout
        )
    )
    assert watcher.wait(30) == 0
    assert [(line["camera"], line["type"]) for line in watcher.lines()] == [("Café", "new")]
    entry = add(link, link.keys.results, "door", frame=7)
    watcher = facestream("watch", "results", "--after", "0", "--count", "1", "--redis", redis_url)
    assert watcher.wait(30) == 0
    assert watcher.lines() == [{"camera": "door", "frame": 7, "stream_id": entry}]


def test_the_client_loads_neither_settings_nor_image_libraries():
    code = "import sys; from facestream import Client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"redis", "pydantic", "yaml", "numpy"}.intersection(loaded) == {"redis"}
