import json
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

from facestream import Client, FacestreamError
from tests.support.media import jpeg, scene
from tests.support.needs import program
from tests.support.servers import free_port
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"


def add(link, key, camera, **facts):
    return link.client.xadd(key, {"camera": camera, "json": json.dumps({"camera": camera, **facts})}).decode()


def output(*command, **more):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=90, **more).stdout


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
    # A careless producer sets no expiry, and sends a path in place of a picture.
    (face := tmp_path / "face.jpg").write_bytes(jpeg(scene()))
    link.client.xadd("facestream:in:careless", {"image": str(face)})
    assert b"not a picture" in until(lambda: link.client.xrange(link.keys.dead))[0][1][b"json"]
    until(lambda: link.client.ttl("facestream:in:careless") > 0)
    if link.clustered:
        return  # the examples use a plain connection
    (wall := tmp_path / "wall.jpg").write_bytes(jpeg(np.full((240, 320), 128, np.uint8)))
    lines = output(sys.executable, EXAMPLES / "producer.py", redis_url, wall, face).splitlines()
    assert [len(json.loads(line.split(" ", 1)[1])) for line in lines] == [0, 1]
    program("redis-cli")
    assert len(json.loads(output("sh", EXAMPLES / "redis-cli.sh", redis_url, face))["faces"]) == 1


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
        assert link.client.xlen("facestream:in:python") == 8
        assert 0 < link.client.ttl("facestream:in:python") <= 60
        with pytest.raises(TimeoutError):
            client.publish(scene(), lossless=True, timeout=0.05)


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
