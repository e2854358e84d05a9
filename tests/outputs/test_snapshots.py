import os
import time

import cv2

from facestream import Detector
from facestream.config import Snapshots
from facestream.runtime.sink.snapshots import SnapshotSaver
from facestream.sinks.album import Album
from tests.support.media import scene, write_video
from tests.support.sinks import lines_in


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_a_track_gets_one_colour_snapshot_and_only_when_asked(facestream, tmp_path):
    write_video(tmp_path / "a.mp4", [scene(left=0.1 + index / 200) for index in range(40)])
    (tmp_path / "pipeline.yaml").write_text(
        "cameras:\n  door: {source: a.mp4, snapshots: true}\n  yard: {source: a.mp4, crops: true}\n"
        "sinks:\n  log: {type: jsonl, path: log, types: [face_left]}\n"
    )
    assert facestream("run", cwd=tmp_path).wait(90) == 0
    (saved,) = set(files(tmp_path)) - {"a.mp4", "pipeline.yaml", "log"}
    named = {event["camera"]: event.get("snapshot") for event in lines_in(tmp_path / "log")}
    assert named == {"door": saved.removeprefix("snapshots/"), "yard": None}
    picture = cv2.imread(str(tmp_path / saved))
    (box,) = Detector().detect(picture).boxes
    x, y, width, height = box.astype(int)
    blue, _, red = picture[y : y + height, x : x + width].mean(axis=(0, 1))
    assert red > blue + 30
    assert width > picture.shape[1] / 3


def test_retention_removes_the_old_and_the_surplus_and_nobody_elses_files(tmp_path):
    settings = Snapshots(folder=tmp_path, keep_days=1, max_files=2)
    Album(settings).save("door", "door:1:1", b"old")
    (tmp_path / "door/holiday.jpg").write_bytes(b"mine")
    for path in (tmp_path / "door").iterdir():
        os.utime(path, (time.time() - 90_000,) * 2)
    album = Album(settings)
    album.prune()
    assert files(tmp_path) == ["door/holiday.jpg"]
    for track in (2, 3, 2, 4):
        album.save("door", f"door:1:{track}", b"new")
    assert files(tmp_path) == ["door/1-2.face.jpg", "door/1-4.face.jpg", "door/holiday.jpg"]


def test_a_pipeline_without_snapshots_deletes_none_of_anothers(link, tmp_path):
    settings = Snapshots(folder=tmp_path)
    Album(settings).save("door", "door:1:1", b"old")
    os.utime(tmp_path / "door/1-1.face.jpg", (0, 0))
    for expected in (False, True):
        SnapshotSaver(link, settings, lambda expected=expected: expected).step(0.01)
        assert bool(files(tmp_path)) != expected


def test_no_camera_name_leads_out_of_the_folder(tmp_path):
    names = ["..", "../..", "/etc", "a/b", "a%2Fb", ".", "顔" * 100, "顔" * 99]
    album = Album(Snapshots(folder=tmp_path / "deep/er"))
    for name in names:
        album.save(name, f"{name}:1:1", b"picture")
    assert len(list(tmp_path.glob("deep/er/*/1-1.face.jpg"))) == len(files(tmp_path)) == len(names)
