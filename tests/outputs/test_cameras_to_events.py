"""Real cameras through the whole pipeline."""

import itertools
import json
import signal
import urllib.request
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from facestream import Client
from facestream.config import load
from facestream.detector.cascade import Cascade
from facestream.offline.replay import replay
from facestream.sources.demo import read_demo
from tests.support.cameras import Mediamtx, http_server, publishing, send_mjpeg
from tests.support.media import jpeg, scene, write_video
from tests.support.receivers import Mosquitto, webhook_receiver
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
PASSWORD = "Xq7#p@ss/w?%23rd@"


def command_lines():
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found.append(path.read_bytes())
    return b"\n".join(line for line in found if b"facestream" in line)


def everything_in(link):
    """Every key and value, and for each key whether it will expire."""
    read = {
        b"string": ("GET",),
        b"hash": ("HGETALL",),
        b"set": ("SMEMBERS",),
        b"list": ("LRANGE", 0, -1),
        b"zset": ("ZRANGE", 0, -1),
        b"stream": ("XRANGE", "-", "+"),
    }
    for key in {key.decode() for master in link.masters() for key in master.scan_iter()}:
        if command := read.get(link.call(key, "TYPE", key)):
            yield key, repr(link.call(key, command[0], key, *command[1:])), link.call(key, "TTL", key) != -1


def get(url):
    with urllib.request.urlopen(url, timeout=30) as reply:
        return reply.read().decode()


def kinds(events):
    return [event["type"] for event in {event["id"]: event for event in events}.values()]


def test_a_camera_killed_and_restarted_gives_the_right_events_everywhere_and_its_password_nowhere(
    facestream, redis_url, link, tmp_path
):
    video = write_video(tmp_path / "a.mp4", [scene(left=0.2 + np.sin(n / 8) / 50) for n in range(50)])
    with (
        Mediamtx(tmp_path, {"admin": PASSWORD}) as camera,
        Mosquitto(tmp_path, "mqtt") as broker,
        broker.subscription() as messages,
        webhook_receiver("signing key") as webhook,
    ):
        (tmp_path / "pipeline.yaml").write_text(f"""
cameras:
  door:
    source: {camera.url(login=f"admin:{PASSWORD}")}
    zones: {{mat: [[0, 0], [0.7, 0], [0.7, 1], [0, 1]]}}
sinks:
  home: {{type: mqtt, url: "mqtt://home:mqtt@127.0.0.1:{broker.port}"}}
  alerts: {{type: webhook, url: "http://{webhook.address}/hook", secret: signing key}}
  log: {{type: jsonl, path: events.jsonl}}
""")
        visit = ["camera_up", "face_entered", "zone_entered", "zone_left", "face_left", "camera_down"]
        with publishing(camera.url(), video):
            run = facestream("run", "--redis", redis_url, "--jsonl", "-", cwd=tmp_path)
            until(lambda: kinds(webhook.taken) == visit[:3], 90)
            camera.kill()
        until(lambda: kinds(webhook.taken) == visit)
        until(lambda: dict(messages).get("facestream/availability/door") == "offline")
        until(lambda: "Connection refused" in run.stderr)
        camera.start()
        with publishing(camera.url(), video):
            until(lambda: kinds(webhook.taken) == visit + visit[:3], 60)
            until(lambda: dict(messages)["facestream/availability/door"] == "online")

            page = next(word for word in run.stderr.split() if word.startswith("http://127.0.0.1")).rstrip(
                "/"
            )
            workers = [target for group in json.loads(get(f"{page}/targets")) for target in group["targets"]]
            exposed = [get(f"{page}/metrics"), *(get(f"http://{worker}/metrics") for worker in workers)]
            status = facestream("status", "--json", "--redis", redis_url)
            assert status.wait(60) == 0
            exposed += [status.stdout, repr(command_lines()), repr(list(everything_in(link)))]
            assert all("door" in text for text in (exposed[0], exposed[-3], exposed[-1]))
            run.signal(signal.SIGTERM)
            assert run.wait(60) == 0
        # Stopping the pipeline ends the second visit, and the sinks deliver that before they go.
        until(lambda: dict(messages)["facestream/availability"] == "offline")

    over_mqtt = [json.loads(text) for topic, text in messages if topic == "facestream/events/door"]
    logged = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert webhook.taken == over_mqtt == logged
    assert kinds(logged) == visit * 2
    assert len({event["track_id"] for event in logged if "track_id" in event}) == 2
    assert all(event["reason"] for event in logged if event["type"].endswith(("left", "down")))
    assert all(event["at"].endswith("Z") for event in logged)
    assert logged[4]["duration"] > 0
    assert logged[4]["best_score"] >= logged[1]["score"]
    for text in (*exposed, run.stdout, run.stderr, repr(messages)):
        assert "Xq7" not in text


def test_a_silent_camera_is_reported_down_disturbs_no_other_and_does_not_hold_up_sigterm(
    facestream, redis_url, tmp_path
):
    def respond(request):
        frames = {"/steady": 10_000, "/stalls": 40, "/mute": 0}[request.path]
        if frames:
            send_mjpeg(request, itertools.repeat(jpeg(scene()), frames))
        request.server.closing.wait()

    with http_server(respond) as address, Client(redis_url) as client:
        cameras = {name: f"http://{address}/{name}" for name in ("steady", "stalls", "mute")}
        (tmp_path / "pipeline.yaml").write_text(json.dumps({"cameras": cameras}))
        run = facestream("run", "--redis", redis_url, cwd=tmp_path)
        changes = (
            event for event in client.events("stalls", timeout=60) if event["type"].startswith("camera")
        )
        up, down, back = itertools.islice(changes, 3)
        assert [event["type"] for event in (up, down, back)] == ["camera_up", "camera_down", "camera_up"]
        last = max(
            result["at"] for result in client.results("stalls", timeout=0) if result["at"] <= down["at"]
        )
        assert np.datetime64(down["at"][:-1]) - np.datetime64(last[:-1]) < np.timedelta64(10, "s")
        assert "/mute: silent for 8 s" in run.stderr
        assert kinds(client.events("steady", timeout=0)) == ["camera_up", "face_entered"]
        run.signal(signal.SIGTERM)
        assert run.wait(20) == 0


def test_cameras_are_added_changed_and_removed_while_others_run_on(facestream, redis_url, link, tmp_path):
    write_video(tmp_path / "a.mp4", [scene()] * 10)
    seen = defaultdict(list)

    def edit(**cameras):
        cameras["steady"] = {"source": "a.mp4", "loop": True}
        (tmp_path / "pipeline.yaml").write_text(json.dumps({"cameras": cameras}))

    def wait_for(camera, kind):
        for event in client.events(timeout=60):
            seen[event["camera"]].append(event)
            if (event["camera"], event["type"]) == (camera, kind):
                return event
        raise AssertionError(f"no {kind} of {camera}")

    def respond(request):
        send_mjpeg(request, itertools.repeat(jpeg(scene()), 10_000 * request.path.endswith("=hunter2")))

    with Client(redis_url) as client, http_server(respond) as address:
        edit()
        run = facestream("run", "--redis", redis_url, cwd=tmp_path)
        wait_for("steady", "face_entered")
        added = {"source": f"http://{address}/video?pwd=hunter2"}
        edit(added=added)
        wait_for("added", "face_entered")
        edit(added=added | {"zones": {"all": [[0, 0], [1, 0], [1, 1], [0, 1]]}})
        assert wait_for("added", "zone_entered")["zone"] == "all"
        edit(added=added | {"fsp": 5})
        until(lambda: "did you mean 'fps'" in run.stderr)
        with Client(redis_url) as later:
            assert next(later.results("added", timeout=30))["faces"][0]["zones"] == ["all"]
        lasting = {key for key, _, expires in everything_in(link) if not expires}
        assert not [key for key in lasting if any(word in key for word in ("pixels", "colour", ":in:"))]
        edit()
        assert wait_for("added", "camera_down")["reason"] == "removed"
    assert kinds(seen["steady"]) == ["camera_up", "face_entered"]


def test_boxes_and_masks_follow_a_change_of_size(facestream, tmp_path):
    with (tmp_path / "a.ts").open("wb") as joined:
        for size, pix_fmt in (((320, 240), "yuv420p"), ((642, 482), "yuv420p"), ((642, 482), "yuv420p10le")):
            both = np.hstack([scene(size)[:, : size[0] // 2], scene(size)[:, : size[0] // 2]])
            joined.write(write_video(tmp_path / "part.ts", [both] * 5, pix_fmt=pix_fmt).read_bytes())
    (tmp_path / "pipeline.yaml").write_text(
        "cameras:\n  a:\n    source: a.ts\n    masks: [[[0,0], [.5,0], [.5,1], [0,1]]]"
    )
    run = facestream("run", "--jsonl", "-", cwd=tmp_path)
    assert run.wait(90) == 0
    for line, width in zip(run.lines(), [320] * 5 + [642] * 10, strict=True):
        ((x, _, side, _),) = (face["box"] for face in line["faces"])
        assert (x + side / 2) / width == pytest.approx(0.8, abs=0.03)


def test_the_demo_camera_shows_two_visitors_come_and_go():
    config = load(ROOT / "pipeline.yaml")
    steps = list(
        replay(itertools.islice(read_demo(10), 240), "demo", config.cameras["demo"], Cascade(config.detector))
    )
    assert len(steps[0].outcome.result.faces) == 1
    events = [event.type for step in steps for event in step.outcome.events]
    assert [events.count(kind) for kind in ("face_entered", "face_left", "zone_entered")] == [3, 2, 2]
