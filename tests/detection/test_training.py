import json
import os
import signal

import cv2
import numpy as np
import pytest

from facestream import Detector
from facestream.detector.model import FIRST, JUDGE, Model
from facestream.detector.pyramid import OCTAVE_BIAS, Pyramid
from facestream.detector.spots import as_spots
from tests.detection.scenes import is_at, scene
from tests.support.waiting import until

if os.environ.get("CI") != "true":
    pytest.importorskip("torch", reason="needs the `train` extra")

TINY = "--effort", "0.002", "--rounds", "2", "--threads", "1"


def clutter(random, face=None):
    blocks = cv2.resize(
        random.integers(0, 255, (20, 24), np.uint8), (240, 200), interpolation=cv2.INTER_CUBIC
    )
    if face is None:
        return blocks
    picture = scene(face, size=(240, 200), wall=0)
    return np.where(picture > 0, picture, blocks)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    coco = {"images": [], "annotations": []}
    for index in range(60):
        x, y, side = random.uniform((60, 60, 20), (180, 140, 56)).tolist()
        cv2.imwrite(str(folder / f"{index}.png"), clutter(random, (x, y, side)))
        coco["images"].append({"id": index, "file_name": f"{index}.png"})
        coco["annotations"].append({"image_id": index, "bbox": [x - side / 2, y - side / 2, side, side]})
    (folder / "annotations.json").write_text(json.dumps(coco))
    return folder


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_tiny_model_trains_from_nothing_and_an_interrupted_run_ends_the_same(facestream, data, tmp_path):
    whole = facestream("train", data, "--out", tmp_path / "whole", *TINY)
    cut = facestream("train", data, "--out", tmp_path / "cut", *TINY)
    until(lambda: "after round 1" in cut.stderr, 120)
    cut.signal(signal.SIGKILL)
    cut.wait(10)
    other = facestream("train", data, "--out", tmp_path / "cut", *TINY, "--seed", "1")
    assert other.wait(60) == 2
    assert "unfinished run with other options" in other.stderr
    resumed = facestream("train", data, "--out", tmp_path / "cut", *TINY)
    assert (whole.wait(120), resumed.wait(120)) == (0, 0), whole.stderr + resumed.stderr
    assert "resuming after round 1" in resumed.stderr
    assert files(tmp_path / "cut") == files(tmp_path / "whole")
    faces = Detector(threshold=0.05, model=tmp_path / "whole").detect(
        clutter(np.random.default_rng(9), (100, 90, 40))
    )
    assert is_at(faces.boxes[0], 100, 90, 40)


def test_a_sites_false_face_is_trained_away_with_no_other_data(facestream, tmp_path):
    doodle = np.full((200, 240), 200, np.uint8)
    cv2.ellipse(doodle, (120, 100), (26, 34), 0, 0, 360, 60, 3)
    for centre, axes in ((109, 93), (6, 3)), ((131, 93), (6, 3)), ((120, 106), (3, 2)), ((120, 117), (10, 2)):
        cv2.ellipse(doodle, centre, axes, 0, 0, 360, 40, -1)
    (tmp_path / "site").mkdir()
    for index in range(20):
        cv2.imwrite(str(tmp_path / f"site/{index}.png"), np.roll(doodle, index, axis=1))
    assert len(Detector().detect(doodle)) == 1
    process = facestream("train", "--negatives", tmp_path / "site", "--out", tmp_path / "mine")
    assert process.wait(150) == 0, process.stderr
    mine = Detector(model=tmp_path / "mine")
    assert len(mine.detect(doodle)) == 0
    assert len(mine.detect(scene((200, 130, 56)))) == 1


def test_a_model_of_version_1_is_trained_on_and_says_when_it_needs_data(
    facestream, data, version_1, tmp_path
):
    options = "--from", version_1, "--out", tmp_path / "mine"
    process = facestream("train", "--negatives", data, *options)
    assert process.wait(60) == 2
    assert "name its labelled data too" in process.stderr
    process = facestream("train", data, *options, "--effort", "0")
    assert process.wait(120) == 0, process.stderr
    assert len(Detector(model=tmp_path / "mine").detect(scene((200, 130, 56)))) == 1


def test_a_folder_with_files_in_it_is_never_written_over(facestream, data):
    before = files(data)
    process = facestream("train", data, "--out", data, *TINY)
    assert process.wait(60) == 2
    assert "not an empty folder" in process.stderr
    assert files(data) == before


@pytest.mark.parametrize("network", Model().networks, ids=lambda network: network.name)
def test_pytorch_and_onnxruntime_agree_on_the_shipped_weights(network):
    import torch

    from facestream.detector.model import TONE_OFFSET
    from facestream.training.networks import Net

    window = Pyramid(scene((100, 100, 40))).cut(
        as_spots([(100, 100, 40, 0)]), network.window_px, network.face_px
    )
    tones = torch.tensor(window[:, None]).float().add(TONE_OFFSET).log()
    logit = Net.of(Model(), network).eval()(tones)[0, 3].item()
    outputs = Model().run(network, window).ravel()
    assert logit > 0
    # Detection runs the 8-bit copy.
    assert (outputs[3] if len(outputs) == 4 else np.logaddexp.reduce(outputs[:9])) == pytest.approx(
        logit, rel=0.1
    )


@pytest.mark.parametrize("network", [FIRST, JUDGE], ids=lambda network: network.name)
def test_training_cuts_the_same_windows_as_detection(network):
    from facestream.evaluation.datasets import labels_of
    from facestream.training import corpus, windows

    pyramid, spots = (
        Pyramid(scene((100, 100, 70))),
        as_spots([(100, 100, 70, 0), (91.5, 80, 17, 0), (3, 5, 40, 0)]),
    )
    examples = corpus.as_examples(spots, 0)
    axes = windows.frames(examples, np.ones(3))
    cut = windows.cut([corpus.Picture(pyramid, labels_of())], examples, axes, network, OCTAVE_BIAS)
    np.testing.assert_allclose(
        cut.astype(int), pyramid.cut(spots, network.window_px, network.face_px), atol=3
    )
