from pathlib import Path

import cv2
import numpy as np
import pytest

from facestream.config import Camera
from facestream.errors import SettingError
from facestream.offline.annotated import Drawings
from facestream.offline.drawing import annotate
from facestream.sources import read
from facestream.stages.messages import Face
from tests.support.media import difference, ffmpeg, jpeg, scene, write_video

FACES = [Face((60, 70, 50, 60), 0.9, 1)]


@pytest.fixture
def photos(tmp_path):
    for name in ("photos/a.jpg", "photos/trip/a.jpg", "other/a.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(jpeg(scene()))
    return tmp_path / "photos"


def test_a_box_is_drawn_on_a_copy_and_leaves_the_face_clear():
    picture = scene()
    changed = (annotate(picture, FACES) != picture).any(axis=2)
    assert np.array_equal(picture, scene())
    assert changed[130, 60:110].all()
    assert not changed[75:125, 65:105].any()


def test_inputs_of_one_name_get_their_own_outputs(photos, tmp_path):
    drawings = Drawings(tmp_path / "out é", [photos, tmp_path / "other/a.jpg"])
    sources = [photos / "a.jpg", photos / "trip/a.jpg", tmp_path / "other/a.jpg"]
    written = [drawings.picture(source, scene(), FACES) for source in sources]
    assert [str(path.relative_to(tmp_path / "out é")) for path in written] == [
        "a.jpg",
        "trip/a.jpg",
        "a-2.jpg",
    ]
    assert difference(cv2.imread(str(written[0])), annotate(scene(), FACES)) < 3


def test_each_of_many_folders_is_mirrored_and_repeated_names_are_numbered(tmp_path):
    for name in "abc":
        (tmp_path / name / "day").mkdir(parents=True)
    drawings = Drawings(tmp_path / "out", [tmp_path / name for name in "abc"])
    written = [drawings.picture(tmp_path / name / "day/1.jpg", scene(), []) for name in "abc"]
    assert written == [tmp_path / "out/day" / name for name in ("1.jpg", "1-2.jpg", "1-3.jpg")]


def test_an_input_above_an_input_folder_is_drawn_inside_the_output(photos, monkeypatch):
    monkeypatch.chdir(photos / "trip")
    drawings = Drawings(Path("out"), [Path(), Path("../a.jpg")])
    assert drawings.picture(Path("../a.jpg"), scene(), FACES) == Path("out/a.jpg")
    assert Path("a.jpg").read_bytes() == jpeg(scene())


def test_an_input_is_never_overwritten_by_any_route(photos, tmp_path):
    source = photos / "a.jpg"
    (tmp_path / "link").symlink_to(photos)
    (tmp_path / "hard.jpg").hardlink_to(source)
    routes = [(out, [source]) for out in (source, photos, tmp_path / "link", tmp_path / "hard.jpg")]
    routes += [(out, [photos]) for out in (photos, photos / "trip", tmp_path / "link")]
    routes += [(tmp_path / "other", [source, tmp_path / "other/a.jpg"]), (photos, [photos / "trip", source])]
    (tmp_path / "chosen").mkdir()
    (tmp_path / "chosen/b.jpg").symlink_to(tmp_path / "other/a.jpg")
    routes += [(tmp_path / "other", [photos, tmp_path / "chosen"])]
    for out, inputs in routes:
        with pytest.raises(SettingError, match="input"):
            Drawings(out, inputs).picture(source, scene(), FACES)
    # A link left in the output folder is replaced, not followed; a new folder may lie anywhere.
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.jpg").symlink_to(tmp_path / "other/a.jpg")
    Drawings(tmp_path / "out", [photos]).picture(source, scene(), FACES)
    Drawings(photos / "new", [photos]).picture(source, scene(), FACES)
    assert source.read_bytes() == (tmp_path / "other/a.jpg").read_bytes() == jpeg(scene())


def test_a_video_keeps_its_timing_through_odd_and_changing_sizes(tmp_path):
    times = [0, 0.04, 0.5, 0.54]
    with Drawings(tmp_path, ["in/a.avi"]).video("in/a.avi") as video:
        for seconds, size in zip(times, [(321, 241)] * 3 + [(640, 480)], strict=True):
            video.add(scene(size), FACES, seconds)
    shots = list(read(Camera(source=str(tmp_path / "a.mp4"))))
    assert [shot.time for shot in shots] == times
    assert difference(shots[0].colour()[:241, :321], annotate(scene((321, 241)), FACES)) < 4


def test_a_video_keeps_its_colours(tmp_path):
    bars = np.array([[(30, 30, 220), (30, 220, 30), (220, 30, 30), (0, 0, 0), (255, 255, 255)]], np.uint8)
    with Drawings(tmp_path, ["in/a.avi"]).video("in/a.avi") as video:
        video.add(cv2.resize(bars, (1280, 720), interpolation=cv2.INTER_NEAREST), [], 0)
    ffmpeg("-i", tmp_path / "a.mp4", tmp_path / "shown.png")
    assert np.abs(cv2.imread(str(tmp_path / "shown.png"))[360, 128::256] - bars.astype(int)).max() <= 4


def test_detect_draws_the_faces_that_it_prints(facestream, photos, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", [scene()] * 5)
    process = facestream("detect", photos / "a.jpg", clip, "--draw", tmp_path / "out")
    assert process.wait(60) == 0
    drawn = [cv2.imread(str(tmp_path / "out/a.jpg"))]
    drawn += [shot.colour() for shot in read(Camera(source=str(tmp_path / "out/clip.mp4")))]
    for picture, line in zip(drawn, process.lines(), strict=True):
        (face,) = (Face(**face) for face in line["faces"])
        assert difference(picture, annotate(scene(), [face])) < difference(picture, scene())
