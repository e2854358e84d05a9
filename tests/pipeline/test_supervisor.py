"""`facestream run` under edits, signals, failing workers and other runs."""

import contextlib
import json
import os
import signal
import sys
import tempfile
import time

import pytest

from facestream.cli.options import address
from facestream.config import ConfigFile
from facestream.errors import SettingError
from facestream.runtime.publisher import TAKE_OVER_BEATS, Publisher
from facestream.runtime.run.private_server import PrivateServer
from facestream.transport.control import members, settings
from facestream.transport.control.members import Heartbeat, Member
from tests.support import media
from tests.support.pipeline import assert_tracks_end_once
from tests.support.processes import descendants, is_alive
from tests.support.waiting import until

FAILING_HEARTBEAT = """
from facestream.runtime.worker import Worker
Worker._watch_file = lambda self: int("rtsp://admin:hunter2@door/ " + __import__("os").environ["DOOR"])
import facestream.__main__
"""


def publisher_of(link, path, text, **options):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    file = ConfigFile(path)
    member = Member("run", path.parent.name, run=path.parent.name)
    return file, Publisher(link, member, file.config, file, **options)


def save(publisher, path, text):
    path.write_text(text)
    publisher.poll()
    publisher.poll()
    return publisher.publish()


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("defaults: {background: notes.txt}", "notes.txt"),
        ("defaults: {background: pipe}", "a background is a picture file"),
        ("defaults: {background: .}", "a background is a picture file"),
        ("defaults: {background: gone.png}", "gone.png: No such file"),
        ("detector: {model: .}", "model.json"),
        ("defaults: {fsp: 1}", "did you mean 'fps'"),
    ],
)
def test_a_bad_edit_is_refused_whole_and_the_next_one_is_taken(link, tmp_path, edit, cause):
    (tmp_path / "notes.txt").write_text("no picture")
    os.mkfifo(tmp_path / "pipe")
    path, door = tmp_path / "pipeline.yaml", "cameras:\n  door: rtsp://admin:{}@door.invalid\n"
    file, publisher = publisher_of(link, path, door.format("first"))
    first, before = publisher.publish(), (file.config, file.secrets, dict(os.environ))

    assert not save(publisher, path, f"{door.format('second')}replicas: {{scan: 2}}\n{edit}\n")
    assert cause in publisher.problem
    assert (file.config, file.secrets, dict(os.environ)) == before
    assert settings.fetch(link) == first

    assert save(publisher, path, door.format("third") + "  yard: demo\n")
    assert not publisher.problem
    assert list(settings.fetch(link).config.cameras) == ["door", "yard"]
    assert list(file.secrets.values()) == ["third"]


def test_a_refused_file_that_is_saved_again_is_read_again(link, tmp_path):
    path, text = tmp_path / "pipeline.yaml", "defaults: {background: empty.jpg}"
    _, publisher = publisher_of(link, path, "version: 1")
    publisher.publish()
    assert not save(publisher, path, text)

    (tmp_path / "empty.jpg").write_bytes(media.jpeg(media.scene()))
    os.utime(path, (1, 1))
    publisher.poll()
    publisher.poll()

    assert publisher.publish().backgrounds


def test_another_file_waits_until_the_first_one_s_process_has_gone_and_a_copy_does_not(link, tmp_path):
    shop = "cameras: {door: door.mp4, yard: demo}\n"
    _, first = publisher_of(link, tmp_path / "first" / "pipeline.yaml", shop)
    published, member = first.publish(), Member("run", "first", run="first")
    heartbeat = Heartbeat(member, "box", 7, None, file_digest=first.file_digest)
    members.beat(link, members.find_layout(link), members.Clock(), heartbeat, lease=60)
    copy = "# the same\nreplicas: {scan: 3}\ncameras: {yard: demo, door: {source: door.mp4}}"
    assert not publisher_of(link, tmp_path / "copy" / "shop.yaml", copy)[1].conflict()

    path = tmp_path / "guest" / "pipeline.yaml"
    _, guest = publisher_of(link, path, "version: 1", guest=True)
    assert not guest.publish()
    assert not save(guest, path, "defaults: {fps: 1}")
    _, other = publisher_of(link, tmp_path / "other" / "pipeline.yaml", shop.replace("door.mp4", "gate.mp4"))
    assert not other.publish()
    assert "process 7 on box" in other.problem
    assert settings.fetch(link) == published

    members.leave(link, member)
    assert not any(other.publish() for _ in range(TAKE_OVER_BEATS))
    assert other.publish()
    assert not other.problem
    assert not guest.publish()


def test_other_runs_and_the_commands_in_its_folder_share_a_running_pipeline_s_redis(
    pipeline, live, face_clip
):
    launch, folder = pipeline.launcher, pipeline.launcher.folder
    file, text = folder / "pipeline.yaml", {"redis": {"url": pipeline.url}, "cameras": {"door": live}}
    file.write_text(json.dumps(text, default=str))
    run = launch("run")
    pipeline.flows("door")

    (folder / "other.yaml").write_text(json.dumps({"cameras": {"yard": live}}, default=str))
    other = pipeline.command("run", "--config", "other.yaml")
    beside = pipeline.command("run", face_clip, "--loop", "--jsonl", "-")
    until(lambda: len(beside.lines()) > 10, 90)
    assert beside.stop() == 0
    assert {line["camera"] for line in beside.lines()} == {"face"}
    assert other.wait() == 2
    (complaint,) = other.stderr.splitlines()
    assert "--prefix" in complaint

    file.write_text(json.dumps(text | {"defaults": {"background": "other.yaml"}}, default=str))
    until(lambda: "the old settings stay" in run.stderr)
    until(lambda: pipeline.status().problems)
    status, scale, watch = (
        launch("status"),
        launch("scale", "scan=1"),
        launch("watch", "results", "--count", 1),
    )
    assert (status.wait(), scale.wait(), watch.wait()) == (0, 0, 0)
    assert "An edit was refused" in status.stdout
    assert watch.lines()[0]["camera"] == "door"
    assert [event["type"] for event in pipeline.events("door")] == ["camera_up", "face_entered"]


@pytest.mark.parametrize("attempt", [0, *(pytest.param(n, marks=pytest.mark.soak) for n in range(1, 10))])
def test_every_start_gets_its_end_when_all_of_a_run_s_processes_are_signalled_at_once(
    facestream, live, attempt
):
    log = facestream.folder / "events.jsonl"
    text = {"cameras": {"door": live}, "sinks": {"log": {"type": "jsonl", "path": log}}}
    (facestream.folder / "pipeline.yaml").write_text(json.dumps(text, default=str))
    run = facestream("run")
    until(lambda: log.exists() and "face_entered" in log.read_text(), 90)

    family = [*descendants(run.pid), run.pid]
    for pid in family[:: 1 if attempt % 2 else -1]:
        os.kill(pid, signal.SIGTERM)

    assert run.wait() == 0
    events = [json.loads(line) for line in log.read_text().splitlines()]
    assert_tracks_end_once(events)
    assert [event["type"] for event in events if "track" not in event] == ["camera_up", "camera_down"]
    until(lambda: not any(map(is_alive, family)))


def test_a_worker_that_dies_as_it_starts_is_retried_ever_later_and_then_fails_the_run(facestream, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nif 'scan' in sys.orig_argv: os.kill(os.getpid(), 9)\n"
        "if 'worker' in sys.orig_argv: sys.stdin.buffer.read(); os._exit(0)"
    )
    started = time.monotonic()

    run = facestream("run", env={"PYTHONPATH": tmp_path})

    assert run.wait() == 1
    assert time.monotonic() - started > 0.25 + 0.5 + 1
    assert run.stderr.count("a worker of scan was killed") == 4
    assert run.stderr.endswith(
        "the scan workers keep failing as they start: the last one was killed (Killed)\n"
    )


def test_a_thread_that_fails_stops_its_worker_with_the_cause_and_place_but_no_secret(pipeline):
    worker = pipeline.worker(
        "sink", command=[sys.executable, "-c", FAILING_HEARTBEAT], env={"DOOR": "s3 cret"}
    )

    assert worker.wait() == 1
    line = worker.stderr.splitlines()[-1]
    assert "ValueError: invalid literal" in line
    assert "(runtime/worker.py:" in line
    assert "hunter2" not in worker.stderr
    assert "cret" not in worker.stderr


@pytest.mark.parametrize("arguments", ["--help", "check --schema", "detect face.jpg"])
def test_output_to_a_full_disk_gives_one_line(facestream, face, arguments):
    (facestream.folder / "face.jpg").write_bytes(face)
    full = ["sh", "-c", '"$@" > /dev/full', "sh", sys.executable, "-m", "facestream"]

    process = facestream(*arguments.split(), command=full)

    assert process.wait() == 1
    assert process.stderr == "facestream: cannot write the output: No space left on device\n"


def test_the_cameras_are_those_of_the_file_after_an_edit_and_after_a_restart(pipeline, live, face_clip):
    def cameras():
        return {camera.name: camera.live for camera in pipeline.status().cameras}

    pipeline.configure(cameras={"door": live, "clip": face_clip, "spare": face_clip})
    run = pipeline.command("run", "--config", pipeline.config, "--jsonl", "-")

    def frames(camera):
        return [line["frame"] for line in run.lines() if line["camera"] == camera]

    until(lambda: len(frames("clip")) == len(frames("spare")) == 100, 120)
    pipeline.configure(cameras={"door": live, "clip": live, "added": face_clip})
    until(lambda: cameras() == {"door": True, "clip": True, "added": False}, 60, cameras)
    until(lambda: len(frames("clip")) > 105 and frames("added") == list(range(100)), 120)
    assert run.stop() == 0
    assert [event["type"] for event in pipeline.events("door") if "track" not in event] == [
        "camera_up",
        "camera_down",
    ]

    pipeline.configure(cameras={"front door": live})
    pipeline.command("run", "--config", pipeline.config)
    pipeline.flows("front door")
    assert [name for name, is_live in cameras().items() if is_live] == ["front door"]


def test_commands_find_a_private_server_and_its_prefix_while_the_file_is_broken(facestream, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(facestream.folder))
    monkeypatch.chdir(facestream.folder)
    (facestream.folder / "pipeline.yaml").write_text("redis: {prefix: shop}\ncameras: {door: demo\n")
    with pytest.raises(SettingError, match=r"pipeline\.yaml:3"):
        address(None, None, None)

    with contextlib.closing(PrivateServer("shop")) as server:
        server.wait_until_ready()
        assert address(None, None, None) == (server.url, "shop")
