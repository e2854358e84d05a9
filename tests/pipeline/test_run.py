"""`facestream run`, from the command line to its output."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support import media
from tests.support.pipeline import Pipeline, assert_tracks_end_once, swaying
from tests.support.processes import COMMAND, descendants, is_alive
from tests.support.servers import free_port
from tests.support.waiting import until

THREE_OF_EACH = "feed=3,difference=3,scan=3,verify=3,arbitrate=3"


def finished(process):
    assert process.wait() == 0, process.stderr
    return process.lines()


def private_pipeline(facestream, run):
    return Pipeline(facestream, until(lambda: re.search(r"unix://\S+", run.stderr), 60)[0])


def test_the_hallway_gives_41_lines_in_order_with_its_three_people(facestream, clips):
    lines = finished(facestream("run", clips / "hallway.mp4", "--jsonl", "-"))

    assert [line["frame"] for line in lines] == list(range(41))
    assert set(lines[0]) == {"source", "camera", "frame", "time", "faces"}
    assert {line["camera"] for line in lines} == {"hallway"}
    assert {face["track"] for line in lines for face in line["faces"]} == {1, 2, 3}
    assert not list(facestream.folder.glob("facestream-run-*"))


def test_one_replica_three_of_each_and_detect_give_the_same_faces_and_tracks(facestream, clips):
    files = [clips / f"{name}.mp4" for name in ("hallway", "two_heads", "light_switch")]

    def by_file(lines):
        return sorted(lines, key=lambda line: line["camera"])

    expected = by_file(finished(facestream("detect", *files)))
    assert sum(len(line["faces"]) for line in expected) > 200
    assert by_file(finished(facestream("run", *files, "--jsonl", "-"))) == expected
    assert (
        by_file(finished(facestream("run", *files, "--jsonl", "-", "--replicas", THREE_OF_EACH))) == expected
    )


def test_bad_sources_are_named_and_cost_the_others_nothing(facestream, face_clip, tmp_path):
    (tmp_path / "notes.mp4").write_text("no video")
    (tmp_path / "other").mkdir()
    namesake = shutil.copy(face_clip, tmp_path / "other")
    output = tmp_path / "out.jsonl"

    run = facestream(
        "run", tmp_path / "gone.mp4", tmp_path / "notes.mp4", face_clip, namesake, "--jsonl", output
    )

    assert run.wait() == 3
    errors = [line for line in run.stderr.splitlines() if "error" in line]
    assert len(errors) == 2
    assert "gone.mp4: No such file" in errors[0]
    assert "notes.mp4" in errors[1]
    lines = [json.loads(line) for line in output.read_text().splitlines()]
    for camera in "face", "face-2":
        assert [line["frame"] for line in lines if line["camera"] == camera] == list(range(100))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run gone.mp4", "gone.mp4: No such file"),
        ("run notes.mp4", "notes.mp4"),
        ("run face.mp4 --threshold 7", "threshold"),
        ("run face.mp4 --replicas scna=2", "did you mean 'scan'"),
        ("run face.mp4 --model nowhere", "nowhere"),
        ("run --config bad.yaml", "bad.yaml:2"),
        ("run --jsonl face.mp4 notes.mp4", "would overwrite"),
        ("run face.mp4 --redis redis://:hunter2@127.0.0.1:{closed}", "cannot reach Redis at 127.0.0.1:"),
        ("run face.mp4 --redis redis://:hunter2/x@127.0.0.1:{closed}", "percent-encode"),
        ("feed face.mp4 --redis redis://127.0.0.1:{closed}", "Connection refused"),
        ("status", "no `facestream run` is running"),
        ("run --jsnol -", "--jsonl"),
    ],
)
def test_a_mistake_gives_one_line_that_names_its_cause(facestream, face_clip, arguments, cause):
    shutil.copy(face_clip, facestream.folder)
    (facestream.folder / "notes.mp4").write_text("no video")
    (facestream.folder / "bad.yaml").write_text("defaults:\n  fps: fast\n")

    process = facestream(*arguments.format(closed=free_port()).split())

    assert process.wait() != 0
    assert process.stdout == ""
    (line,) = process.stderr.splitlines()
    assert cause in line
    assert "hunter2" not in line
    assert (facestream.folder / "face.mp4").read_bytes() == face_clip.read_bytes()


def test_a_live_run_is_private_heals_scales_and_leaves_nothing_behind(facestream, face_clip):
    run = facestream("run", face_clip, "--loop", "--jsonl", "-", env={"ORT_DISABLE_TELEMETRY": "0"})
    pipeline = private_pipeline(facestream, run)
    until(lambda: len(run.lines()) > 10, 60)

    family = [psutil.Process(pid) for pid in (run.pid, *descendants(run.pid))]
    sockets = [each for process in family for each in process.net_connections("inet")]
    assert len(sockets) >= 6  # the page, and each worker's metrics
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    workers = [worker for worker in pipeline.status().workers if worker.stage != "run"]
    assert {psutil.Process(worker.pid).environ()["ORT_DISABLE_TELEMETRY"] for worker in workers} == {"1"}
    assert pipeline.link.client.config_get("port") | pipeline.link.client.config_get("save") == {
        "port": "0",
        "save": "",
    }

    victim = next(worker.pid for worker in workers if worker.stage == "arbitrate")
    os.kill(victim, signal.SIGKILL)
    until(lambda: any(each.stage == "arbitrate" and each.pid != victim for each in pipeline.status().workers))
    pipeline.flows("face")

    for count in 2, 1:
        assert facestream("scale", f"scan={count}").wait() == 0
        (status,) = finished(facestream("status", "--json"))
        assert {stage["name"]: stage["workers"] for stage in status["stages"]}["scan"] == count
    pipeline.flows("face")

    family = descendants(run.pid)
    run.signal(signal.SIGINT)
    assert run.wait() == 0
    assert not any(map(is_alive, family))
    assert not list(facestream.folder.glob("facestream-run-*"))
    frames = [line["frame"] for line in run.lines()]
    assert frames == sorted(set(frames))


def test_workers_and_the_private_server_exit_when_their_supervisor_is_killed(facestream, face_clip):
    run = facestream("run", face_clip, "--loop", "--jsonl", "-")
    until(run.lines, 60)
    family = descendants(run.pid)
    assert len(family) >= 6

    run.signal(signal.SIGKILL)

    until(lambda: not any(map(is_alive, family)))
    assert not list(facestream.folder.glob("facestream-run-*"))


def test_a_file_waits_for_its_reader_and_starts_again_if_redis_loses_it(server, pipeline, tmp_path):
    clip = media.write_video(tmp_path / "long.mp4", swaying(50, (200, 150)) * 40)
    command = [*COMMAND, "run", clip, "--jsonl", "-", "--redis", server.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path) as run:
        try:
            until(
                lambda: (
                    (camera := pipeline.camera("long")) and camera.finished > 500 and not camera.received_fps
                ),
                90,
            )
            assert pipeline.camera("long").received < 2000
            server.stop()
            server.start()
            lines = [json.loads(line) for line in run.stdout]
            assert run.wait(60) == 0
        finally:
            run.kill()

    assert [line["frame"] for line in lines] == list(range(2000))


def test_cameras_come_change_and_go_with_the_file_and_a_bad_edit_changes_nothing(pipeline, live):
    pipeline.configure(cameras={"steady": live, "changing": live, "leaving": live})
    run = pipeline.command("run", "--config", pipeline.config)
    until(lambda: len(pipeline.events(kind="face_entered")) == 3, 60)

    pipeline.config.write_text("cameras:\n  steady: {fsp: 3}\n")
    until(lambda: "did you mean 'fps'?; the old settings stay" in run.stderr)
    pipeline.flows("leaving")

    everywhere = {"zones": {"all": [[0, 0], [1, 0], [1, 1], [0, 1]]}}
    pipeline.configure(cameras={"steady": live, "changing": live | everywhere, "new": live})
    until(lambda: pipeline.events("changing", "zone_entered") and pipeline.events("new", "face_entered"))
    until(lambda: not pipeline.camera("leaving"))
    assert [event["reason"] for event in pipeline.events("leaving", "camera_down")] == ["removed"]
    assert [event["type"] for event in pipeline.events("steady")] == ["camera_up", "face_entered"]

    assert run.stop() == 0
    assert_tracks_end_once(pipeline.events())
    assert not pipeline.find_keys("*:pixels:*")


def test_a_run_of_a_file_leaves_the_cameras_of_a_running_pipeline_alone(pipeline, live, face_clip):
    pipeline.configure(cameras={"door": live}).start()
    until(lambda: pipeline.events("door", "face_entered"), 60)

    lines = finished(pipeline.command("run", face_clip, "--config", pipeline.config, "--jsonl", "-"))

    assert [(line["camera"], line["frame"]) for line in lines] == [("face", frame) for frame in range(100)]
    pipeline.flows("door")
    assert [event["type"] for event in pipeline.events("door")] == ["camera_up", "face_entered"]


def test_each_picture_of_a_folder_gets_its_own_faces_and_each_bad_file_is_named(facestream, tmp_path):
    pictures = [media.scene(), np.zeros((240, 320, 3), np.uint8)] * 3
    for number, picture in enumerate(pictures):
        (tmp_path / f"{number}.jpg").write_bytes(media.jpeg(picture))
    for name in "2b.jpg", "night.mp4":
        (tmp_path / name).write_text("junk")

    run = facestream("run", tmp_path, "--jsonl", "-")

    assert run.wait(90) == 3
    assert "2b.jpg: not a picture" in run.stderr
    assert "night.mp4: not a video" in run.stderr
    lines = run.lines()
    assert [len(line["faces"]) for line in lines] == [1, 0] * 3
    assert lines[0].keys() == {"source", "frame", "faces"}
    assert lines[0]["faces"][0].keys() == {"box", "score"}


def test_a_terminal_shows_progress(facestream, face_clip):
    reading, writing = pty.openpty()
    environment = os.environ | {"TMPDIR": str(facestream.folder), "TERM": "xterm"}
    with subprocess.Popen([*COMMAND, "run", face_clip, "--loop"], stderr=writing, env=environment) as run:
        try:
            shown = b""
            while not re.search(rb"1 of 1 cameras up, [1-9]", shown):
                shown += os.read(reading, 4096)
        finally:
            run.terminate()
    os.close(reading)
    os.close(writing)

    assert run.returncode == 0
    assert b"http://127.0.0.1:" in shown


def test_sending_only_changes_finds_the_same_faces_without_a_difference_worker(pipeline, clips):
    expected = finished(pipeline.launcher("detect", clips / "two_heads.mp4"))
    pipeline.configure(defaults={"changes_only": True}, replicas={"difference": 0})

    lines = finished(
        pipeline.command("run", clips / "two_heads.mp4", "--config", pipeline.config, "--jsonl", "-")
    )

    def tracks(lines):
        return [[face["track"] for face in line["faces"]] for line in lines]

    def boxes(lines):
        return [value for line in lines for face in line["faces"] for value in face["box"]]

    assert tracks(lines) == tracks(expected)
    assert boxes(lines) == pytest.approx(boxes(expected), abs=4)


def test_each_stage_imports_only_what_it_uses():
    for stage, unused in ("feed", "onnxruntime"), ("scan", "av"):
        script = f"import sys, facestream.runtime.service as s; s.load({stage!r}); print(*sys.modules)"
        modules = subprocess.check_output([sys.executable, "-c", script], cwd=Path.home(), text=True).split()
        assert not {unused, "torch", "starlette", "rich", "prometheus_client"} & set(modules)
