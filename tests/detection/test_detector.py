import json
import shutil

import cv2
import numpy as np
import pytest

from facestream import Detector, FacestreamError
from facestream.detector.model import SHIPPED_MODEL
from tests.detection.scenes import is_at, scene

THREE = (70, 80, 28), (200, 150, 50), (370, 130, 90)


@pytest.mark.parametrize("scan", ["guided", "region", "exhaustive"])
@pytest.mark.parametrize("arbitration", ["and", "or", "first", "second"])
def test_every_system_finds_each_face_once(scan, arbitration):
    faces = Detector(threshold=0.1, scan=scan, arbitration=arbitration).detect(scene(*THREE))
    assert [sum(is_at(box, *face) for box in faces.boxes[:3]) for face in THREE] == [1, 1, 1]
    assert list(faces.scores) == sorted(faces.scores, reverse=True)


def test_grey_bgr_bgra_and_strided_arrays_give_the_same_faces():
    grey, detector = scene(*THREE), Detector()
    bgr = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    forms = (
        grey[:, :, None],
        bgr,
        bgr[:, :, ::-1],
        cv2.cvtColor(grey, cv2.COLOR_GRAY2BGRA),
        np.asfortranarray(grey),
    )
    expected = detector.detect(grey)
    assert len(expected) == 3
    for form in forms:
        np.testing.assert_array_equal(detector.detect(form).boxes, expected.boxes)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3), (19, 19), (29, 31), (200, 200)])
@pytest.mark.parametrize("scan", ["guided", "region", "exhaustive"])
def test_a_blank_picture_of_any_shape_has_no_faces(shape, scan):
    faces = Detector(scan=scan).detect(np.zeros(shape, np.uint8))
    assert faces.boxes.shape == (0, 4)
    assert faces.scores.shape == (0,)


def test_min_face_sets_the_smallest_face_found():
    picture = scene((70, 80, 15), (300, 130, 90))
    assert len(Detector(min_face=13).detect(picture)) == 2
    assert len(Detector(min_face=48).detect(picture)) == 1


def test_a_box_stays_inside_the_picture():
    (box,) = Detector().detect(scene((19, 100, 60))).boxes
    assert box[0] == 0


def test_a_crowd_of_500_is_found_whole():
    picture = np.tile(scene((32, 34, 28), size=(63, 71)), (20, 25))
    assert 490 <= len(Detector().detect(picture)) <= 500


def test_the_exhaustive_scan_of_320x240_examines_the_papers_193737_windows():
    detector = Detector(min_face=14, scan="exhaustive")
    detector.detect(np.zeros((240, 320), np.uint8))
    assert detector.cascade.counts["first"][0] == 193_737
    assert detector.cascade.counts["coarse"][0] == 0


def test_each_faster_system_examines_fewer_windows():
    def examined(**settings):
        detector = Detector(**settings)
        detector.detect(scene((240, 130, 130)))
        return detector.cascade.counts["first"][0]

    everything = examined(scan="exhaustive", overlap_skipping=False)
    assert everything > examined(scan="exhaustive") > 2 * examined(scan="region") > 40 * examined()


def test_merging_can_be_loosened_and_tightened():
    def found(**settings):
        return len(Detector(scan="region", **settings).detect(scene((200, 150, 50))))

    assert found(merge_distance=0, merge_count=1, overlap_elimination=False) > 1
    assert found(merge_distance=0, merge_count=1) == 1
    assert found(merge_distance=0, merge_count=100) == 0


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "cv2.imread gives None"),
        ("face.jpg", "NumPy array"),
        (np.zeros((40, 40), np.float32), "uint8"),
        (np.zeros((3, 40, 40), np.uint8), "shape"),
        (np.zeros((0, 40), np.uint8), "shape"),
        (np.zeros((2, 40_000), np.uint8), "limit"),
    ],
)
def test_a_bad_picture_is_refused_with_its_cause(image, cause):
    with pytest.raises(FacestreamError, match=cause):
        Detector().detect(image)


@pytest.mark.parametrize(
    "settings",
    [{"min_face": 0}, {"min_face": float("nan")}, {"threshold": 1.5}, {"scan": "fast"}, {"merge_cont": 2}],
)
def test_a_bad_setting_is_refused_by_name(settings):
    with pytest.raises(FacestreamError, match=next(iter(settings))):
        Detector(**settings)


@pytest.mark.parametrize("damage", ["version", "gates", "network"])
def test_a_damaged_model_folder_is_refused_by_name(tmp_path, damage):
    folder = shutil.copytree(SHIPPED_MODEL, tmp_path / "mine")
    manifest = json.loads((folder / "model.json").read_text())
    if damage == "network":
        (folder / "coarse.int8.onnx").write_text("not a network")
    else:
        (folder / "model.json").write_text(
            json.dumps(manifest | {damage: {"version": 99, "gates": {}}[damage]})
        )
    with pytest.raises(FacestreamError, match="mine"):
        Detector(model=folder).detect(scene())


def test_the_shipped_weights_are_under_3_mb():
    assert 0 < sum(file.stat().st_size for file in SHIPPED_MODEL.iterdir()) < 3_000_000
