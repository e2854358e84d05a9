"""`detect` and `eval`, as users call them."""

import json

import av
import cv2
import pytest

from tests.detection.scenes import is_at, scene
from tests.support.media import write_video

FACE = 200, 130, 56


@pytest.fixture
def picture(tmp_path):
    cv2.imwrite(str(tmp_path / "hall.png"), scene(FACE))
    return tmp_path / "hall.png"


@pytest.fixture
def video(tmp_path):
    frames = [scene((200 + 4 * index, 130, 56)) for index in range(12)]
    return write_video(tmp_path / "door.mp4", [cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR) for frame in frames])


def finished(facestream, *arguments, code=0):
    process = facestream(*arguments)
    assert process.wait(60) == code, process.stderr
    return process


def test_detect_prints_the_contracts_lines(facestream, picture, video):
    still, *frames = finished(facestream, "detect", picture, video).lines()
    assert still.keys() == {"source", "frame", "faces"}
    assert still["faces"][0].keys() == {"box", "score"}
    assert is_at(still["faces"][0]["box"], *FACE)
    assert [(line["camera"], line["frame"], line["time"]) for line in frames] == [
        ("door", n, n / 25) for n in range(12)
    ]
    assert [[face["track"] for face in line["faces"]] for line in frames] == [[1]] * 12


def test_bad_inputs_get_a_line_each_and_cost_the_others_nothing(facestream, picture, tmp_path):
    (tmp_path / "notes.mp4").write_text("no video")
    (tmp_path / "empty").mkdir()
    bad = [tmp_path / name for name in ("gone.jpg", "notes.mp4", "empty")]
    process = finished(facestream, "detect", *bad, picture, code=3)
    assert [line["source"] for line in process.lines()] == [str(picture)]
    assert [path.name in line for path, line in zip(bad, process.stderr.splitlines(), strict=True)] == [
        True
    ] * 3


@pytest.mark.parametrize("option", [("--threshold", "7"), ("--scan", "fast"), ("--model", "nowhere")])
def test_a_bad_option_gets_one_line(facestream, picture, option):
    (line,) = finished(facestream, "detect", picture, *option, code=2).stderr.splitlines()
    assert option[0].strip("-") in line


def test_a_cameras_settings_apply_and_options_win_over_them(facestream, picture, tmp_path):
    file = tmp_path / "pipeline.yaml"
    file.write_text("detector: {scan: region}\ncameras:\n  hall: {min_face: 200}\n")
    arguments = "detect", picture, "--config", file, "--camera", "hall"
    assert finished(facestream, *arguments).lines()[0]["faces"] == []
    assert len(finished(facestream, *arguments, "--min-face", "30").lines()[0]["faces"]) == 1


def test_draw_writes_annotated_copies_and_never_over_an_input(facestream, picture, video, tmp_path):
    before = picture.read_bytes()
    finished(facestream, "detect", picture, video, "--draw", tmp_path / "out")
    drawn = cv2.imread(str(tmp_path / "out/hall.png"))
    assert (drawn[:, :, 0] != drawn[:, :, 1]).any()
    with av.open(str(tmp_path / "out/door.mp4")) as container:
        assert len(list(container.decode(video=0))) == 12
    assert "overwrite" in finished(facestream, "detect", picture, "--draw", tmp_path, code=2).stderr
    assert picture.read_bytes() == before


def test_explain_says_which_stage_lost_a_face_and_at_what_score(facestream, picture, video, tmp_path):
    out = tmp_path / "why"
    plain = finished(facestream, "detect", picture, video).lines()
    assert finished(facestream, "detect", picture, video, "--explain", out).lines() == plain
    assert cv2.imread(str(out / "hall.png")).shape[1] > 1000
    looks = json.loads((out / "hall.png.jsonl").read_text())["looks"]
    assert [look["network"] for look in looks][:3] == ["coarse", "first", "second"]
    best = looks[2]["windows"][0]
    assert best["passed"]
    assert abs(best["x"] - FACE[0]) < 10
    assert any(window["score"] < look["needed"] for look in looks for window in look["windows"])
    records = [json.loads(line) for line in (out / "door.mp4.jsonl").read_text().splitlines()]
    assert [record["frame"] for record in records if "searched" in record] == [0, 6]
    followed = next(record for record in records[3:6] if record["looks"])
    assert abs(followed["looks"][0]["windows"][0]["x"] - (200 + 4 * followed["frame"])) < 10


def test_eval_scores_pictures_and_clips_and_plots(facestream, picture, video, tmp_path):
    boxes = [{"image_id": 1, "bbox": box} for box in ([175, 99, 50, 62], [400, 20, 50, 62])]
    coco = {"images": [{"id": 1, "file_name": picture.name}], "annotations": boxes}
    (tmp_path / "annotations.json").write_text(json.dumps(coco), encoding="utf-8-sig")
    video.with_suffix(".jsonl").write_text("".join(f'{{"frame": {n}, "faces": []}}\r\n' for n in range(10)))
    plot = tmp_path / "curve.png"
    report = json.loads(finished(facestream, "eval", tmp_path, video, "--json", "--plot", plot).stdout)
    assert report["pictures"][str(tmp_path)]["recall"] == 0.5
    assert report["all_clips"] == {
        "recall": None,
        "false_per_1000_frames": 0,
        "empty_false_per_1000_frames": 1000,
    }
    assert cv2.imread(str(plot)) is not None
    assert "recall 50.0% of 2 faces, 0 false" in finished(facestream, "eval", tmp_path).stdout
